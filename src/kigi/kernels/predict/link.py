"""What comes before and after the trees. Unlike BLAS, it gives the same bits in any batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, frozen, records
from kigi.kernels.runtime.jit import kernel
from kigi.kernels.runtime.vectors import on_stack

# `kigi.model.model.LinearTerm` describes the fields.
ENTRY = np.dtype([("feature", np.int64), *((n, np.float64) for n in ("low", "high", "center"))])
_ROWS, _OUTPUTS = 128, 16  # Of a tile, which fits in the nearest cache.
_TILE_SIZE = _ROWS * _OUTPUTS
u64 = np.uint64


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
    """Add the linear term to `scores`, entry by entry, on a tile that keeps its rows together."""
    tile, offsets = on_stack(_TILE_SIZE, np.float64), on_stack(_ROWS, np.float64)
    for start in range(0, len(scores), _ROWS):
        count = u64(min(_ROWS, len(scores) - start))
        for first in range(0, scores.shape[1], _OUTPUTS):
            width = min(_OUTPUTS, scores.shape[1] - first)
            for k in range(width):
                for i in range(count):
                    tile[u64(k * _ROWS) + i] = scores[u64(start) + i, first + k]
            for j in range(len(entries)):
                origin = u64(entries[j].feature * column_step + start * row_step)
                low, high, center = entries[j].low, entries[j].high, entries[j].center
                slope = coefficients[j, first]
                for i in range(count):
                    value = np.float64(cells[origin + i * u64(row_step)])
                    offsets[i] = min(max(value, low), high) - center if value == value else 0.0
                    tile[i] += offsets[i] * slope
                for k in range(1, width):
                    slope = coefficients[j, first + k]
                    for i in range(count):
                        tile[u64(k * _ROWS) + i] += offsets[i] * slope
            for k in range(width):
                for i in range(count):
                    scores[u64(start) + i, first + k] = tile[u64(k * _ROWS) + i]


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
