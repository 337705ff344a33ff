"""What every estimator shares: scikit-learn's conventions, and reading the training data."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight

from kigi.arrays import Array
from kigi.errors import InputError, OutlierWarning
from kigi.estimators.dask_support import by_partition, fit_on_cluster
from kigi.estimators.fitted import Fitted
from kigi.estimators.parameters import (
    CLASS_WEIGHT,
    COLUMNS,
    DERIVE,
    N_JOBS,
    ORDERS,
    RANDOM_STATE,
    THRESHOLD,
    WithParameters,
    check,
    one_of,
)
from kigi.estimators.saving import Saveable, habits_from, saved_model
from kigi.inspection.interface import Inspected
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.distributed.partitions import Partitions, shared_classes
from kigi.learn.features.derive import derive
from kigi.learn.features.order import without_false_orders
from kigi.learn.features.pairs import as_read_by
from kigi.learn.features.settings import FAMILIES, FeatureSettings
from kigi.learn.fingerprint import fingerprint
from kigi.learn.learner import Learned, Learner
from kigi.learn.progress import progress_bar
from kigi.learn.screening import Screened, screen
from kigi.learn.summary import training_summary
from kigi.learn.training import TrainingSet
from kigi.model.checks import require
from kigi.model.file import model_document, model_from
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import linked
from kigi.table.encode import encode_new, schema_columns
from kigi.table.inputs import is_dask
from kigi.table.names import column_positions
from kigi.table.target import (
    encode_classes,
    encode_groups,
    encode_quantities,
    encode_weights,
    name_of,
    one_column,
)
from kigi.words import say

if TYPE_CHECKING:
    from kigi.explain.measures.evaluation import Evaluation
    from kigi.explain.report import Report
    from kigi.explain.trace import Trace

EncodedTarget = tuple[Array, Array | None, Array | None]  # The encoded target, weights and classes.


class TreeEstimator(Fitted, Saveable, WithParameters, BaseEstimator):
    """An estimator whose fitted state is one `Model`."""

    _fitted_as = "model_"
    _saved: ClassVar[tuple[str, ...]] = ()  # Fitted attributes that the model file keeps.
    _on_cluster: ClassVar[Literal["rows", "trees"] | None] = None  # What workers can share out.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _adopt(self, model: Model, attributes: Mapping[str, Any] = {}) -> Self:
        """Become fitted. Nothing changes before this, so a failed fit leaves the old model."""
        self.__dict__.update(attributes)
        self.model_, self.n_features_in_ = model, len(model.schema.inputs)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.inputs.names, object)
        if model.classes is not None:
            self.classes_ = model.classes
        return self

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def trace(self, X: Any, y: Any = None, lang: str = "en", **fit_params: Any) -> "Trace":
        """How the model was grown. Pass exactly what `fit` was given."""
        from kigi.inspection.trace import trace

        return trace(inspected(self), X, y, lang, fit_params)

    def evaluate(
        self, X: Any, y: Any = None, positive: Any = None, lang: str = "en",
        sample_weight: Any = None,
    ) -> "Evaluation":  # fmt: skip
        """How the model does on these rows, and which columns have shifted since training.

        Without `y`, only the columns are checked. `positive` is the class to find: of two, the
        second, unless the first is text and was under a quarter of the training rows.
        """
        from kigi.inspection.evaluate import evaluate

        return evaluate(inspected(self), X, y, positive, lang, sample_weight)

    def report(self, X: Any, y: Any = None, lang: str = "en", **options: Any) -> "Report":
        """One self-contained HTML page on the model and how it does on `X` and `y`.

        The training rows are known by their fingerprint. `held_out=True` vouches that the model
        never saw these rows, and `validation=(actual, predicted)` adds the scores of your own
        cross-validation. `positive` is the class to find. If `fit` was given more, such as
        `sample_weight`, pass that too.
        """
        from kigi.inspection.report import report

        return report(inspected(self), X, y, lang, **options)

    def _contents(self) -> dict[str, Any]:
        return {
            "fitted": {key: getattr(self, key) for key in self._saved if key in vars(self)},
            "file_habits": getattr(self, "file_habits_", None),
            "model": model_document(self._model),
        }

    def _restore(self, document: Mapping[str, Any]) -> Self:
        require(set(document["fitted"]) <= set(self._saved), "unknown attribute")
        self.__dict__.update(document["fitted"])
        if habits := habits_from(document):
            self.file_habits_ = habits
        model = saved_model(document)
        suits = hasattr(self, "predict_proba") == (model.task == "classification")
        require(suits, "the model does not suit its estimator")
        return self._adopt(model)

    def _unpickled(self, document: Mapping[str, Any]) -> Model:
        return model_from(document["model"])


class LearningEstimator(TreeEstimator):
    """Subclasses supply `_learner`, and add their own parameters to these."""

    categorical_features: Annotated[Any, COLUMNS] = None
    random_state: Annotated[Any, RANDOM_STATE] = 0
    n_jobs: Annotated[int | None, N_JOBS] = None

    def _learner(self, data: TrainingSet) -> Learner:
        """The algorithm, with this estimator's parameters as its settings for these rows."""
        raise NotImplementedError


class SupervisedEstimator(LearningEstimator):
    """Learns a target."""

    _saved: ClassVar[tuple[str, ...]] = ("outlier_rows_", "heavy_rows_")
    _optional: ClassVar[tuple[str, ...]] = ()  # Fitted attributes that not every fit sets.
    _progress: ClassVar[str] = "model.growing"  # The label of `verbose`'s bar.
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
                warnings.warn(message, OutlierWarning, stacklevel=3)
        return self

    def _learn(
        self, X: Any, y: Any, recorder: Recorder | None = None, **fit_params: Any
    ) -> tuple[Learned, TrainingSet]:
        """Encode, screen, derive and learn, leaving the estimator as it is. Gives the rows too."""
        weights, groups = fit_params.pop("sample_weight", None), fit_params.pop("groups", None)
        data, outlier_rows, heavy_rows = self._screen(self._training_set(X, y, weights, groups))
        if outlier_rows:
            data = data.without_unused_labels()
        data = derive(data, self._feature_settings(data), self._threads)
        learner = self._learner(data, **fit_params)
        with progress_bar(say(self._progress)) if vars(self).get("verbose") else nullcontext():
            model, attributes = learner(data, threads=self._threads, recorder=recorder)
        digest = fingerprint(data.table, data.target, data.comm)
        model = replace(model, fingerprint=digest, summary=training_summary(model, data))
        screening = {"outlier_rows_": outlier_rows, "heavy_rows_": heavy_rows}
        return Learned(model, {**attributes, **screening}), data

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
        return screen(data) if self.screen_outliers else Screened(data, [], [])

    def _outlier_messages(self) -> list[str]:
        return outlier_messages(self.outlier_rows_, self.heavy_rows_)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> TrainingSet:
        self._check_parameters()
        orders = self.category_order or {}
        if isinstance(X, Partitions):
            table, comm = X.encode_new(self.categorical_features, orders), X.comm
        else:
            table, comm = encode_new(X, self.categorical_features, self._threads, orders), LOCAL
        with comm.numbering_errors():
            y = one_column(y, "y", table.n_rows)
            given = None if sample_weight is None else encode_weights(sample_weight, table.n_rows)
            target, weights, classes = self._targets(y, given, comm)
        group_codes = None if groups is None else encode_groups(groups, table.n_rows)
        data = TrainingSet(table, target, weights, classes, group_codes, name_of(y), comm=comm)
        data = without_weightless_rows(data)
        return without_false_orders(data, self._feature_settings(data))

    def _score_on_cluster(self, X: Any, y: Any, sample_weight: Any) -> float:
        from kigi.cluster.score import score

        return score(self, {"X": X, "y": y, "sample_weight": sample_weight})


def without_weightless_rows(data: TrainingSet) -> TrainingSet:
    """And without weights at all, if the rest are all 1."""
    if (weights := data.weights) is None:
        return data
    if not (n_kept := data.comm.count(np.count_nonzero(weights))):
        raise InputError("table.no_weight")
    is_even = data.comm.count(np.count_nonzero(weights == 1)) == n_kept
    if n_kept < data.total_rows:
        data = data.keeping(weights > 0).without_unused_labels()
    return replace(data, weights=None) if is_even else data


def inspected(estimator: TreeEstimator) -> Inspected:
    """What `kigi.inspection` may know of a fitted estimator."""
    known = Inspected(estimator, estimator._model, estimator._threads)
    if not isinstance(estimator, SupervisedEstimator):
        return known

    def refit(X: Any, y: Any, recorder: Recorder, **params: Any) -> tuple[Model, TrainingSet]:
        columns = schema_columns(X, known.model.schema.inputs)
        learned, data = clone(estimator)._learn(columns, y, recorder, **params)
        return learned.model, as_read_by(learned.model, data)

    return known._replace(
        outlier_rows=estimator.outlier_rows_,
        heavy_rows=estimator.heavy_rows_,
        training_set=lambda X, y, groups=None: estimator._training_set(X, y, None, groups),
        refit=refit,
    )


def outlier_messages(outlier_rows: Sequence[int], heavy_rows: Sequence[int]) -> list[str]:
    return [
        say(key, count=len(rows), rows=", ".join(map(str, rows)))
        for key, rows in (("model.outlier_rows", outlier_rows), ("model.heavy_rows", heavy_rows))
        if rows
    ]


class Probabilities(TreeEstimator):
    """What a model of classes adds, whether it was fitted here or converted.

    With two classes, `threshold` is the probability of `classes_[1]` from which it is predicted.
    It may be set after the fit too.
    """

    threshold: Annotated[float | None, THRESHOLD] = None

    def _adopt(self, model: Model, attributes: Mapping[str, Any] = {}) -> Self:
        return super()._adopt(self._with_threshold(model), attributes)

    @property
    def _model(self) -> Model:
        if (model := vars(self).get("model_") or super()._model).threshold != self.threshold:
            model = self.model_ = self._with_threshold(model)
        return model

    def _with_threshold(self, model: Model) -> Model:
        if self.threshold == model.threshold:
            return model
        self._check_threshold(model.classes)
        return replace(model, threshold=self.threshold and float(self.threshold))

    def _check_threshold(self, classes: Any) -> None:
        check("threshold", self.threshold, THRESHOLD)
        if self.threshold is not None and len(classes) != 2:
            raise InputError("evaluate.threshold_classes")

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, in the order of `classes_`."""
        return self._raw(X, linked)

    @by_partition
    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`, which is -inf for a probability of 0."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_proba_one(self, row: Any) -> Array:
        """`predict_proba` for one dict or sequence of raw values."""
        return linked(self._model, self._raw_one(row))[0]


class AnomalyScores(TreeEstimator):
    """What an isolation forest adds, whether it was fitted here or converted."""

    @property
    def offset_(self) -> float:
        return float(linked(self._model, np.array([[self._model.cutoff]]))[0, 0])

    @by_partition
    def score_samples(self, X: Any) -> Array:
        """The lower, the odder: about -0.45 for an ordinary row, and -1 or less for an outlier."""
        return self._raw(X, linked)[:, 0]

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """`score_samples` less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_


class Classifier(ClassifierMixin, Probabilities, SupervisedEstimator):
    """Learns classes."""

    class_weight: Annotated[Any, CLASS_WEIGHT] = None

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted."""
        return (self._score_on_cluster if is_dask(X) else super().score)(X, y, sample_weight)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        classes, codes = shared_classes(*encode_classes(y), comm)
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


class Regressor(RegressorMixin, SupervisedEstimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the target's variance that the predictions account for."""
        return (self._score_on_cluster if is_dask(X) else super().score)(X, y, sample_weight)

    def _targets(self, y: Any, weights: Array | None, comm: Communicator = LOCAL) -> EncodedTarget:
        return encode_quantities(y, "y"), weights, None
