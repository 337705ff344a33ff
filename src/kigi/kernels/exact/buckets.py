"""A forest's shortcut: pool a node's rows by buckets of ranks, without sorting them.

The buckets span only the node's own range, so they get finer as the tree goes down. Unlike fixed
bins, they leave no two values that a tree cannot part.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import GINI, Targets, weight_of
from kigi.kernels.exact.pooling import Pool, add_cells, arrays_of, origin_of, rows_in
from kigi.kernels.exact.sort import (
    BLANK_RANK,
    LANE_NUMBERS,
    RANK_SHIFT,
    ROW_MASK,
    copy_cells,
    is_left_of,
    write_to_side,
)
from kigi.kernels.runtime.jit import deferred, inlined, int64
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, unzipped, where

MOST_BUCKETS = 256
SMALLEST_POOL = 17  # Fewer rows are quickest sorted, whatever they hold.
_COPIES, _FEW_SLOTS = WIDTH, 64  # Together, no more than the slots of MOST_BUCKETS.
_SMALL_NODE, _RANKS_IN_CACHE = 1024, 1 << 17
_LEAST_ROWS_TO_MERGE = 28
_TOGETHER = 4  # Rows of classes that are added in one step. Some of no weight fill up the last.


class Buckets(NamedTuple):
    """For a tree whose nodes try so few columns that keeping all of them sorted would not pay.

    In other trees all is empty.
    """

    ranks: Array  # Columns × rows.
    row_ranks: Array  # Rows × columns, in which all of a small node stays in the cache.
    digit_counts: Array  # This and the rest are working memory.
    by_row: Array  # Two rows, for the node's rows in turn: weight, and weight × quantity.
    classes: Array
    node_ranks: Array
    sizes: Array


@deferred
def gather_targets(targets: Targets, rows: Array, width: int, pool: Pool, buckets: Buckets) -> None:
    quantity, class_of, weight = targets.quantity, targets.class_of, targets.weight
    weights, moments, classes = buckets.by_row[0], buckets.by_row[1], buckets.classes
    origin, places, is_class = origin_of(targets, rows), pool.places, targets.criterion >= GINI
    for k in range(len(rows)):
        row = rows[k] & ROW_MASK
        w = weights[k] = weight_of(weight, row)
        if is_class:
            classes[k] = places[np.uint32(class_of[row])] if width else class_of[row]
        else:
            moments[k] = w * (quantity[row] - origin)
    for k in range(len(rows), len(rows) + _TOGETHER * is_class):
        weights[k], classes[k] = 0.0, 0


@inlined
def _column(buckets: Buckets, feature: int, n_rows: int) -> Array:
    """A column's ranks, from the layout that is quicker for a node of this size."""
    is_small = n_rows <= _SMALL_NODE or n_rows * len(buckets.ranks) <= _RANKS_IN_CACHE
    return buckets.row_ranks[:, feature] if is_small else buckets.ranks[feature]


@inlined
def gather_ranks(buckets: Buckets, feature: int, rows: Array) -> Array:
    """A column's ranks for these rows, and then some room."""
    ranks, own = _column(buckets, feature, len(rows)), buckets.node_ranks
    for k in range(len(rows)):
        own[k] = ranks[rows[k] & ROW_MASK]
    return own


@deferred
def gather_cells(buckets: Buckets, feature: int, rows: Array, cells: Array) -> None:
    """A column's cells for these rows, unsorted."""
    ranks = _column(buckets, feature, len(rows))
    for k in range(len(rows)):
        cells[k] = int64(ranks[rows[k] & ROW_MASK]) << RANK_SHIFT | rows[k]


@deferred
def partition_rows(cells: Array, cut: int, blanks_left: bool, rows: Array, spare: Array) -> int:
    """As `partition`, given the rows' gathered cells of a column of numbers."""
    counts = np.uint64(0), np.uint64(0)
    for k in range(len(cells)):
        side = is_left_of(cells[k], cut, blanks_left)
        counts = write_to_side(rows, spare, counts, cells[k] & ROW_MASK, side)
    copy_cells(spare[: counts[1]], rows[counts[0] :])
    return int64(counts[0])


@inlined
def pool_ranks(
    rows: Array, row_sizes: Array, needs_sizes: bool, is_category: bool, width: int,
    buckets: Buckets, pool: Pool,
) -> int:  # fmt: skip
    """Pool the gathered rows, and return the number of cells. Their ranks are the lower edges.

    Blanks have a bucket of their own. Returns 0 for a constant, and -1 where it is better to sort.
    """
    own, n = buckets.node_ranks, len(rows)
    lowest, highest, past = np.int32(BLANK_RANK), np.int32(0), np.int32(0)
    for k in range(n):  # One past a blank wraps round to the least of integers.
        lowest, highest = min(lowest, own[k]), max(highest, own[k])
        past = max(past, np.int32(np.uint32(own[k]) + np.uint32(1)))
    if lowest == highest:
        return 0
    span, step, shift = int64(past) - 1 - lowest, max(width, 2), 0
    if is_category or n < max(_LEAST_ROWS_TO_MERGE, 40 * width):
        if span * step > 2 * n or (not is_category and span >= MOST_BUCKETS):
            return -1
    else:
        while span >> shift >= min(MOST_BUCKETS, 32 + n // max(2, 2 * width)):
            shift += 1
    blanks, tally, sizes, classes = (span >> shift) + 1, pool.tally, buckets.sizes, buckets.classes
    weights, moments = buckets.by_row[0], buckets.by_row[1]
    # Rows take turns at copies of a few buckets, so that no sum waits for the one before it.
    n_slots = (blanks + 1) * step
    turns = _COPIES - 1 if n_slots <= min(n // 16, _FEW_SLOTS) else 0
    for slot in range(0, n_slots * (turns + 1), WIDTH):
        store(tally, slot, broadcast(0.0))
    own[n] = own[n + 1] = own[n + 2] = lowest
    copies = (load(LANE_NUMBERS, 0) & turns) * n_slots
    for k in range(0, n, WIDTH):
        place = (load(own, k) - lowest) >> shift
        store(own, k, where(place > blanks, blanks, place) * step + copies)
    if len(classes):
        _add_classes(own, classes, weights, n, tally)
    else:
        for k in range(n):
            slot = int64(np.uint32(own[k]))
            weight, moment = tally[slot] + weights[k], tally[slot + 1] + moments[k]
            tally[slot], tally[slot + 1] = weight, moment
    for slot in range(n_slots * turns - 1, -1, -1):
        tally[slot] += tally[slot + n_slots]
    if needs_sizes:
        for slot in range(n_slots):
            sizes[slot] = 0
        for k in range(n):
            sizes[np.uint32(own[k] - (k & turns) * n_slots)] += rows_in(row_sizes, rows[k : k + 1])
    if not width:
        return _cells_of_means(int64(lowest), shift, blanks, buckets, pool)
    count, arrays = int64(0), arrays_of(pool)
    for bucket in range(blanks + 1):
        edge = BLANK_RANK if bucket == blanks else int64(lowest) + (bucket << shift)
        count = add_cells(arrays, count, edge, sizes[bucket * step], bucket * step, width)
    return count


@inlined
def _add_classes(slots: Array, classes: Array, weights: Array, n: int, tally: Array) -> None:
    """Several slots are read first, since a load may have to wait for each store before it."""
    for step in range((n + _TOGETHER - 1) // _TOGETHER):
        k = _TOGETHER * step
        i, j, m, p = np.uint64(k), np.uint64(k + 1), np.uint64(k + 2), np.uint64(k + 3)
        a, b = np.uint32(slots[i] + classes[i]), np.uint32(slots[j] + classes[j])
        c, d = np.uint32(slots[m] + classes[m]), np.uint32(slots[p] + classes[p])
        tally[a] += weights[i]
        tally[b] += weights[j]
        tally[c] += weights[m]
        tally[d] += weights[p]


@inlined
def _cells_of_means(lowest: int, shift: int, blanks: int, buckets: Buckets, pool: Pool) -> int:
    """As `add_cells`, but each mean stays at its bucket's place, so that many divide at once."""
    weight, quantity, tally = pool.targets.weight, pool.targets.quantity, pool.tally
    for first in range(0, blanks + 1, WIDTH):
        own, moment = unzipped(load(tally, 2 * first), load(tally, 2 * first + WIDTH))
        if len(buckets.classes):  # Of two classes, the second's weight is the moment.
            own = own + moment
        store(weight, first, own)
        store(quantity, first, moment / own)
    cells, sizes, bucket_sizes = pool.cells, pool.sizes, buckets.sizes
    count, cell, step = np.uint64(0), lowest << RANK_SHIFT, (1 << RANK_SHIFT + shift) + 1
    for bucket in range(blanks):
        cells[count], sizes[bucket], cell = cell, bucket_sizes[np.uint64(2 * bucket)], cell + step
        count += np.uint64(np.float64(weight[bucket]).view(np.int64) > 0)
    cells[count], sizes[blanks] = BLANK_RANK << RANK_SHIFT | blanks, bucket_sizes[2 * blanks]
    return int64(count) + (weight[blanks] > 0)
