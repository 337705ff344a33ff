"""Choosing the bins of a column, and putting values in them."""

import numpy as np
from numba import uint64 as index

from kigi.kernels.boost_state import BINS, BLANK_BIN, NONE, PANEL_LANES
from kigi.kernels.jit import Array, inlined, kernel
from kigi.kernels.lanes import WIDTH, where
from kigi.kernels.vectors import FAN, count_below

_BATCH = 512
_BINS_FOR_SIGNS = 16  # With fewer, none can be spared.
LADDER_SIZE = BINS + FAN


@inlined
def _count_distinct(
    values: Array, start: int, stop: int, zeros: int, distinct: Array, counts: Array
) -> int:
    """Run lengths of sorted values, with `zeros` more zeros than are listed and no blanks."""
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
def find_gaps(
    values: Array, starts: Array, n_rows: int, max_bins: int, distinct: Array, counts: Array,
    low: Array, high: Array, found: Array,
) -> int:  # fmt: skip
    """List the values on either side of each edge, column after column, and count them.

    Column c's sorted values are `values[starts[c] : starts[c + 1]]`, and its other rows are zero.
    Bins hold equal numbers of rows, except that a value that would fill a bin has one to itself,
    and that none mixes signs: in real tables zero is often where things change.
    """
    total = 0
    for column in range(len(found)):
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
            if np.sign(distinct[i]) != np.sign(distinct[i + 1]) and max_bins >= _BINS_FOR_SIGNS:
                is_full = True
            if (is_common or is_full or size - i <= max_bins - edges) and edges < max_bins - 1:
                low[total], high[total] = distinct[i], distinct[i + 1]
                rows, bins, filled = rows - filled, bins - (filled > 0), 0
                edges, total = edges + 1, total + 1
        found[column] = edges
    return total


@inlined
def _lay_out(edges: Array, first: int, count: int, ladder: Array) -> None:
    """Pad a lane's edges to `BINS`, and follow them with the last of each run of `FAN`."""
    for i in range(index(BINS)):
        ladder[i] = np.inf
    for i in range(index(count)):
        ladder[i] = edges[index(first) + i]
    for i in range(FAN):
        ladder[BINS + i] = ladder[i * FAN + FAN - 1]


@inlined
def _bin_of(ladder: Array, value: float) -> int:
    run = count_below(ladder, index(BINS), value) * index(FAN)
    return where(value != value, index(BLANK_BIN), run + count_below(ladder, run, value) + index(1))


@kernel
def bin_dense(
    cells: Array, row_step: int, column_step: int, start: int, stop: int, offset: int,
    column_of: Array, edge_spans: Array, edges: Array, label_starts: Array, label_bins: Array,
    ladder: Array, by_lane: Array, panels: Array,
) -> None:  # fmt: skip
    """Bin rows `start:stop` of a matrix into both layouts, `offset` rows further down."""
    for first in range(start, stop, _BATCH):
        size, row = index(min(_BATCH, stop - first)), index(offset + first)
        for lane in range(len(column_of)):
            at, labels = index(first * row_step + column_of[lane] * column_step), label_starts[lane]
            bins, panel = by_lane[lane], panels[lane // PANEL_LANES]
            if labels < 0:
                _lay_out(edges, edge_spans[lane, 0], edge_spans[lane, 1], ladder)
            for i in range(size):
                value = cells[at + i * index(row_step)]
                if labels < 0:
                    bin = _bin_of(ladder, value)
                else:
                    bin = index(BLANK_BIN if value != value else label_bins[labels + int(value)])
                bins[row + i] = panel[row + i, index(lane % PANEL_LANES)] = bin


@kernel
def count_stored(columns: Array, counts: Array) -> None:
    """`np.bincount`, which would first copy the column numbers to a wider type."""
    for entry in range(index(len(columns))):
        counts[index(columns[entry])] += 1


@kernel
def bin_sparse(
    entries: Array, columns: Array, starts: Array, lane_of: Array, edge_spans: Array, edges: Array,
    first_cells: Array, row_starts: Array, row_cells: Array, lane_ends: Array, lane_rows: Array,
    lane_bins: Array,
) -> None:  # fmt: skip
    """Bin a CSR matrix's stored values into both layouts. `lane_ends` begin as the starts."""
    total = index(0)
    for row in range(len(starts) - 1):
        for entry in range(index(starts[row]), index(starts[row + 1])):
            if lane_of[index(columns[entry])] == NONE:
                continue
            lane, value = index(lane_of[index(columns[entry])]), entries[entry]
            below, count = edge_spans[lane, 0], edge_spans[lane, 1]
            while count:
                half = (count + 1) >> 1
                below += half * (edges[index(below + half - 1)] < value)
                count -= half
            bin = where(value != value, BLANK_BIN, below - edge_spans[lane, 0] + 1)
            row_cells[total], total = first_cells[lane] + bin * WIDTH, total + index(1)
            place = index(lane_ends[lane])
            lane_rows[place], lane_bins[place] = row, bin
            lane_ends[lane] += 1
        row_starts[row + 1] = total
