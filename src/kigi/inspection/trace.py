"""The trace is no second trainer: it watches the real one grow the same model again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.trace import Trace
from kigi.explain.trace.nodes import Sample
from kigi.model.flat import Flat
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.table.encode import schema_columns
from kigi.words import check_language

_ROWS_KEPT = 60  # The trace names rows and writes out their sums only on a table this small.
_ROUNDING = 1e-12


def trace(estimator: Any, X: Any, y: Any, lang: str, fit_params: Mapping[str, Any]) -> Trace:
    check_language(lang)
    recorder = recorded(estimator, X, y, fit_params)
    sample = _first_rows(estimator, X, y, fit_params.get("sample_weight"))
    return Trace(estimator._model, recorder, sample, estimator.get_params(), lang)


def recorded(
    estimator: Any, X: Any, y: Any, fit_params: Mapping[str, Any], most_rivals: int | None = None
) -> Recorder:
    """What the learner writes down while it fits a clone, which must come out the same."""
    require_traceable(estimator)
    model = estimator._model
    twin, recorder = clone(estimator), Recorder(most_rivals=most_rivals)
    twin._recorder = recorder
    twin.fit(schema_columns(X, model.schema), y, **fit_params)
    if not _same(model, twin._model):
        is_seeded = isinstance(estimator.random_state, int | np.integer)
        raise InputError("trace.other_data" if is_seeded else "trace.no_seed")
    if not (recorder.trees or recorder.loss_name):
        raise InputError("trace.not_recorded", estimator=type(estimator).__name__)
    return recorder


def require_traceable(estimator: Any) -> None:
    if estimator._model.link == "isolation":
        raise InputError("trace.random_cuts")
    if not hasattr(estimator, "_learn"):
        raise InputError("trace.not_grown_here")


def _same(model: Model, other: Model) -> bool:
    """But for rounding in sums, which another version or processor adds in another order."""

    def parts(of: Model) -> tuple[list[Any], list[Array]]:
        flat = Flat.of(of.trees)
        arrays, linear = dict(flat.arrays), of.linear.coefficients if of.linear else np.empty(0)
        sums = [of.base, linear, *map(arrays.pop, ("value", "weight", "impurity"))]
        return [of.classes, flat.nodes, *arrays.values()], sums

    def labels(of: Model) -> list[Any]:
        return [column.labels for column in of.schema.columns]

    def close(a: Array, b: Array) -> bool:
        return a.shape == b.shape and np.allclose(a, b, 0, _ROUNDING * np.abs(a).max(initial=0))

    (exact, sums), (other_exact, other_sums) = parts(model), parts(other)
    return (
        labels(model) == labels(other)
        and all(map(np.array_equal, exact, other_exact))
        and all(map(close, sums, other_sums))
    )


def _first_rows(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Sample:
    columns = schema_columns(X, estimator._model.schema)
    data = estimator._screened(estimator._training_set(columns, y, sample_weight, None)).data
    first = data.take(np.arange(min(data.n_rows, _ROWS_KEPT)))
    numbers = np.arange(first.n_rows) if data.kept is None else np.flatnonzero(data.kept)
    weights = np.ones(first.n_rows) if first.weights is None else first.weights
    hides_counts = data.classes is not None and data.weights is not None
    return Sample(
        numbers[: first.n_rows], first.table.dense(), first.target, weights, data.n_rows,
        (data.table, data.target) if hides_counts else None,
    )  # fmt: skip
