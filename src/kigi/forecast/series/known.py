"""The columns whose future is known, as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.table.cells import Cells, Factors, cells_of
from kigi.table.columns import encode_cells
from kigi.table.limits import MAX_TARGET
from kigi.table.schema import Column, is_blank, is_blank_word, label_of, number_of

_MOST_LABELS = 12


@dataclass(frozen=True)
class KnownColumn:
    """Numbers are one input. Categories are a flag for each of `labels`, and any other is usual."""

    name: str
    labels: tuple[str, ...] | None = None
    allows_blank: bool = False  # A blank is a category, as in a column of ticks.

    @property
    def width(self) -> int:
        return 1 if self.labels is None else len(self.labels)

    def encode(self, values: Any, rows: Array) -> Array:
        """Some rows × inputs, with NaN for a missing value."""
        cells = cells_of(values, self.name)
        if self.labels is None:
            numbers = encode_cells(Column(self.name), cells).astype(np.float64)
            if len(huge := np.flatnonzero(np.abs(numbers) > MAX_TARGET)):
                place = {"column": self.name, "row": huge[0], "value": numbers[huge[0]]}
                raise RowError("forecast.huge_known", **place)
            return numbers[rows, None]
        labels, codes = _labelled(cells)
        flags = (labels[:, None] == np.array(self.labels, object)).astype(np.float64)
        if not self.allows_blank:
            flags[labels == ""] = np.nan
        return flags[codes[rows]]


def infer_known(name: str, values: Any, rows: Array) -> KnownColumn:
    """From the `rows` that have a target."""
    cells = cells_of(values, name)
    if not isinstance(cells, Factors):
        if cells.kind not in ("number", "boolean"):
            raise InputError("forecast.known_dates", column=name)
        present = cells.values[rows][~np.isnan(cells.values[rows])]
        if len(present) and (len(present) == len(rows) or (present != 1).any()):
            return KnownColumn(name)
    labels, codes = _labelled(cells)
    labels, merged = np.unique(labels, return_inverse=True)
    counts = np.bincount(merged[codes[rows]], minlength=len(labels))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    seen = labels[order].tolist()
    words = [label for label in seen if label and not is_blank_word(label)]
    if not words:
        raise InputError("forecast.no_values", column=name)
    n_numbers = sum(number_of(word) is not None for word in words)
    if isinstance(cells, Factors) and not cells.declared and n_numbers > max(1, len(words) / 2):
        return KnownColumn(name)
    if len(seen) == 1:
        return KnownColumn(name, tuple(seen))
    return KnownColumn(name, tuple(seen[1 : _MOST_LABELS + 1]), "" in seen)


def _labelled(cells: Cells) -> tuple[Array, Array]:
    if isinstance(cells, Factors):
        distinct, codes = cells.distinct, cells.codes
    else:
        numbers, codes = np.unique(cells.values, return_inverse=True)
        distinct = numbers.tolist()
    labels = (label_of(int(v) if isinstance(v, bool | np.bool_) else v) for v in distinct)
    blanks = map(is_blank, distinct)
    return np.array(["" if b else v for v, b in zip(labels, blanks, strict=True)], object), codes
