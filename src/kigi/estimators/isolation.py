"""Anomaly detection."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import numpy as np
from sklearn.base import OutlierMixin

from kigi.errors import InputError
from kigi.estimators.base import AnomalyScores, LearningEstimator, without_weightless_rows
from kigi.estimators.parameters import SHARE, check, number, one_of, part_of, seed_of, whole
from kigi.learn.anomaly.isolation import IsolationSettings, fit_isolation
from kigi.learn.learner import Learner
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.encode import encode_new
from kigi.table.inputs import is_dask
from kigi.table.rows import as_table
from kigi.table.target import encode_weights

if TYPE_CHECKING:
    from kigi.explain.shap.reasons import Anomaly

MAX_SAMPLES = whole(1) | SHARE | one_of("auto")
CONTAMINATION = number(0, 0.5, "(]") | one_of("auto")
_AUTO_SAMPLES = 256


class IsolationForest(OutlierMixin, AnomalyScores, LearningEstimator):
    """Finds odd rows, and says what is odd about them.

    Besides its random trees it has a range tree for each column, so that a number far outside
    the rest of its column, or a category never seen, is an anomaly whatever else the row holds.

    Args:
        n_estimators: The number of random trees.
        max_samples: Rows drawn for each tree: a count, a share, or "auto" for up to 256.
        contamination: The share of the training rows to flag. "auto" flags only the rows that
            stand well apart, which in clean data are few or none.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        random_state: Seeds the samples and the splits.
        n_jobs: Threads. None uses every available core; the forest is the same for any number.

    Attributes:
        offset_: The `score_samples` below which a row is an anomaly.
        max_samples_: The rows that each tree was grown on.
    """

    _saved = ("max_samples_", "_usual")
    _usual = cast(Sequence[Sequence[float]], ())  # Each column's usual values, for the reasons.

    n_estimators: Annotated[int, whole(1, 100_000)] = field(default=100, kw_only=False)
    max_samples: Annotated[Any, MAX_SAMPLES] = "auto"
    contamination: Annotated[float | str, CONTAMINATION] = "auto"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn what is usual in `X`, which may hold anomalies itself. `y` is ignored.

        Heavier rows are sampled more often, and rows of weight zero are left out.
        """
        data = unlabelled_rows(self, X, sample_weight)
        return self._adopt(*self._learner(data)(data, threads=self._threads, recorder=None))

    def _learner(self, data: TrainingSet) -> Learner:
        contamination = None if self.contamination == "auto" else float(self.contamination)
        settings = forest_settings(self, data.n_rows, contamination)
        return partial(fit_isolation, settings=settings)

    def anomalies(self, X: Any, top: int | None = None, lang: str = "en") -> list["Anomaly"]:
        """The rows that `predict` flags, oddest first, each with its reasons.

        With `top`, that many of the oddest rows instead, whether flagged or not.
        """
        from kigi.explain.attribution import explain_rows
        from kigi.explain.shap.reasons import anomalies

        check("top", top, whole(0) | one_of(None))
        model, X = self._model, as_table(X, self._model.schema)
        table = self._encode(X)
        raw = raw_scores(model, table, self._threads)
        count = np.count_nonzero(raw < model.cutoff) if top is None else top
        rows = np.argsort(raw[:, 0], kind="stable")[:count]
        explanation = explain_rows(model, X, table, rows, lang, self._threads)
        scores = linked(model, raw[rows])[:, 0]
        return anomalies(explanation, model.schema, rows, scores, self._usual, lang)


def unlabelled_rows(estimator: Any, X: Any, sample_weight: Any) -> TrainingSet:
    estimator._check_parameters()
    if is_dask(X):
        raise InputError("cluster.cannot_fit", owner=type(estimator).__name__)
    table = encode_new(X, estimator.categorical_features)
    weights = None if sample_weight is None else encode_weights(sample_weight, table.n_rows)
    data = without_weightless_rows(TrainingSet(table, np.zeros(table.n_rows), weights))
    is_even = data.weights is not None and not np.ptp(data.weights)
    return replace(data, weights=None) if is_even else data


def forest_settings(estimator: Any, n_rows: int, contamination: float | None) -> IsolationSettings:
    wanted = _AUTO_SAMPLES if estimator.max_samples == "auto" else estimator.max_samples
    n_trees, seed = int(estimator.n_estimators), seed_of(estimator.random_state)
    return IsolationSettings(n_trees, part_of(wanted, n_rows), contamination, seed)
