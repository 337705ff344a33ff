"""Learn how the baseline missed, from forecasts whose outcome is known."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from kigi.arrays import Array
from kigi.forecast.trees import boosted, tree_scores
from kigi.kernels.linear.ridge import gram_matrix, solve_ridge
from kigi.kernels.smoothing.window import ALTERNATIVES, BASELINE, N_RESULTS, SCALE, TRAITS
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.model import Model

WEIGHTS_SHAPE = (1 + N_RESULTS - TRAITS, TRAITS - ALTERNATIVES)
_LEAST_ORIGINS, _MOST_ROWS, _ROWS_PER_ORIGIN = 8, 4000, 8
_HALF_WEIGHT_ORIGINS = 20  # With so many origins to learn from, half of the correction is made.
_PENALTY, _PENALTY_WITH_PRIOR = 5.0, 20.0
_RIDGE, _TREES = 0.7, 0.7  # Less than 1, as both learn partly from luck.
_ORIGINS_FOR_TREES, _ORIGINS_FOR_TREES_WITH_PRIOR = 90, 300
_EXACT = 1e-9  # A usual error below this share of the values is only rounding.
_LARGEST_ERROR = 30


@dataclass(frozen=True, eq=False)
class Correction:
    """In units of the usual error. Each alternative has a weight, and one more for each trait."""

    weights: Array
    trees: Model | None = None
    tree_share: float = 0.0

    def of(self, windows: Array) -> Array:
        parts = np.einsum("ta,oah->oth", self.weights, windows[:, ALTERNATIVES:TRAITS])
        total = parts[:, 0] + (parts[:, 1:] * windows[:, TRAITS:]).sum(axis=1)
        if self.trees is not None:
            scores = tree_scores(self.trees, _features(windows).reshape(total.size, -1))
            # Mostly zeros have no alternatives, and get no correction.
            has_alternatives = windows[:, ALTERNATIVES:TRAITS].any(axis=1)
            total += self.tree_share * scores.reshape(total.shape) * has_alternatives
        return total

    def applied(self, windows: Array) -> Array:
        return windows[:, BASELINE] + self.of(windows) * windows[:, SCALE]


@cache
def _priors() -> dict[str, list[list[float]]]:
    return json.loads(files(__package__).joinpath("prior.json").read_text("utf-8"))


def prior_correction(per_year: float) -> Correction:
    """What suits most yearly, quarterly or monthly series. `benchmarks.forecast_prior` fits it."""
    if per_year > 26:
        return Correction(np.zeros(WEIGHTS_SHAPE))
    return Correction(np.array(_priors()["1" if per_year < 2 else "4" if per_year < 7 else "12"]))


def scaled_errors(errors: Array, windows: Array) -> Array:
    """A window without any noise gives no scale, and its errors are left out."""
    scale = windows[:, SCALE]
    has_scale = scale > np.maximum(_EXACT * np.abs(windows[:, BASELINE]), 1e-290)
    return np.clip(errors / np.where(has_scale, scale, np.nan), -_LARGEST_ERROR, _LARGEST_ERROR)


def fit_correction(
    prior: Correction, windows: Array, errors: Array, weights: Array, is_held_out: Array, seed: int
) -> Correction:
    """From the prior's scaled `errors`: origins × steps, with NaN where there is none."""
    known = ~np.isnan(errors) & windows[:, ALTERNATIVES:TRAITS].any(axis=1)
    n_origins = int(known.any(axis=1).sum())
    if n_origins < _LEAST_ORIGINS or not errors[known].any():
        return prior
    most = max(_MOST_ROWS, _ROWS_PER_ORIGIN * n_origins)
    if (count := np.count_nonzero(known)) > most:
        known[known] = np.random.default_rng(seed).random(count) < most / count
    y, weights, features = errors[known], weights[known], _features(windows)[known]
    alternatives, distance = np.split(features, [TRAITS - ALTERNATIVES], axis=1)
    X = np.hstack([alternatives, alternatives * distance[:, :1]])
    credibility = n_origins / (n_origins + _HALF_WEIGHT_ORIGINS)
    has_prior = prior.weights.any()
    penalty = (_PENALTY_WITH_PRIOR if has_prior else _PENALTY) / n_origins
    coefficients = credibility * _RIDGE * _ridge(X, y, weights, penalty)
    total = prior.weights.copy()
    total[:2] += coefficients.reshape(2, -1)
    if n_origins < (_ORIGINS_FOR_TREES_WITH_PRIOR if has_prior else _ORIGINS_FOR_TREES):
        return Correction(total)
    settings = BoostSettings(
        rounds=30, patience=5, learning_rate=0.2, max_leaf_nodes=8, max_bins=32,
        min_samples_leaf=max(20, len(y) // 200), column_share=0.4, seed=seed,
    )  # fmt: skip
    rest, held_out = y - np.einsum("ni,i->n", X, coefficients), is_held_out[known.nonzero()[0]]
    limit = 1.5 * np.abs(rest).mean()  # So that the trees go for the median.
    trees = boosted(
        features, np.clip(rest, -limit, limit), weights, "squared_error", settings, held_out
    )
    return Correction(total, trees, _TREES if trees else 0.0)


def _features(windows: Array) -> Array:
    return windows[:, ALTERNATIVES:].transpose(0, 2, 1)


def _ridge(X: Array, y: Array, weights: Array, penalty: float) -> Array:
    """Shrunk toward no correction. Outlying errors count for less."""
    usual = np.average(np.abs(y), weights=weights) + 1e-9
    weights = weights / np.maximum(1, np.abs(y) / (1.5 * usual))
    design, shares = np.ascontiguousarray(X.T), weights / weights.sum()
    penalties = np.full(len(design), penalty * usual**2 + 1e-6)
    moments = np.einsum("in,n->i", design * shares, y)
    return solve_ridge(gram_matrix(design, shares), penalties, moments)
