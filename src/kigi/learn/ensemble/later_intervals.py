"""Intervals for a model that was continued or compressed after its errors were measured."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.learn.ensemble.intervals import error_quantiles
from kigi.learn.training import TrainingSet
from kigi.model.model import ErrorQuantiles, Model
from kigi.model.serving.intervals import bounds_around
from kigi.model.serving.predict import answers, raw_scores

_MOST_ROWS = 5000
_COVERAGE_COMPARED = 0.9


def with_wider_intervals(model: Model, earlier: Model, data: TrainingSet) -> Model:
    """The earlier model may have trained on the rows that were held out now, and then their errors
    are too small. So intervals that were measured on a fold replace its own only if wider."""
    if model.error_quantiles is None or earlier.error_quantiles is None:
        return model
    kept = replace(model, error_quantiles=earlier.error_quantiles, spread=earlier.spread)

    def widths(rows: TrainingSet) -> list[float]:
        predicted = _predicted(model, rows)
        bounds = (
            bounds_around(own, predicted, _spreads(own, rows), _COVERAGE_COMPARED)
            for own in (model, kept)
        )
        return [float(np.mean(upper - lower)) for lower, upper in bounds]

    new, old = data.on_sample(widths, _MOST_ROWS)
    return model if new > old else kept


def with_compression_error(light: Model, grown: Model, data: TrainingSet) -> Model:
    """A compressed model errs as the grown one does, and also by its distance from that one.

    The two errors are taken as independent, so their distances from the median add in squares.
    """
    if light is grown or (known := light.error_quantiles) is None:
        return light

    def measure(rows: TrainingSet) -> ErrorQuantiles:
        predicted = _predicted(light, rows)
        gaps = (_predicted(grown, rows) - predicted) / _spreads(light, rows)
        return error_quantiles(predicted, gaps, rows.weights)

    both = known, data.on_sample(measure, _MOST_ROWS)
    knots, levels = np.union1d(*(own.predictions for own in both)), known.levels
    medians = np.array([own.at(0.5, knots) for own in both])[..., np.newaxis]
    quantiles = np.array([np.transpose([own.at(level, knots) for level in levels]) for own in both])
    distances = np.sqrt(np.square(quantiles - medians).sum(axis=0))
    errors = medians.sum(axis=0) + np.sign(levels - 0.5) * distances
    errors = np.maximum.accumulate(errors, axis=1)
    return replace(light, error_quantiles=ErrorQuantiles(knots, levels, errors))


def _predicted(model: Model, rows: TrainingSet) -> Array:
    offsets = 0.0 if rows.offsets is None else rows.offsets
    return answers(model, raw_scores(model, rows.table) + offsets)


def _spreads(model: Model, rows: TrainingSet) -> Array:
    own = model.spread_model
    return np.ones(1) if own is None else answers(own, raw_scores(own, rows.table))
