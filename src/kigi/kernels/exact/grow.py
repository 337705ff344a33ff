"""The steps of growing one node, and the loop that repeats them: `grow_queue`, at the end."""

import math
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.arrange import is_heavier, part_labels
from kigi.kernels.exact.buckets import gather_cells, partition_rows
from kigi.kernels.exact.gains import summarise
from kigi.kernels.exact.pooling import rows_in
from kigi.kernels.exact.scan import BLANKS_LAST_ONLY, FOR_THE_WINNER, scan_node
from kigi.kernels.exact.sort import (
    BLANK_RANK,
    RANK_SHIFT,
    ROW_MASK,
    copy_cells,
    is_left_of,
    partition,
)
from kigi.kernels.exact.state import BLANKS_FIRST, TIE, CartGrowth, CartScratch
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.kernels.runtime.intrinsics import atomic_add
from kigi.kernels.runtime.jit import deferred, inlined, int64, kernel
from kigi.kernels.runtime.reference import by_reference

# Why a node is a leaf; 0 while it may still split.
STOPS: tuple[Any, ...] = (
    None, "pure", "max_depth", "min_samples_split", "min_samples_leaf", "no_split",
    "min_impurity_decrease", "max_leaf_nodes",
)  # fmt: skip
OPEN, PURE, TOO_DEEP, TOO_SMALL, NO_ROOM, NO_SPLIT, SMALL_GAIN, TOO_MANY_LEAVES = range(len(STOPS))
_MULTIPLIER = np.uint64(0xD1342543DE82EF95)


@inlined
def _make_node(growth: CartGrowth, node: int, start: int, stop: int, depth: int) -> None:
    """A leaf over some rows, with the reason if it must stay one."""
    here, rules = growth.nodes[node], growth.rules
    rows = growth.cells[-1, start:stop]
    here.weight, here.impurity = summarise(growth.targets, rows, growth.values[node])
    here.rows = rows_in(growth.sizes, rows)
    here.start, here.stop, here.depth, here.feature, here.left = start, stop, depth, LEAF, LEAF
    here.n_labels = here.missing = here.chained = here.branches = 0
    here.priority = math.inf  # Its gain, once that is known.
    if here.impurity <= 0:
        here.stopped = PURE
    elif depth >= rules.max_depth:
        here.stopped = TOO_DEEP
    elif here.rows < rules.min_samples_split:
        here.stopped = TOO_SMALL
    elif here.rows < 2 * rules.min_samples_leaf:
        here.stopped = NO_ROOM
    else:
        here.stopped = OPEN


@kernel
def make_roots(whole: CartGrowth, bounds: Array) -> None:
    growth = by_reference(whole)
    for root in range(len(bounds) - 1):
        _make_node(growth, root, bounds[root], bounds[root + 1], int64(0))


@inlined
def _choose_split(growth: CartGrowth, node: int, columns: Array, choices: Array) -> None:
    """Give the node the split of the first column with the best score, or a reason to stop."""
    here = growth.nodes[node]
    tie, best, winner = TIE * here.weight * here.impurity, 0.0, -1
    for position in range(len(columns)):
        score = choices[position].score
        if score >= 0 and (winner < 0 or score > best + tie):
            best, winner = score, position
    if winner < 0:
        here.stopped = NO_SPLIT
    elif best + tie < growth.rules.min_gain and not here.chained:
        here.stopped = SMALL_GAIN
    else:
        choice = choices[winner]
        here.feature, here.cut, here.branches = columns[winner], choice.cut, choice.branches
        here.form = choice.form
        if not here.chained:
            here.priority = best


@inlined
def _scan(growth: CartGrowth, node: int, scratch: CartScratch, choices: Array) -> int:
    """Scan every column, or draw some at random and go on drawing while none can split.

    Returns how many it tried. A node that has chosen its column scans only that, to divide it.
    """
    here, rules, columns = growth.nodes[node], growth.rules, scratch.columns[0]
    wanted, mode = rules.max_features or len(columns), int64(FOR_THE_WINNER)
    if here.branches:
        columns, wanted, mode = scratch.columns[1, here.feature :][:1], 1, BLANKS_LAST_ONLY
    elif not here.depth:  # A tree owes nothing to the one before it.
        copy_cells(scratch.columns[1], columns)
    tried, best = 0, -1.0
    # No two nodes share both their first row and their size.
    size = np.uint64(here.stop - here.start) << np.uint64(32)
    state = (np.uint64(rules.seed) + np.uint64(growth.cells[-1, here.start]) + size) * _MULTIPLIER
    while best < 0 and tried < len(columns):
        for k in range(tried, wanted if rules.max_features else 0):
            state = (state ^ state >> np.uint64(31)) * _MULTIPLIER + np.uint64(1)
            other = k + (int64(state >> np.uint64(33)) * (len(columns) - k) >> 31)
            columns[k], columns[other] = columns[other], columns[k]
        drawn = columns[tried:wanted]
        best = scan_node(growth, node, drawn, mode, scratch, choices[tried:])
        tried, wanted = wanted, wanted + 1
    return tried


@inlined
def _note_nearest(here: Any, cells: Array) -> bool:
    """Note the rows either side of the cut, and say if any is blank."""
    limit, low, high, top = int64(here.cut) << RANK_SHIFT, np.uint64(0), ~np.uint64(0), int64(0)
    for k in range(len(cells)):
        # Unsigned, the nearest cell below the cut is the largest, and the nearest above the least.
        distance = np.uint64(cells[k] - limit)
        low, high, top = max(low, distance), min(high, distance), max(top, cells[k])
    here.low_row, here.high_row = int64(low) & ROW_MASK, int64(high) & ROW_MASK
    return top >> RANK_SHIFT == BLANK_RANK


@inlined
def _divide(growth: CartGrowth, node: int, scratch: CartScratch, choices: Array) -> bool:
    """Make the node's two children, and partition their rows. Returns whether either may split.

    A column of labels must just have been scanned alone, into `scratch` and `choices`.
    """
    here, goes_left = growth.nodes[node], scratch.goes_left
    feature, is_category = int64(here.feature), growth.n_labels[here.feature] > 0
    start, stop, depth = int64(here.start), int64(here.stop), int64(here.depth)
    rows, sides = growth.cells[-1, start:stop], scratch.label_integers[0]
    cells = growth.cells[min(feature, len(growth.cells) - 2), start:stop]
    if is_category:
        n_pooled = int64(choices[0].n_pooled)
        arranged = scratch.arranged[: n_pooled or len(rows)]
        weight = scratch.pool.targets.weight if n_pooled else growth.targets.weight
        here.n_labels = part_labels(arranged, weight, here.weight, choices[0], sides)
    is_gathered = len(scratch.buckets.ranks) > 0 and not growth.cross_fitting.columns[feature]
    if is_gathered:
        gather_cells(scratch.buckets, feature, rows, cells)  # Otherwise the scan left them.
    for cell in cells[: len(cells) * is_category]:
        goes_left[cell & ROW_MASK] = sides[np.uint64(min(cell >> RANK_SHIFT, len(sides) - 1))]
    is_settled = is_category or _note_nearest(here, cells)
    cut, blanks_left = int64(here.cut), here.form == BLANKS_FIRST
    if is_gathered and not is_category:
        middle = start + partition_rows(cells, cut, blanks_left, rows, scratch.arranged)
    else:
        for cell in cells[: 0 if is_category else len(cells)]:
            goes_left[cell & ROW_MASK] = is_left_of(cell, cut, blanks_left)
        middle = start + partition(rows, goes_left, scratch.arranged)
    left = here.left = atomic_add(growth.n_nodes, 0, 2)
    _make_node(growth, left, start, middle, depth + 1)
    _make_node(growth, left + 1, middle, stop, depth + 1)
    left_is_heavier = is_heavier(growth.nodes[left].weight, here.weight)
    here.missing = LEFT if (blanks_left if is_settled else left_is_heavier) else RIGHT
    right = growth.nodes[left + 1]
    if here.branches > 2:
        right.chained, right.feature, right.depth, right.stopped = 1, feature, depth, OPEN
    return growth.nodes[left].stopped == OPEN or right.stopped == OPEN


@kernel
def partition_columns(
    growth: CartGrowth, node: int, first: int, stop: int, goes_left: Array, spare: Array
) -> None:
    """Hand each column's cells to the children, still sorted.

    A column that is constant here is never read below this node, so it is left as it is.
    """
    here = growth.nodes[node]
    for feature in range(first, stop):
        cells = growth.cells[feature, here.start : here.stop]
        if (cells[0] ^ cells[-1]) >> RANK_SHIFT:
            partition(cells, goes_left, spare)


@inlined
def _goes_first(nodes: Array, node: int, other: int) -> bool:
    mine, theirs = nodes[node].priority, nodes[other].priority
    return mine > theirs or (mine == theirs and node < other)


@deferred
def _sift_up(nodes: Array, queue: Array, place: int, node: int) -> None:
    """Put `node` into the gap at `place` of a binary heap."""
    while place and _goes_first(nodes, node, queue[(place - 1) >> 1]):
        queue[place], place = queue[(place - 1) >> 1], (place - 1) >> 1
    queue[place] = node


@deferred
def _drop_first(nodes: Array, queue: Array, new_size: int) -> None:
    place, child = int64(0), 1
    while child < new_size:
        child += child + 1 < new_size and _goes_first(nodes, queue[child + 1], queue[child])
        queue[place], place, child = queue[child], child, 2 * child + 1
    _sift_up(nodes, queue, place, queue[new_size])


@inlined
def _add(nodes: Array, queue: Array, size: int, node: int, is_heap: bool) -> int:
    queue[size] = node
    if is_heap:
        _sift_up(nodes, queue, size, node)
    return size + 1


@kernel
def grow_queue(
    whole: CartGrowth, queue: Array, size: int, budget: int, is_shared: bool, memory: CartScratch,
    choices: Array,
) -> int:  # fmt: skip
    """Take nodes until `budget` cells are read or the queue is full, and return its size.

    The queue is a stack, or with a limit on leaves a heap. A node has one turn to choose its
    split, and another to make it. If a large node `is_shared`, the caller's threads do the work on
    its columns: they have scanned them into `choices`, and will partition them.
    """
    growth, scratch = by_reference(whole), by_reference(memory)
    nodes, max_leaves, n_sorted = growth.nodes, growth.rules.max_leaves, len(growth.cells) - 1
    while 0 < size < len(queue) and budget > 0:
        size -= 1
        node = queue[0 if max_leaves else size]
        if max_leaves:
            _drop_first(nodes, queue, size)
        here = nodes[node]
        budget -= (here.stop - here.start) * (growth.rules.max_features or len(choices))
        if here.stopped != OPEN:
            continue
        if max_leaves and here.branches and growth.n_nodes[0] // 2 + here.branches > max_leaves:
            here.stopped, here.feature = TOO_MANY_LEAVES, LEAF
            continue
        tried = len(choices)
        if growth.n_labels[here.feature] > 0 if here.branches else not is_shared:
            tried = _scan(growth, node, scratch, choices)
        if not here.branches:
            _choose_split(growth, node, scratch.columns[0, :tried], choices)
            size = _add(nodes, queue, size, node, max_leaves > 0)
        else:
            may_go_on = _divide(growth, node, scratch, choices)
            if may_go_on and not is_shared and not len(scratch.buckets.ranks):
                first, spare = int64(0), scratch.arranged
                partition_columns(growth, node, first, n_sorted, scratch.goes_left, spare)
            for child in range(here.left + 1, here.left - 1, -1):
                size = _add(nodes, queue, size, child, max_leaves > 0)
    return size
