"""Folds for what is learned from the target, so that no row's feature has seen its own answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from kigi.arrays import Array
from kigi.learn.distributed.caching import unlocked_cached_property
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.folds import deal_folds, validation_folds
from kigi.learn.training import TrainingSet

N_FOLDS = 5  # Dealt as the learners deal theirs, so each of five or ten lies inside one of these.


@dataclass(frozen=True, eq=False)
class CrossFitting:
    """Several models, of which the last learns from all rows and is the one that is kept."""

    data: TrainingSet
    settings: FeatureSettings

    @property
    def model_of_row(self) -> Array:
        """The one that gives each row its value."""
        return self._folds[0]

    @property
    def trains(self) -> Array:
        """Rows × models: whether each learns from each."""
        return self._folds[1]

    @unlocked_cached_property
    def _folds(self) -> tuple[Array, Array]:
        data, cv, seed = self.data, self.settings.cv, self.settings.seed
        model_of_row = deal_folds(data, N_FOLDS, seed)
        trains = [model_of_row != fold for fold in range(N_FOLDS)]
        if not isinstance(cv, str | Integral | Iterator | None):  # The learner needs a generator.
            # A splitter's held-out rows, perhaps later ones, get values from its training rows.
            given = validation_folds(data, cv, seed)
            for training, held_out in given:
                model_of_row[held_out] = len(trains)
                trains.append(np.isin(np.arange(data.n_rows), training))
            for own in trains[:N_FOLDS]:
                own &= model_of_row < N_FOLDS
            used, model_of_row = np.unique(model_of_row, return_inverse=True)
            trains = [trains[model] for model in used]
        return model_of_row, np.column_stack([*trains, np.ones(data.n_rows, bool)])
