"""Grow isolation trees: cut a sample at random until its rows stand alone."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.kernels.runtime.hashing import mix, uniform
from kigi.kernels.runtime.jit import inlined, int64, kernel, subkernel

# A node has its sample's rows from `start` on. A threshold within `slack` parts them alike.
ISOLATION_NODE = np.dtype(
    [(name, np.int32) for name in ("start", "rows", "depth", "feature", "left", "missing")]
    + [(name, np.float64) for name in ("threshold", "slack")]
)
_LARGEST = np.finfo(np.float64).max
_NO_LABEL = -1.0


class IsolationWorkspace(NamedTuple):
    is_category: Array
    columns: Array  # Names each column once for each chance that it has of being drawn.
    values: Array  # Beside a node's rows, as are the next two.
    sides: Array
    spare: Array
    last_listed: Array  # By label code: the node that last sent it left. Starts as -1.


@kernel
def draw_rows(keys: Array, is_drawn: Array, samples: Array) -> None:
    """Fill each sample with rows, none twice, by Floyd's method. `is_drawn` is left all False."""
    for t in range(len(samples)):
        for k, last in enumerate(range(len(is_drawn) - samples.shape[1], len(is_drawn))):
            row = int64(uniform(keys[t], ~k) * (last + 1))
            row = last if is_drawn[row] else row
            samples[t, k], is_drawn[row] = row, True
        for row in samples[t]:
            is_drawn[row] = False


@kernel
def grow_isolation_trees(
    cells: Array, row_step: int, column_step: int, samples: Array, keys: Array, max_depth: int,
    work: IsolationWorkspace, nodes: Array, roots: Array, left_labels: Array,
) -> int:  # fmt: skip
    """Grow a tree on each sample, into `nodes` from `roots[t]` to `roots[t + 1]`.

    Each label that goes left is listed as `node << 32 | code`. Returns how many there are.
    """
    n_labels = size = roots[0] = 0
    for t in range(len(samples)):
        index, root, size = size, size, size + 1
        nodes[root].start, nodes[root].rows, nodes[root].depth = 0, samples.shape[1], 0
        while index < size:
            node, key = nodes[index], mix(keys[t], index - root)
            rows = samples[t, node.start : node.start + node.rows]
            node.feature = node.left = LEAF
            node.threshold, node.slack, node.missing = 0.0, 0.0, LEFT
            if node.depth < max_depth and len(rows) > 1:
                _cut(cells, row_step, column_step, rows, key, work, node)
            if node.feature != LEAF:
                for i in range(len(rows) if work.is_category[node.feature] else 0):
                    code = work.values[i]
                    if work.sides[i] == LEFT and code >= 0 and work.last_listed[int(code)] != index:
                        work.last_listed[int(code)] = index
                        left_labels[n_labels], n_labels = index << 32 | int(code), n_labels + 1
                left, right, n_left = nodes[size], nodes[size + 1], _partition(rows, work)
                left.start, left.rows = node.start, n_left
                right.start, right.rows = node.start + n_left, len(rows) - n_left
                left.depth = right.depth = node.depth + 1
                node.left, size = size - root, size + 2
            index += 1
        roots[t + 1] = size
    return n_labels


@inlined
def _cut(
    cells: Array,
    row_step: int,
    column_step: int,
    rows: Array,
    key: int,
    work: IsolationWorkspace,
    node: Any,
) -> None:
    """Draw a column from those in which the rows differ, if any, and give each row its side."""
    values, columns, draws, tried = work.values[: len(rows)], work.columns, mix(key, -1), 0
    while node.feature == LEAF and tried < len(columns):
        _swap_drawn(columns, draws, tried)
        column, low, high, blanks, tried = columns[tried], np.inf, -np.inf, 0, tried + 1
        for i in range(len(rows)):
            value = values[i] = np.float64(
                cells[np.uint64(rows[i] * row_step + column * column_step)]
            )
            blanks += value != value
            low, high = value if value < low else low, value if value > high else high
        if low < high or 0 < blanks < len(rows):
            node.feature = column
            if work.is_category[column]:
                _cut_labels(values, key, work.sides, node)
            else:
                _cut_numbers(values, low, high, blanks, key, work.sides, node)
    for k in range(tried - 1, -1, -1):  # Put back, so that no tree depends on those before it.
        _swap_drawn(columns, draws, k)


@inlined
def _swap_drawn(columns: Array, key: int, k: int) -> None:
    drawn = k + int64(uniform(key, k) * (len(columns) - k))
    columns[drawn], columns[k] = columns[k], columns[drawn]


@subkernel
def _cut_numbers(
    values: Array, low: float, high: float, blanks: int, key: int, sides: Array, node: Any
) -> None:
    """Cut evenly between the extremes, or part the blanks from the rest."""
    parts_blanks = low == high or (blanks > 0 and uniform(key, 0) * len(values) < blanks)
    least, most, part = max(low, -_LARGEST), min(high, _LARGEST), uniform(key, 1)
    threshold = least * (1 - part) + most * part
    threshold = np.inf if parts_blanks else threshold if low <= threshold < high else low
    above, slack = 0, np.inf
    for i in range(len(values)):
        is_above, gap = values[i] > threshold, abs(values[i] - threshold)
        sides[i], above, slack = is_above, above + is_above, gap if gap < slack else slack
    node.threshold, node.slack = threshold, slack
    if parts_blanks or 2 * above > len(values) - blanks:
        node.missing = RIGHT
        for i in range(len(values) if blanks else 0):
            sides[i] |= values[i] != values[i]


@subkernel
def _cut_labels(values: Array, key: int, sides: Array, node: Any) -> None:
    """Toss a coin for each label and for blanks. The larger part goes left.

    Labels that the node has not seen then go right, with the rarer rows.
    """
    heads, toss = 0, key
    while heads == 0 or heads == len(values):
        heads, toss = 0, mix(toss + 1, heads)
        for i in range(len(values)):
            coin = mix(toss, int64(values[i] if values[i] == values[i] else _NO_LABEL)) & 1
            sides[i], heads = coin, heads + coin
    for i in range(len(values)):
        sides[i] ^= 2 * heads >= len(values)
        if values[i] != values[i]:
            node.missing = sides[i]


@inlined
def _partition(rows: Array, work: IsolationWorkspace) -> int:
    """Put the left rows first, and count them."""
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        side = np.uint64(work.sides[i])
        rows[n_left] = work.spare[n_right] = rows[i]
        n_left, n_right = n_left + np.uint64(1) - side, n_right + side
    for i in range(int64(n_right)):
        rows[n_left + np.uint64(i)] = work.spare[i]
    return int64(n_left)
