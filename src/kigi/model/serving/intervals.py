"""Prediction intervals: the prediction, plus the row's spread times a quantile of the errors."""

from numbers import Real
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.model.model import Model
from kigi.model.serving.predict import answers, predict_input


def error_bounds(model: Model, coverage: float) -> tuple[Array, Array, Array]:
    """Ascending predictions, and at each the lowest and the highest error for a spread of 1."""
    if model.output_names:
        raise InputError("targets.no_interval")
    if (table := model.error_quantiles) is None:
        raise InputError("boost.no_interval")
    if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise InputError("boost.coverage", value=coverage)
    below, above = (table.at((1 + side * coverage) / 2, table.predictions) for side in (-1, 1))
    return table.predictions, below, above


def lowest_bound(model: Model) -> float:
    return 0.0 if model.never_negative or model.link == "exp" else -np.inf


def intervals(
    model: Model, X: Any, coverage: float, threads: int, owner: str, predicted: Array | None = None
) -> tuple[Array, Array]:
    """`predicted` stands in for the model's own predictions, and may include offsets."""
    error_bounds(model, coverage)
    if predicted is None:
        predicted = predict_input(model, X, answers, threads, owner)
    return bounds_around(model, predicted, spreads(model, X, threads, owner), coverage)


def spreads(
    model: Model, X: Any, threads: int, owner: str, rows: Array | slice = slice(None)
) -> Array:
    if model.spread_model is None:
        return np.ones(1)
    return predict_input(model.spread_model, X, answers, threads, owner)[rows]


def bounds_around(
    model: Model, predicted: Array, spread: Array, coverage: float
) -> tuple[Array, Array]:
    points, below, above = error_bounds(model, coverage)
    lower = predicted + spread * np.interp(predicted, points, below).clip(max=0)
    upper = predicted + spread * np.interp(predicted, points, above).clip(min=0)
    return lower.clip(lowest_bound(model)), upper.clip(lowest_bound(model))
