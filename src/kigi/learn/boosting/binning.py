"""Columns become *features* of one byte a row. The bins are chosen from a bounded sample of rows.

A column of numbers is one feature, and a constant one has none. A column of categories gives each
of the commoner ones a bin, and takes as many features as that needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.kernels.histogram.bins import (
    CATEGORIES_PER_FEATURE,
    BinMapper,
    Bins,
    dense_bins,
    sparse_bins,
)
from kigi.kernels.histogram.edges import Gaps, find_gaps
from kigi.kernels.histogram.splits import CATEGORY_ROWS
from kigi.kernels.runtime.threads import blocks, run
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.distributed.communicator import LOCAL, SAMPLE_ROWS, Communicator
from kigi.learn.thresholds import thresholds_between
from kigi.table.schema import Schema
from kigi.table.table import Table, matrix_of

_MOST_CATEGORIES = 32 * CATEGORIES_PER_FEATURE  # So one column takes at most 32 bytes a row.
# Enough work to be worth handing to a thread.
_COLUMNS_PER_TASK, _CELLS_PER_TASK, _EDGES_PER_TASK = 16, 1 << 17, 1 << 14


@dataclass(frozen=True, eq=False)
class BinnedData:
    """Binned rows with their targets. A booster trains on some and predicts them all."""

    mapper: BinMapper
    bins: Bins
    target: Array
    weights: Array | None = None
    comm: Communicator = LOCAL
    offsets: Array | None = None  # Rows × outputs.
    groups: Array | None = None

    def targets(self, rows: Array | slice) -> LossTargets:
        return LossTargets(self.target, self.weights, self.comm, rows, self.offsets, self.groups)


def choose_bins(
    table: Table, max_bins: int, min_rows: int, threads: int, comm: Communicator = LOCAL,
    ignored: Array | None = None,
) -> BinMapper:  # fmt: skip
    """Choose the bins from a sample of all workers' rows. `min_rows` is the smallest leaf."""
    values, sample = table.values, comm.sample(table.n_rows)
    share = min(1, SAMPLE_ROWS / comm.total_rows(table.n_rows))
    category_rows = max(1, round(min(CATEGORY_ROWS, min_rows) * share))
    find, is_usable = partial(_dense_gaps, max_bins, threads), np.ones(len(table.schema), bool)
    if table.is_sparse:
        sizes = comm.allreduce(np.add, np.bincount(values.indices, minlength=values.shape[1]))
        is_usable = sizes >= min_rows  # With too few values to fill a leaf, it can never be split.
        find = partial(_sparse_gaps, max_bins)
    if ignored is not None:
        is_usable[: len(ignored)] &= ~ignored
    choose = partial(_mapper, table.schema, find, is_usable, category_rows, threads)
    # Alone, the sample is read in place, a few columns at a time.
    return choose(values, sample) if comm.is_local else comm.on_rows(choose, sample, values)


def _mapper(
    schema: Schema, find: Callable[..., Gaps], is_usable: Array, category_rows: int, threads: int,
    values: Any, sample: Array | slice = slice(None),
) -> BinMapper:  # fmt: skip
    is_category = schema.unseen_codes >= 0
    low, high, n_edges, is_partly_missing = find(values, sample)
    owner = np.repeat(np.arange(len(n_edges)), n_edges)

    def edges(span: tuple[int, int]) -> Array:
        part = slice(*span)
        return thresholds_between(low[part], high[part], owner[part], schema)

    varies = ((n_edges > 0) | is_partly_missing) & is_usable
    categories = [
        (column, codes)
        for column in np.flatnonzero(varies & is_category).tolist()
        for codes in _common_categories(values[sample, column], category_rows)
    ]
    return BinMapper.of(
        np.flatnonzero(varies & ~is_category),
        n_edges,
        np.concatenate([low[:0], *run(edges, blocks(len(low), _EDGES_PER_TASK), threads)]),
        categories,
    )


def _common_categories(column: Array, least: int) -> list[Array]:
    counts = np.bincount(column[~np.isnan(column)].astype(np.intp))
    codes = np.argsort(-counts, kind="stable")[: min(_MOST_CATEGORIES, (counts >= least).sum())]
    return [codes[start:stop] for start, stop in blocks(max(1, len(codes)), CATEGORIES_PER_FEATURE)]


def _dense_gaps(max_bins: int, threads: int, values: Array, sample: Any) -> Gaps:
    def of_columns(span: tuple[int, int]) -> Gaps:
        ordered = values[sample, slice(*span)].T.copy()
        ordered.sort()
        starts = np.arange(len(ordered) + 1) * ordered.shape[1]
        return find_gaps(ordered.ravel(), starts, ordered.shape[1], max_bins)

    most = max(_COLUMNS_PER_TASK, _CELLS_PER_TASK // len(values))
    width = min(most, -(-values.shape[1] // threads))
    parts = run(of_columns, blocks(values.shape[1], width), threads)
    return Gaps(*map(np.concatenate, zip(*parts, strict=True)))


def _sparse_gaps(max_bins: int, values: Any, sample: Any) -> Gaps:
    columns = (values if isinstance(sample, slice) else values[sample]).tocsc()
    entries, starts = columns.data, columns.indptr.astype(np.int64)
    out_of_order = np.flatnonzero(~(entries[:-1] <= entries[1:]))
    for column in np.unique(np.searchsorted(starts, out_of_order, "right") - 1):
        entries[starts[column] : starts[column + 1]].sort()
    return find_gaps(entries, starts, columns.shape[0], max_bins)


def bin_tables(mapper: BinMapper, tables: Sequence[Table], threads: int) -> Bins:
    """Bin some tables, one below the other. The result is sparse if the first table is."""
    if tables[0].is_sparse and len(mapper):
        stored = [sparse.csr_array(table.values) for table in tables]
        return sparse_bins(mapper, sparse.vstack(stored, "csr") if len(stored) > 1 else stored[0])
    parts = ((len(part), matrix_of(part)) for table in tables for _, part in table.dense_parts())
    n_rows = sum(table.n_rows for table in tables)
    return dense_bins(mapper, parts, n_rows, tables[0].schema.unseen_codes, threads)
