"""Nodes' values under the losses whose best step is a quantile of the residuals, not a mean."""

import math

import numpy as np
from numba import uint64 as index

from kigi.kernels.boost_nodes import divide_range
from kigi.kernels.boost_sparse import list_by_leaf
from kigi.kernels.boost_state import HUBER, NONE, Workspace
from kigi.kernels.hashing import mix, uniform
from kigi.kernels.jit import Array, inlined, int64, kernel
from kigi.kernels.reference import by_reference

LEAF_SAMPLE = 16_384  # A larger leaf's quantile is that of about this many of its rows.
INNER_SAMPLE = 1024  # An inner node's value is only ever shown.
# Whole units make every sum exact, so that the order of a sample's rows does not matter.
_WEIGHT_BITS, _PULL_BITS = 37, 46


@kernel
def sample_nodes(
    workspace: Workspace, residuals: Array, weights: Array, draws: Array, starts: Array
) -> None:
    """List a sample of each node's rows, last node first, with room for twice those expected.

    A row has one draw for all nodes, so an inner node's sample is a part of its children's.
    """
    ws = by_reference(workspace)
    if ws.rules.is_sparse:
        list_by_leaf(ws)
    is_jumbled = ws.rules.is_sparse and ws.rules.pooled  # All blocks' rows are in the first's span.
    rows, raw, key, count, last = ws.rows, ws.raw[0], mix(ws.step.key, 0), 0, ws.step.n_nodes - 1
    quantities, own_weights = ws.quantities, ws.weights
    for node in range(last, -1, -1):
        left = ws.nodes[node].left
        wanted = LEAF_SAMPLE if left == NONE else INNER_SAMPLE
        share, end = wanted / max(1, ws.nodes[node].rows), min(count + 2 * wanted, len(residuals))
        if left != NONE:
            for k in range(index(starts[last - left - 1]), index(starts[last - left + 1])):
                if draws[k] < share and count < end:
                    at = index(count)
                    residuals[at], weights[at], draws[at] = residuals[k], weights[k], draws[k]
                    count += 1
        for block in range((len(ws.block_starts) - 1) * (left == NONE)):
            shift = ws.row_shifts[block]
            for k in range(index(ws.spans[node, 0, block, 0]), index(ws.spans[node, 0, block, 1])):
                row, at = rows[k], index(count)
                if is_jumbled:
                    shift = ws.row_shifts[np.searchsorted(ws.block_starts, row, "right") - 1]
                if count < end:
                    draw = uniform(key, shift + row)
                    residuals[at], draws[at] = quantities[row] - raw[row], draw
                    weights[at] = own_weights[row] if len(own_weights) else 1.0
                    count += draw < share
        starts[last - node + 1] = count


@inlined
def _round_weights(weights: Array) -> None:
    heaviest = 1e-280
    for i in range(len(weights)):
        heaviest = max(heaviest, weights[i])
    scale = math.ldexp(1.0, _WEIGHT_BITS - math.frexp(heaviest)[1])
    for i in range(len(weights)):
        weights[i] = np.ceil(weights[i] * scale)


@inlined
def _mean_pull(residuals: Array, weights: Array, center: float, limit: float) -> float:
    """The weighted mean of the residuals' distances from `center`, each cut off at `limit`."""
    unit, pull = 2.0 ** (_PULL_BITS - _WEIGHT_BITS) / max(limit, 1e-280), 0
    for i in range(len(residuals)):
        pull += int64(min(max(residuals[i] - center, -limit), limit) * unit * weights[i])
    return pull / _total(weights, np.int64(0), len(weights)) / unit


@inlined
def _move_to_front(
    values: Array, weights: Array, start: int, stop: int, top: float
) -> tuple[int, float]:
    """Bring the values below `top` to the front of a stretch. Return their end and weight."""
    end, total = index(start), 0.0
    for i in range(index(start), index(stop)):
        value, weight = values[i], weights[i]
        values[i], weights[i] = values[end], weights[end]
        values[end], weights[end] = value, weight
        end += index(value < top)
        total += weight * (value < top)
    return int64(end), total


@inlined
def _total(weights: Array, start: int, stop: int) -> float:
    total = 0.0
    for i in range(index(start), index(stop)):
        total += weights[i]
    return total


@inlined
def _select(values: Array, weights: Array, count: int, share: float) -> float:
    """The weighted quantile, or the middle of two values where it falls exactly between them."""
    start, stop, above = np.int64(0), count, np.inf
    wanted = share * _total(weights, start, stop)
    while True:
        first, second = values[start], values[stop - 1]
        third = values[start + mix(stop, start) % (stop - start)]
        pivot = max(min(first, second), min(max(first, second), third))
        lower, below = _move_to_front(values, weights, start, stop, pivot)
        if lower > start and wanted <= below:
            stop, above = lower, pivot
        elif lower > start:
            start, wanted = lower, wanted - below
        else:  # The pivot is the least value.
            upper, below = _move_to_front(values, weights, start, stop, np.nextafter(pivot, np.inf))
            wanted -= below
            if wanted <= 0 or upper >= stop or upper == start:
                for i in range(upper, stop):
                    above = min(above, values[i])
                return (pivot + above) / 2 if wanted == 0 and above < np.inf else pivot
            start = upper


@inlined
def _restore_order(ws: Workspace) -> None:
    """The new values know nothing of monotone splits, so bound them afresh from the root down."""
    ws.nodes[0].low, ws.nodes[0].high = -np.inf, np.inf
    for node in range(ws.step.n_nodes):
        own = ws.nodes[node]
        if own.left != NONE:
            for child in range(own.left, own.left + 2):
                below = ws.nodes[child]
                below.low, below.high = own.low, own.high
                below.value = min(max(below.value, own.low), own.high)
            divide_range(ws, node)


@kernel
def renew_values(
    workspace: Workspace, share: float, residuals: Array, weights: Array, starts: Array
) -> None:
    """Replace every node's value, given its sample. Huber's is the median, moved one step on."""
    ws = by_reference(workspace)
    for place in range(ws.step.n_nodes):
        start, stop, value = starts[place], starts[place + 1], 0.0
        own, own_weights = residuals[start:stop], weights[start:stop]
        if stop > start:
            if ws.rules.is_weighted or ws.rules.loss == HUBER:
                _round_weights(own_weights)
            value = _select(own, own_weights, stop - start, share)
            if ws.rules.loss == HUBER:
                value += _mean_pull(own, own_weights, value, ws.rules.loss_parameter)
        ws.nodes[ws.step.n_nodes - 1 - place].value = value
    if ws.rules.constrained:
        _restore_order(ws)
