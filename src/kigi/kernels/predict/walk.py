"""Walk many rows down trees at once, so that no step waits for the one before or guesses a branch.

A cursor is one row in one tree. Every cursor takes a few steps, and then those at a leaf drop out.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, records, starts_of
from kigi.kernels.predict.plain import PlainLayout, blends
from kigi.kernels.predict.route import BOTH, LEFT
from kigi.kernels.runtime.intrinsics import prefetch
from kigi.kernels.runtime.jit import inlined, kernel, subkernel
from kigi.kernels.runtime.vectors import choose, on_stack

# A leaf is its own left child and sends every value left. At a split of labels, `threshold` is
# where the node's entries begin in `sides`, which holds a side in two bits for each label code.
NODE = np.dtype([("threshold", np.float64), ("left", np.uint32), ("test", np.uint32)])
# `test` is the side of a blank, then one bit for "splits labels", then the column.
MISSING_BITS, LABELS_BIT, COLUMN_SHIFT = np.uint64(3), np.uint64(4), np.uint64(3)
# The leaf of a row that would go both ways. Its value is NaN, and the plain engine takes over.
SINK = 0
FIRST_NODE = SINK + 1
# A node's values are the `width` from `values[values_at + (node - root) * width]`.
TREE = np.dtype([(name, np.uint64) for name in ("root", "values_at", "width", "output")])

CURSORS = 256
_STEPS_BETWEEN_CHECKS = 4
_WIDEST_STREAMED = 64  # Columns. Of a wider row, one tree reads too little to fetch it whole.
u64 = np.uint64


class WalkLayout(NamedTuple):
    """It suits any depth and any number of rows. A row that would go both ways gets NaN."""

    nodes: Array
    sides: Array
    trees: Array
    values: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        add_walked(self, cells, row_step, column_step, scores)

    def leaves(self, cells: Array, row_step: int, column_step: int, count: int) -> Array:
        """Where each row ends in the first tree, which must send none both ways."""
        leaves = np.empty(count, np.intp)
        walk_to_leaves(self, cells, row_step, column_step, leaves)
        return leaves


def walk_layout(plain: PlainLayout) -> WalkLayout:
    """The plain layout's nodes and values, after one entry for the sink."""
    trees = records(
        TREE,
        len(plain.sizes),
        root=FIRST_NODE + plain.roots,
        values_at=1 + starts_of(plain.sizes * plain.widths),
        width=plain.widths,
        output=plain.outputs,
    )
    values = np.append(np.nan, plain.scaled_values())
    return WalkLayout(_nodes(plain), _packed_sides(plain), trees, values)


def _nodes(plain: PlainLayout) -> Array:
    splits, is_inner, size = plain.splits, plain.is_inner, len(plain.splits.feature)
    nodes = np.empty(FIRST_NODE + size, NODE)
    nodes[SINK] = np.inf, SINK, LEFT
    own = nodes[FIRST_NODE:]
    own["threshold"] = np.where(is_inner, splits.threshold, np.inf)
    own["left"] = FIRST_NODE + np.where(is_inner, splits.left, np.arange(size))
    own["test"] = np.where(is_inner, splits.feature << int(COLUMN_SHIFT) | splits.missing, LEFT)
    own["test"][plain.label_splits] |= int(LABELS_BIT)
    own["threshold"][plain.label_splits] = starts_of(plain.label_counts)
    return nodes


def _packed_sides(plain: PlainLayout) -> Array:
    """Four sides to a byte. Empty only where the kernel may take its plainer step."""
    sides = plain.label_sides()
    if not (len(sides) or blends(plain.splits, plain.unseen_codes)):
        return sides
    fours = np.pad(sides, (0, 4 - len(sides) % 4)).reshape(-1, 4)
    return fours[:, 0] | fours[:, 1] << 2 | fours[:, 2] << 4 | fours[:, 3] << 6


@subkernel
def _descend(
    layout: WalkLayout, cells: Array, column_step: int, origins: Array, at: Array, count: Any,
    leaves: Array,
) -> None:  # fmt: skip
    """Take cursor i, whose row begins at `cells[origins[i]]`, from `at[i]` down to `leaves[i]`."""
    nodes, sides = layout.nodes, layout.sides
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
    layout: WalkLayout, cells: Array, row_step: int, column_step: int, leaves: Array
) -> None:
    origins, at = on_stack(CURSORS, np.uint64), on_stack(CURSORS, np.uint64)
    found = on_stack(CURSORS, np.uint64)
    for start in range(0, len(leaves), CURSORS):
        count = len(leaves) - start if len(leaves) - start < CURSORS else CURSORS
        if 1 < row_step <= _WIDEST_STREAMED:  # Memory is far quicker in order than at random.
            begin = start * row_step
            for cell in range(begin, begin + count * row_step, 64 // cells.itemsize):
                prefetch(cells, cell)
        for i in range(count):
            origins[i], at[i] = (start + i) * row_step, FIRST_NODE
        _descend(layout, cells, u64(column_step), origins, at, u64(count), found)
        for i in range(count):
            leaves[u64(start + i)] = found[i] - u64(FIRST_NODE)


@kernel
def add_walked(
    layout: WalkLayout, cells: Array, row_step: int, column_step: int, scores: Array
) -> None:
    """Add every tree to `scores`. Where rows are few, several trees are walked together."""
    trees, values = layout.trees, layout.values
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
                    origins[t * count + i] = (start + i) * row_step
                    at[t * count + i] = root
            _descend(layout, cells, u64(column_step), origins, at, u64(group * count), found)
            for t in range(group):
                add_leaf_values(
                    trees[first_tree + t], values, found, t * count, scores, start, count
                )
