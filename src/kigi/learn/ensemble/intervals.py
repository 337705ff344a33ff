"""Conformal intervals: quantiles of the errors on rows that were held out."""

import numpy as np

from kigi.arrays import Array
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.training import TrainingSet
from kigi.model.model import ErrorQuantiles

# The quantiles that a model keeps: closer together in the tails, where intervals end.
_TAIL = np.concatenate([np.geomspace(1e-6, 0.004, 17), np.arange(1, 20) / 200])
_LEVELS = np.concatenate([_TAIL, np.linspace(0.1, 0.9, 33), 1 - _TAIL[::-1]])
_BAND_ROWS, _MOST_BANDS = 300, 10  # A band of 300 has 15 rows past each end of a 90% interval.


def held_out_errors(rows: TrainingSet, predicted: Array) -> ErrorQuantiles:
    """`predicted` is NaN for the rows that were not held out."""
    sample = held_out_sample(rows, predicted, SAMPLE_ROWS)
    errors = rows.target - predicted
    return rows.comm.on_rows(error_quantiles, sample, predicted, errors, rows.weights)


def held_out_sample(rows: TrainingSet, predicted: Array, most: int) -> Array:
    is_known = ~np.isnan(predicted)
    share = most / rows.count(is_known)
    return np.flatnonzero(is_known & rows.comm.sample_mask(rows.n_rows, share))


def error_quantiles(predicted: Array, errors: Array, weights: Array | None) -> ErrorQuantiles:
    """Errors often grow with the prediction, so rows are banded by it where there are enough."""
    weights = np.ones(len(errors)) if weights is None else weights / weights.max()
    n_bands = min(_MOST_BANDS, max(1, int(_effective_rows(weights)) // _BAND_ROWS))
    edges = np.quantile(predicted, np.arange(1, n_bands) / n_bands)
    band_of = edges.searchsorted(predicted)
    sizes = np.bincount(band_of)
    if (sizes[sizes > 0] < _BAND_ROWS // 3).any():  # Equal predictions have upset the bands.
        band_of[:] = 0
    bands = [band_of == band for band in np.unique(band_of)]
    quantiles = [_quantiles(errors[rows], weights[rows]) for rows in bands]
    middles = [np.median(predicted[rows]) for rows in bands]
    return ErrorQuantiles(np.array(middles), _LEVELS, np.array(quantiles))


def _effective_rows(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _quantiles(errors: Array, weights: Array) -> Array:
    """A new error falls below the kth of n with chance k / (n + 1).

    Past the largest nothing is known, and the tail is taken to thin out exponentially.
    """
    order, count = np.argsort(errors, kind="stable"), _effective_rows(weights / weights.max())
    errors, shares = errors[order], weights[order] / weights.sum()
    levels = ((np.cumsum(shares) - shares / 2) * count + 0.5) / (count + 1)
    scale = (np.abs(errors - np.median(errors)) * shares).sum()
    above = np.log((1 - levels[-1]) / (1 - _LEVELS)).clip(0)
    below = np.log(levels[0] / _LEVELS).clip(0)
    return np.maximum.accumulate(np.interp(_LEVELS, levels, errors) + scale * (above - below))
