"""Passes over a whole tree that pruning needs. Children always come after their parent."""

import math

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import kernel


@kernel
def renumber(left: Array, order: Array, new_left: Array, pending: Array, bounds: Array) -> None:
    """List the nodes that each root reaches, depth first, with siblings side by side.

    The roots are the first nodes. `bounds` gets where each tree starts, and where the last stops.
    """
    count = bounds[0] = 0
    for root in range(len(bounds) - 1):
        order[count], pending[0], count, size = root, count, count + 1, 1
        while size:
            size -= 1
            node = pending[size]
            child = left[order[node]]
            new_left[node] = LEAF if child == LEAF else count
            if child != LEAF:
                order[count], order[count + 1] = child, child + 1
                pending[size], pending[size + 1] = count + 1, count
                count, size = count + 2, size + 2
        bounds[root + 1] = count


@kernel
def weakest_links(
    left: Array, chained: Array, gain: Array, splits: Array, alpha: Array, heaps: Array
) -> None:
    """The price of a leaf at which each split is pruned away.

    From the bottom up, a split absorbs the blocks of splits below it for as long as they earn
    more a split than it does: they can only go when it goes. `gain` and `splits` end as each
    block's totals, or 0 once absorbed. The blocks below a node wait in a skew heap; `heaps`
    holds each block's two heap children and each node's heap top.
    """
    for node in range(len(left) - 1, -1, -1):
        heaps[node, 0] = heaps[node, 1] = heaps[node, 2] = LEAF
        if left[node] == LEAF:
            splits[node], alpha[node] = 0, -math.inf
            continue
        splits[node] = 1
        a, b = heaps[left[node], 2], heaps[left[node] + 1, 2]
        while True:
            owner, slot = node, 2
            while a != LEAF and b != LEAF:  # Merge heaps a and b into heaps[node, 2].
                if alpha[a] < alpha[b]:
                    a, b = b, a
                heaps[owner, slot] = a
                owner, slot, a = a, 0, heaps[a, 1]
                heaps[owner, 1] = heaps[owner, 0]
            heaps[owner, slot] = b if a == LEAF else a
            top = heaps[node, 2]
            # A link of a many-way split is always absorbed, so that it never goes alone.
            alpha[node] = math.inf if chained[node] else gain[node] / splits[node]
            if top == LEAF or alpha[top] < alpha[node]:
                break
            gain[node], splits[node] = gain[node] + gain[top], splits[node] + splits[top]
            gain[top] = splits[top] = 0
            a, b = heaps[top, 0], heaps[top, 1]
        heaps[node, 0], heaps[node, 2] = top, node
    for node in range(len(left)):
        if left[node] != LEAF:
            for child in range(left[node], left[node] + 2):
                alpha[child] = min(alpha[child], alpha[node])


@kernel
def add_path_losses(
    leaves: Array, parent: Array, value: Array, purity: Array, target: Array, weight: Array,
    absolute: bool, sums: Array,
) -> None:  # fmt: skip
    """Add each row's loss, and its square, to every node on its path, as if that were its leaf.

    With `purity` (each node's Σ share²) the loss is Brier's, and `target` is the class.
    `target` has a column for each target, and their losses are added up.
    """
    for row in range(len(leaves)):
        node = leaves[row]
        while node >= 0:
            if len(purity):
                loss = 1 - 2 * value[node, np.int64(target[row, 0])] + purity[node]
            else:
                loss = 0.0
                for j in range(target.shape[1]):
                    error = abs(target[row, j] - value[node, j])
                    loss += error if absolute else error * error
            sums[node, 0] += weight[row] * loss
            sums[node, 1] += weight[row] * loss * loss
            node = parent[node]


@kernel
def shrink_values(
    left: Array, rows: Array, weight: Array, value: Array, strength: float, shrunk: Array,
    own_part: Array,
) -> None:  # fmt: skip
    """Each child gets its parent's estimate, and a `factor` of how it differs from the parent.

    With strength 2, a split of 100 rows into 98 and 2 has the factor 1 / (1 + 2/98 + 2/2) = 0.49.
    A split can only share out the `own_part` of an estimate that rests on the node's own rows. So
    every estimate is an average of training rows, and together they keep the table's total.
    """
    own_part[0] = 1.0
    for output in range(value.shape[1]):
        shrunk[0, output] = value[0, output]
    for node in range(len(left)):
        first = left[node]
        if first == LEAF:
            continue
        factor = 1 / (1 + strength / rows[first] + strength / rows[first + 1])
        factor = min(factor, own_part[node])
        for child in range(first, first + 2):
            own_part[child] = factor + (own_part[node] - factor) * weight[child] / weight[node]
            for output in range(value.shape[1]):
                step = value[child, output] - value[node, output]
                estimate = shrunk[node, output] + factor * step
                is_positive = min(shrunk[node, output], value[child, output]) >= 0
                is_rounding = is_positive and 0 > estimate > 1e-12 * step
                shrunk[child, output] = 0.0 if is_rounding else estimate
