"""The compiled loops. Group `g` is `ranked[starts[g]:starts[g + 1]]`."""

import math
from typing import Any

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, where

MOST_INSERTED = 1500  # Rows in a group. Insertion sort's worst case grows with their square.
_WIDEST_GAP = 30.0  # Below the top score. It keeps the square of a row's odds above 0.


@kernel
def rank_small_groups(starts: Array, scores: Array, own: Array, ranked: Array) -> None:
    """Highest score first, and of equals the earlier row.

    Insertion sort is quick on the last round's order, which a round changes little.
    """
    for group in range(len(starts) - 1):
        rows, one = ranked[starts[group] : starts[group + 1]], index(1)
        for i in range(index(len(rows) * (len(rows) <= MOST_INSERTED))):
            row, place = rows[i], i
            score = scores[index(row)]
            while place and own[place - one] <= score:
                if own[place - one] == score and rows[place - one] < row:
                    break
                own[place], rows[place] = own[place - one], rows[place - one]
                place -= one
            own[place], rows[place] = score, row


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
def _total(lanes: Any, room: Array) -> float:
    store(room, 0, lanes)
    return ((room[0] + room[1]) + (room[2] + room[3])) + ((room[4] + room[5]) + (room[6] + room[7]))


@kernel
def lambda_gradients(
    starts: Array, ranked: Array, scores: Array, gains: Array, discounts: Array, ideals: Array,
    top: int, scratch: Array, derivatives: Array,
) -> None:  # fmt: skip
    """For each pair of rows with one among the `top`: the logistic loss of their order, weighted by
    what swapping them would do to the group's NDCG (Burges, 2010).

    As in LightGBM, a pair counts less the further apart its scores are, and a group's total pull
    grows only as its logarithm. `scratch` is of float32, which is twice as quick and fine enough.
    """
    score, odds, gain, discount = scratch[0], scratch[1], scratch[2], scratch[3]
    gradient, hessian, room = scratch[4], scratch[5], scratch[6]
    zeros = broadcast(np.float32(0))
    for group in range(len(starts) - 1):
        own = ranked[starts[group] : starts[group + 1]]
        size, highest, unit = len(own), scores[own[0]], 1 / ideals[group]
        for i in range(index(size)):
            score[i], gain[i] = scores[index(own[i])] - highest, gains[index(own[i])] * unit
            odds[i] = math.exp(max(score[i], np.float32(-_WIDEST_GAP)))
            discount[i], gradient[i], hessian[i] = discounts[i], 0.0, 0.0
        for i in range(index(size), index(size + WIDTH)):
            discount[i] = odds[i] = 1.0  # Lanes past the end are then below no row.
        least_gap, pulls = np.float32(0.01 if score[size - 1] < 0 else 1.0), zeros
        for i in range(min(size - 1, top)):
            own_odds, own_gain, own_discount = odds[i], gain[i], discount[i]
            ceiling, pushes, bends = score[i] + least_gap, zeros, zeros
            for j in range((i + 1) // WIDTH * WIDTH, size, WIDTH):
                other, better = load(odds, j), own_gain - load(gain, j)
                both, drop = own_odds + other, own_discount - load(discount, j)
                swap = better * drop / ((ceiling - load(score, j)) * both * both)
                swap = where(drop > 0.0, swap, 0.0)
                size_of_swap = where(better > 0.0, swap, 0.0 - swap)
                wrong = both * where(better > 0.0, other, own_odds)
                push, bend = swap * wrong, size_of_swap * own_odds * other
                store(gradient, j, load(gradient, j) + push)
                store(hessian, j, load(hessian, j) + bend)
                pushes, bends, pulls = pushes + push, bends + bend, pulls + size_of_swap * wrong
            # Kept apart until the end, as a lone number written among lanes stalls their loads.
            room[WIDTH + 2 * i], room[WIDTH + 2 * i + 1] = _total(pushes, room), _total(bends, room)
        for i in range(min(size - 1, top)):
            gradient[i] -= room[WIDTH + 2 * i]
            hessian[i] += room[WIDTH + 2 * i + 1]
        pull = 2 * _total(pulls, room)
        share = math.log2(1 + pull) / pull if pull else 1.0
        for i in range(index(size)):
            row = index(own[i])
            derivatives[0, row], derivatives[1, row] = gradient[i] * share, hessian[i] * share
