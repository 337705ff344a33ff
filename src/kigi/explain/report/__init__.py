"""The HTML report."""

from kigi.explain.report.page import Report

__all__ = ["Report"]
