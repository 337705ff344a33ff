"""Compile every kernel now, by using each kind of model on small made-up tables."""

import warnings
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from kigi.arrays import Array
from kigi.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from kigi.estimators.boosting.ranker import GradientBoostingRanker
from kigi.estimators.c45 import C45Classifier
from kigi.estimators.forecaster import Forecaster
from kigi.estimators.forest import RandomForestClassifier, RandomForestRegressor
from kigi.estimators.isolation import IsolationForest
from kigi.estimators.tree import DecisionTreeClassifier
from kigi.kernels.histogram.grow import boost, route_rows
from kigi.kernels.runtime.compiler.kernels import compile_deferred
from kigi.model.serving.predictor import predictor_of
from kigi.table.table import matrix_of

_ROWS, _MANY_ROWS = 1200, 40_000


def warmup() -> None:
    """Compile all of kigi's machine code into the cache, so that no later call waits for it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would be about the made-up tables.
        for rehearse in (_numbers, _many_rows, _several_outputs, _text, _series):
            rehearse(np.random.default_rng(0))
    _replaying(boost, route_rows)
    compile_deferred()


def _replaying(boost: Any, route_rows: Any) -> None:
    """Only a cluster that has lost a worker replays trees, so no small fit can reach this."""
    for state, *_ in boost.signatures:
        route_rows.compile((state, route_rows.typeof_pyval(np.empty(0, np.intp))))


def _numbers(rng: np.random.Generator) -> None:
    """A kernel that reads the table has a copy for each type of float."""
    values = rng.normal(size=(_ROWS, 4))
    values[:, 3] = rng.integers(0, 4, _ROWS)
    y = values[:, 0] * values[:, 1] + values[:, 2] + values[:, 3] % 2
    weights = rng.integers(1, 3, _ROWS)
    for X in (values, values.astype(np.float32)):
        for model, target in _models(y):
            model.fit(X, target, None if target is None else weights)
            for rows in (X[:1], X[:10], X):
                getattr(model, "predict_proba", model.predict)(rows)
            predictor = predictor_of(model.model_)
            predictor.scores(matrix_of(X), 1, predictor.plain)
            model.explain(X[:2])
            model.path(X[0])
            if target is not None:
                model.trace(X, target, sample_weight=weights).node(0)
        GradientBoostingRegressor(n_estimators=2).fit(sparse.csr_array(X), y)


def _models(y: Array) -> Iterator[tuple[Any, Array | None]]:
    classes = np.digitize(y, [0, 1])
    labels: dict[str, Any] = {"categorical_features": [3]}
    boosting: dict[str, Any] = {"n_estimators": 20, **labels}
    yield DecisionTreeClassifier(**labels), classes
    yield C45Classifier(**labels), classes
    yield RandomForestRegressor(12), y
    yield IsolationForest(20), None
    yield GradientBoostingClassifier(max_total_leaves=50, **boosting), classes
    yield GradientBoostingClassifier(**boosting), y > 0
    yield GradientBoostingRegressor(loss="absolute_error", subsample=0.5, **boosting), y


def _many_rows(rng: np.random.Generator) -> None:
    """Enough for threads to share a node."""
    X = rng.normal(size=(_MANY_ROWS, 4))
    y = X.sum(axis=1) > 0
    DecisionTreeClassifier(max_depth=2, ccp_alpha=0.0, n_jobs=2).fit(X, y)
    X[rng.random(X.shape) < 0.3] = np.nan  # C4.5 sends such rows both ways, and runs out of room.
    C45Classifier(n_jobs=2).fit(X, y)


def _several_outputs(rng: np.random.Generator) -> None:
    X = rng.normal(size=(_ROWS // 4, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    for own in (X, X.astype(np.float32)):
        GradientBoostingRegressor().fit(own, y).predict(own)
    GradientBoostingRegressor(n_estimators=3).fit(X, np.column_stack([y, y + X[:, 0]]))
    GradientBoostingRegressor(
        n_estimators=3, loss="quantile", quantile=[0.1, 0.9], monotonic_cst=[0, 0, 1, 0]
    ).fit(X, y)
    RandomForestClassifier(12).fit(X, np.arange(len(y)) % 40).predict(X)
    grades, groups = np.digitize(y, [0, 1]), np.arange(len(y)) // 10
    GradientBoostingRanker(n_estimators=3).fit(X, grades, groups=groups).score(
        X, grades, groups=groups
    )


def _text(rng: np.random.Generator) -> None:
    words = rng.choice([f"word{number}x" for number in range(60)], (_ROWS, 6))
    table = pl.DataFrame({"text": [" ".join(row) for row in words], "label": words[:, 0]})
    model = GradientBoostingClassifier(n_estimators=3).fit(table, (words == "word1x").any(axis=1))
    model.predict(table.sample(_MANY_ROWS, with_replacement=True, seed=0))


def _series(rng: np.random.Generator) -> None:
    days = np.arange(3 * 365)
    price = rng.normal(size=len(days))
    sales = (
        50 + 9 * np.sin(days / 58) + 5 * (days % 7 == 0) - 4 * price + rng.normal(size=len(days))
    )
    dates = [date(2021, 1, 1) + timedelta(int(day)) for day in days]
    table = pl.DataFrame({"day": dates, "sales": sales, "price": price})
    Forecaster(7).fit(table, time="day", target="sales", known="price")
