"""Fewer steps in a table: neighbours that differ too little to matter become one."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.model.terms import Axis

_PRICE = 2e-5  # Of a step, as a share of the noise's variance. It costs about 0.1% of the loss.
_PRICE_IN_ROWS = 0.05  # In a small table, steps a fifth of a standard error apart are joined too.
_MOST_IN_GRID = 16  # Steps on a side.
_EMPTY = 0.1  # How much an entry counts for the rows that it might have had.
_FLOAT_NOISE = 1e-12


def without_equal_steps(axes: list[Axis], points: Array) -> tuple[list[Axis], Array]:
    axes, least = list(axes), _FLOAT_NOISE * np.abs(points).max()
    for side, axis in enumerate(axes):
        if len(axis.edges):
            steps = points.swapaxes(0, side)[:-1].reshape(len(axis.edges) + 1, -1)
            differs = np.abs(np.diff(steps, axis=0)).max(axis=1) > least
            axes[side] = replace(axis, edges=axis.edges[differs])
            points = points.compress(np.r_[True, differs, True], side)
    return axes, points


def without_small_steps(
    axes: list[Axis], points: Array, weights: Array
) -> tuple[list[Axis], Array]:
    """`points` are in units of the noise, and `weights` are the rows in each entry."""
    axes, weights = list(axes), weights.reshape(len(points), -1)
    total, n_outputs = weights.sum(), points.shape[-1]
    price = max(_PRICE, _PRICE_IN_ROWS / total)
    expected = np.outer(weights.sum(axis=1), weights.sum(axis=0)) / total
    weights = (weights + _EMPTY * (expected + 1 / weights.size)) / total
    points = points.reshape(*weights.shape, n_outputs)
    for side, axis in enumerate(axes):
        if len(axis.edges):
            most = _MOST_IN_GRID if len(axes) > 1 else len(points)
            axes[side], points, weights = _joined(axis, points, weights, price * n_outputs, most)
        points, weights = points.swapaxes(0, 1), weights.T
    return axes, points if len(axes) > 1 else points[0]


def _joined(
    axis: Axis, points: Array, weights: Array, price: float, most: int
) -> tuple[Axis, Array, Array]:
    """Join steps while that adds less than `price` to the squared error, or over `most` are left.

    A joined step is the weighted mean of its parts, so a rising curve still rises.
    """
    edges, means, sizes = axis.edges, points[:-1], weights[:-1, :, np.newaxis]
    while len(edges):
        gaps = np.square(np.diff(means, axis=0))
        costs = (sizes[:-1] * sizes[1:] / (sizes[:-1] + sizes[1:]) * gaps).sum(axis=(1, 2))
        ranks = np.argsort(np.argsort(costs, kind="stable"))
        around = np.r_[len(ranks), ranks, len(ranks)]
        is_cheapest = (ranks < around[:-2]) & (ranks < around[2:])  # No step is in two joins.
        is_joined = is_cheapest & ((costs <= price) | (ranks < (len(means) - most + 1) // 2))
        if not is_joined.any():
            break
        firsts = np.flatnonzero(np.append(True, ~is_joined))
        totals, sizes = np.add.reduceat(means * sizes, firsts), np.add.reduceat(sizes, firsts)
        edges, means = edges[~is_joined], totals / sizes
    points, weights = np.concatenate([means, points[-1:]]), np.vstack([sizes[..., 0], weights[-1:]])
    return replace(axis, edges=edges), points, weights
