"""How many rows of each class reach each node of a tree."""

import numpy as np

from kigi.kernels.jit import Array, int64, kernel
from kigi.kernels.route import BOTH, LEAF, Splits, side_of


@kernel
def add_class_rows(
    splits: Splits, unseen_codes: Array, cells: Array, row_step: int, column_step: int,
    first_row: int, classes: Array, counts: Array, pending: Array,
) -> None:  # fmt: skip
    """A row that goes both ways counts once in each branch that has any weight."""
    for i in range(len(classes)):
        pending[0], size = 0, 1
        while size:
            size -= 1
            node = int64(pending[size])
            while splits.weight[node] > 0:
                counts[node, classes[i]] += 1
                feature = splits.feature[node]
                if feature == LEAF:
                    break
                value = np.float64(cells[(first_row + i) * row_step + feature * column_step])
                side = side_of(splits, node, value, unseen_codes[feature])
                if side == BOTH:
                    pending[size], size, side = splits.left[node] + 1, size + 1, 0
                node = splits.left[node] + side
