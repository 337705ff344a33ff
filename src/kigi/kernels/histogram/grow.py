"""One tree: take the gradients, grow best first, and update the scores. Read from the bottom."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram import tasks
from kigi.kernels.histogram.finished import set_aside
from kigi.kernels.histogram.gradients import SOFTMAX
from kigi.kernels.histogram.histograms import plan_tasks, release_all_slots, release_slot
from kigi.kernels.histogram.layout import NONE, record_type
from kigi.kernels.histogram.packing import (
    GRADIENT,
    MASS,
    WEIGHT,
    choose_units,
    dispersion,
    is_bounded,
)
from kigi.kernels.histogram.partition import TRAINING, put_at_root, tag_children
from kigi.kernels.histogram.ranks import list_rows
from kigi.kernels.histogram.scheduler import help_leader, run_tasks
from kigi.kernels.histogram.splits import best_feature, draw_columns, spell_out
from kigi.kernels.histogram.tasks import State
from kigi.kernels.histogram.tree import (
    add_children,
    can_split,
    draw_keys,
    finish_nodes,
    plant_root,
    pop_best_leaf,
    push_leaf,
    sibling_of,
    weigh_children,
)
from kigi.kernels.runtime.intrinsics import call_python
from kigi.kernels.runtime.jit import inlined, int64, kernel
from kigi.kernels.runtime.reference import by_reference

GROW, UPDATE = 1, 2  # The steps of `boost`.
# `callback` is the `id` of a Python function, which is called with one of the reasons below.
CALLER = record_type("callback is_distributed effort")
HEAR_SIGNALS, REDUCE_LARGEST, REDUCE_TOTALS, REDUCE_HISTOGRAM = range(4)
_EFFORT_PER_SIGNAL_CHECK = 30_000_000  # Rows × tiles: about a tenth of a second.
_SHARED_ROWS = 2000  # Fewer rows than this are quicker to move than to share out.
_SHARED_LINES = 100  # The same for scoring lines of a histogram.


@inlined
def _allreduce(state: State, reason: int) -> None:
    """Where processes share a table, each goes on with the sums over all of its rows."""
    if state.caller.is_distributed:
        call_python(state.caller.callback, reason)


@inlined
def _hear_ctrl_c(state: State, rows: int) -> None:
    state.caller.effort += (rows + 256) * len(state.histograms.tile_lines)
    if state.caller.effort >= _EFFORT_PER_SIGNAL_CHECK:
        state.caller.effort = 0
        call_python(state.caller.callback, HEAR_SIGNALS)


@inlined
def _take_gradients(state: State, number: int) -> None:
    gradients, packing, objective = state.gradients, state.packing, state.gradients.objective
    n_blocks, is_shared = len(state.partition.row_shifts), state.bins.n_rows >= _SHARED_ROWS
    objective.output = number % len(gradients.raw)
    draw_keys(state.tree, number, objective.output)
    if not is_bounded(packing, gradients) or (objective.loss == SOFTMAX and objective.output == 0):
        run_tasks(state, tasks.MEASURE, tasks.measure_block, n_blocks, is_shared)
    if not is_bounded(packing, gradients):
        _allreduce(state, int64(REDUCE_LARGEST))
    choose_units(packing, gradients, state.tree.rules)
    run_tasks(state, tasks.PACK, tasks.pack_block, n_blocks, is_shared)
    _allreduce(state, int64(REDUCE_TOTALS))


@inlined
def _scan_histograms(state: State, node: int, sibling: int) -> None:
    """Sum a node's rows, take that from its parent's for a sibling, and score every cut."""
    histograms, search, partition = state.histograms, state.search, state.partition
    job, own, tiles = histograms.job, state.tree.nodes[node], len(histograms.tile_lines) - 1
    job.node, job.sibling = node, sibling
    if search.column_share < 1 or search.sets.n_columns:
        for side in range(1 + (sibling != NONE)):
            draw_columns(search, state.tree, side, sibling if side else node)
    n_tasks = plan_tasks(histograms, own, state.bins.is_sparse)
    job.scans_at_once = not (job.parts > 1 or state.bins.is_sparse or state.caller.is_distributed)
    if job.ranked:
        spans = partition.spans[node, TRAINING]
        list_rows(histograms.ranks, partition.rows, spans, state.gradients.words)
    is_shared = not job.ranked or own.rows * tiles >= _SHARED_LINES
    run_tasks(state, tasks.FILL, tasks.fill_and_scan_tiles, n_tasks, is_shared)
    if not job.scans_at_once:
        _allreduce(state, int64(REDUCE_HISTOGRAM))
        count = len(histograms.bundle_starts) - 1
        job.bundles_per_task = -(-count // len(histograms.cells))
        run_tasks(state, tasks.SCAN, tasks.scan_tiles, -(-count // job.bundles_per_task), count > 1)


@inlined
def _choose_split(state: State, side: int, node: int) -> None:
    """Let a scanned leaf wait with its best split, if that gains anything."""
    search, histograms, tree, bins = state.search, state.histograms, state.tree, state.bins
    for feature in range(search.logged_splits.shape[1]):
        if search.merits[side, feature] > -np.inf:
            logged, left = search.logged_splits[node, feature], search.logged_left[node, feature]
            logged.feature = feature
            spell_out(search, histograms, tree, bins, side, node, logged, left)
    split, job = tree.splits[node], histograms.job
    split.feature, gain = best_feature(search, tree, side, node)
    if gain:
        spell_out(search, histograms, tree, bins, side, node, split, tree.goes_left[node])
        push_leaf(tree, node, gain)
    # Without a histogram, for want of memory or of rows, its children will both be summed.
    if not gain or not job.n_free or tree.nodes[node].rows <= job.most_ranked_rows:
        release_slot(histograms, tree.nodes[node])


@inlined
def _find_splits(state: State, node: int, sibling: int) -> None:
    """A sibling that has inherited its parent's histogram is searched in the same pass."""
    tree = state.tree
    while node != NONE and len(state.search.columns):
        heir = sibling if sibling != NONE and tree.nodes[sibling].slot != NONE else NONE
        if can_split(tree, node) or can_split(tree, heir):
            _scan_histograms(state, node, heir)
        for side in range(1 + (heir != NONE)):
            leaf = heir if side else node
            if can_split(tree, leaf):
                _choose_split(state, side, leaf)
            else:
                release_slot(state.histograms, tree.nodes[leaf])
        node, sibling = sibling if heir == NONE else NONE, NONE


@inlined
def _split_leaf(state: State, leaf: int) -> None:
    tree, partition, totals = state.tree, state.partition, state.packing.totals
    rows, n_blocks = tree.nodes[leaf].rows, len(partition.row_shifts)
    add_children(tree, leaf)
    moved = tag_children(partition, state.bins, tree) if state.bins.is_sparse else rows
    totals[WEIGHT] = 0
    run_tasks(state, tasks.MOVE, tasks.move_training, n_blocks, moved >= _SHARED_ROWS)
    if tree.units.is_weighted:
        _allreduce(state, int64(REDUCE_TOTALS))
    weigh_children(tree, totals[WEIGHT])
    if partition.has_out_of_sample:  # Only now is it known where their missing values go.
        is_shared = rows // 4 >= _SHARED_ROWS
        run_tasks(state, tasks.MOVE_OUT_OF_SAMPLE, tasks.move_out_of_sample, n_blocks, is_shared)
    tree.nodes[sibling_of(tree.status.counted)].slot = tree.nodes[leaf].slot


@inlined
def _grow_tree(state: State) -> None:
    tree, totals = state.tree, state.packing.totals
    tree.status.dispersion, state.partition.leaf_of_tag[0] = dispersion(state.packing), 0
    plant_root(tree, totals[GRADIENT], totals[MASS], totals[WEIGHT])
    release_all_slots(state.histograms)
    node, sibling = int64(0), int64(NONE)
    while True:
        _find_splits(state, node, sibling)
        leaf = pop_best_leaf(tree)
        if leaf == NONE:
            break
        _hear_ctrl_c(state, tree.nodes[leaf].rows)
        _split_leaf(state, leaf)
        node, sibling = tree.status.counted, sibling_of(tree.status.counted)
    finish_nodes(tree)


@inlined
def _update_scores(state: State) -> None:
    n_blocks, is_shared = len(state.partition.row_shifts), state.bins.n_rows >= _SHARED_ROWS
    run_tasks(state, tasks.UPDATE, tasks.update_block, n_blocks, is_shared)
    set_aside(state.finished, state.tree, state.gradients.raw[state.gradients.objective.output])


@kernel
def boost(whole: State, thread: int, steps: int, first_tree: int, stop_tree: int) -> None:
    """Thread 0 takes some `steps` for each of the model's trees of these numbers. Others help it.

    All is one kernel, because each would compile its own copy of the tasks.
    """
    state = by_reference(whole)
    if thread:
        help_leader(state, tasks.perform_kind, thread)
    for number in range(first_tree, stop_tree):
        if steps & GROW:
            _take_gradients(state, number)
            _grow_tree(state)
        if steps & UPDATE:
            _update_scores(state)


@kernel
def route_rows(whole: State, parents: Array) -> None:
    """Move all rows, as training ones, down a finished tree. `parents` are in order of split."""
    state, leader = by_reference(whole), int64(0)
    partition, starts = state.partition, state.partition.block_starts
    partition.leaf_of_tag[0] = 0
    for block in range(len(starts) - 1):
        put_at_root(partition, block, starts[block + 1] - starts[block], state.gradients.words[-1])
    for i in range(len(parents)):
        state.tree.status.parent = parents[i]
        state.tree.status.counted = state.tree.nodes[parents[i]].left
        if state.bins.is_sparse:
            tag_children(partition, state.bins, state.tree)
        for block in range(len(starts) - 1):
            tasks.move_training(state, leader, block)
