"""Columns on one scale, whatever their blanks and outliers."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.linear.ridge import gram_matrix

LARGEST = 1e100  # The squares of larger values might overflow.
_TAIL = 0.01  # This share of each end is clipped, and at least one value.


class Scaled(NamedTuple):
    """Each field has an entry for each column."""

    z: Array  # Columns × rows: clipped, of mean 0 and variance 1. A blank is 0.
    low: Array
    median: Array
    high: Array
    spread: Array  # 0 if the clipped values do not vary.


def scaled(columns: Array) -> Scaled:
    """From columns × rows."""
    values = np.array(columns, np.float64, order="C")
    is_blank = ~(np.abs(values) < LARGEST)
    values[is_blank] = np.nan
    last = (values.shape[1] - 1 - is_blank.sum(axis=1)).clip(0)
    tail = np.minimum(np.ceil(_TAIL * last).astype(np.intp), last // 2)
    at = np.column_stack([tail, last // 2, last - tail])
    low, median, high = np.nan_to_num(np.take_along_axis(np.sort(values), at, 1)).T
    np.clip(values, low[:, np.newaxis], high[:, np.newaxis], values)
    values -= median[:, np.newaxis]
    values[is_blank] = 0
    values -= (values.sum(axis=1) / (last + 1))[:, np.newaxis]
    values[is_blank] = 0
    spread = np.sqrt(np.einsum("cr,cr->c", values, values) / (last + 1))
    spread[spread < 1 / LARGEST] = 0
    values /= np.where(spread, spread, np.inf)[:, np.newaxis]
    return Scaled(values, low, median, high, spread)


def correlations(centred: Array) -> Array:
    """Of each pair among columns × rows; 0 for a column that does not vary."""
    lower = gram_matrix(centred, np.ones(centred.shape[1]))
    sizes = np.sqrt(lower.diagonal()).clip(1 / LARGEST)
    return (lower + np.tril(lower, -1).T) / np.outer(sizes, sizes)
