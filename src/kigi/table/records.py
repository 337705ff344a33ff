"""A row whose values have names: a dict, a named tuple, a dataclass, a database's row."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import narwhals as nw
import numpy as np


def names_of(row: Any) -> Sequence[Any] | None:
    """None where values go by position, as they do under pandas' own 0, 1, 2, …"""
    if isinstance(row, tuple):  # Spark's rows have the second.
        return getattr(row, "_fields", None) or getattr(row, "__fields__", None)
    if isinstance(row, np.void):
        return row.dtype.names
    if is_dataclass(row):
        return [field.name for field in fields(row)]
    if nw.dependencies.is_pandas_series(row):
        labels = row.index.tolist()
        return None if labels == list(range(len(labels))) else labels
    return getattr(row, "_fields", None) or (list(row.keys()) if hasattr(row, "keys") else None)


def values_of(row: Any) -> Sequence[Any]:
    if isinstance(row, tuple):
        return row
    if is_dataclass(row):
        return [getattr(row, field.name) for field in fields(row)]
    return list(row.values() if isinstance(row, Mapping) else row)


def record_of(row: Any) -> tuple[list[str], Sequence[Any]]:
    """The names, as text, and the values."""
    return list(map(str, names_of(row) or ())), values_of(row)
