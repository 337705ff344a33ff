"""What every estimator shares: scikit-learn's conventions, and what a fitted one can do."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.dask_support import by_partition
from kigi.estimators.fitted import Fitted
from kigi.estimators.other_libraries.refusals import refuse_other_names
from kigi.estimators.parameters import (
    COLUMNS,
    N_JOBS,
    RANDOM_STATE,
    THRESHOLD,
    WithParameters,
    check,
)
from kigi.estimators.saving import Saveable, habits_from, saved_model
from kigi.inspection.interface import Inspected
from kigi.learn.learner import Learner
from kigi.learn.training import TrainingSet
from kigi.model.checks import require
from kigi.model.file import model_document, model_from
from kigi.model.model import Model
from kigi.model.serving.predict import linked

if TYPE_CHECKING:
    from kigi.explain.measures.evaluation import Evaluation
    from kigi.explain.report import Report
    from kigi.explain.trace import Trace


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

    def set_params(self, **params: Any) -> Self:
        """Change some parameters. A LightGBM or XGBoost name gets an error that gives kigi's."""
        refuse_other_names(params, self._get_param_names())
        return cast(Self, super().set_params(**params))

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

    def _inspected(self) -> Inspected:
        return Inspected(self, self._model, self._threads)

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
    return estimator._inspected()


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
