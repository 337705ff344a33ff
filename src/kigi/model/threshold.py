"""A threshold on the second class's probability, as the rule on raw scores that all code shares."""

import math
from functools import lru_cache

from kigi.arrays import Array
from kigi.model.model import Model


def reaches_threshold(model: Model, raw: Array) -> Array:
    """For each row, whether the second class is predicted."""
    score = raw[:, 1] - raw[:, 0] if model.link == "softmax" else raw[:, -1]
    return score >= raw_threshold(model)


def raw_threshold(model: Model) -> float:
    """The least share, or the least log-odds, at which the second class is predicted."""
    assert model.threshold is not None
    return model.threshold if model.link == "identity" else _least_log_odds(model.threshold)


@lru_cache(64)
def _least_log_odds(probability: float) -> float:
    """By bisection, as a logarithm could be a bit away from what `predict_proba` rounds to."""
    below, above = -800.0, 40.0
    while below < (middle := (below + above) / 2) < above:
        odds = math.exp(-abs(middle))
        reaches = (1 if middle > 0 else odds) / (1 + odds) >= probability
        below, above = (below, middle) if reaches else (middle, above)
    return above
