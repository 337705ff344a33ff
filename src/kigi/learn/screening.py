"""The step before a default fit that keeps a few absurd targets or weights from ruling it.

Rows are candidates if a gap parts them from the rest that the rest's own tail makes implausible.
Finding none takes a partial sort. Only candidates are compared with the columns.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.outlier_causes import explained_rows, unexplained_share
from kigi.learn.training import TrainingSet

_MOST_OUTLIERS = 15
_MOST_LONE_ROWS = 5  # More large amounts than this are a kind of their own, such as claims.
_TAIL_ROWS, _FEWEST_TAIL_ROWS = 50, 4  # The rows below a gap that show how heavy the tail is.
_CHANCE = 3e-3  # That such a tail leaves such a gap.
_GAP, _WIDE_GAP = 3, 100  # The least ratios across a gap, however light the tail.
_DOMINANCE = 4  # Outliers have this many times the sum of squares of all other rows.
_LEAST_SHARE = 1e-3  # Of the heaviest weight, so that one slip cannot reduce another to nothing.
_SAMPLE_ROWS = 10_000


class Screened(NamedTuple):
    data: TrainingSet
    outlier_rows: list[int]  # Left out for their targets. Numbered as the caller's rows.
    heavy_rows: list[int]  # Their weights were lowered.


def screen(
    data: TrainingSet, judged: Array | None = None, has_heavy_tail: bool = False
) -> Screened:
    """The same for any sharing of the rows among workers. `judged` stands in for the target."""
    data, _, heavy_rows = screen_weights(data)
    is_outlier, is_extreme = np.zeros((2, data.n_rows), bool)
    rows = data if judged is None else replace(data, target=judged)
    for one in rows.by_target() if data.classes is None else ():
        for median, is_far in _far_rows(one, has_heavy_tail):
            is_far = is_far & ~is_outlier
            if data.count(is_far):
                outliers, extremes = _judged(one, median, is_far, is_outlier)
                is_outlier, is_extreme = is_outlier | outliers, is_extreme | extremes
    if data.count(is_extreme & ~is_outlier):
        data = replace(data, is_extreme=is_extreme)
    outlier_rows = data.caller_rows(is_outlier)
    return Screened(data.keeping(~is_outlier) if outlier_rows else data, outlier_rows, heavy_rows)


def screen_weights(data: TrainingSet, least_gap: float = _WIDE_GAP) -> Screened:
    if data.weights is None or (is_heavy := heavy_mask(data, least_gap)) is None:
        return Screened(data, [], [])
    lowered = replace(data, weights=lowered_weights(data.weights, is_heavy, data.comm))
    return Screened(lowered, [], data.caller_rows(is_heavy))


def lowered_weights(weights: Array, is_heavy: Array, comm: Communicator = LOCAL) -> Array:
    """The heaviest row gets the largest ordinary weight, and the heavy rows keep their ratios."""
    shares = np.maximum(weights / comm.max(weights), _LEAST_SHARE)
    return np.where(is_heavy, shares * comm.max(weights[~is_heavy]), weights)


def heavy_mask(data: TrainingSet, least_gap: float = _WIDE_GAP) -> Array | None:
    """The few rows whose weights are far above all others, if there are any."""
    comm, weights = data.comm, data.weights
    if weights is None:
        return None
    for limit in _below_gaps(_ends(weights, comm), data.total_rows, least_gap):
        is_heavy, squares = weights > limit, np.square(weights / comm.max(weights))
        heavy, rest = comm.sums(squares[is_heavy], squares[~is_heavy])
        if heavy > _DOMINANCE * rest and not _lifts_a_class(data, is_heavy):
            return is_heavy
    return None


def _lifts_a_class(data: TrainingSet, is_heavy: Array) -> bool:
    """Whether these are all the rows of a rare class, weighted to match the other classes."""
    if data.classes is None:
        return False
    return bool(((data.class_counts(is_heavy) > 0) & (data.class_counts(~is_heavy) == 0)).any())


def _far_rows(data: TrainingSet, has_heavy_tail: bool) -> Iterator[tuple[float, Array]]:
    """The target's median, with a mask of the rows beyond each gap."""
    comm, target = data.comm, data.target
    sample = comm.sample(data.n_rows, _SAMPLE_ROWS)
    median = comm.on_rows(lambda some: np.sort(some)[len(some) // 2], sample, target)
    # Rows at the median, such as those without a claim, say nothing about the tail.
    ends, n_rows = _ends(target, comm), data.count(target != median)
    # Where those are most rows, the large values are what the table is about.
    least_gap = _GAP if 2 * n_rows > data.total_rows and not has_heavy_tail else _WIDE_GAP
    seen: list[list[float]] = []
    # One side alone shows a -9999 below prices that have a long tail above.
    for side in (np.abs, np.positive, np.negative):
        distances = side(ends - median)
        # A tail that leaves a ratio of 1 / `_CHANCE` more often than that has no mean to keep.
        for limit in _below_gaps(distances, n_rows, least_gap, 1 / _CHANCE):
            far = ends[distances > limit]
            if far.tolist() not in seen and not _are_large_amounts(far, ends[0]):
                seen.append(far.tolist())
                yield median, side(target - median) > limit


def _are_large_amounts(far: Array, lowest: float) -> bool:
    """Whether these are many different sizes of something that is never negative."""
    return lowest >= 0 and len(np.unique(far)) == len(far) > _MOST_LONE_ROWS


def _ends(values: Array, comm: Communicator) -> Array:
    """Enough of the whole table's lowest and highest values to find a gap and judge it."""
    count = _MOST_OUTLIERS + _TAIL_ROWS + 1

    def ends(*parts: Array) -> Array:
        ordered = np.sort(np.concatenate(parts))
        return np.concatenate([ordered[:count], ordered[count:][-count:]])

    return comm.allreduce(ends, ends(values))


def _below_gaps(
    sizes: Array, n_rows: int, least_ratio: float, enough: float = math.inf
) -> list[float]:
    """The sizes just below each implausible gap among the largest few, in rising order.

    In a tail that follows a power law, the log of the ratio between the jth largest size and the
    next, times j, is exponential with the same mean for every j (Hill's estimator). Lighter tails
    leave smaller gaps at the top than that. A ratio of `enough` is implausible in any tail.
    """
    sizes = np.sort(sizes[sizes > 0])[::-1]
    most = min(_MOST_OUTLIERS, math.ceil(min(math.sqrt(n_rows / 2), n_rows / 10)), len(sizes) - 1)
    limits = []
    for count in np.flatnonzero(sizes[:most] > least_ratio * sizes[1 : most + 1])[::-1] + 1:
        tail = np.log(
            sizes[count:][: min(_TAIL_ROWS, 2 * math.isqrt(n_rows), (n_rows - count) // 3) + 1]
        )
        if (n_tail := len(tail) - 1) >= _FEWEST_TAIL_ROWS:
            plausible = (tail - tail[-1]).sum() * (_CHANCE ** (-1 / n_tail) - 1)
            if math.log(sizes[count - 1]) - tail[0] > min(plausible, math.log(enough)):
                limits.append(float(sizes[count]))
    return limits


def _judged(data: TrainingSet, median: float, is_far: Array, is_gone: Array) -> list[Array]:
    """Masks of the far rows that no column explains, and of those that one does.

    Either is empty unless its rows would own nearly all of the loss.
    """
    comm, distances = data.comm, np.where(is_gone, 0, data.target - median)
    losses = np.square(distances / comm.max(np.abs(distances)))
    if data.weights is not None:
        losses *= data.weights / comm.max(data.weights)
    [rest] = comm.sums(losses[~is_far])

    def judge(some: TrainingSet, losses: Array, is_far: Array, numbers: Array) -> list[Array]:
        is_explained, far = explained_rows(some, is_far, median), np.flatnonzero(is_far)
        kinds, needed = [far[~is_explained], far[is_explained]], _DOMINANCE * rest
        if any(0 < losses[rows].sum() <= needed for rows in kinds):
            needed *= unexplained_share(some.take(np.flatnonzero(~is_far)))
        return [numbers[rows] if losses[rows].sum() > needed else numbers[:0] for rows in kinds]

    is_read = is_far.copy()
    is_read[comm.sample(data.n_rows, _SAMPLE_ROWS)] = True
    numbers = comm.global_rows(np.arange(data.n_rows))
    found = data.on_rows(judge, np.flatnonzero(is_read & ~is_gone), losses, is_far, numbers)
    return [np.isin(numbers, rows) for rows in found]
