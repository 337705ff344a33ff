"""What every boosted estimator shares: its `fit`, and the learner that it sets up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.constraints import monotone_directions
from kigi.estimators.boosting.eval_sets import encode_eval_set, listed_eval_sets
from kigi.estimators.boosting.scorers import checked_callbacks, scoring_of
from kigi.estimators.boosting.warm_start import WarmStart
from kigi.estimators.other_libraries.refusals import refusing_other_names
from kigi.estimators.supervised import SupervisedEstimator, outlier_messages
from kigi.learn.additive.fit import as_additive, for_additive, is_merged
from kigi.learn.boosting.scoring import Monitoring, Scoring
from kigi.learn.compression.fit import compressed
from kigi.learn.ensemble.fit import Validation
from kigi.learn.ensemble.later_intervals import with_compression_error
from kigi.learn.features.labels import without_summarised_labels
from kigi.learn.features.recency import with_recent_rows_ahead
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.learner import Learned, Learner
from kigi.learn.log_target.fit import fit_transformed
from kigi.learn.offsets import with_blank_offset_columns, without_offsets
from kigi.learn.screening import Screened, screen_weights
from kigi.learn.training import TrainingSet
from kigi.model.offsets import with_offset_term
from kigi.model.records import Recorder
from kigi.table.inputs import is_dask
from kigi.table.target import encode_quantities
from kigi.words import say

_WIDEST_WEIGHT_GAP = 1e6  # Past this, a plain booster would learn nothing from the other rows.
_UNMONITORED = Monitoring()


class Boosting(WarmStart):
    """How every booster is fitted."""

    _saved = (*SupervisedEstimator._saved, "eval_outlier_rows_", "eval_heavy_rows_")
    _on_cluster: ClassVar[Literal["rows", "trees"] | None] = "rows"
    _fit_depth = 4
    _progress = "boost.progress"
    eval_outlier_rows_ = eval_heavy_rows_ = cast(Sequence[int], ())

    @refusing_other_names
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, eval_set: Any = None,
        callbacks: Any = None, offset: Any = None,
    ) -> Self:  # fmt: skip
        """Learn `y` from `X`.

        `eval_set` is `(X, y)` or `(X, y, sample_weight)`: rows that are not trained on and decide
        when to stop. Of a list of such sets all are scored, and the last decides. Without any, each
        booster of `n_estimators="auto"` holds out a fold of `cv`, in which rows that share a value
        of `groups` stay together.

        Each of `callbacks` is called as `callback(round, scores)` after every round of the first
        booster, and stops the fit by returning true.

        `offset` is added to each row's raw score, and is not learned from. An evaluation set then
        has its own, as a fourth item.
        """
        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        inputs |= {} if offset is None else {"offset": offset}
        return self._fit(inputs, eval_set=listed_eval_sets(eval_set), **self._local(X, callbacks))

    def _local(self, X: Any, callbacks: Any) -> dict[str, Any]:
        """The arguments that cannot go to a cluster."""
        if not is_dask(X):
            return {"callbacks": callbacks}
        local = {"callbacks": callbacks, "scoring=<function>": callable(self.scoring)}
        local["warm_start"] = self._earlier is not None
        if what := next((name for name, is_given in local.items() if is_given), None):
            raise InputError("training.not_on_cluster", what=what)
        return {}

    def _learn(
        self, X: Any, y: Any, recorder: Recorder | None = None, **fit_params: Any
    ) -> tuple[Learned, TrainingSet]:
        sets, scoring = listed_eval_sets(fit_params.pop("eval_set", None)), None
        if self.scoring != "loss":
            self._check_parameters()
            given = [(own[0], (*own, None)[2]) for own in sets]
            scoring = scoring_of(self, (X, fit_params.get("sample_weight")), given)
        monitoring = Monitoring(scoring, (), checked_callbacks(fit_params.pop("callbacks", None)))
        learned, data = super()._learn(
            X, y, recorder, eval_set=sets, monitoring=monitoring, **fit_params
        )
        if (earlier := self._earlier) is not None and learned.model.trees is earlier.trees:
            return learned._replace(model=earlier), data  # It had all its rounds already.
        if earlier is not None and earlier.fingerprint != learned.model.fingerprint:
            # Neither table alone is now the training rows.
            learned = learned._replace(model=replace(learned.model, fingerprint=None))
        return learned, data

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

    def _file_parameters(self) -> dict[str, Any]:
        given = super()._file_parameters()
        given = {**given, "scoring": "loss"} if callable(self.scoring) else given  # It is code.
        return {**given, "loss": "custom"} if callable(given.get("loss")) else given

    def _outlier_messages(self) -> list[str]:
        held_out = outlier_messages(self.eval_outlier_rows_, self.eval_heavy_rows_)
        named = [say("model.in_eval_set", message=message) for message in held_out]
        return super()._outlier_messages() + named

    def _learner(
        self, data: TrainingSet, eval_set: Sequence[tuple] = (),
        monitoring: Monitoring = _UNMONITORED, offset: Any = None,
    ) -> Learner:  # fmt: skip
        offsets = [(*own, None, None)[3] for own in eval_set]
        if any((own is None) != (offset is None) for own in offsets):
            raise InputError("losses.eval_offset")
        sets = [
            with_blank_offset_columns(self._with_offsets(self._held_out_set(own[:3], data), added))
            for own, added in zip(eval_set, offsets, strict=True)
        ]
        given, outlier_rows, heavy_rows = self._screen(sets.pop()) if sets else (None, [], [])
        holds_out = self.n_estimators == "auto" or self.scoring != "loss"
        scoring = monitoring.scoring or self._own_scoring()
        monitoring = replace(monitoring, scoring=scoring, watched=sets)
        validation = Validation(given, self.cv if holds_out else None, monitoring)
        for watched in sets:  # Which checks that the loss suits their targets.
            self._loss(data, watched)
        loss, settings = self._loss(data, given), self._settings(data)
        if settings.samples_by_gradient and loss.leaf_quantile is not None:
            raise InputError("boost.sampling_loss", loss=loss.name)
        automatic, transform = self._automatic_parameters(), getattr(self, "target_transform", None)
        merges = self.max_total_leaves is None and is_merged(automatic, settings)
        automatic = for_additive(automatic, settings, merges)
        if data.offsets is not None:  # It is on the scale of the loss that was asked for.
            transform = None
        attributes = {"eval_outlier_rows_": outlier_rows, "eval_heavy_rows_": heavy_rows}

        def learn(data: TrainingSet, threads: int, recorder: Recorder | None) -> Learned:
            if self._earlier is not None:
                model = self._with_more_rounds(data, loss, settings, validation, transform)
                model = as_additive(model, data, data.table, settings, merges, None)
                return Learned(replace(model, takes_offset=offset is not None), attributes)
            whole, data = data, with_blank_offset_columns(without_summarised_labels(data))
            if automatic.is_ensemble:
                rows, features = without_offsets(data, loss), self._feature_settings(data)
                data = replace(data, table=with_recent_rows_ahead(rows, features).table)
            model = fit_transformed(
                transform, data, loss, settings, validation, threads, recorder, automatic
            )
            if self.max_total_leaves is not None or (automatic.is_ensemble and not merges):
                light = compressed(model, data, settings, self.max_total_leaves, threads, recorder)
                # Without a budget, compression costs too little to widen the intervals.
                is_budgeted = self.max_total_leaves is not None
                model = with_compression_error(light, model, data) if is_budgeted else light
            model = replace(with_offset_term(model), takes_offset=offset is not None)
            model = as_additive(model, whole, data.table, settings, merges, recorder)
            return Learned(model, attributes)

        return learn

    def _own_scoring(self) -> Scoring | None:
        """What decides when to stop under `scoring="loss"`, if that is not the loss itself."""
        return None

    def _held_out_set(self, eval_set: Any, data: TrainingSet) -> TrainingSet:
        return encode_eval_set(eval_set, data, self._held_out_targets, type(self).__name__)

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        return encode_quantities(y, "y"), weights
