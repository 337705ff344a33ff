"""The trace is no second trainer: it watches the real one grow the same model again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.trace import Trace
from kigi.explain.trace.nodes import TrainingRows
from kigi.inspection.interface import Inspected
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.words import check_language

_ROUNDING = 1e-12


def trace(fitted: Inspected, X: Any, y: Any, lang: str, fit_params: Mapping[str, Any]) -> Trace:
    check_language(lang)
    recorder = Recorder()
    data = refit_recording(fitted, X, y, recorder, fit_params)
    rows = TrainingRows(data.table, data.target, data.weights, data.kept, data.offsets)
    model = recorder.before_merging or fitted.model
    if (grown := recorder.grown) is not None:
        model = replace(model, trees=grown.trees, base=grown.base, grown_leaves=None)
    return Trace(model, recorder, rows, fitted.estimator.get_params(), lang)


def refit_recording(
    fitted: Inspected, X: Any, y: Any, recorder: Recorder, fit_params: Mapping[str, Any]
) -> TrainingSet:
    """Fill `recorder` by fitting again, which must give the same model. Returns the rows used."""
    require_traceable(fitted)
    assert fitted.refit is not None
    model, data = fitted.refit(X, y, recorder, **fit_params)
    if not _same(fitted.model, model):
        parameters = fitted.estimator.get_params()
        if parameters.get("warm_start"):
            raise InputError("training.no_trace")
        is_seeded = isinstance(parameters["random_state"], int | np.integer)
        raise InputError("trace.other_data" if is_seeded else "trace.no_seed")
    return data


def require_traceable(fitted: Inspected) -> None:
    if fitted.refit is None:
        is_random = fitted.model.task == "anomaly"
        raise InputError("trace.random_cuts" if is_random else "trace.not_grown_here")


def _same(model: Model, other: Model) -> bool:
    """But for rounding in sums, which another version or processor adds in another order."""

    def parts(of: Model) -> tuple[list[Any], list[Array]]:
        arrays, linear = dict(of.trees.arrays), of.linear.coefficients if of.linear else np.empty(0)
        sums = [of.base, linear, *map(arrays.pop, ("value", "weight", "impurity"))]
        sums += getattr(of.trees, "shares", ())
        return [of.classes, of.trees.nodes, *arrays.values()], sums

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
