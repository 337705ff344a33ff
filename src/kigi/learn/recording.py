"""What the watchers of CART and C4.5 share when they write down a growing tree."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import Targets, summarise_rows
from kigi.learn.training import TrainingSet
from kigi.model.records import Group

_SMALL_ROWS, _SMALL_CELLS = 200, 2_000
_CURVE_POINTS = 48


def is_small_table(data: TrainingSet) -> bool:
    """Small enough to write down every threshold, and the nodes that pruning removes."""
    return data.n_rows <= _SMALL_ROWS and data.n_rows * len(data.table.schema) <= _SMALL_CELLS


def curve_points(gains: Array) -> Array:
    """A few dozen evenly spaced positions, and that of the peak."""
    if len(gains) <= _CURVE_POINTS:
        return np.arange(len(gains))
    spaced = np.linspace(0, len(gains) - 1, _CURVE_POINTS).astype(np.intp)
    return np.union1d(spaced, [np.argmax(gains)])


def group_of(targets: Targets, rows: Array, width: int, copies: Array) -> Group:
    """`copies` says how many training rows each row stands for. It is empty if always one."""
    value = np.empty(width)
    weight, impurity = summarise_rows(targets, np.sort(rows), value)
    n_rows = int(copies[rows].sum()) if len(copies) else len(rows)
    return Group(n_rows, weight, impurity, tuple(value.tolist()))
