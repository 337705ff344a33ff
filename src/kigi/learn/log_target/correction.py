"""From the mean of the logarithm to the logarithm of the mean.

exp(mean of log y) falls short of the mean of y, and the further the noisier a row is. On held-out
rows, the mean of y ÷ exp(score) is the factor that is missing (Duan's smearing estimate, 1983).
Those ratios are too skewed to grow trees on. So a few small trees learn which rows are noisy, the
ratios say how much that matters, and a constant keeps the total.
"""

import math
from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.fit import Validation, fit_and_validate
from kigi.learn.ensemble.intervals import held_out_sample
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores

_MOST_ROWS, _FEWEST_ROWS = 100_000, 200
_LEAF_ROWS, _MOST_LEAVES = 50, 50
_UNCLIPPED = 0.99  # A few targets near zero would otherwise own the variance.
_SCALES = np.linspace(0, 3, 61)
_FOLDS = 3
_CLEAR_GAIN = 1.0  # Standard errors.
_TREES = BoostSettings(rounds=60, patience=6, learning_rate=0.3, max_leaf_nodes=4)


def mean_correction(
    data: TrainingSet, scores: Array, settings: BoostSettings, threads: int
) -> Model:
    """What to add to every raw score. `scores` is NaN for the rows that were not held out."""

    def fit(rows: TrainingSet, scores: Array) -> Model:
        residuals = np.log(rows.target) - scores
        trees = _variance_trees(rows, residuals, settings, threads)
        added = raw_scores(Model(rows.table.schema, np.zeros(1), trees), rows.table, threads)[:, 0]
        scale = _best_scale(added, residuals, rows.weights)
        both = [rows.target, np.exp(scores + scale * added)]
        wanted, found = np.average(both, axis=1, weights=rows.weights)
        trees = replace(trees, scale=trees.scale * scale) if scale else Forest.of([])
        return Model(rows.table.schema, np.log([wanted / found]), trees)

    model: Model = data.on_rows(fit, held_out_sample(data, scores, _MOST_ROWS), scores)
    return model


def _variance_trees(
    rows: TrainingSet, residuals: Array, settings: BoostSettings, threads: int
) -> Forest:
    """Half the variance, which is the whole correction if the residuals are normal.

    No trees, unless they beat a constant on rows that they have not seen.
    """
    if rows.n_rows < _FEWEST_ROWS:
        return Forest.of([])
    halves = np.square(residuals) / 2
    rows = replace(rows, target=halves.clip(max=np.quantile(halves, _UNCLIPPED)))
    leaf_rows = max(_LEAF_ROWS, rows.n_rows // _MOST_LEAVES)
    own = replace(
        _TREES, min_samples_leaf=leaf_rows, monotone=settings.monotone, seed=settings.seed,
        interactions=settings.interactions,
    )  # fmt: skip
    trial, scores = fit_and_validate(rows, SquaredError(), own, Validation(cv=_FOLDS), threads)
    if scores is None:
        return Forest.of([])
    gains = np.square(rows.target - trial.base) - np.square(rows.target - scores)
    gains = (gains if rows.weights is None else gains * rows.weights)[~np.isnan(scores)]
    if gains.mean() <= _CLEAR_GAIN * gains.std() / math.sqrt(len(gains)):
        return Forest.of([])
    again = replace(own, rounds=len(trial.trees), patience=None)
    return fit_and_validate(rows, SquaredError(), again, Validation(), threads)[0].trees


def _best_scale(added: Array, residuals: Array, weights: Array | None) -> float:
    """The multiple of `added` with the least gamma deviance, which any noise's mean has."""

    def deviance(scale: float) -> float:
        rest = residuals - scale * added
        return float(
            np.log(np.average(np.exp(rest), weights=weights)) - np.average(rest, weights=weights)
        )

    return float(min(_SCALES, key=deviance)) if added.any() else 0.0
