"""Ensemble selection: how many members each family gets, by its pilot's held-out scores."""

import math
from functools import cache
from itertools import permutations

import numpy as np
from scipy.special import rel_entr

from kigi.arrays import Array
from kigi.learn.boosting.losses import LogLoss, Loss

# How firmly the usual shares are held, in units of log-likelihood. A few rows move them little.
_STRENGTH_OF_PRIOR = 4.0


def members_of_each(
    scores: Array, target: Array, weights: Array | None, loss: Loss, usual: list[int]
) -> list[int]:
    """`scores` are rows × families × outputs, and `usual` is the answer without any evidence.

    A member moves from one family to another, for as long as that makes the average better.
    """
    size, families = sum(usual), np.ascontiguousarray(scores.transpose(1, 2, 0))
    weights = np.ones(len(target)) if weights is None else weights / weights.max()
    n_rows = weights.sum() ** 2 / np.square(weights).sum()

    @cache
    def cost(counts: tuple[int, ...]) -> float:
        raw = np.einsum("f,for->or", np.divide(counts, size), families)
        mean = float(np.average(loss.value(raw, target), weights=weights))
        surprise = mean if isinstance(loss, LogLoss) else math.log(max(mean, 1e-300)) / 2
        return n_rows * surprise + _STRENGTH_OF_PRIOR * rel_entr(counts, usual).sum() / size

    best = tuple(usual)
    while True:
        moves = [
            tuple(count - (own == giver) + (own == taker) for own, count in enumerate(best))
            for giver, taker in permutations(range(len(best)), 2)
            if best[giver]
        ]
        if (chosen := min([best, *moves], key=cost)) == best:
            return list(best)
        best = chosen
