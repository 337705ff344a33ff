"""Estimators that learn a target: reading the training data, and the steps of a fit."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight

from kigi.arrays import Array
from kigi.errors import InputError, OutlierWarning
from kigi.estimators.base import LearningEstimator, Probabilities, without_weightless_rows
from kigi.estimators.dask_support import fit_on_cluster
from kigi.estimators.parameters import CLASS_WEIGHT, DERIVE, ORDERS, one_of
from kigi.inspection.interface import Inspected
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.distributed.partitions import Partitions, shared_classes
from kigi.learn.features.derive import derive
from kigi.learn.features.order import without_false_orders
from kigi.learn.features.pairs import as_read_by
from kigi.learn.features.settings import FAMILIES, FeatureSettings
from kigi.learn.fingerprint import fingerprint
from kigi.learn.learner import Learned
from kigi.learn.progress import progress_bar
from kigi.learn.screening import Screened, screen
from kigi.learn.summary import training_summary
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.table.encode import encode_new, schema_columns
from kigi.table.inputs import is_dask
from kigi.table.names import column_positions
from kigi.table.table import Table
from kigi.table.target import (
    encode_classes,
    encode_groups,
    encode_quantities,
    encode_targets,
    encode_weights,
    name_of,
    one_column,
    rows_in,
    several_columns,
    unwrapped,
)
from kigi.words import say

EncodedTarget = tuple[Array, Array | None, Array | None]  # The encoded target, weights and classes.


class SupervisedEstimator(LearningEstimator):
    """Learns a target."""

    _saved: ClassVar[tuple[str, ...]] = ("outlier_rows_", "heavy_rows_")
    _optional: ClassVar[tuple[str, ...]] = ()  # Fitted attributes that not every fit sets.
    _progress: ClassVar[str] = "model.growing"  # The label of `verbose`'s bar.
    _takes_several_targets: ClassVar[bool] = False  # Whether its learner takes rows × targets.
    _fit_depth: ClassVar[int] = 3  # From `_fit` up to the caller, whose line a warning names.
    # Groups that scikit-learn routes to an outer splitter must hold in the inner folds too.
    __metadata_request__fit: ClassVar = {"groups": True}
    # Older pickles and model files lack these two.
    outlier_rows_ = heavy_rows_ = cast(Sequence[int], ())

    category_order: Annotated[Any, ORDERS] = None
    screen_outliers: Annotated[bool | Literal["auto"], one_of("auto", True, False)] = "auto"
    derive: Annotated[Any, DERIVE] = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `y` from `X`. Rows that share a value of `groups` stay in one validation fold."""
        return self._fit({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})

    def _fit(self, inputs: dict[str, Any], **options: Any) -> Self:
        if is_dask(inputs["X"]):
            fit_on_cluster(self, inputs, **options)
        else:
            learned, _ = self._learn(**inputs, **options)
            for name in self._optional:
                self.__dict__.pop(name, None)
            self._adopt(*learned)
        if not isinstance(inputs["X"], Partitions):  # Only the user's call warns, not a worker's.
            for message in self._outlier_messages():
                warnings.warn(message, OutlierWarning, stacklevel=self._fit_depth)
        return self

    def _learn(
        self, X: Any, y: Any, recorder: Recorder | None = None, **fit_params: Any
    ) -> tuple[Learned, TrainingSet]:
        """Encode, screen, derive and learn, leaving the estimator as it is. Gives the rows too."""
        by_row = {name: fit_params.pop(name, None) for name in ("sample_weight", "groups")}
        by_row["offset"] = fit_params.get("offset")
        data, outlier_rows, heavy_rows = self._prepared(X, y, **by_row)
        learner = self._learner(data, **fit_params)
        with progress_bar(say(self._progress)) if vars(self).get("verbose") else nullcontext():
            model, attributes = learner(data, threads=self._threads, recorder=recorder)
        digest = fingerprint(data.table, data.target, data.comm)
        model = replace(model, fingerprint=digest, summary=training_summary(model, data))
        model = replace(model, targets=data.target_names) if data.target_names else model
        screening = {"outlier_rows_": outlier_rows, "heavy_rows_": heavy_rows}
        return Learned(model, {**attributes, **screening}), data

    def _prepared(self, X: Any, y: Any, **by_row: Any) -> Screened:
        found = self._screened(X, y, **by_row)
        return found._replace(data=self._derived(found.data))

    def _screened(self, X: Any, y: Any, sample_weight: Any, groups: Any, offset: Any) -> Screened:
        data = self._with_offsets(self._training_set(X, y, sample_weight, groups), offset)
        data, outlier_rows, heavy_rows = self._screen(data)
        data = data.without_unused_labels() if outlier_rows else data
        return Screened(data, outlier_rows, heavy_rows)

    def _with_offsets(self, data: TrainingSet, offset: Any) -> TrainingSet:
        return data

    def _derived(self, data: TrainingSet) -> TrainingSet:
        return derive(data, self._feature_settings(data), self._threads)

    def _feature_settings(self, data: TrainingSet) -> FeatureSettings:
        return FeatureSettings(
            FAMILIES if self.derive == "auto" else self.derive or (),
            categories=column_positions(
                self.categorical_features, data.table.schema.names, "categorical_features"
            ),
            cv=getattr(self, "cv", None),
            seed=int(self.random_state) if isinstance(self.random_state, Integral) else 0,
        )

    def _screen(self, data: TrainingSet) -> Screened:
        return self._screen_targets(data) if self.screen_outliers else Screened(data, [], [])

    def _screen_targets(self, data: TrainingSet) -> Screened:
        return screen(data)

    def _outlier_messages(self) -> list[str]:
        return outlier_messages(self.outlier_rows_, self.heavy_rows_)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        raise NotImplementedError

    def _groups(self, groups: Any, n_rows: int) -> Array | None:
        return None if groups is None else encode_groups(groups, n_rows)

    def _target_names(self, y: Any, comm: Communicator) -> tuple[str, ...]:
        """Empty, unless `y` is rows × targets."""
        names = comm.allreduce(max, tuple(several_columns(y)))
        if names and not self._takes_several_targets:
            wrapper = "MultiOutputClassifier" if is_classifier(self) else "MultiOutputRegressor"
            owner = type(self).__name__
            raise InputError("targets.one_only", owner=owner, found=len(names), wrapper=wrapper)
        return names

    def _training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingSet:
        self._check_parameters()
        table, comm = self._training_table(X)
        with comm.numbering_errors():
            names = self._target_names(y, comm)
            y = (
                encode_targets(y, table.n_rows, names)
                if names
                else one_column(y, "y", table.n_rows)
            )
            given = None if sample_weight is None else encode_weights(sample_weight, table.n_rows)
            target, weights, classes = (y, given, None) if names else self._targets(y, given, comm)
        group_codes = self._groups(groups, table.n_rows)
        data = TrainingSet(table, target, weights, classes, group_codes, name_of(y), comm=comm)
        data = without_weightless_rows(replace(data, target_names=names))
        return without_false_orders(data, self._feature_settings(data))

    def _training_table(self, X: Any) -> tuple[Table, Communicator]:
        orders = self.category_order or {}
        if isinstance(X, Partitions):
            return X.encode_new(self.categorical_features, orders), X.comm
        return encode_new(X, self.categorical_features, self._threads, orders), LOCAL

    def _inspected(self) -> Inspected:
        known = super()._inspected()

        def refit(X: Any, y: Any, recorder: Recorder, **params: Any) -> tuple[Model, TrainingSet]:
            columns = schema_columns(X, known.model.schema.inputs)
            if names := known.model.targets:  # A frame may have them in another order.
                y = encode_targets(y, rows_in(y), names)
            learned, data = clone(self)._learn(columns, y, recorder, **params)
            return learned.model, as_read_by(learned.model, data)

        return known._replace(
            outlier_rows=self.outlier_rows_,
            heavy_rows=self.heavy_rows_,
            training_set=lambda X, y, groups=None: self._training_set(X, y, None, groups),
            refit=refit,
        )

    def _score_on_cluster(self, X: Any, y: Any, sample_weight: Any) -> float:
        from kigi.cluster.score import score

        return score(self, {"X": X, "y": y, "sample_weight": sample_weight})


def outlier_messages(outlier_rows: Sequence[int], heavy_rows: Sequence[int]) -> list[str]:
    return [
        say(key, count=len(rows), rows=", ".join(map(str, rows)))
        for key, rows in (("model.outlier_rows", outlier_rows), ("model.heavy_rows", heavy_rows))
        if rows
    ]


class Classifier(ClassifierMixin, Probabilities, SupervisedEstimator):
    """Learns classes."""

    class_weight: Annotated[Any, CLASS_WEIGHT] = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        return (self._score_on_cluster if is_dask(X) else super().score)(
            X, unwrapped(y), sample_weight
        )

    def _classes_of(self, y: Any, comm: Communicator) -> tuple[Array, Array]:
        return shared_classes(*encode_classes(y), comm)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        classes, codes = self._classes_of(y, comm)
        self._check_threshold(classes)
        if self.class_weight is None:
            return codes, weights, classes
        if self.class_weight == "balanced":
            totals = comm.class_totals(codes, weights, len(classes))
            n_present = max(1, int(np.count_nonzero(totals)))
            by_class = totals.sum() / n_present / np.where(totals, totals, 1)
        else:
            by_class = compute_class_weight(dict(self.class_weight), classes=classes, y=classes)
        by_row = encode_weights(by_class[codes], len(codes))
        return codes, by_row if weights is None else by_row * weights, classes


def quantiles_score(y: Any, predicted: Array, levels: Sequence[float], weights: Any) -> float:
    from sklearn.metrics import d2_pinball_score  # Slow to import, and no fit needs it.

    d2 = partial(d2_pinball_score, unwrapped(y), sample_weight=weights)
    by_level = zip(predicted.T, levels, strict=True)
    return float(np.mean([d2(own, alpha=level) for own, level in by_level]))


class Regressor(RegressorMixin, SupervisedEstimator):
    """Learns quantities."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the target's variance that the predictions account for.

        Several targets give the mean of theirs, and several quantiles that of `d2_pinball_score`.
        """
        model = self._model
        if is_dask(X):
            return self._score_on_cluster(X, y, sample_weight)
        if model.quantiles:
            return quantiles_score(y, self.predict(X), model.quantiles, sample_weight)
        actual = encode_targets(y, rows_in(y), model.targets) if model.targets else unwrapped(y)
        return super().score(X, actual, sample_weight)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        return encode_quantities(y, "y"), weights, None
