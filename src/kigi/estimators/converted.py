"""Other libraries' models as kigi estimators. They do all that a fitted one does, but not learn."""

from typing import Any, ClassVar, NoReturn

from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin

from kigi.errors import InputError
from kigi.estimators.base import Probabilities, TreeEstimator
from kigi.estimators.parameters import Allowed, named
from kigi.estimators.spread import by_partition
from kigi.kernels.jit import Array
from kigi.model.predict import linked


class Converted(TreeEstimator):
    """`source` names the library that grew the trees."""

    _allowed: ClassVar = {"source": Allowed(named("text"), lambda value: isinstance(value, str))}

    def __init__(self, source: str = "", n_jobs: int | None = None) -> None:
        self.source, self.n_jobs = source, n_jobs

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise InputError("convert.no_fit", library=self.source)


class ConvertedClassifier(ClassifierMixin, Probabilities, Converted):
    """Predicts a class, and the probability of each."""


class ConvertedRegressor(RegressorMixin, Converted):
    """Predicts a quantity, or a ranker's score."""


class ConvertedIsolationForest(OutlierMixin, Converted):
    @by_partition
    def score_samples(self, X: Any) -> Array:
        """From -1 to 0: the lower, the more unusual."""
        return self._raw(X, linked)[:, 0]


def convert(model_or_path: Any, X: Any = None, missing: float | None = None) -> Converted:
    """A LightGBM, XGBoost or scikit-learn model, or a file that one of the first two saved.

    `X` is any rows of the pandas frame that it was trained on. They restore what a model leaves
    out: LightGBM's spaces in names and whose labels are whose, and older XGBoost's labels.
    `missing` is the number that XGBoost was told to read as a blank, which its files leave out.
    """
    from kigi.importers import read_model

    source, model = read_model(model_or_path, X, missing)
    if model.link == "isolation":
        return ConvertedIsolationForest(source)._adopt(model)
    kind = ConvertedRegressor if model.classes is None else ConvertedClassifier
    return kind(source)._adopt(model)
