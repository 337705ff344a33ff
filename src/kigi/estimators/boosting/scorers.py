"""`scoring` as the learner takes it. Scorers read the running scores, so nothing is predicted."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, _safe_indexing, get_tags

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.metrics import OF_CLASSES, OF_QUANTITIES
from kigi.estimators.boosting.outputs import levels_of
from kigi.estimators.other_libraries.refusals import refuse_other_callback
from kigi.estimators.supervised import quantiles_score
from kigi.learn.boosting.scoring import Callback, Scorer, Scoring
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Link, Model
from kigi.model.serving.predict import answers, linked
from kigi.table.target import encode_weights

Given = tuple[Any, Any]  # The caller's own X and sample_weight.


def scoring_of(estimator: Any, training: Given, eval_sets: Sequence[Given]) -> Scoring:
    """None stands for the estimator's `score`, as in scikit-learn."""
    from sklearn.metrics import get_scorer, get_scorer_names

    is_classifier = hasattr(estimator, "predict_proba")
    scoring = estimator.scoring or ("accuracy" if is_classifier else "r2")
    if callable(scoring):
        _check_signature(scoring)
    elif scoring not in get_scorer_names():
        raise InputError("training.unknown_scoring", value=scoring)
    name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "scorer")
    metrics = OF_CLASSES if is_classifier else OF_QUANTITIES
    metric = None if callable(scoring) else metrics.get(scoring)

    def of(rows: TrainingSet, link: Link, position: int | None) -> Scorer:
        X, weights = training if position is None else eval_sets[position]
        if getattr(estimator, "class_weight", None) is not None:  # They weigh only the loss.
            rows = replace(rows, weights=_own_weights(weights, rows))
        model = Model(
            rows.table.schema, np.zeros(1), Forest.of([]), link, classes=rows.classes,
            threshold=getattr(estimator, "threshold", None), targets=rows.target_names,
            quantiles=levels_of(estimator),
        )  # fmt: skip
        if callable(scoring):
            y = rows.target if rows.classes is None else rows.classes[rows.target]
            return _Call(scoring, get_tags(estimator), model, _kept(X, rows)).on(y, rows.weights)
        if rows.classes is not None:  # Codes are quicker, and give "f1" its positive class.
            model = replace(model, classes=np.arange(len(rows.classes)))
        if metric is not None and not rows.target_names:
            return _on_all_workers(lambda y, w: lambda raw: metric(model, raw.T, y, w), rows)
        return _on_all_workers(
            _Call(get_scorer(scoring), get_tags(estimator), model, None).on, rows
        )

    return Scoring(name, of if callable(scoring) else _naming_errors(name, of))


def checked_callbacks(callbacks: Any) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    for callback in (listed := [] if callbacks is None else listed):
        refuse_other_callback(callback)
        if not _binds(callback, 2):
            raise InputError("training.callbacks", value=repr(callback)[:60])
    return listed


class _Predictions(BaseEstimator):
    """Stands in for the model so far, on the held-out rows alone."""

    def __init__(self, call: "_Call", raw: Array) -> None:
        self.call, self.raw = call, raw
        if call.model.classes is not None:
            self.classes_ = call.model.classes

    def __sklearn_tags__(self) -> Tags:
        return self.call.tags

    def _raw(self, X: Any) -> Array:
        if X is not self.call.X:
            raise InputError("training.other_rows")
        return self.raw

    def predict(self, X: Any) -> Array:
        return answers(self.call.model, self._raw(X))

    def predict_proba(self, X: Any) -> Array:
        if self.call.model.classes is None:
            raise InputError("training.no_probabilities")
        return linked(self.call.model, self._raw(X))

    def predict_raw(self, X: Any) -> Array:
        return self._raw(X)[:, 0] if self.raw.shape[1] == 1 else self._raw(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import get_scorer

        if levels := self.call.model.quantiles:
            return quantiles_score(y, self.predict(X), levels, sample_weight)
        scorer = get_scorer("r2" if self.call.model.classes is None else "accuracy")
        return float(scorer(self, X, y, sample_weight=sample_weight))

    decision_function = predict_raw


@dataclass(frozen=True, eq=False)
class _Call:
    """A scorer of scikit-learn's kind: `scorer(estimator, X, y)`, where higher is better."""

    scorer: Callable[..., Any]
    tags: Tags
    model: Model
    X: Any

    def on(self, y: Array, weights: Array | None) -> Scorer:
        takes_weights = weights is not None and _binds(self.scorer, 3, sample_weight=None)
        more = {"sample_weight": weights} if takes_weights else {}

        def score(raw: Array) -> float:
            found = self.scorer(_Predictions(self, raw.T.copy()), self.X, y, **more)
            if not isinstance(found, int | float | np.number):
                raise InputError("training.not_a_score", value=repr(found)[:60])
            return float(found)

        return score


def _on_all_workers(on: Callable[[Array, Array | None], Scorer], rows: TrainingSet) -> Scorer:
    if rows.comm.is_local:
        return on(rows.target, rows.weights)
    return lambda raw: rows.comm.on_rows(
        lambda y, weights, raw: on(y, weights)(raw.T), slice(None), rows.target, rows.weights, raw.T
    )


def _naming_errors(name: str, of: Callable[..., Scorer]) -> Callable[..., Scorer]:
    """A scorer that does not suit the target says so in its own terms."""

    def scorer_of(*arguments: Any) -> Scorer:
        scorer = of(*arguments)

        def score(raw: Array) -> float:
            try:
                return scorer(raw)
            except ValueError as error:
                raise InputError("training.unsuited", scoring=name, detail=str(error)) from error

        return score

    return scorer_of


def _check_signature(scorer: Callable[..., Any]) -> None:
    """A metric would take the estimator for `y_true`."""
    is_metric = inspect.isfunction(scorer) and scorer.__module__.startswith("sklearn.metrics")
    if is_metric or not _binds(scorer, 3):
        raise InputError("training.not_a_scorer", name=getattr(scorer, "__name__", "scoring"))


def _binds(function: Any, n_arguments: int, **more: Any) -> bool:
    try:
        inspect.signature(function).bind(*range(n_arguments), **more)
    except TypeError:
        return False
    except ValueError:  # Some built-in functions have no signature.
        return not more
    return True


def _own_weights(given: Any, rows: TrainingSet) -> Array | None:
    if given is None:
        return None
    weights = encode_weights(given, rows.n_rows if rows.kept is None else len(rows.kept))
    return weights if rows.kept is None else weights[rows.kept]


def _kept(X: Any, rows: TrainingSet) -> Any:
    """Those of the caller's rows, as they came."""
    if rows.kept is None:
        return X
    numbers = np.flatnonzero(rows.kept)
    if isinstance(X, Mapping):
        return {name: _safe_indexing(column, numbers) for name, column in X.items()}
    return _safe_indexing(X.tocsr() if hasattr(X, "tocsr") else X, numbers)
