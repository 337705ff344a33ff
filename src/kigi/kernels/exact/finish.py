"""Copy the grower's nodes, which know rows, into the arrays of trees, which know values."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import kernel


class NodeArrays(NamedTuple):
    """By node, as in `Tree`."""

    feature: Array
    left: Array
    missing: Array
    chained: Array
    rows: Array
    weight: Array
    impurity: Array


@kernel
def copy_nodes(
    nodes: Array, order: Array, bounds: Array, out: NodeArrays, numeric: Array, sides: Array
) -> tuple[int, int]:
    """Make `out.left` count from each tree's root. List the splits of numbers, with the rows
    either side of each in `sides`, and count those and the labels that go left."""
    count = n_labels = 0
    for tree in range(len(bounds) - 1):
        for node in range(bounds[tree], bounds[tree + 1]):
            here, is_inner = nodes[np.uint32(order[node])], out.left[node] != LEAF
            out.feature[node], out.missing[node] = here.feature, here.missing
            out.chained[node], out.rows[node] = here.chained, here.rows
            out.weight[node], out.impurity[node] = here.weight, here.impurity
            out.left[node] -= bounds[tree] * is_inner
            n_labels += here.n_labels
            numeric[count], sides[0, count], sides[1, count] = node, here.low_row, here.high_row
            count += is_inner & (here.n_labels == 0)
    return count, n_labels


@kernel
def collect_labels(
    nodes: Array, order: Array, rows: Array, values: Array, row_step: int, column_step: int,
    seen_at: Array, found: Array,
) -> None:  # fmt: skip
    """Write `node << 32 | code` for each label that a node's left child holds."""
    count = 0
    for node in range(len(order)):
        here = nodes[order[node]]
        k, stop = nodes[here.left].start if here.n_labels else 0, count + here.n_labels
        while count < stop:
            code = np.int64(values[rows[k] * row_step + here.feature * column_step])
            if seen_at[code] != node:
                seen_at[code], found[count] = node, node << 32 | code
                count += 1
            k += 1
