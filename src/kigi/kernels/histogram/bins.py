"""Putting a table's values in their bins."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array, frozen
from kigi.kernels.histogram.bundles import Bundles, bundled, unbundled
from kigi.kernels.histogram.layout import (
    BINS,
    FIRST_CATEGORY_BIN,
    MISSING_BIN,
    NONE,
    OTHER_BIN,
    ROWS_AT_ONCE,
)
from kigi.kernels.runtime.jit import inlined, kernel
from kigi.kernels.runtime.lanes import WIDTH, where
from kigi.kernels.runtime.threads import blocks, run
from kigi.kernels.runtime.vectors import FAN, count_below

CATEGORIES_PER_FEATURE = BINS - FIRST_CATEGORY_BIN
_CELLS_PER_TASK = 1 << 20  # Enough work to be worth handing to a thread.


@dataclass(frozen=True, eq=False)
class BinMapper:
    """How values become bins. Features with the most bins come first, so tiles waste little."""

    column_of: Array
    n_bins: Array
    edges: Array  # A number is in bin b when edge b - 2 < x <= edge b - 1 of its feature.
    edge_spans: Array  # Features × (first edge, number of edges).
    categories: dict[int, Array]  # For each feature of categories, the codes that have a bin.

    @classmethod
    def of(
        cls, numeric: Array, n_edges: Array, edges: Array, categories: list[tuple[int, Array]]
    ) -> "BinMapper":
        """`edges` are every column's, and `categories` pairs a column with some of its codes."""
        column_of = np.array([*numeric, *(column for column, _ in categories)], np.int64)
        category_bins = [FIRST_CATEGORY_BIN + len(codes) for _, codes in categories]
        n_bins = np.array([*(n_edges[numeric] + 2), *category_bins], np.int64)
        spans = np.column_stack([np.cumsum(n_edges) - n_edges, n_edges])[column_of]
        spans[len(numeric) :, 1] = 0
        order = np.argsort(-n_bins, kind="stable")
        features = np.argsort(order)[len(numeric) :].tolist()
        codes = {feature: own for feature, (_, own) in zip(features, categories, strict=True)}
        return cls(column_of[order], n_bins[order], edges, spans[order], codes)

    def __len__(self) -> int:
        return len(self.column_of)

    @cached_property
    def tile_lines(self) -> Array:
        """Where each tile's bins start in a histogram."""
        return np.concatenate([[0], np.cumsum(self.n_bins[::WIDTH])]).astype(np.int64)

    @cached_property
    def is_category(self) -> Array:
        """For each feature, and on to the end of the last tile."""
        mask = np.zeros(len(self) + -len(self) % WIDTH, bool)
        mask[list(self.categories)] = True
        return mask

    def thresholds(self, features: Array, cuts: Array) -> Array:
        """The upper edge of each bin: infinity for a feature's last, and 0 for categories."""
        first, count = self.edge_spans[features].T
        inside = (cuts > 0) & (cuts <= count)
        thresholds = np.where(cuts > 0, np.inf, 0.0)
        thresholds[inside] = self.edges[(first + cuts - 1)[inside]]
        return thresholds

    def left_categories(self, features: Array, goes_left: Array) -> tuple[Array, Array]:
        """Each category that some splits send left, as the split and a code, in order."""
        used, features = np.unique(features, return_inverse=True)
        code_of = np.full((len(used), BINS), NONE, np.int32)
        for own, feature in zip(code_of, used.tolist(), strict=True):
            own[FIRST_CATEGORY_BIN:][: len(self.categories[feature])] = self.categories[feature]
        split, bins = np.divmod(np.flatnonzero(goes_left.view(bool)), BINS)
        codes = code_of[features[split], bins]
        return np.divmod(np.sort((split << 32 | codes)[codes >= 0]), 1 << 32)


class Bins(NamedTuple):
    """A binned table. Boosters only read it, so any number of them can share one."""

    n_rows: int
    is_sparse: bool
    # A dense table, twice: row by row for histograms, and feature by feature for partitions.
    bundles: Bundles
    by_feature: Array = np.empty((0, 0), np.uint8)
    # A sparse table likewise: each row's histogram cells, and each feature's rows and bins.
    row_starts: Array = np.empty(0, np.int64)
    row_cells: Array = np.empty(0, np.uint32)
    feature_starts: Array = np.empty(0, np.int64)
    feature_rows: Array = np.empty(0, np.uint32)
    feature_bins: Array = np.empty(0, np.uint8)
    zero_bin: Array = np.empty(0, np.int64)


class _Lookup(NamedTuple):
    """A `BinMapper` for kernels."""

    column_of: Array
    edge_spans: Array
    edges: Array
    code_starts: Array  # Where each feature's part of `bin_of_code` starts; `NONE` for numbers.
    bin_of_code: Array


def _lookup(mapper: BinMapper, unseen_codes: Array, dtype: Any) -> _Lookup:
    with np.errstate(over="ignore"):  # Rounded down, edges compare as the exact ones would.
        edges = mapper.edges.astype(dtype)
        edges = np.where(edges > mapper.edges, np.nextafter(edges, -np.inf), edges)
    starts, tables, size = np.full(len(mapper), NONE), [np.empty(0, np.uint8)], 0
    for feature, codes in mapper.categories.items():
        table = np.full(unseen_codes[mapper.column_of[feature]] + 1, OTHER_BIN, np.uint8)
        table[codes], table[-1] = FIRST_CATEGORY_BIN + np.arange(len(codes)), MISSING_BIN
        starts[feature], size = size, size + len(table)
        tables.append(table)
    return _Lookup(mapper.column_of, mapper.edge_spans, edges, starts, np.concatenate(tables))


def dense_bins(
    mapper: BinMapper, parts: Iterable[tuple[int, Any]], n_rows: int, unseen_codes: Array,
    threads: int,
) -> Bins:  # fmt: skip
    """Bin a table that comes as parts, one below the other: each its height and its `Matrix`."""
    bins = np.empty((len(mapper), n_rows), np.uint8)

    def bin_rows(matrix: Any, lookup: _Lookup, offset: int, span: tuple[int, int]) -> None:
        _bin_dense(matrix, *span, offset, lookup, np.empty(BINS + FAN, lookup.edges.dtype), bins)

    offset, lookup = 0, None
    for height, matrix in parts if len(mapper) else ():
        if lookup is None or lookup.edges.dtype != matrix.cells.dtype:
            lookup = _lookup(mapper, unseen_codes, matrix.cells.dtype)
        most = min(max(64, _CELLS_PER_TASK // len(mapper)), -(-height // threads) or 1)
        run(partial(bin_rows, matrix, lookup, offset), blocks(height, most), threads)
        offset += height
    return Bins(n_rows, False, bundled(bins, mapper.tile_lines, threads), bins)


@inlined
def _lay_out(edges: Array, first: int, count: int, ladder: Array) -> None:
    """Pad a feature's edges to `BINS`, and follow them with the last of each run of `FAN`."""
    for i in range(index(BINS)):
        ladder[i] = np.inf
    for i in range(index(count)):
        ladder[i] = edges[index(first) + i]
    for i in range(FAN):
        ladder[BINS + i] = ladder[i * FAN + FAN - 1]


@inlined
def _bin_of(ladder: Array, n_edges: int, value: float) -> int:
    run = count_below(ladder, index(BINS), value) * index(FAN) if n_edges >= FAN else index(0)
    bin = run + count_below(ladder, run, value) + index(1)
    return where(value != value, index(MISSING_BIN), bin)


@kernel
def _bin_dense(
    matrix: Any, start: int, stop: int, offset: int, lookup: _Lookup, ladder: Array, bins: Array
) -> None:
    """Bin rows `start:stop` of a matrix into features × rows, `offset` rows further down."""
    cells, row_step, column_step = matrix
    for first in range(start, stop, ROWS_AT_ONCE):
        size, row = index(min(ROWS_AT_ONCE, stop - first)), index(offset + first)
        for feature in range(len(lookup.column_of)):
            at = index(first * row_step + lookup.column_of[feature] * column_step)
            column, codes = bins[feature], lookup.code_starts[feature]
            span = lookup.edge_spans[feature]
            if codes == NONE:
                _lay_out(lookup.edges, span[0], span[1], ladder)
            for i in range(size):
                value = cells[at + i * index(row_step)]
                if codes == NONE:
                    bin = _bin_of(ladder, span[1], value)
                elif value != value:
                    bin = index(MISSING_BIN)
                else:
                    bin = index(lookup.bin_of_code[codes + int(value)])
                column[row + i] = bin


class _SparseLookup(NamedTuple):
    feature_of: Array  # For each column, or `NONE`.
    edge_spans: Array
    edges: Array
    first_cells: Array  # Each feature's first in a histogram.


def sparse_bins(mapper: BinMapper, values: Any) -> Bins:
    """Bin a CSR matrix's stored values."""
    (n_rows, n_columns), features = values.shape, np.arange(len(mapper))
    feature_of = np.full(n_columns, NONE)
    feature_of[mapper.column_of] = features
    sizes = np.bincount(values.indices, minlength=n_columns)[mapper.column_of]
    negatives, (first, count) = np.cumsum(np.append(0, mapper.edges < 0)), mapper.edge_spans.T
    bins = Bins(
        n_rows,
        is_sparse=True,
        bundles=unbundled(len(mapper.tile_lines) - 1),
        row_starts=np.zeros(n_rows + 1, np.int64),
        row_cells=np.empty(sizes.sum(), np.uint32),
        feature_starts=np.append(0, np.cumsum(sizes)),
        feature_rows=np.empty(sizes.sum(), np.uint32),
        feature_bins=np.empty(sizes.sum(), np.uint8),
        zero_bin=np.pad(1 + negatives[first + count] - negatives[first], (0, -len(mapper) % WIDTH)),
    )
    stored = (frozen(np.ascontiguousarray(a)) for a in (values.data, values.indices, values.indptr))
    first_cells = mapper.tile_lines[features // WIDTH] * WIDTH + features % WIDTH
    lookup = _SparseLookup(feature_of, mapper.edge_spans, mapper.edges, first_cells)
    _bin_sparse(*stored, lookup, bins.feature_starts.copy(), bins)
    return bins


@kernel
def _bin_sparse(
    entries: Array, columns: Array, starts: Array, lookup: _SparseLookup, ends: Array, bins: Bins
) -> None:
    """`ends` begin as the features' starts."""
    feature_of, edge_spans, edges, first_cells = lookup
    total = index(0)
    for row in range(len(starts) - 1):
        for entry in range(index(starts[row]), index(starts[row + 1])):
            if feature_of[index(columns[entry])] == NONE:
                continue
            feature, value = index(feature_of[index(columns[entry])]), entries[entry]
            below, count = edge_spans[feature, 0], edge_spans[feature, 1]
            while count:
                half = (count + 1) >> 1
                below += half * (edges[index(below + half - 1)] < value)
                count -= half
            bin = where(value != value, MISSING_BIN, below - edge_spans[feature, 0] + 1)
            bins.row_cells[total], total = first_cells[feature] + bin * WIDTH, total + index(1)
            place = index(ends[feature])
            bins.feature_rows[place], bins.feature_bins[place] = row, bin
            ends[feature] += 1
        bins.row_starts[row + 1] = total
