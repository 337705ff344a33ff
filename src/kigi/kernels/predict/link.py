"""What comes before and after the trees. Unlike BLAS, it gives the same bits in any batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, frozen, records
from kigi.kernels.runtime.jit import kernel

# `kigi.model.model.LinearTerm` describes the fields.
ENTRY = np.dtype([("feature", np.int64), *((n, np.float64) for n in ("low", "high", "center"))])


class LinearLayout(NamedTuple):
    entries: Array
    coefficients: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        add_linear(self.entries, self.coefficients, cells, row_step, column_step, scores)


def linear_layout(term: Any) -> LinearLayout:
    ranges = {"low": term.low, "high": term.high, "center": term.center}
    entries = records(ENTRY, len(term.features), feature=term.features, **ranges)
    return LinearLayout(entries, frozen(term.coefficients, np.float64))


@kernel
def add_linear(
    entries: Array, coefficients: Array, cells: Array, row_step: int, column_step: int,
    scores: Array,
) -> None:  # fmt: skip
    """Add the linear term to `scores`, column by column."""
    for start in range(0, len(scores), 256):
        for j in range(len(entries)):
            origin = entries[j].feature * column_step
            low, high, center = entries[j].low, entries[j].high, entries[j].center
            for k in range(scores.shape[1]):
                slope = coefficients[j, k]
                for i in range(start, min(start + 256, len(scores))):
                    value = np.float64(cells[np.uint64(origin + i * row_step)])
                    offset = min(max(value, low), high) - center if value == value else 0.0
                    scores[np.uint64(i), k] += offset * slope


@kernel
def logistic(raw: Array, shares: Array) -> None:
    """Both classes' probabilities. The small one is not found by subtraction, so it stays exact."""
    for i in range(len(raw)):
        odds = math.exp(-abs(raw[i, 0]))
        likelier = np.uint64(raw[i, 0] > 0)
        shares[i, likelier] = 1 / (1 + odds)
        shares[i, np.uint64(1) - likelier] = odds / (1 + odds)


@kernel
def softmax(raw: Array, shares: Array) -> None:
    for i in range(len(raw)):
        highest, total = raw[i, 0], 0.0
        for k in range(raw.shape[1]):
            highest = max(highest, raw[i, k])
        for k in range(raw.shape[1]):
            shares[i, k] = math.exp(raw[i, k] - highest)
            total += shares[i, k]
        for k in range(raw.shape[1]):
            shares[i, k] /= total
