"""Nodes' values under the losses whose best step is a quantile of the residuals, not a mean."""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.gradients import Gradients
from kigi.kernels.histogram.layout import NONE
from kigi.kernels.histogram.partition import TRAINING, Partition
from kigi.kernels.histogram.tree import GrowingTree, divide_range
from kigi.kernels.runtime.hashing import mix, uniform
from kigi.kernels.runtime.jit import inlined, int64, kernel
from kigi.kernels.runtime.reference import by_reference

# A large leaf's quantile is that of a sample, with `_TAIL_SAMPLE` rows on its nearer side. Later
# rounds make up for its error. A table of few rows is not sampled, as that would save little.
_LEAF_SAMPLES, _TAIL_SAMPLE, _FEW_ROWS = (1024, 16_384), 100, 16_384
_INNER_SAMPLE = 1024  # An inner node's value is only ever shown.
# Whole units make every sum exact, so that the order of a sample's rows does not matter.
_WEIGHT_BITS, _PULL_BITS = 37, 46


class Sample(NamedTuple):
    """Some of each node's rows: those from its start to its end."""

    residuals: Array
    weights: Array
    starts: Array
    ends: Array


def sample_nodes(
    gradients: Gradients, partition: Partition, tree: GrowingTree, quantile: float
) -> Sample:
    """A row has one draw for all nodes, so an inner node's sample is a part of its children's."""
    nodes = tree.nodes[: tree.status["n_nodes"]]
    size = int(np.clip(_TAIL_SAMPLE / min(quantile, 1 - quantile), *_LEAF_SAMPLES))
    size = _FEW_ROWS if nodes["rows"][0] <= _FEW_ROWS else size
    sizes = size, min(size // 4, _INNER_SAMPLE)
    room = 2 * np.where(nodes["left"] == NONE, *sizes)
    starts = np.zeros(len(nodes) + 1, np.int64)
    np.add.accumulate(np.minimum(nodes["rows"] + 1, room), out=starts[1:])
    residuals, weights, draws = np.empty((3, starts[-1]))
    sample = Sample(residuals, weights, starts, starts[:-1].copy())
    _sample_nodes(gradients, partition, nodes, int(tree.status["key"]), sample, draws, *sizes)
    return sample


def trimmed(sample: Sample) -> list[Array]:
    """Each node's residuals and weights, without the spare room."""
    spans = map(slice, sample.starts, sample.ends)
    return [np.stack([sample.residuals[span], sample.weights[span]]) for span in spans]


def joined(samples: list[list[Array]]) -> Sample:
    """Several processes' trimmed samples as one."""
    nodes = [np.hstack(parts) for parts in zip(*samples, strict=True)]
    starts = np.cumsum([0, *(node.shape[1] for node in nodes)])
    residuals, weights = np.hstack(nodes)
    return Sample(residuals, weights, starts, starts[1:])


@inlined
def _offer(
    sample: Sample, draws: Array, rows: Gradients, row: int, draw: float, end: int, share: float,
    last: int,
) -> int:  # fmt: skip
    """Write a row at the `end` of a leaf's sample, which then grows if the row is drawn."""
    at = index(end)
    sample.residuals[at], draws[at] = rows.quantities[row] - rows.raw[0, row], draw
    sample.weights[at] = rows.weights[row] if len(rows.weights) else 1.0
    return end + ((draw < share) & (end < last))


@kernel
def _sample_nodes(
    gradients: Gradients, partition: Partition, nodes: Array, key: int, sample: Sample,
    draws: Array, leaf_size: int, inner_size: int,
) -> None:  # fmt: skip
    residuals, weights, starts, ends = sample
    key, rows, tags, blocks = mix(key, 0), partition.rows, partition.tags, partition.block_starts
    for block in range(len(blocks) - 1 if len(tags) else 0):
        for row in range(index(blocks[block]), index(blocks[block + 1])):
            if gradients.words[-1, row]:
                leaf = partition.leaf_of_tag[tags[row]]
                draw = uniform(key, partition.row_shifts[block] + int64(row))
                share, last = leaf_size / nodes[leaf].rows, starts[leaf + 1] - 1
                ends[leaf] = _offer(sample, draws, gradients, row, draw, ends[leaf], share, last)
    for node in range(len(nodes) - 1, -1, -1):
        left, end, last = nodes[node].left, ends[node], starts[node + 1] - 1
        share = (leaf_size if left == NONE else inner_size) / max(1, nodes[node].rows)
        if left != NONE:
            for child in range(left, left + 2):
                for k in range(index(starts[child]), index(ends[child])):
                    if draws[k] < share and end < last:
                        at, end = index(end), end + 1
                        residuals[at], weights[at], draws[at] = residuals[k], weights[k], draws[k]
        elif not len(tags):
            for block in range(len(blocks) - 1):
                span, shift = partition.spans[node, TRAINING, block], partition.row_shifts[block]
                for k in range(index(span[0]), index(span[1])):
                    draw = uniform(key, shift + rows[k])
                    end = _offer(sample, draws, gradients, rows[k], draw, end, share, last)
        ends[node] = end


@inlined
def round_weights(weights: Array) -> None:
    heaviest = 1e-280
    for i in range(len(weights)):
        heaviest = max(heaviest, weights[i])
    scale = math.ldexp(1.0, _WEIGHT_BITS - math.frexp(heaviest)[1])
    for i in range(len(weights)):
        weights[i] = np.ceil(weights[i] * scale)


@inlined
def mean_pull(residuals: Array, weights: Array, center: float, limit: float) -> float:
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
def select(values: Array, weights: Array, count: int, share: float) -> float:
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
def _restore_order(tree: GrowingTree) -> None:
    """The new values know nothing of monotone splits, so bound them afresh from the root down."""
    tree.nodes[0].low, tree.nodes[0].high = -np.inf, np.inf
    for node in range(tree.status.n_nodes):
        own = tree.nodes[node]
        if own.left != NONE:
            for child in range(own.left, own.left + 2):
                below = tree.nodes[child]
                below.low, below.high = own.low, own.high
                below.value = min(max(below.value, own.low), own.high)
            divide_range(tree, node)


@kernel
def set_quantiles(whole: GrowingTree, sample: Sample, quantile: float, huber_delta: float) -> None:
    """Replace every node's value. Huber's is the median, moved one step on."""
    tree = by_reference(whole)
    for node in range(tree.status.n_nodes):
        start, stop, value = sample.starts[node], sample.ends[node], 0.0
        residuals, weights = sample.residuals[start:stop], sample.weights[start:stop]
        if stop > start:
            if tree.units.is_weighted or huber_delta:
                round_weights(weights)
            value = select(residuals, weights, stop - start, quantile)
            if huber_delta:
                value += mean_pull(residuals, weights, value, huber_delta)
        tree.nodes[node].value = value
    if tree.rules.constrained:
        _restore_order(tree)
