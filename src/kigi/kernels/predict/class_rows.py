"""How many rows of each class reach each node of a tree."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, Splits, side_of
from kigi.kernels.runtime.jit import int64, kernel

# One row's steps each wait for the last, so several rows take turns.
_ROWS_AT_ONCE = 32


def add_class_rows(
    splits: Splits, unseen_codes: Array, matrix: tuple, classes: Array, counts: Array
) -> None:
    """Add rows of these `classes` to `counts`, which is nodes × classes."""
    queue = np.empty((_ROWS_AT_ONCE * len(counts), 2), np.int32)
    _count(splits, unseen_codes, *matrix, classes, counts, queue)


@kernel
def _count(
    splits: Splits, unseen_codes: Array, cells: Array, row_step: int, column_step: int,
    classes: Array, counts: Array, queue: Array,
) -> None:  # fmt: skip
    """A row that goes both ways counts once in each branch that has any weight.

    `queue` holds pairs of row and node, and has room for `_ROWS_AT_ONCE` pairs for every node.
    """
    for start in range(0, len(classes), _ROWS_AT_ONCE):
        head, tail = 0, min(_ROWS_AT_ONCE, len(classes) - start)
        for i in range(tail):
            queue[i, 0], queue[i, 1] = start + i, 0
        while head < tail:
            row, node, head = int64(queue[head, 0]), int64(queue[head, 1]), head + 1
            counts[node, classes[row]] += 1
            feature, left = splits.feature[node], splits.left[node]
            if feature == LEAF:
                continue
            value = np.float64(cells[row * row_step + feature * column_step])
            side = side_of(splits, node, value, unseen_codes[feature])
            if side == BOTH:
                side = LEFT
                if splits.weight[left + 1] > 0:
                    queue[tail, 0], queue[tail, 1], tail = row, left + 1, tail + 1
                if splits.weight[left] == 0:
                    continue
            queue[tail, 0], queue[tail, 1], tail = row, left + side, tail + 1
