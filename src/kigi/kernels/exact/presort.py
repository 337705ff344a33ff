"""Sort each column once. Every node and every fold then keeps that order."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.sort import (
    RANK_SHIFT,
    ROW_MASK,
    pack_for_sorting,
    rank_sorted,
    select_rows,
    sort_by_counting,
)
from kigi.kernels.runtime.threads import blocks, run

MIN_CELLS_PER_THREAD = 50_000
_CELLS_IN_CACHE = 1 << 16
_LEAST_ROWS_TO_COUNT, _MOST_COUNTS = 1024, 1 << 14


def column_spans(n_columns: int, n_rows: int, threads: int) -> list[tuple[int, int]]:
    """Columns in batches large enough to be worth handing over, and small enough to balance."""
    shared = threads > 1 and n_columns * n_rows >= 2 * MIN_CELLS_PER_THREAD
    width = -(-n_columns // threads) if shared else n_columns
    return blocks(n_columns, max(1, min(width, 8 * MIN_CELLS_PER_THREAD // n_rows)))


def presort(read: Callable[[slice], Array], shape: tuple[int, int], threads: int) -> Array:
    """Columns × rows of sorted cells (see `sort`), then a column of plain rows.

    `read` gives the values of some rows.
    """
    n_rows, n_columns = shape
    cells = np.empty((n_columns + 1, n_rows), np.int64)
    cells[-1] = np.arange(n_rows)
    floats = cells[:-1].view(np.float64)

    def transpose(span: tuple[int, int]) -> None:
        floats[:, slice(*span)] = read(slice(*span)).T

    def sort(span: tuple[int, int]) -> None:
        for first, stop in blocks(span[1] - span[0], max(1, _CELLS_IN_CACHE // n_rows)):
            _sort_columns(cells[slice(*span)][first:stop])

    run(transpose, blocks(n_rows, max(64, _CELLS_IN_CACHE // n_columns)), threads)
    run(sort, column_spans(n_columns, n_rows, threads), threads)
    return cells


def _sort_columns(columns: Array) -> None:
    n_rows, counted = columns.shape[1], np.zeros(len(columns), bool)
    if n_rows >= _LEAST_ROWS_TO_COUNT:
        counts = np.empty(min(n_rows // 4, _MOST_COUNTS), np.int64)
        sort_by_counting(columns, counts, np.empty(n_rows, np.uint32), counted)
    bounds = [-1, *np.flatnonzero(counted).tolist(), len(columns)]
    for before, after in pairwise(bounds):
        if after > before + 1:
            _sort_by_comparing(columns[before + 1 : after])


def _sort_by_comparing(columns: Array) -> None:
    keys, ranked = np.empty_like(columns), np.empty(len(columns), bool)
    row_mask = (1 << columns.shape[1].bit_length()) - 1
    pack_for_sorting(columns, keys, row_mask)
    columns.sort()
    rank_sorted(columns, keys, row_mask, ranked)
    for index in np.flatnonzero(~ranked):
        order = np.argsort(keys[index], kind="stable")
        columns[index] = (keys[index, order] & ~row_mask) | order
        rank_sorted(columns[index : index + 1], keys[index : index + 1], row_mask, ranked)


def cells_of_rows(cells: Array, chosen: Array, threads: int) -> Array:
    """The sorted cells of the rows in a mask. The rows keep their numbers."""
    subset = np.empty((len(cells), np.count_nonzero(chosen)), np.int64)

    def select(span: tuple[int, int]) -> None:
        select_rows(cells[slice(*span)], chosen, subset[slice(*span)])

    run(select, column_spans(len(cells), len(chosen), threads), threads)
    return subset


def ranks_by_row(cells: Array, threads: int) -> tuple[Array, Array]:
    """The ranks in sorted cells, as columns × rows and as rows × columns."""
    ranks = np.empty((len(cells) - 1, cells.shape[1]), np.int32)
    transposed = np.empty(ranks.shape[::-1], np.int32)

    def scatter(span: tuple[int, int]) -> None:
        own = cells[slice(*span)]
        places = (own & ROW_MASK) + np.arange(0, own.size, own.shape[1])[:, np.newaxis]
        ranks[slice(*span)].reshape(-1)[places] = own >> RANK_SHIFT

    def transpose(span: tuple[int, int]) -> None:
        transposed[slice(*span)] = ranks[:, slice(*span)].T

    run(scatter, blocks(len(ranks), max(1, _CELLS_IN_CACHE // len(transposed))), threads)
    run(transpose, blocks(len(transposed), max(64, _CELLS_IN_CACHE // len(ranks))), threads)
    return ranks, transposed
