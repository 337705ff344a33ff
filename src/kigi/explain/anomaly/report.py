"""One HTML page of the oddest rows. It loads nothing from outside, but it holds those rows."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kigi import __version__
from kigi.arrays import Array
from kigi.errors import KigiError
from kigi.explain.anomaly.figures import Figures
from kigi.explain.anomaly.findings import Findings
from kigi.explain.anomaly.reasons import Wording
from kigi.explain.anomaly.summary import checked_columns
from kigi.explain.picture import render
from kigi.explain.report import Report
from kigi.explain.text.formatting import plain
from kigi.table.cells import Factors
from kigi.table.inputs import open_input
from kigi.table.schema import Column, is_blank, label_of
from kigi.words import say

_MOST_CELLS, _MOST_CHECKED, _LONGEST = 24, 200, 80


def write_report(
    findings: Findings, top: int, lang: str, sheet_rows: Sequence[int] | None = None
) -> Report:
    detector, count = findings.detector, int(findings.is_flagged.sum())
    rows, figures = findings.worth_showing(top), Figures(findings, lang)
    causes, cells = findings.causes(rows, lang), _cells(findings, rows, lang)
    cards = []
    for place, (row, own) in enumerate(zip(rows.tolist(), causes, strict=True)):
        marks = {name: "given" for cause in own for name in cause.reason.given}
        marks |= {cause.reason.column: "blamed" for cause in own[:1]}
        names = [n for k, n in enumerate(cells) if k < _MOST_CELLS or n in marks]
        cards.append({
            "row": row,
            "sheet_row": None if sheet_rows is None else sheet_rows[row],
            "score": f"{0.0 - findings.outlier_score[row]:.1f}",
            "is_flagged": findings.is_flagged[row],
            "reasons": [cause.reason for cause in own],
            "figure": figures.of(own[0], row) if own else None,
            "cells": [(plain(name), cells[name][place], marks.get(name, "")) for name in names],
        })  # fmt: skip
    word = partial(_word, lang)
    blamed = Counter(plain(own[0].reason.column) for own in causes if own and count)
    figures_of_all = {"total": len(findings.outlier_score), "cutoff": f"{-detector.cutoff:.1f}"}
    page = render(
        "anomalies.html", lang=lang, t=word, cards=cards, version=__version__,
        found=word("found" if count else "none", count=count, **figures_of_all),
        hidden=max(0, count - len(rows)), blamed=blamed.most_common(8),
        checked=checked_columns(detector, lang)[:_MOST_CHECKED],
    )  # fmt: skip
    return Report(page)


def _word(lang: str, key: str, **values: object) -> str:
    return say(f"anomalies.{key}", lang, **values)


def _cells(findings: Findings, rows: Array, lang: str) -> dict[str, list[str]]:
    """All the table's columns: those that the detector leaves out are how a clerk finds a row."""
    schema, spelling = findings.detector.schema.inputs, Wording(findings.detector, lang).spelling
    source, values = open_input(findings.X), findings.table.take(rows).dense()
    known = {c.name: k for k, c in enumerate(schema.columns) if c.kind != "blank"}
    names = source.names if source.names and schema.named else schema.names
    found = {}
    for place, name in enumerate(names):
        if name in known and not schema.columns[known[name]].is_category:
            found[name] = list(map(spelling(known[name]).text, values[:, known[name]].tolist()))
        else:
            found[name] = list(map(_as_written, _picked(source, place, name, rows)))
    return found


def _picked(source: Any, place: int, name: str, rows: Array) -> list[Any]:
    try:
        cells = source.cells(place, name)
    except KigiError:  # Such as lists, in a column that the detector does not read.
        return [None] * len(rows)
    if isinstance(cells, Factors):
        return [cells.distinct[code] if code >= 0 else None for code in cells.codes[rows].tolist()]
    return list(
        map(Column(name, cells.kind).decode, cells.values[rows].astype(np.float64).tolist())
    )


def _as_written(value: Any) -> str:
    text = "" if is_blank(value) else plain(label_of(value))
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
