"""Number C4.5's nodes as a tree of two-way splits."""

import math

from kigi.arrays import Array
from kigi.kernels.c45.grow import OTHERS
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import kernel


@kernel
def lay_out(
    nodes: Array, n_labels: Array, source: Array, left: Array, label: Array, chained: Array,
    pending: Array,
) -> int:  # fmt: skip
    """Fill in the arrays depth first, and return their length.

    A many-way split becomes a chain whose links all have it as their `source`. Labels that it never
    met end in a leaf without rows, whose source is the split's with its bits inverted.
    """
    source[0], pending[0], count, size = 0, 0, 1, 1
    while size:
        size -= 1
        place = pending[size]
        node = source[place]
        left[place] = label[place] = LEAF
        if node < 0 or nodes[node].child == LEAF:
            continue
        child, labels_left, first = nodes[node].child, n_labels[nodes[node].feature], size
        while True:
            left[place], source[count], pending[size] = count, child, count
            label[place] = nodes[child].label if n_labels[nodes[node].feature] >= 0 else LEAF
            child, labels_left = nodes[child].sibling, labels_left - 1
            place, count, size = count + 1, count + 2, size + 1
            if child == LEAF or labels_left <= 1 or nodes[child].label == OTHERS:
                break
            source[place], chained[place] = node, True
        source[place], pending[size] = ~node if child == LEAF else child, place
        size += 1
        for k in range((size - first) // 2):
            pending[first + k], pending[size - 1 - k] = pending[size - 1 - k], pending[first + k]
    return count


@kernel
def add_up_nodes(
    left: Array, chained: Array, rows: Array, weight: Array, value: Array, entropy: Array
) -> None:
    """Give each link of a chain what the branches after it hold, and each node its entropy."""
    for node in range(len(left) - 1, -1, -1):
        if chained[node]:
            one, other = left[node], left[node] + 1
            weight[node] = weight[one] + weight[other]
            rows[node] = min(rows[one] + rows[other], rows[node])
            for c in range(value.shape[1]):
                total = weight[one] * value[one, c] + weight[other] * value[other, c]
                value[node, c] = total / weight[node]
        entropy[node] = 0.0
        for share in value[node]:
            entropy[node] -= share * math.log2(share) if share > 0 else 0.0
