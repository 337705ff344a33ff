"""A classifier's SHAP values as changes in a probability, which is what people can picture."""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from kigi.arrays import Array
from kigi.model.model import Model

_STEPS = 16  # Along the way from the average row. Signs and shares hardly change beyond this.


def probability_parts(
    model: Model, bases: Array, shap: Array, position: int
) -> tuple[Array, Array]:
    """A class's probability for an average row, and rows × columns of changes in it.

    They add up to each row's own probability. `bases` are rows × outputs, and `shap` is
    rows × columns × outputs.
    """
    if model.link == "identity":
        return bases[:, position], shap[:, :, position]
    raw = bases + shap.sum(axis=1)
    pushes = np.einsum("rck,rk->rc", shap, output_weights(model, bases, raw, position))
    start, end = (_log_odds(model, scores, position) for scores in (bases, raw))
    ups, downs = pushes.clip(0), (-pushes).clip(0)
    up, down = ups.sum(axis=1), downs.sum(axis=1)
    before, after = expit(start), expit(end)
    # What the two sides cancel of each other depends on which comes first. Taking the lesser
    # keeps every running total between 0 and 1, in whatever order the columns are listed.
    above = expit(start + up) - np.maximum(before, after)
    below = np.minimum(before, after) - expit(start - down)
    cancelled = np.minimum(above, below).clip(0)
    rise, fall = (after - before).clip(0) + cancelled, (before - after).clip(0) + cancelled
    return before, _shared(rise, ups) - _shared(fall, downs)


def mean_sizes(model: Model, bases: Array, shap: Array) -> Array:
    """Columns × outputs: how far each column moves each probability, on average."""
    parts = (probability_parts(model, bases, shap, k)[1] for k in range(model.n_outputs))
    return np.column_stack([np.abs(own).sum(axis=0) for own in parts]) / max(1, len(shap))


def output_weights(model: Model, bases: Array, raw: Array, position: int) -> Array:
    """Rows × outputs: what a step in each output adds to a class's log-odds."""
    if model.link == "logistic":  # The first class's log-odds is minus the second's.
        return np.full(raw.shape, 2.0 * position - 1)
    weights = np.zeros(raw.shape)
    for share in (np.arange(_STEPS) + 0.5) / _STEPS:  # Rivals count as far as they are likely.
        scores = bases + share * (raw - bases)
        scores[:, position] = -np.inf
        weights -= softmax(scores, axis=1) / _STEPS
    weights[:, position] = 1
    return weights


def _log_odds(model: Model, raw: Array, position: int) -> Array:
    if model.link == "logistic":
        return (2 * position - 1) * raw[:, 0]
    return raw[:, position] - logsumexp(np.delete(raw, position, axis=1), axis=1)


def _shared(totals: Array, sizes: Array) -> Array:
    sums = sizes.sum(axis=1, keepdims=True)
    return totals[:, np.newaxis] * sizes / np.where(sums > 0, sums, 1)
