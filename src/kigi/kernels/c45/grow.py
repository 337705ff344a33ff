"""Grow a C4.5 tree over sorted cells, in which a row with a blank goes down every branch.

The work is a stack of tasks, each over a span of every column's cells. A task of one node decides
its split. A task of several sibling nodes hands its rows to two halves of them. Both halves get the
rows that are blank there, so the spans grow upwards, but only the top ones are ever worked on.
Halving keeps a split with thousands of labels from holding thousands of copies of its blanks.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.c45.scan import (
    CLOSE,
    C45Inputs,
    C45Scratch,
    choose_column,
    score_column,
    weigh_node,
    weight_of_cells,
)
from kigi.kernels.exact.cross_fit import group_rare_labels
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT, ROW_MASK, copy_cells, label_end
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.intrinsics import atomic_add
from kigi.kernels.runtime.jit import inlined, int64, kernel, subkernel

STOPS: tuple[Any, ...] = (None, "pure", "min_samples_split", "no_gain")
SPLIT, PURE, TOO_SMALL, NO_GAIN = range(len(STOPS))

NODE = np.dtype(
    [
        *[(name, np.float64) for name in ("weight", "threshold", "mean_gain")],
        ("known_weight", np.float64),  # Before its part of the parent's blanks.
        *[(name, np.int32) for name in ("rows", "known_rows", "feature", "child", "sibling")],
        # A row that takes this branch and, under a cut, the row on its other side.
        *[(name, np.int32) for name in ("row", "next_row", "stopped")],
        *[(name, np.int32) for name in ("parted_by", "label")],  # The way here from the parent.
        ("origin", np.int32),  # The grown node whose split this one holds after pruning.
        ("leaves", np.int32),
        ("errors", np.float64),
    ],
    align=True,
)
TASK = np.dtype([(name, np.int64) for name in ("node", "count", "feature")])
OTHERS = BLANK_RANK  # The label of the last branch, if it is for all the rare ones.
_UPPER, _LOWER, _BOTH = 1, 2, 3  # Where on the stack a row goes.


class C45Growth(NamedTuple):
    """A tree being grown. A node's children are a list: its `child`, then each one's `sibling`."""

    nodes: Array
    values: Array
    n_nodes: Array  # One counter, shared by the threads.
    is_category: Array
    in_mean: Array  # Whether each column counts towards the mean gain.
    in_order: bool  # Whether to take branches in order. The smaller first saves memory.


class Spans(NamedTuple):
    """Sorted columns end to end, and last a column of plain rows. Each has room above its cells.

    A span leaves out blanks, and is empty where no split is left in it.
    """

    cells: Array
    weights: Array  # Beside the plain rows, which end `cells`.


class Stack(NamedTuple):
    """One thread's tasks, and what it needs to halve them."""

    tasks: Array
    edges: Array  # Task k has the cells from `edges[k]` to `edges[k + 1]`, by column.
    sides: Array  # By row of the table: the halves that it goes to.
    spare: Array
    spare_weights: Array


def with_room(growth: C45Growth) -> C45Growth:
    """The same tree in larger arrays, if they are nearly full. Unused nodes are blank leaves."""
    used, size = int(growth.n_nodes[0]), len(growth.nodes)
    if 4 * used < 3 * size:
        return growth
    nodes, values = np.zeros(2 * used, NODE), np.zeros((2 * used, growth.values.shape[1]))
    nodes["feature"] = nodes["child"] = nodes["sibling"] = nodes["parted_by"] = LEAF
    nodes[:size], values[:size] = growth.nodes, growth.values
    return growth._replace(nodes=nodes, values=values)


@inlined
def _decide(
    growth: C45Growth, inputs: C45Inputs, spans: Spans, edges: Array, node: int,
    scratch: C45Scratch, spare: Array,
) -> int:  # fmt: skip
    """The column that the node splits on, or LEAF."""
    here, value = growth.nodes[node], growth.values[node]
    start, stop, largest = edges[0, -1], edges[1, -1], 0.0
    rows, weights = spans.cells[start:stop], spans.weights[start - len(spans.cells) :]
    here.weight = weigh_node(inputs, rows, weights, value, scratch).weight
    here.rows, here.child, here.mean_gain = weight_of_cells(inputs.copies, rows), LEAF, np.nan
    for share in value:
        largest = max(largest, share)
    if here.weight * (1 - largest) < CLOSE:
        here.stopped = PURE
        return LEAF
    if here.weight < 2 * inputs.least - CLOSE:
        here.stopped = TOO_SMALL
        return LEAF
    for feature in range(len(scratch.choices)):
        cells = spans.cells[edges[0, feature] : edges[1, feature]]
        if inputs.cross_fitting.columns[feature]:
            group_rare_labels(cells, spare, inputs.cross_fitting.least_rows)
        score_column(inputs, scratch, cells, growth.is_category[feature], feature, weights[:0])
    winner, here.mean_gain = choose_column(scratch.choices, growth.in_mean)
    here.stopped = SPLIT if winner != LEAF else NO_GAIN
    return winner


@inlined
def _add_children(
    growth: C45Growth, node: int, cells: Array, weight: Array, choice: Any, least: float
) -> bool:
    """Returns False, and leaves the node undone, if the arrays of nodes are full."""
    first_child = atomic_add(growth.n_nodes, 0, choice.branches)
    if first_child + choice.branches > len(growth.nodes):
        return False
    here, first, known = growth.nodes[node], int64(0), 0.0
    here.child = first_child
    for branch in range(choice.branches):
        if growth.is_category[here.feature]:
            stop = label_end(cells, first)
        else:
            stop = len(cells) if branch else choice.cut
        child = growth.nodes[first_child + branch]
        child.known_rows, child.parted_by = stop - first, here.feature
        child.label = OTHERS if cells[first] >> RANK_SHIFT == OTHERS else branch
        child.known_weight = weight_of_cells(weight, cells[first:stop])
        child.row = cells[stop - 1] & ROW_MASK
        child.next_row = cells[min(stop, len(cells) - 1)] & ROW_MASK
        child.sibling = first_child + branch + 1 if branch + 1 < choice.branches else LEAF
        first, known = stop, known + child.known_weight
    for branch in range(choice.branches):
        child = growth.nodes[first_child + branch]
        # With room for rounding, as it is yet to be weighed.
        is_light = child.known_weight / known * here.weight < 1.999 * least - CLOSE
        child.stopped = TOO_SMALL if is_light else SPLIT
    return True


@inlined
def _share_weights(rows: Array, weights: Array, upper: float, lower: float, stack: Stack) -> None:
    """Move the weights as the rows will move. `weights` runs on past the span."""
    n_upper = n_lower = 0
    for k in range(len(rows)):
        side, weight = stack.sides[rows[k] & ROW_MASK], weights[k]
        stack.spare_weights[n_upper] = weight * upper if side == _BOTH else weight
        weights[n_lower] = weight * lower if side == _BOTH else weight
        n_upper, n_lower = n_upper + (side & _UPPER), n_lower + (side >> 1)
    for k in range(n_upper):
        weights[n_lower + k] = stack.spare_weights[k]


@inlined
def _share_cells(column: Array, size: int, sides: Array, spare: Array) -> tuple[int, int]:
    """Turn the first `size` cells into the lower half's, then the upper half's, still sorted."""
    n_upper = n_lower = np.uint64(0)
    for k in range(size):
        cell = column[np.uint64(k)]
        side = np.uint64(sides[cell & ROW_MASK])
        spare[n_upper] = column[n_lower] = cell
        n_upper += side & np.uint64(_UPPER)
        n_lower += side >> np.uint64(1)
    copy_cells(spare[: int64(n_upper)], column[int64(n_lower) :])
    return int64(n_lower), int64(n_upper)


@inlined
def _add_up(nodes: Array) -> tuple[int, float, bool]:
    """Some siblings' known rows and weight, and whether any is heavy enough to split."""
    rows, weight, may_split = 0, 0.0, False
    for k in range(len(nodes)):
        rows, weight = rows + nodes[k].known_rows, weight + nodes[k].known_weight
        may_split |= nodes[k].stopped != TOO_SMALL
    return rows, weight, may_split


@subkernel
def _halve(growth: C45Growth, spans: Spans, stack: Stack, level: int, limits: Array) -> bool:
    """Turn the top task into two. Returns False if there is no room."""
    task, top = stack.tasks[level], stack.tasks[level + 1]
    starts, stops = stack.edges[level], stack.edges[level + 1]
    rows = spans.cells[starts[-1] : stops[-1]]
    known = spans.cells[starts[task.feature] : stops[task.feature]]
    middle, end = task.node + task.count // 2, task.node + task.count
    n_blanks = len(rows) - len(known)
    for column in range(len(limits) if n_blanks else 0):
        if stops[column] + min(n_blanks, stops[column] - starts[column]) > limits[column]:
            return False
    n_first, first_weight, first_may_split = _add_up(growth.nodes[task.node : middle])
    n_second, second_weight, second_may_split = _add_up(growth.nodes[middle:end])
    first, share = _UPPER, first_weight / (first_weight + second_weight)
    upper, lower, top.feature = share, 1 - share, task.feature
    if growth.in_order or n_first <= n_second:
        top.node, top.count, task.node = task.node, middle - task.node, middle
    else:
        top.node, top.count, first, upper, lower = middle, end - middle, _LOWER, lower, upper
    task.count -= top.count
    for k in range(len(rows) if n_blanks else 0):
        stack.sides[rows[k] & ROW_MASK] = _BOTH
    for k in range(len(known)):
        stack.sides[known[k] & ROW_MASK] = first if k < n_first else _BOTH - first
    _share_weights(rows, spans.weights[starts[-1] - len(spans.cells) :], upper, lower, stack)
    for column in range(len(limits)):
        cells, size = spans.cells[starts[column] :], stops[column] - starts[column]
        if size and column != task.feature and column != len(limits) - 1:
            varies = (cells[0] ^ cells[size - 1]) >> RANK_SHIFT != 0
            size *= varies and (first_may_split or second_may_split)
        n_lower, n_upper = _share_cells(cells, size, stack.sides, stack.spare)
        stops[column] = starts[column] + n_lower
        stack.edges[level + 2, column] = stops[column] + n_upper
    return True


@kernel
def work_through(
    growth: C45Growth, inputs: C45Inputs, spans: Spans, limits: Array, budget: int, stack: Stack,
    scratch: C45Scratch,
) -> tuple[int, bool]:  # fmt: skip
    """Do the first task and all that follows from it, until `budget` cells were read.

    Cells from `limits` up are not ours. Returns how many tasks are left, and whether the top one
    needs more room than that.
    """
    size = 1
    while 0 < size < len(stack.tasks) and budget > 0:
        task, edges = stack.tasks[size - 1], stack.edges[size - 1 :]
        budget -= (edges[1, -1] - edges[0, -1]) * len(limits)
        if task.count > 1:
            if not _halve(growth, spans, stack, size - 1, limits):
                return size, True
            size += 1
            continue
        here = growth.nodes[task.node]
        feature = _decide(growth, inputs, spans, edges, task.node, scratch, stack.spare)
        here.feature = feature
        if feature == LEAF:
            size -= 1
            continue
        cells = spans.cells[edges[0, feature] : edges[1, feature]]
        choice: Any = scratch.choices[feature]
        if not _add_children(growth, task.node, cells, scratch.weight, choice, inputs.least):
            break
        task.node, task.count, task.feature = here.child, choice.branches, feature
    return size, False


@kernel
def move_spans(source: Array, starts: Array, stops: Array, target: Array, places: Array) -> None:
    for column in range(len(starts)):
        copy_cells(source[starts[column] : stops[column]], target[places[column] :])
