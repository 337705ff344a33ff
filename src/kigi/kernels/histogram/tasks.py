"""The pieces of work that any thread may take: a block of rows, or some tiles of a histogram."""

from typing import Any, NamedTuple

from kigi.arrays import Array
from kigi.kernels.histogram.bins import Bins
from kigi.kernels.histogram.finished import Finished
from kigi.kernels.histogram.gradients import BATCH, Gradients
from kigi.kernels.histogram.histograms import Histograms, complete, fill, tiles_of
from kigi.kernels.histogram.packing import Packing, add_weight, measure_rows, pack_batch
from kigi.kernels.histogram.partition import (
    OUT_OF_SAMPLE,
    TRAINING,
    Partition,
    add_leaf_values,
    move_dense,
    move_sparse,
    put_at_root,
)
from kigi.kernels.histogram.splits import Search, scan_categories, scan_numbers
from kigi.kernels.histogram.tree import GrowingTree, can_split
from kigi.kernels.runtime.jit import apart, inlined, int64
from kigi.kernels.runtime.lanes import WIDTH

MEASURE, PACK, FILL, SCAN, MOVE, MOVE_OUT_OF_SAMPLE, UPDATE = range(7)


class State(NamedTuple):
    bins: Bins
    gradients: Gradients
    packing: Packing
    partition: Partition
    histograms: Histograms
    search: Search
    tree: GrowingTree
    finished: Finished
    queue: Array
    caller: Any  # See `grow.py`.


@apart
def measure_block(state: State, thread: int, block: int) -> None:
    starts = state.partition.block_starts
    measure_rows(state.packing, state.gradients, thread, starts[block], starts[block + 1])


@apart
def pack_block(state: State, thread: int, block: int) -> None:
    """Start a tree: pack a block's derivatives and put all of its rows at the root."""
    packing, gradients, partition = state.packing, state.gradients, state.partition
    first, stop, count = partition.block_starts[block], partition.block_starts[block + 1], int64(0)
    for start in range(first, stop, BATCH):
        size, position = min(BATCH, stop - start), partition.row_shifts[block] + start
        count += pack_batch(packing, gradients, state.tree, thread, start, size, position)
    put_at_root(partition, block, count, gradients.words[-1])
    add_weight(packing, gradients.weights, partition.rows, first, first + count)


@apart
def fill_tiles(state: State, thread: int, task: int) -> None:
    histograms, partition, words = state.histograms, state.partition, state.gradients.words
    rows, spans = partition.rows, partition.spans[histograms.job.node, TRAINING]
    if histograms.job.ranked:
        rows, spans, words = histograms.ranks.places, histograms.ranks.span, histograms.ranks.words
    fill(histograms, state.bins, state.packing, rows, spans, words, thread, task)


@apart
def scan_tiles(state: State, thread: int, task: int) -> None:
    search, histograms, tree = state.search, state.histograms, state.tree
    first, last = tiles_of(histograms, task)
    complete(histograms, tree.nodes, first, last)
    for side in range(2):
        node = histograms.job.sibling if side else histograms.job.node
        if can_split(tree, node):
            top = tree.nodes[node].merit
            for tile in range(first, last):
                top = scan_numbers(search, histograms, tree, thread, side, node, tile, top)
            for feature in range(first * WIDTH, last * WIDTH * (len(search.category_features) > 0)):
                if search.allowed[side, feature] < 0:
                    scan_categories(search, histograms, tree, thread, side, node, feature)


@inlined
def fill_and_scan_tiles(state: State, thread: int, task: int) -> None:
    """A task that sums all of the node's rows scans them too, while they are in its cache."""
    fill_tiles(state, thread, task)
    if state.histograms.job.scans_at_once:
        scan_tiles(state, thread, task)


@apart
def _move_block(state: State, thread: int, block: int, kind: int) -> None:
    partition, tree = state.partition, state.tree
    if state.bins.is_sparse:
        move_sparse(partition, state.bins, tree, state.gradients.words[-1], block, kind)
    else:
        move_dense(partition, state.bins, tree, thread, block, kind)
    if kind == TRAINING:
        span = partition.spans[tree.status.counted, TRAINING, block]
        add_weight(state.packing, state.gradients.weights, partition.rows, span[0], span[1])


@inlined
def move_training(state: State, thread: int, block: int) -> None:
    _move_block(state, thread, block, int64(TRAINING))


@inlined
def move_out_of_sample(state: State, thread: int, block: int) -> None:
    _move_block(state, thread, block, int64(OUT_OF_SAMPLE))


@apart
def update_block(state: State, thread: int, block: int) -> None:
    raw = state.gradients.raw[state.gradients.objective.output]
    add_leaf_values(state.partition, state.tree, raw, block)


@inlined
def perform_kind(state: State, kind: int, thread: int, task: int) -> None:
    if kind == FILL:
        fill_and_scan_tiles(state, thread, task)
    elif kind == SCAN:
        scan_tiles(state, thread, task)
    elif kind in (MOVE, MOVE_OUT_OF_SAMPLE):
        _move_block(state, thread, task, kind - MOVE)
    elif kind == MEASURE:
        measure_block(state, thread, task)
    elif kind == PACK:
        pack_block(state, thread, task)
    else:
        update_block(state, thread, task)
