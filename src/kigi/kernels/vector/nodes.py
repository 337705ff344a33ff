"""Each node's value for each output."""

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.layout import NONE
from kigi.kernels.histogram.quantiles import mean_pull, round_weights, select
from kigi.kernels.runtime.hashing import mix, uniform
from kigi.kernels.runtime.jit import int64, kernel


@kernel
def draw_rows(
    leaves: Array, words: Array, positions: Array, shares: Array, key: int, drawn: Array
) -> int:
    """List `shares[leaf]` of the rows that the tree grew on, by their `positions`. Count them."""
    key, count = mix(key, 0), index(0)
    for row in range(index(len(leaves))):
        drawn[count] = row
        is_drawn = uniform(key, positions[row]) < shares[index(int64(leaves[row]))]
        count += index(is_drawn & (words[row] != 0))
    return int64(count)


def leaf_quantiles(
    leaves: Array, residuals: Array, weights: Array | None, levels: Array, deltas: Array,
    n_nodes: int,
) -> Array:  # fmt: skip
    """Each leaf's quantile of `residuals` (rows × outputs), moved on as Huber's by any delta."""
    order = np.argsort(leaves.astype(np.min_scalar_type(n_nodes)), kind="stable")
    ends = np.bincount(leaves.astype(np.intp), minlength=n_nodes).cumsum()
    values, room = np.zeros((len(levels), n_nodes)), np.empty((2, len(leaves)))
    weights = np.empty(0) if weights is None else weights
    _set_quantiles(
        np.ascontiguousarray(residuals), weights, order, ends, levels, deltas, room, values
    )
    return values


@kernel
def _set_quantiles(
    residuals: Array, weights: Array, order: Array, ends: Array, levels: Array, deltas: Array,
    room: Array, values: Array,
) -> None:  # fmt: skip
    for node in range(len(ends)):
        rows = order[ends[node - 1] if node else 0 : ends[node]]
        own, heft = room[0][: len(rows)], room[1][: len(rows)]
        for output in range(len(levels) * (len(rows) > 0)):
            for i in range(index(len(rows))):
                own[i] = residuals[index(rows[i]), index(output)]
                heft[i] = weights[rows[i]] if len(weights) else 1.0
            if len(weights) or deltas[output]:
                round_weights(heft)
            value = select(own, heft, len(rows), levels[output])
            if deltas[output]:
                value += mean_pull(own, heft, value, deltas[output])
            values[output, node] = value


@kernel
def fill_inner_nodes(nodes: Array, values: Array) -> None:
    """Each gets the weighted mean of its children."""
    for node in range(values.shape[1] - 1, -1, -1):
        left = nodes[node].left
        if left != NONE:
            share = nodes[left].weight / max(1, nodes[node].weight)
            for own in values:
                own[node] = own[left + 1] + share * (own[left] - own[left + 1])


@kernel
def restore_order(nodes: Array, signs: Array, bounds: Array, values: Array) -> None:
    """Under a split of sign 1 or -1, neither side may cross the middle of the two values."""
    low, high = bounds[0], bounds[1]
    for own in values:
        low[0], high[0] = -np.inf, np.inf
        for node in range(len(own)):
            left, sign = nodes[node].left, signs[node]
            own[node] = min(max(own[node], low[node]), high[node])
            if left != NONE:
                low[left] = low[left + 1] = low[node]
                high[left] = high[left + 1] = high[node]
                if sign:
                    middle = min(max((own[left] + own[left + 1]) / 2, low[node]), high[node])
                    high[left + (sign < 0)] = low[left + (sign > 0)] = middle
