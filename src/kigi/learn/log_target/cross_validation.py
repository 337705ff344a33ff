"""Held-out scores from boosters that are fitted only to be judged."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.fit import Validation, fit_and_validate
from kigi.learn.ensemble.plan import AutomaticParameters
from kigi.learn.training import TrainingSet

Folds = list[tuple[Array, Array]]


def logarithms(data: TrainingSet) -> TrainingSet:
    return replace(data, target=np.log(data.target), is_extreme=None)


def enough_folds(folds: Folds, n_rows: int) -> Folds:
    """The first folds that together hold out this many rows, or all."""
    held_out = np.cumsum([len(rows) for _, rows in folds])
    return folds[: held_out.searchsorted(n_rows) + 1]


def out_of_fold(
    data: TrainingSet, folds: Folds, loss: Loss, settings: BoostSettings,
    automatic: AutomaticParameters, threads: int,
) -> Array:  # fmt: skip
    """Each local row's raw score from the fold that held it out, or NaN if none did."""
    scores = np.full(data.n_rows, np.nan)
    for training, held_out in folds:
        validation = Validation(data.take(held_out))
        scores[held_out] = fit_and_validate(
            data.take(training), loss, settings, validation, threads, None, automatic
        )[1]
    return scores
