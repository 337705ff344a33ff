"""Choosing where a column's bins end."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel

_BINS_FOR_SIGNS = 16  # With fewer, none can be spared for an edge at zero.


class Gaps(NamedTuple):
    """The values on either side of each edge, column after column."""

    low: Array
    high: Array
    counts: Array  # Each column's edges.
    is_partly_missing: Array  # For each column.


def find_gaps(values: Array, starts: Array, n_rows: int, max_bins: int) -> Gaps:
    """Column c's sorted values are `values[starts[c] : starts[c + 1]]`, and its other rows are 0.

    Bins hold equal numbers of rows, except that a value that would fill a bin has one to itself,
    and that none mixes signs: in real tables zero is often where things change.
    """
    sizes = np.diff(starts)
    low, high = np.empty((2, np.minimum(sizes, max_bins).sum()))
    gaps = Gaps(low, high, np.empty(len(sizes), np.int64), np.zeros(len(sizes), bool))
    distinct, counts = np.empty(sizes.max() + 1), np.empty(sizes.max() + 1, np.int64)
    total = _find_gaps(values, starts, n_rows, max_bins, distinct, counts, gaps)
    stored = np.flatnonzero(sizes)
    has_values = ~np.isnan(values[starts[stored]]) | (sizes[stored] < n_rows)
    gaps.is_partly_missing[stored] = np.isnan(values[starts[stored + 1] - 1]) & has_values
    return gaps._replace(low=low[:total], high=high[:total])


@inlined
def _count_distinct(
    values: Array, start: int, stop: int, zeros: int, distinct: Array, counts: Array
) -> int:
    """Run lengths of sorted values, with `zeros` more zeros than are listed and no NaN."""
    size = 0
    for k in range(start, stop + 1):
        value = values[k] if k < stop else np.nan
        if zeros and not value < 0:
            distinct[size], counts[size], size, zeros = 0.0, zeros, size + 1, 0
        if value != value:
            break
        if size and distinct[size - 1] == value:
            counts[size - 1] += 1
        else:
            distinct[size], counts[size], size = value, 1, size + 1
    return size


@kernel
def _find_gaps(
    values: Array, starts: Array, n_rows: int, max_bins: int, distinct: Array, counts: Array,
    gaps: Gaps,
) -> int:  # fmt: skip
    total = 0
    for column in range(len(gaps.counts)):
        start, stop = starts[column], starts[column + 1]
        size = _count_distinct(values, start, stop, n_rows - (stop - start), distinct, counts)
        rows = 0
        for i in range(size):
            rows += counts[i]
        common, bins = rows / max_bins, max_bins
        for i in range(size):
            if counts[i] >= common:
                rows, bins = rows - counts[i], bins - 1
        edges = filled = 0
        for i in range(size - 1):
            is_common = counts[i] >= common
            filled += 0 if is_common else counts[i]
            is_full = filled * bins >= rows or counts[i + 1] >= common
            if distinct[i] <= 0 <= distinct[i + 1] and max_bins >= _BINS_FOR_SIGNS:
                is_full = True
            if (is_common or is_full or size - i <= max_bins - edges) and edges < max_bins - 1:
                gaps.low[total], gaps.high[total] = distinct[i], distinct[i + 1]
                rows, bins, filled = rows - filled, bins - (filled > 0), 0
                edges, total = edges + 1, total + 1
        gaps.counts[column] = edges
    return total
