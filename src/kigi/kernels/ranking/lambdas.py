"""The compiled loops. Group `g` is `rows[starts[g]:starts[g + 1]]`."""

import math

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel
from kigi.kernels.runtime.lanes import where

MOST_COUNTED = 400  # Up to here, counting the higher scores is quicker than sorting.
_UNIT = 2.0**-32
_ROUNDER = 1.5 * 2.0**52 * _UNIT
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_WIDEST_GAP = 100.0  # Below the top score. It keeps the square of a row's odds above 0.


@kernel
def rank_small_groups(
    starts: Array, rows: Array, scores: Array, own: Array, ranked: Array
) -> None:  # fmt: skip
    """Put each group's `rows` into `ranked`, highest score first. Ties keep their order."""
    for group in range(len(starts) - 1):
        first, size = index(starts[group]), index(starts[group + 1] - starts[group])
        if size > MOST_COUNTED:
            continue
        for i in range(size):
            own[i] = scores[rows[first + i]]
        for i in range(size):
            score, ahead = own[i], 0
            for j in range(size):
                ahead += where((own[j] > score) | ((own[j] == score) & (j < i)), 1, 0)
            ranked[first + index(ahead)] = rows[first + i]


@kernel
def discounted_gains(
    starts: Array, ranked: Array, scores: Array, gains: Array, discounts: Array, totals: Array
) -> None:
    """Each group's DCG over as many places as `discounts` has. Tied rows share their gains."""
    for group in range(len(starts) - 1):
        own, place, total = ranked[starts[group] : starts[group + 1]], 0, 0.0
        while place < min(len(own), len(discounts)):
            end, gain, discount = place, 0.0, 0.0
            while end == place or (end < len(own) and scores[own[end]] == scores[own[place]]):
                gain += gains[own[end]]
                discount += discounts[end] if end < len(discounts) else 0.0
                end += 1
            total, place = total + gain * discount / (end - place), end
        totals[group] = total


@inlined
def _units(x: float) -> int:
    """A sum of whole numbers vectorises, where one of floats would not."""
    return int64(np.float64(x + _ROUNDER).view(np.int64)) - _ROUNDER_BITS


@kernel
def lambda_gradients(
    starts: Array, ranked: Array, scores: Array, gains: Array, discounts: Array, ideals: Array,
    top: int, scratch: Array, derivatives: Array,
) -> None:  # fmt: skip
    """For each pair of rows with one among the `top`: the logistic loss of their order, weighted by
    what swapping them would do to the group's NDCG (Burges, 2010).

    As in LightGBM, a pair counts less the further apart its scores are, and a group's total pull
    grows only as its logarithm.
    """
    score, odds, gain = scratch[0], scratch[1], scratch[2]
    gradient, hessian = scratch[3], scratch[4]
    for group in range(len(starts) - 1):
        own = ranked[starts[group] : starts[group + 1]]
        size, highest, pull = index(len(own)), scores[own[0]], 0.0
        for i in range(size):
            score[i], gain[i] = scores[own[i]], gains[own[i]] / ideals[group]
            odds[i] = math.exp(max(score[i] - highest, -_WIDEST_GAP))
            gradient[i] = hessian[i] = 0.0
        least_gap = 0.01 if scores[own[-1]] < highest else 1.0
        for i in range(min(size, index(top))):
            ceiling, own_odds, own_gain, discount = (
                score[i] + least_gap,
                odds[i],
                gain[i],
                discounts[i],
            )
            pushes = bends = pulls = 0
            for j in range(i + index(1), size):
                both, better = own_odds + odds[j], own_gain - gain[j]
                swap = better * (discount - discounts[j]) / ((ceiling - score[j]) * both * both)
                push = swap * both * where(better > 0, odds[j], own_odds)
                bend = abs(swap) * own_odds * odds[j]
                gradient[j] += push
                hessian[j] += bend
                pushes += _units(push)
                bends += _units(bend)
                pulls += _units(abs(push))
            gradient[i] -= pushes * _UNIT
            hessian[i] += bends * _UNIT
            pull += 2 * pulls * _UNIT
        share = math.log2(1 + pull) / pull if pull else 1.0
        for i in range(size):
            derivatives[0, own[i]], derivatives[1, own[i]] = gradient[i] * share, hessian[i] * share
