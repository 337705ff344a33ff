"""What every boosted estimator shares: its `fit`, and the learner that it sets up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from kigi.arrays import Array
from kigi.estimators.boosting.constraints import monotone_directions
from kigi.estimators.boosting.eval_sets import encode_eval_set, one_eval_set
from kigi.estimators.boosting.settings import BoostingParameters
from kigi.estimators.supervised import (
    SupervisedEstimator,
    outlier_messages,
)
from kigi.learn.boosting.losses import (
    Loss,
)
from kigi.learn.ensemble.fit import Validation
from kigi.learn.features.labels import without_summarised_labels
from kigi.learn.features.recency import with_recent_rows_ahead
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.learner import Learned, Learner
from kigi.learn.log_target.fit import fit_transformed
from kigi.learn.screening import Screened, screen_weights
from kigi.learn.training import TrainingSet
from kigi.model.records import Recorder
from kigi.table.target import encode_quantities
from kigi.words import say

_WIDEST_WEIGHT_GAP = 1e6  # Past this, a plain booster would learn nothing from the other rows.


class Boosting(BoostingParameters):
    _saved = (*SupervisedEstimator._saved, "eval_outlier_rows_", "eval_heavy_rows_")
    _on_cluster = "rows"
    _progress = "boost.progress"
    eval_outlier_rows_ = eval_heavy_rows_ = cast(Sequence[int], ())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, eval_set: Any = None
    ) -> Self:
        """Learn `y` from `X`.

        `eval_set` is `(X, y)` or `(X, y, sample_weight)`: rows that are not trained on and decide
        when to stop. Without it, each booster of `n_estimators="auto"` holds out a fold of `cv`, in
        which rows that share a value of `groups` stay together.
        """
        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        return self._fit(inputs, eval_set=None if eval_set is None else one_eval_set(eval_set))

    def _screen(self, data: TrainingSet) -> Screened:
        is_plain = self.screen_outliers == "auto" and self.n_estimators != "auto"
        return screen_weights(data, _WIDEST_WEIGHT_GAP) if is_plain else super()._screen(data)

    def _feature_settings(self, data: TrainingSet) -> FeatureSettings:
        settings, directions = (
            super()._feature_settings(data),
            monotone_directions(self.monotonic_cst, data),
        )
        is_plain = self.n_estimators != "auto"
        return replace(
            settings,
            families=("calendar", "words")
            if is_plain and self.derive == "auto"
            else settings.families,
            for_boosting=True,
            monotone=() if directions is None else np.flatnonzero(directions).tolist(),
            cv=None if is_plain else self.cv,
        )

    def _outlier_messages(self) -> list[str]:
        held_out = outlier_messages(self.eval_outlier_rows_, self.eval_heavy_rows_)
        named = [say("model.in_eval_set", message=message) for message in held_out]
        return super()._outlier_messages() + named

    def _learner(self, data: TrainingSet, eval_set: Any = None) -> Learner:
        held = None if eval_set is None else self._screen(self._held_out_set(eval_set, data))
        given, outlier_rows, heavy_rows = held or (None, [], [])
        validation = Validation(given, self.cv if self.n_estimators == "auto" else None)
        loss, settings = self._loss(data, given), self._settings(data)
        automatic, transform = self._automatic_parameters(), getattr(self, "target_transform", None)
        attributes = {"eval_outlier_rows_": outlier_rows, "eval_heavy_rows_": heavy_rows}

        def learn(data: TrainingSet, threads: int, recorder: Recorder | None) -> Learned:
            data = without_summarised_labels(data)
            if automatic.is_ensemble:
                data = with_recent_rows_ahead(data, self._feature_settings(data))
            model = fit_transformed(
                transform, data, loss, settings, validation, threads, recorder, automatic
            )
            return Learned(model, attributes)

        return learn

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model holds, those of all its boosters together."""
        return len(self._model.trees) // self._model.n_outputs

    @property
    def validation_loss_(self) -> Array:
        """The first booster's held-out loss after each round; empty if no rows were held out."""
        curve = self._model.curve
        return np.empty(0) if curve is None else curve.held_out

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        raise NotImplementedError

    def _held_out_set(self, eval_set: Any, data: TrainingSet) -> TrainingSet:
        return encode_eval_set(eval_set, data, self._held_out_targets, type(self).__name__)

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        return encode_quantities(y, "y"), weights
