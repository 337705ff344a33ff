"""A forest's shortcut: pool a node's rows by buckets of ranks, without sorting them.

The buckets span only the node's own range, so they get finer as the tree goes down. Unlike fixed
bins, they leave no two values that a tree cannot part.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import GINI, Targets, weight_of
from kigi.kernels.exact.pooling import Pool, add_cells, arrays_of, origin_of, rows_in
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT, ROW_MASK
from kigi.kernels.runtime.jit import deferred, inlined, int64

MOST_BUCKETS = 256
_COPIES, _FEW_SLOTS = 8, 64  # Together, no more than the slots of MOST_BUCKETS.
_SMALL_NODE = 1024
_LEAST_ROWS_TO_MERGE = 28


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


@inlined
def gather_ranks(buckets: Buckets, feature: int, rows: Array) -> Array:
    """A column's ranks for these rows."""
    ranks = buckets.ranks[feature] if len(rows) > _SMALL_NODE else buckets.row_ranks[:, feature]
    own = buckets.node_ranks[: len(rows)]
    for k in range(len(rows)):
        own[k] = ranks[rows[k] & ROW_MASK]
    return own


@deferred
def gather_cells(buckets: Buckets, feature: int, rows: Array, cells: Array) -> None:
    """A column's cells for these rows, unsorted."""
    ranks = gather_ranks(buckets, feature, rows)
    for k in range(len(rows)):
        cells[k] = int64(ranks[k]) << RANK_SHIFT | rows[k]


@inlined
def pool_ranks(
    own: Array, rows: Array, row_sizes: Array, needs_sizes: bool, is_category: bool, width: int,
    buckets: Buckets, pool: Pool,
) -> int:  # fmt: skip
    """Pool the gathered rows, and return the number of cells. Their ranks are the lower edges.

    Blanks have a bucket of their own. Returns 0 for a constant, and -1 where it is better to sort.
    """
    lowest, highest, past, n = np.int32(BLANK_RANK), np.int32(0), np.int32(0), len(own)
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
    last, by = np.uint32(blanks), np.uint32(shift)
    # Rows take turns at copies of a few buckets, so that no sum waits for the one before it.
    n_slots = (blanks + 1) * step
    turns = _COPIES - 1 if n_slots <= min(n // 16, _FEW_SLOTS) else 0
    for slot in range(n_slots * (turns + 1)):
        tally[slot] = 0.0
    for k in range(n):
        place = min(np.uint32(np.uint32(own[k] - lowest) >> by), last)
        copy = np.uint32(np.uint32(k & turns) * np.uint32(n_slots))
        own[k] = np.uint32(place * np.uint32(step)) + copy
    if len(classes):
        for k in range(n):
            tally[np.uint32(own[k] + classes[k])] += weights[k]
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
    count, arrays = int64(0), arrays_of(pool)
    for bucket in range(blanks + 1):
        edge = BLANK_RANK if bucket == blanks else int64(lowest) + (bucket << shift)
        if len(classes) and not width:  # Of two classes, the second's weight is the moment.
            tally[np.uint64(2 * bucket)] += tally[np.uint64(2 * bucket + 1)]
        count = add_cells(arrays, count, edge, sizes[bucket * step], bucket * step, width)
    return count
