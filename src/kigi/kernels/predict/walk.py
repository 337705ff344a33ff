"""Walk many rows down trees at once, so that no step waits for the one before or guesses a branch.

A cursor is one row in one tree. Every cursor takes a few steps, and then those at a leaf drop out.
"""

from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import BOTH
from kigi.kernels.runtime.intrinsics import prefetch
from kigi.kernels.runtime.jit import inlined, kernel, subkernel
from kigi.kernels.runtime.vectors import choose, on_stack

# A leaf is its own left child and sends every value left. At a split of labels, `threshold` is
# where the node's entries begin in `sides`, which holds a side in two bits for each label code.
NODE = np.dtype([("threshold", np.float64), ("left", np.uint32), ("test", np.uint32)])
# `test` is the side of a blank, then one bit for "splits labels", then the column.
MISSING_BITS, LABELS_BIT, COLUMN_SHIFT = np.uint64(3), np.uint64(4), np.uint64(3)
# The leaf of a row that would go both ways. Its value is NaN, and the reference takes the row over.
SINK = 0
# A node's values are the `width` from `values[values_at + (node - root) * width]`.
TREE = np.dtype([(name, np.uint64) for name in ("root", "values_at", "width", "output")])

CURSORS = 256
_STEPS_BETWEEN_CHECKS = 4
_WIDEST_STREAMED = 64  # Columns. Of a wider row, one tree reads too little to fetch it whole.
u64 = np.uint64


@subkernel
def _descend(
    nodes: Array, sides: Array, cells: Array, column_step: int,
    origins: Array, at: Array, count: Any, leaves: Array,
) -> None:  # fmt: skip
    """Take cursor i, whose row begins at `cells[origins[i]]`, from `at[i]` down to `leaves[i]`."""
    cursors = on_stack(CURSORS, np.uint64)
    for i in range(count):
        cursors[i] = i
    while count:
        for _ in range(_STEPS_BETWEEN_CHECKS):
            if len(sides):
                for i in range(count):
                    at[i] = _any_child(nodes[at[i]], sides, cells, origins[i], column_step)
            else:
                for i in range(count):
                    node = nodes[at[i]]
                    value = cells[origins[i] + (node.test >> COLUMN_SHIFT) * column_step]
                    side = choose(value != value, node.test & MISSING_BITS, value > node.threshold)
                    at[i] = node.left + side
        kept = u64(0)
        for i in range(count):
            here, cursor = at[i], cursors[i]
            leaves[cursor] = here
            at[kept], origins[kept], cursors[kept] = here, origins[i], cursor
            kept += u64(nodes[here].left != here)
        count = kept


@inlined
def _any_child(node: Any, sides: Array, cells: Array, origin: int, column_step: int) -> int:
    """One step in a model that may split labels or blend."""
    value = cells[origin + (node.test >> COLUMN_SHIFT) * column_step]
    is_label = ((node.test & LABELS_BIT) != 0) & (value == value)
    entry = choose(is_label, np.int64(value + node.threshold), 0)
    listed = (sides[entry >> u64(2)] >> (entry & u64(3)) * u64(2)) & u64(3)
    compared = choose(value != value, node.test & MISSING_BITS, value > node.threshold)
    side = choose(is_label, listed, compared)
    return choose(side == u64(BOTH), SINK, node.left + side)


@inlined
def add_leaf_values(
    tree: Any, values: Array, leaves: Array, first: int, scores: Array, start: int, count: int
) -> None:
    """Add the values at `count` leaves, from `leaves[first]` on, to the rows from `start` on."""
    root, values_at, width = tree.root, tree.values_at, tree.width
    for k in range(width):
        output = tree.output + k
        for i in range(count):
            leaf = leaves[first + i]
            place = choose(leaf == SINK, 0, values_at + (leaf - root) * width + k)
            scores[u64(start + i), output] += values[place]


@kernel
def walk_to_leaves(
    nodes: Array, sides: Array, cells: Array, row_step: int, column_step: int,
    first_row: int, leaves: Array,
) -> None:  # fmt: skip
    """Where each row ends in the first tree."""
    origins, at = on_stack(CURSORS, np.uint64), on_stack(CURSORS, np.uint64)
    found = on_stack(CURSORS, np.uint64)
    for start in range(0, len(leaves), CURSORS):
        count = len(leaves) - start if len(leaves) - start < CURSORS else CURSORS
        if 1 < row_step <= _WIDEST_STREAMED:  # Memory is far quicker in order than at random.
            begin = (first_row + start) * row_step
            for cell in range(begin, begin + count * row_step, 64 // cells.itemsize):
                prefetch(cells, cell)
        for i in range(count):
            origins[i], at[i] = (first_row + start + i) * row_step, SINK + 1
        _descend(nodes, sides, cells, u64(column_step), origins, at, u64(count), found)
        for i in range(count):
            leaves[u64(start + i)] = found[i]


@kernel
def add_walked(
    nodes: Array, sides: Array, trees: Array, values: Array,
    cells: Array, row_step: int, column_step: int, first_row: int, scores: Array,
) -> None:  # fmt: skip
    """Add every tree to `scores`. Where rows are few, several trees are walked together."""
    origins, at = on_stack(CURSORS, np.uint64), on_stack(CURSORS, np.uint64)
    found = on_stack(CURSORS, np.uint64)
    together = CURSORS // len(scores) if 0 < len(scores) < CURSORS else 1
    for first_tree in range(0, len(trees), together):
        group = min(together, len(trees) - first_tree)
        for start in range(0, len(scores), CURSORS):
            count = min(CURSORS, len(scores) - start)
            for t in range(group):
                root = trees[first_tree + t].root
                for i in range(count):
                    origins[t * count + i] = (first_row + start + i) * row_step
                    at[t * count + i] = root
            _descend(nodes, sides, cells, u64(column_step), origins, at, u64(group * count), found)
            for t in range(group):
                add_leaf_values(
                    trees[first_tree + t], values, found, t * count, scores, start, count
                )
