"""Learn how the baseline missed, from forecasts whose outcome is known."""

import numpy as np

from kigi.arrays import Array
from kigi.forecast.features import Features
from kigi.kernels.linear.ridge import gram_matrix, solve_ridge

_LEAST_ORIGINS, _MOST_ROWS = 8, 4000
_HALF_WEIGHT_ORIGINS = 20  # With so many origins to learn from, half of the correction is made.
_PENALTY = 15.0
_HALF_LIFE = 0.5
_RIDGE, _TREES = 0.45, 0.35  # Less than 1 in all, as both learn partly from luck.
_RIDGE_ALONE = 0.7
_ORIGINS_FOR_TREES = 90  # From fewer, or without a season, trees add no accuracy.


def recency(features: Features, now: int) -> Array:
    """Each row's weight. The middle of the span of origins counts half as much as `now`."""
    half_life = _HALF_LIFE * max(now - features.origins[0], 40)
    return 0.5 ** (np.maximum(now - features.targets, 0) / half_life)


def corrections(features: Features, errors: Array, now: int, wanted: slice, seed: int) -> Array:
    """What to add to the baselines of the `wanted` origins, knowing the outcomes up to `now`.

    `errors` are in units of `features.scale`, with NaN where there is nothing to learn from.
    """
    known = (features.targets <= now) & ~np.isnan(errors)
    n_origins, scale = int(known.any(axis=1).sum()), features.scale[wanted]
    if n_origins < _LEAST_ORIGINS or not errors[known].any():
        return np.zeros_like(scale)
    if (count := np.count_nonzero(known)) > _MOST_ROWS:
        known[known] = np.random.default_rng(seed).random(count) < _MOST_ROWS / count
    y, weights = errors[known], recency(features, now)[known]
    linear = _ridge(features.linear[known], y, weights, n_origins, features.linear[wanted])
    credibility = n_origins / (n_origins + _HALF_WEIGHT_ORIGINS)
    if len(features.origins) < _ORIGINS_FOR_TREES or not features.has_seasons:
        return credibility * _RIDGE_ALONE * linear * scale
    from kigi.forecast.trees import boosted  # Short series never wait for its kernels.

    old, new = (
        np.concatenate([features.linear[r], features.calendar[r]], -1) for r in (known, wanted)
    )
    curved = boosted(old, y, weights, seed, new.reshape(scale.size, -1)).reshape(scale.shape)
    return credibility * (_RIDGE * linear + _TREES * curved) * scale


def _ridge(X: Array, y: Array, weights: Array, n_origins: int, new: Array) -> Array:
    """Shrunk toward no correction. Outlying errors and features count for less."""
    usual = np.average(np.abs(y), weights=weights) + 1e-9
    weights = weights / np.maximum(1, np.abs(y) / (1.5 * usual))
    X, new = (np.clip(features / usual, -9, 9) for features in (X, new))
    design, shares = np.ascontiguousarray(X.T), weights / weights.sum()
    penalty = np.full(len(design), _PENALTY / n_origins)
    moments = np.einsum("in,n->i", design * shares, y)
    return np.einsum("ohi,i->oh", new, solve_ridge(gram_matrix(design, shares), penalty, moments))
