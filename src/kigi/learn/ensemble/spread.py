"""Intervals that follow the row: normalised conformal prediction (Papadopoulos and others, 2002).

Held-out errors are divided by a power of the prediction, and then by a spread that a few small
trees learn. The quantiles are those of what is left, where each row's spread comes from trees that
never saw its error.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Poisson
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.fit import Validation, fit_and_validate
from kigi.learn.ensemble.intervals import error_quantiles, held_out_sample
from kigi.learn.folds import validation_folds
from kigi.learn.progress import without_progress
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import ErrorQuantiles, Model

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 30_000, 100, 3_000_000
_FOLDS = 3
_CLEAR_GAIN = 1.5  # Standard errors. Early stopping alone gains a little on the rows that judge it.
_POWERS = np.linspace(0, 1.25, 11)  # Of the prediction: 0.5 suits counts, and 1 prices.
_KNOTS = [0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999]  # Quantiles of the predictions.
_SCALES = np.linspace(1, 3.5, 26)  # Of the trees' sum. It is 2 if early stopping took nothing away.
_LEVEL = 0.9
_FLOOR = 0.02  # So that rows without any noise keep a spread.
_TREES = BoostSettings(
    rounds=25, patience=3, max_bins=63, learning_rate=0.4, max_leaf_nodes=4, min_samples_leaf=30
)


def with_spread(
    model: Model, data: TrainingSet, given: TrainingSet | None, scores: Array | None, seed: int
) -> Model:
    """`scores` are the model's raw scores of the `given` rows, or else its held-out ones."""
    if scores is None:
        return model
    rows, predicted = given or data, np.exp(scores) if model.link == "exp" else scores
    most = min(_MOST_ROWS, max(_MOST_ROWS // 10, _MOST_CELLS // len(rows.table.schema)))
    with without_progress():
        sample = held_out_sample(rows, predicted, most)
        found = rows.on_rows(partial(_fit_spread, seed=seed), sample, predicted)
    if found is not None:
        model = replace(model, spread=found[0], error_quantiles=found[1])
    lowest = min(own.comm.min(own.target) for own in (data, given) if own)
    return replace(model, never_negative=bool(lowest >= 0))


def _fit_spread(
    rows: TrainingSet, predicted: Array, seed: int
) -> tuple[Forest | None, ErrorQuantiles] | None:
    """None where nothing tells noisy rows from quiet ones."""
    errors, weights = rows.target - predicted, rows.weights
    if rows.n_rows < _FEWEST_ROWS or not 0 < np.abs(errors).mean() < np.inf:
        return None
    knots = np.unique(np.quantile(predicted, _KNOTS))
    growth = _growth(knots, predicted, np.abs(errors), weights)
    errors = errors / np.interp(predicted, knots, growth)
    trees, logs = _spread_trees(rows, np.abs(errors) / np.abs(errors).mean(), seed)
    if trees is None and not np.ptp(growth):
        return None
    table = error_quantiles(predicted, errors / np.exp(logs), weights)
    at_knots = np.transpose([table.at(level, knots) for level in table.levels])
    at_knots = np.maximum.accumulate(at_knots, axis=1) * growth[:, np.newaxis]
    return trees, ErrorQuantiles(knots, table.levels, at_knots)


def _growth(knots: Array, predicted: Array, sizes: Array, weights: Array | None) -> Array:
    """How errors grow with the prediction, at each knot. Bands alone miss that in the tails."""
    if not (positive := knots[knots > 0]).size:
        return np.ones(len(knots))
    lines = [(knots.clip(positive[0]) / positive[-1]) ** power for power in _POWERS]
    losses = [_losses(sizes, np.interp(predicted, knots, line), weights) for line in lines]
    best = int(np.argmin(np.sum(losses, axis=1)))
    return lines[best if _is_clear(losses[0] - losses[best]) else 0]


def _spread_trees(rows: TrainingSet, sizes: Array, seed: int) -> tuple[Forest | None, Array]:
    """The trees of all folds, and each row's sum from the fold that held it out.

    They learn square roots, which a few huge errors cannot dominate.
    """
    rows = replace(rows, target=np.sqrt(sizes) + _FLOOR, offsets=None)
    sums, forests, settings = np.zeros(rows.n_rows), [], replace(_TREES, seed=seed)
    for training, held_out in validation_folds(rows, _FOLDS, seed):
        judge = Validation(rows.take(held_out))
        trial, scores = fit_and_validate(rows.take(training), Poisson(), settings, judge, 1)
        sums[held_out] = 0 if scores is None else scores - trial.base
        forests.append(trial.trees)
    losses = [_losses(sizes, np.exp(scale * sums), rows.weights) for scale in (0, *_SCALES)]
    best = int(np.argmin(np.sum(losses, axis=1)))
    if not _is_clear(losses[0] - losses[best]):
        return None, np.zeros(rows.n_rows)
    trees, scale = Forest.joined(forests), _SCALES[best - 1]
    return replace(trees, scale=trees.scale * scale / len(forests)), scale * sums


def _losses(sizes: Array, spread: Array, weights: Array | None) -> Array:
    """Each row's pinball loss on a log scale, where quiet rows count as much as noisy ones.

    It is least when rows of small and of large spread are covered alike.
    """
    excess = np.log(sizes / sizes.mean() + 1e-6) - np.log(spread)
    excess -= np.quantile(excess, _LEVEL)
    losses = excess * (_LEVEL - (excess < 0))
    return losses if weights is None else losses * (weights / weights.max())


def _is_clear(gains: Array) -> bool:
    return bool(gains.mean() > _CLEAR_GAIN * gains.std() / math.sqrt(len(gains)))
