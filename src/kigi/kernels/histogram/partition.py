"""Which rows are in which node, and the adding of the leaves' values to their scores.

Rows are cut into *blocks*, which threads take whole. A dense table's block is kept in order of
leaf: first its training rows, then the out-of-sample ones, which only need the tree's prediction.

Splits of sparse columns are lopsided, so there each row has a *tag* instead. The child that zeros
go to keeps its parent's tag, and only the other child's rows are touched: they get a new tag, and
are listed just long enough to make their histogram.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.bins import Bins
from kigi.kernels.histogram.layout import NONE, READ_AHEAD
from kigi.kernels.histogram.simd.eight_rows import move_eight
from kigi.kernels.histogram.tree import GrowingTree, sibling_of
from kigi.kernels.runtime.jit import inlined
from kigi.kernels.runtime.lanes import WIDTH
from kigi.kernels.runtime.vectors import choose

TRAINING, OUT_OF_SAMPLE = range(2)
_BLOCK_ROWS = 32_768  # Their numbers stay in the cache while they are moved.


class Partition(NamedTuple):
    has_out_of_sample: bool
    block_starts: Array
    row_shifts: Array  # Added to a block's rows, this gives their numbers in the whole table.
    rows: Array
    spare_starts: Array  # Past the last block, each thread has room in `rows` for one more.
    spans: Array  # Nodes × (training, out of sample) × blocks × (start, stop) in `rows`.
    tags: Array
    leaf_of_tag: Array


def new_partition(
    bins: Bins, n_nodes: int, runs: tuple[Array, Array], has_out_of_sample: bool, threads: int
) -> Partition:
    """`runs` of rows are neighbours in the whole table: where each starts, and its shift."""
    n_rows, (run_starts, shifts) = bins.n_rows, runs
    count = threads * -(-n_rows // (threads * _BLOCK_ROWS)) or 1
    starts = np.sort(np.append(np.arange(count) * n_rows // count, run_starts[1:]))
    block_starts = np.append(starts, n_rows)
    room = np.diff(block_starts).max() + READ_AHEAD
    spare_starts = n_rows + READ_AHEAD + np.arange(threads + 1) * room
    return Partition(
        has_out_of_sample,
        block_starts,
        row_shifts=shifts[np.searchsorted(run_starts, starts, "right") - 1],
        rows=np.zeros(spare_starts[-1], np.uint32),
        spare_starts=spare_starts,
        spans=np.zeros((n_nodes, 2, len(starts), 2), np.int64),
        tags=np.zeros(n_rows * bins.is_sparse, np.uint32),
        leaf_of_tag=np.zeros(n_nodes, np.int64),
    )


@inlined
def put_at_root(partition: Partition, block: int, n_training: int, words: Array) -> None:
    first, stop = partition.block_starts[block], partition.block_starts[block + 1]
    middle, rows, spans = first + n_training, partition.rows, partition.spans
    if middle == stop:
        for row in range(index(first), index(stop)):
            rows[row] = row
    else:
        training, other = first, middle
        for row in range(index(first), index(stop)):
            is_used = words[row] != 0
            rows[choose(is_used, index(training), index(other))] = row
            training, other = training + is_used, other + 1 - is_used
    spans[0, TRAINING, block, 0], spans[0, TRAINING, block, 1] = first, middle
    spans[0, OUT_OF_SAMPLE, block, 0], spans[0, OUT_OF_SAMPLE, block, 1] = middle, stop


@inlined
def move_dense(
    partition: Partition, bins: Bins, tree: GrowingTree, thread: int, block: int, kind: int
) -> None:
    """Share one kind of a block's rows between the children, in order."""
    node, spans, rows = tree.status.parent, partition.spans, partition.rows
    column, goes_left = bins.by_feature[tree.splits[node].feature], tree.goes_left[node]
    child, spare = tree.nodes[node].left, index(partition.spare_starts[thread])
    start, stop = spans[node, kind, block, 0], spans[node, kind, block, 1]
    left, right = index(start), spare
    last = stop - (stop - start) % WIDTH
    for first in range(start, last, WIDTH):
        count = move_eight(rows, first, left, right, column, goes_left)
        left, right = left + count, right + (index(WIDTH) - count)
    for k in range(index(last), index(stop)):
        row = rows[k]
        is_left = index(goes_left[column[row]])
        rows[choose(is_left != 0, left, right)] = row
        left, right = left + is_left, right + (is_left ^ index(1))
    for k in range(right - spare):
        rows[left + k] = rows[spare + k]
    spans[child, kind, block, 0], spans[child, kind, block, 1] = start, left
    spans[child + 1, kind, block, 0], spans[child + 1, kind, block, 1] = left, stop


@inlined
def tag_children(partition: Partition, bins: Bins, tree: GrowingTree) -> int:
    """Make the child that zeros do not go to the counted one. Return the stored values to move."""
    parent = tree.status.parent
    own, feature = tree.nodes[parent], tree.splits[parent].feature
    moved = tree.status.counted = own.left + tree.goes_left[parent, bins.zero_bin[feature]]
    tree.nodes[moved].tag, tree.nodes[sibling_of(moved)].tag = moved, own.tag
    partition.leaf_of_tag[moved], partition.leaf_of_tag[own.tag] = moved, sibling_of(moved)
    return bins.feature_starts[feature + 1] - bins.feature_starts[feature]


@inlined
def _first_from(rows: Array, start: int, stop: int, row: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if rows[index(middle)] < row else (start, middle)
    return start


@inlined
def move_sparse(
    partition: Partition, bins: Bins, tree: GrowingTree, words: Array, block: int, kind: int
) -> None:
    """Tag one kind of a block's rows afresh, if they do not go the way of zero."""
    node, moved = tree.status.parent, tree.status.counted
    tags, rows = partition.tags, partition.rows
    tag, feature, goes_left = tree.nodes[node].tag, tree.splits[node].feature, tree.goes_left[node]
    stored_rows, stored_bins, starts = bins.feature_rows, bins.feature_bins, bins.feature_starts
    first, last = partition.block_starts[block], partition.block_starts[block + 1]
    start = _first_from(stored_rows, starts[feature], starts[feature + 1], first)
    stop = _first_from(stored_rows, start, starts[feature + 1], last)
    end, is_mixed = first, partition.has_out_of_sample
    for entry in range(index(start), index(stop)):
        row = stored_rows[entry]
        moves = (tags[row] == tag) & (goes_left[stored_bins[entry]] == moved & 1)
        if is_mixed:
            moves &= (words[row] == 0) == kind
        tags[row] += (moved - tag) * moves
        if kind == TRAINING:
            rows[index(end)] = row
            end += moves
    if kind == TRAINING:
        spans, staying = partition.spans, sibling_of(moved)
        spans[moved, TRAINING, block, 0], spans[moved, TRAINING, block, 1] = first, end
        spans[staying, TRAINING, block, 0] = end
        if tree.nodes[node].slot == NONE:  # With no histogram to subtract from, both are summed.
            for other in range(index(first), index(last)):
                if tags[other] == tag and words[other]:
                    rows[index(end)], end = other, end + 1
        spans[staying, TRAINING, block, 1] = end


@inlined
def add_leaf_values(partition: Partition, tree: GrowingTree, raw: Array, block: int) -> None:
    rows, tags, nodes, rate = partition.rows, partition.tags, tree.nodes, tree.rules.rate
    if len(tags):
        starts, leaf_of_tag = partition.block_starts, partition.leaf_of_tag
        for row in range(index(starts[block]), index(starts[block + 1])):
            raw[row] += rate * nodes[index(leaf_of_tag[tags[row]])].value
            tags[row] = 0
        return
    for node in range(tree.status.n_nodes):
        if nodes[node].left == NONE:
            amount = rate * nodes[node].value
            for kind in range(1 + partition.has_out_of_sample):
                span = partition.spans[node, kind, block]
                for k in range(index(span[0]), index(span[1])):
                    raw[rows[k]] += amount
