"""Columns become *lanes* of one byte a row. The bins are chosen from a bounded sample of rows.

A column of numbers is one lane, and a constant one has none. A column of categories gives each of
its commoner labels a bin, and takes as many lanes as that needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from kigi.kernels.boost_bins import (
    LADDER_SIZE,
    bin_dense,
    bin_sparse,
    count_stored,
    find_gaps,
)
from kigi.kernels.boost_scan import LABEL_ROWS
from kigi.kernels.boost_state import BINS, BLANK_BIN, NONE, OTHER_BIN, PANEL_LANES
from kigi.kernels.jit import Array, aligned_zeros, frozen
from kigi.kernels.lanes import WIDTH
from kigi.kernels.threads import blocks, run
from kigi.learn.team import ALONE, SAMPLE_ROWS, Team
from kigi.learn.thresholds import thresholds_between
from kigi.table.schema import Schema
from kigi.table.table import Table, matrix_of

FIRST_LABEL_BIN = OTHER_BIN + 1
_LANE_LABELS = BINS - FIRST_LABEL_BIN
_MOST_LABELS = 32 * _LANE_LABELS
_COLUMNS_AT_ONCE = 16
_CELLS_AT_ONCE = 1 << 20
_EDGES_AT_ONCE = 1 << 14  # A thread's share at a time.


@dataclass(frozen=True, eq=False)
class Lanes:
    """How values become bins. Lanes with the most bins come first, so that tiles waste little."""

    column_of: Array
    n_bins: Array
    edges: Array  # A number is in bin b when edge b - 2 < x <= edge b - 1 of its lane.
    edge_spans: Array  # Lanes × (first edge, number of edges).
    labels: dict[int, Array]  # For each lane of categories, the codes from `FIRST_LABEL_BIN` on.

    def __len__(self) -> int:
        return len(self.column_of)

    @cached_property
    def tile_lines(self) -> Array:
        """Where each tile's bins start in a histogram."""
        return np.concatenate([[0], np.cumsum(self.n_bins[::WIDTH])]).astype(np.int64)

    def thresholds(self, lanes: Array, cuts: Array) -> Array:
        """The upper edge of each bin: infinity for a lane's last, and 0 for categories."""
        first, count = self.edge_spans[lanes].T
        inside = (cuts > 0) & (cuts <= count)
        thresholds = np.where(cuts > 0, np.inf, 0.0)
        thresholds[inside] = self.edges[(first + cuts - 1)[inside]]
        return thresholds

    def labels_in(self, lane: int, chosen_bins: Array) -> Array:
        codes = self.labels[lane]
        return np.sort(codes[chosen_bins[FIRST_LABEL_BIN:][: len(codes)] > 0])


@dataclass(frozen=True, eq=False)
class Bins:
    """A binned table. Boosters only read it, so any number of them can share one."""

    lanes: Lanes
    n_rows: int
    # A dense table, twice: row by row for histograms, and lane by lane for partitions.
    panels: Array = field(default_factory=partial(np.empty, (0, 0), np.uint8))
    by_lane: Array = field(default_factory=partial(np.empty, (0, 0), np.uint8))
    # A sparse table likewise: each row's histogram cells, and each lane's rows and bins.
    row_starts: Array = field(default_factory=partial(np.empty, 0, np.int64))
    row_cells: Array = field(default_factory=partial(np.empty, 0, np.uint32))
    lane_starts: Array = field(default_factory=partial(np.empty, 0, np.int64))
    lane_rows: Array = field(default_factory=partial(np.empty, 0, np.uint32))
    lane_bins: Array = field(default_factory=partial(np.empty, 0, np.uint8))
    zero_bin: Array = field(default_factory=partial(np.empty, 0, np.int64))

    @property
    def is_sparse(self) -> bool:
        return len(self.row_starts) > 0


def choose_lanes(
    table: Table, max_bins: int, min_rows: int, threads: int, team: Team = ALONE,
    ignored: Array | None = None,
) -> Lanes:  # fmt: skip
    """Choose the bins from a sample of the team's rows. `min_rows` is the smallest leaf."""
    values, sample = table.values, team.sample(table.n_rows)
    share = min(1, SAMPLE_ROWS / team.size_of(table.n_rows))
    label_rows = max(1, round(min(LABEL_ROWS, min_rows) * share))
    find, is_usable = partial(_dense_gaps, max_bins, threads), np.ones(len(table.schema), bool)
    if table.is_sparse:
        sizes = team.pool(np.add, _column_sizes(values))
        is_usable = sizes >= min_rows  # With too few values to fill a leaf, it can never be split.
        is_one_hot = (low := team.min(values.data)) == team.max(values.data)
        find = partial(_one_hot_gaps, low, sizes) if is_one_hot else partial(_sparse_gaps, max_bins)
    if ignored is not None:
        is_usable &= ~ignored
    choose = partial(_lanes_of, table.schema, find, is_usable, label_rows, threads)
    # Alone, the sample is read in place, a few columns at a time.
    return choose(values, sample) if team.is_alone else team.on_rows(choose, sample, values)


def _lanes_of(
    schema: Schema, find: Callable[..., tuple[Array, ...]], is_usable: Array, label_rows: int,
    threads: int, values: Any, sample: Array | slice = slice(None),
) -> Lanes:  # fmt: skip
    is_category = schema.unseen_codes >= 0
    low, high, n_edges, has_blanks = find(values, sample)
    owner = np.repeat(np.arange(len(n_edges)), n_edges)

    def edges(span: tuple[int, int]) -> Array:
        part = slice(*span)
        return thresholds_between(low[part], high[part], owner[part], schema)

    varies = ((n_edges > 0) | has_blanks) & is_usable
    numbers = np.flatnonzero(varies & ~is_category)
    label_lanes = [
        (column, codes)
        for column in np.flatnonzero(varies & is_category)
        for codes in _common_labels(values[sample, column], label_rows)
    ]
    column_of = np.array([*numbers, *(column for column, _ in label_lanes)], np.int64)
    label_bins = [FIRST_LABEL_BIN + len(codes) for _, codes in label_lanes]
    n_bins = np.array([*(n_edges[numbers] + 2), *label_bins], np.int64)
    order = np.argsort(-n_bins, kind="stable")
    spans = np.column_stack([np.cumsum(n_edges) - n_edges, n_edges * ~is_category])
    lane_of = np.argsort(order)[len(numbers) :].tolist()
    return Lanes(
        column_of[order],
        n_bins[order],
        np.concatenate([low[:0], *run(edges, blocks(len(low), _EDGES_AT_ONCE), threads)]),
        spans[column_of[order]],
        {lane: codes for lane, (_, codes) in zip(lane_of, label_lanes, strict=True)},
    )


def _common_labels(column: Array, least: int) -> list[Array]:
    counts = np.bincount(column[~np.isnan(column)].astype(np.intp))
    codes = np.argsort(-counts, kind="stable")[: min(_MOST_LABELS, (counts >= least).sum())]
    return [codes[start:stop] for start, stop in blocks(max(1, len(codes)), _LANE_LABELS)]


def _gaps(ordered: Array, starts: Array, n_rows: int, max_bins: int) -> tuple[Array, ...]:
    """The neighbours of each edge, each column's edges, and whether it mixes blanks and values."""
    sizes = np.diff(starts)
    low, high = np.empty((2, np.minimum(sizes, max_bins).sum()))
    n_edges, scratch = np.empty(len(sizes), np.int64), sizes.max() + 1
    distinct, counts = np.empty(scratch), np.empty(scratch, np.int64)
    total = find_gaps(ordered, starts, n_rows, max_bins, distinct, counts, low, high, n_edges)
    mixes, stored = np.zeros(len(sizes), bool), np.flatnonzero(sizes)
    has_values = ~np.isnan(ordered[starts[stored]]) | (sizes[stored] < n_rows)
    mixes[stored] = np.isnan(ordered[starts[stored + 1] - 1]) & has_values
    return low[:total], high[:total], n_edges, mixes


def _dense_gaps(max_bins: int, threads: int, values: Array, sample: Any) -> tuple[Array, ...]:
    def of_columns(span: tuple[int, int]) -> tuple[Array, ...]:
        ordered = values[sample, slice(*span)].T.copy()
        ordered.sort()
        starts = np.arange(len(ordered) + 1) * ordered.shape[1]
        return _gaps(ordered.ravel(), starts, ordered.shape[1], max_bins)

    most = max(_COLUMNS_AT_ONCE, _CELLS_AT_ONCE // 8 // len(values))
    width = min(most, -(-values.shape[1] // threads))
    parts = run(of_columns, blocks(values.shape[1], width), threads)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _column_sizes(values: Any) -> Array:
    sizes = np.zeros(values.shape[1], np.int64)
    count_stored(frozen(np.ascontiguousarray(values.indices)), sizes)
    return sizes


def _one_hot_gaps(value: float, sizes: Array, *_: Any) -> tuple[Array, ...]:
    """Where every stored value is the same, there is nothing to sort."""
    stored = np.minimum(sizes, 1)
    return _gaps(np.full(stored.sum(), value), np.append(0, np.cumsum(stored)), 2, 2)


def _sparse_gaps(max_bins: int, values: Any, sample: Any) -> tuple[Array, ...]:
    columns = (values if isinstance(sample, slice) else values[sample]).tocsc()
    entries, starts = columns.data, columns.indptr.astype(np.int64)
    out_of_order = np.flatnonzero(~(entries[:-1] <= entries[1:]))
    for column in np.unique(np.searchsorted(starts, out_of_order, "right") - 1):
        entries[starts[column] : starts[column + 1]].sort()
    return _gaps(entries, starts, columns.shape[0], max_bins)


def bin_tables(lanes: Lanes, tables: Sequence[Table], threads: int) -> Bins:
    """Bin some tables, one below the other. The result is sparse if the first table is."""
    if tables[0].is_sparse and len(lanes):
        parts = [sparse.csr_array(table.values) for table in tables]
        return _bin_sparse(lanes, sparse.vstack(parts, "csr") if len(parts) > 1 else parts[0])
    n_rows = sum(table.n_rows for table in tables)
    stride = max(4, min(PANEL_LANES, len(lanes) + -len(lanes) % 4))
    by_lane = np.empty((len(lanes), n_rows), np.uint8)
    # Its spare bytes let a kernel read the last row's half tile as a whole one.
    panels = aligned_zeros((-(-len(lanes) // PANEL_LANES), n_rows, stride), np.uint8)
    offset, lookups = 0, _label_lookups(lanes, tables[0])
    for table in tables if len(lanes) else ():
        edges = _edges_as(lanes.edges, table.values.dtype)
        rule = lanes.column_of, lanes.edge_spans, edges, *lookups
        for first, values in table.dense_parts():
            work = partial(_bin_rows, matrix_of(values), offset + first, rule, by_lane, panels)
            most = min(max(64, _CELLS_AT_ONCE // len(lanes)), -(-len(values) // threads) or 1)
            run(work, blocks(len(values), most), threads)
        offset += table.n_rows
    return Bins(lanes, n_rows, panels.reshape(len(panels), n_rows * stride), by_lane)


def _bin_rows(
    matrix: Any, offset: int, rule: Any, by_lane: Array, panels: Array, span: tuple[int, int]
) -> None:
    ladder = np.empty(LADDER_SIZE, matrix.cells.dtype)
    bin_dense(*matrix, *span, offset, *rule, ladder, by_lane, panels)


def _edges_as(edges: Array, dtype: Any) -> Array:
    """Rounded down, so that values of `dtype` compare with them as with the exact ones."""
    with np.errstate(over="ignore"):
        rounded = edges.astype(dtype)
        return np.where(rounded > edges, np.nextafter(rounded, -np.inf), rounded)


def _label_lookups(lanes: Lanes, table: Table) -> tuple[Array, Array]:
    """Where each lane's table from code to bin starts (-1 for numbers), and the tables."""
    starts, lookups = np.full(len(lanes), -1), [np.empty(0, np.uint8)]
    size = 0
    for lane, codes in lanes.labels.items():
        lookup = np.full(table.schema.unseen_codes[lanes.column_of[lane]] + 1, OTHER_BIN, np.uint8)
        lookup[codes], lookup[-1] = FIRST_LABEL_BIN + np.arange(len(codes)), BLANK_BIN
        starts[lane], size = size, size + len(lookup)
        lookups.append(lookup)
    return starts, np.concatenate(lookups)


def _bin_sparse(lanes: Lanes, values: Any) -> Bins:
    (n_rows, n_columns), lane = values.shape, np.arange(len(lanes))
    lane_of = np.full(n_columns, NONE)
    lane_of[lanes.column_of] = lane
    sizes = _column_sizes(values)[lanes.column_of]
    negatives, (first, count) = np.cumsum(np.append(0, lanes.edges < 0)), lanes.edge_spans.T
    bins = Bins(
        lanes,
        n_rows,
        row_starts=np.zeros(n_rows + 1, np.int64),
        row_cells=np.empty(sizes.sum(), np.uint32),
        lane_starts=np.append(0, np.cumsum(sizes)),
        lane_rows=np.empty(sizes.sum(), np.uint32),
        lane_bins=np.empty(sizes.sum(), np.uint8),
        zero_bin=np.pad(1 + negatives[first + count] - negatives[first], (0, -len(lanes) % WIDTH)),
    )
    stored = (frozen(np.ascontiguousarray(a)) for a in (values.data, values.indices, values.indptr))
    first_cells = lanes.tile_lines[lane // WIDTH] * WIDTH + lane % WIDTH
    bin_sparse(
        *stored, lane_of, lanes.edge_spans, lanes.edges, first_cells,
        bins.row_starts, bins.row_cells, bins.lane_starts.copy(), bins.lane_rows, bins.lane_bins,
    )  # fmt: skip
    return bins
