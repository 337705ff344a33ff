"""Whether a target is better learned as its logarithm: small pilot models try both on a sample."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Poisson, SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.folds import validation_folds
from kigi.learn.log_target.cross_validation import Folds, enough_folds, logarithms, out_of_fold
from kigi.learn.training import TrainingSet

_FEWEST_ROWS = 400  # On fewer, luck decides, and a new row is often beyond all that were seen.
_LEAST_SKEWNESS = 0.8  # Below it there is little to gain, and the pilots' time is saved.
_SAMPLE_ROWS, _SAMPLE_SHARE, _MOST_SAMPLE_ROWS = 6000, 0.05, 50_000
_FOLDS, _HELD_OUT_ROWS = 3, 1500
# A few rows make most of a skewed target's squared error, so the absolute error must agree.
_TO_BEAT = np.array([1.0, 0.98])
_PILOT = BoostSettings(
    rounds=200, patience=6, learning_rate=0.25, max_leaf_nodes=8, min_samples_leaf=3,
    column_share=0.4,
)  # fmt: skip
_PILOT_L2 = 3.0


def prefers_logarithm(data: TrainingSet, settings: BoostSettings, cv: Any, threads: int) -> bool:
    """For a target that is never negative. Every worker gets the same answer."""
    n_rows, has_zeros = data.total_rows, data.comm.min(data.target) == 0
    if n_rows < _FEWEST_ROWS or data.is_extreme is not None or _skewness(data) < _LEAST_SKEWNESS:
        return False
    most = int(np.clip(_SAMPLE_SHARE * n_rows, _SAMPLE_ROWS, _MOST_SAMPLE_ROWS))
    pilot = replace(_PILOT, monotone=settings.monotone, seed=settings.seed)
    if not isinstance(cv, str | Integral):
        step, latest_first = -(-n_rows // most), validation_folds(data, cv, pilot.seed)[::-1]
        folds = [(training[::step], held_out[::step]) for training, held_out in latest_first]
        return _wins(data, folds[:_FOLDS], pilot, has_zeros, threads)

    def wins(sample: TrainingSet, groups: Array | None) -> bool:
        folds = validation_folds(replace(sample, groups=groups), _FOLDS, pilot.seed)
        return bool(folds) and _wins(sample, folds, pilot, has_zeros, threads)

    return bool(data.on_sample(wins, most, data.groups))


def _skewness(data: TrainingSet) -> float:
    comm = data.comm
    shares = data.target / (comm.max(data.target) or 1.0)  # Whose cubes cannot overflow.
    deviations = shares - comm.mean(shares)
    squares = np.square(deviations)
    variance, third = comm.mean(squares), comm.mean(squares * deviations)
    return float(third / variance**1.5) if variance else 0.0


def _wins(
    data: TrainingSet, folds: Folds, pilot: BoostSettings, has_zeros: bool, threads: int
) -> bool:
    """Trees go first, as they are quick. If the logarithm wins, both sides get a linear start too,
    because a straight line in the target's own units is what a logarithm would spoil."""
    folds = enough_folds(folds, _HELD_OUT_ROWS)
    l2 = _PILOT_L2 * (1.0 if data.weights is None else float(data.weights.mean()))
    squared = replace(pilot, l2_regularization=l2)
    as_it_is = partial(out_of_fold, data, folds, SquaredError(), squared)
    if has_zeros:
        counted = replace(pilot, l2_per_dispersion=_PILOT_L2)
        as_logarithm = partial(out_of_fold, data, folds, Poisson(), counted)
    else:
        as_logarithm = partial(out_of_fold, logarithms(data), folds, SquaredError(), squared)
    plain, logged = [], []
    for automatic in (AutomaticParameters(), AutomaticParameters(linear="clipped")):
        plain.append(_errors(data, as_it_is(automatic, threads)))
        logged.append(_errors(data, np.exp(as_logarithm(automatic, threads)), is_rescaled=True))
        if not (np.min(logged, axis=0) < _TO_BEAT * np.min(plain, axis=0)).all():
            return False
    return True


def _errors(data: TrainingSet, predicted: Array, is_rescaled: bool = False) -> Array:
    """The mean squared and the mean absolute error, in units of the largest target."""
    rows, unit = ~np.isnan(predicted), data.target.max() or 1.0
    actual, predicted = data.target[rows] / unit, predicted[rows] / unit
    weights = None if data.weights is None else data.weights[rows]
    if is_rescaled:
        total = np.average(predicted, weights=weights) or 1.0
        predicted = predicted * np.average(actual, weights=weights) / total
    errors = np.abs(actual - predicted)
    return np.asarray(np.average([np.square(errors), errors], axis=1, weights=weights))
