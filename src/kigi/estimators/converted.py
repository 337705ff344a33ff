"""Other libraries' models as kigi estimators. They do all that a fitted one does, but not learn."""

from dataclasses import field
from typing import Annotated, Any, NoReturn

from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.base import AnomalyScores, Probabilities, TreeEstimator
from kigi.estimators.other_libraries.boosters import booster_like
from kigi.estimators.parameters import N_JOBS, THRESHOLD, Allowed, named
from kigi.estimators.supervised import quantiles_score
from kigi.inspection.interface import Inspected
from kigi.model.outputs import crossing_levels, with_sorted_quantiles
from kigi.table.target import unwrapped

_CONVERTED_ONLY = ("source", "_decision_scale")
_TEXT = Allowed(named("text"), lambda value: isinstance(value, str))


class Converted(TreeEstimator):
    """What `convert` returns: another library's trees, which cannot be fitted again.

    Args:
        source: The library that grew the trees.
        n_jobs: Threads. None uses every available core.
    """

    source: Annotated[str, _TEXT] = field(default="", kw_only=False)
    n_jobs: Annotated[int | None, N_JOBS] = field(default=None, kw_only=False)

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise InputError("convert.no_fit", library=self.source)

    def set_params(self, **params: Any) -> Any:
        """With `warm_start=True`, a booster becomes a kigi booster of the same loss, in place."""
        if not params.get("warm_start"):
            return super().set_params(**params)
        booster = booster_like(model := with_sorted_quantiles(self._model), params)
        kept = {name: own for name, own in vars(self).items() if name not in _CONVERTED_ONLY}
        state = {**vars(booster), **kept, **params, "model_": model}
        self.__class__, self.__dict__ = type(booster), state  # type: ignore[assignment]
        return self


class ConvertedClassifier(ClassifierMixin, Probabilities, Converted):
    """Predicts a class, and the probability of each.

    With two classes, `threshold` is the probability of the second from which it is predicted.
    """

    _saved = ("_decision_scale",)
    _decision_scale = 1.0

    threshold: Annotated[float | None, THRESHOLD] = None

    # scikit-learn's tools prefer this method wherever it exists, and a forest has none.
    @available_if(lambda self: self._model.link != "identity")
    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class, or with more classes one score each."""
        return self.predict_raw(X) * self._decision_scale


class ConvertedRegressor(RegressorMixin, Converted):
    """Predicts a numeric target, or a ranker's score."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for several quantiles the mean of their `d2_pinball_score`."""
        if levels := self._model.quantiles or crossing_levels(self._model):
            return quantiles_score(y, self.predict(X), levels, sample_weight)
        return float(super().score(X, unwrapped(y), sample_weight))

    def _inspected(self) -> Inspected:
        return super()._inspected()._replace(model=with_sorted_quantiles(self._model))


class ConvertedIsolationForest(OutlierMixin, AnomalyScores, Converted):
    """Scores each row from -1 to 0: the lower, the more unusual."""


def convert(model_or_path: Any, X: Any = None, missing: float | None = None) -> Converted:
    """A LightGBM, XGBoost, CatBoost or scikit-learn model, or a file of one of the first three.

    `X` is any rows of the pandas frame that it was trained on. They restore what a model leaves
    out: LightGBM's spaces in names and each column's categories, and older XGBoost's categories.
    `missing` is the number that XGBoost was told to read as missing, which its files leave out.
    """
    from kigi.importers import read_model

    source, model = read_model(model_or_path, X, missing)
    if model.task == "anomaly":
        return ConvertedIsolationForest(source)._adopt(model)
    if model.task == "regression":
        return ConvertedRegressor(source)._adopt(model)
    classifier = ConvertedClassifier(source, threshold=model.threshold)._adopt(model)
    if getattr(model_or_path, "loss", None) == "exponential":  # Its score is half the log-odds.
        classifier._decision_scale = 0.5
    return classifier
