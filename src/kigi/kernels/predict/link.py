"""What comes before and after the trees. Unlike BLAS, it gives the same bits in any batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.runtime.jit import kernel


class LinearLayout(NamedTuple):
    """`kigi.model.model.LinearTerm` describes the fields."""

    features: Array
    low: Array
    high: Array
    center: Array
    coefficients: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        add_linear(self, cells, row_step, column_step, scores)


def linear_layout(term: Any) -> LinearLayout:
    numbers = (frozen(getattr(term, name), np.float64) for name in LinearLayout._fields[1:])
    return LinearLayout(frozen(term.features, np.int64), *numbers)


@kernel
def add_linear(
    layout: LinearLayout, cells: Array, row_step: int, column_step: int, scores: Array
) -> None:
    """Add the linear term to `scores`, column by column."""
    features, low, high, center, coefficients = layout
    for start in range(0, len(scores), 256):
        for j in range(len(features)):
            origin = features[j] * column_step
            for k in range(scores.shape[1]):
                least, most, middle, slope = low[j], high[j], center[j], coefficients[j, k]
                for i in range(start, min(start + 256, len(scores))):
                    value = np.float64(cells[np.uint64(origin + i * row_step)])
                    offset = min(max(value, least), most) - middle if value == value else 0.0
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
