"""The linear part of the effects. A series with little data leans on the others."""

from collections.abc import Iterable

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.leftovers import Leftovers
from kigi.kernels.smoothing.decompose import normal_equations

_ROUNDS, _VARIANCE_ROUNDS = 4, 8
_OUTLIER = 3.0
_CAUTION = 2.0  # A term needs about this squared t-statistic to stay.
_NEGLIGIBLE = 1e-4  # Of the noise, as the size of a term's effect.
_SAMPLED_SERIES = 300


def fit_lines(leftovers: Leftovers, terms: list[Array]) -> Array:
    """Series × terms, and a last row for a new series. Each round is a step of Newton's method."""
    histories, count = leftovers.histories, len(terms)
    owners, is_gap = histories.owners, np.isnan(leftovers.values)
    design = np.empty((count, len(owners)), np.float32)
    for row, term in zip(design, terms, strict=True):
        row[:] = term - leftovers.baselines(np.where(is_gap, np.nan, term), False)
    design[np.abs(design) < 1e-9] = 0
    coefficients = np.zeros((len(histories) + 1, count))
    grams, moments = np.empty((len(histories), count, count)), np.empty((len(histories), count))
    for _ in range(_ROUNDS):
        distances, weights = leftovers.after(_summed(coefficients, owners, terms))
        totals = np.maximum(histories.sums(weights > 0) - leftovers.length, 1)
        squares = histories.sums(weights * distances**2) + 1e-18
        noise = np.sqrt(squares / totals)
        weights *= np.minimum(
            1, _OUTLIER * noise[owners] / (np.abs(distances) * weights**0.5 + 1e-18)
        )
        # Neighbours that err together are worth fewer than they are.
        alike = np.clip(
            histories.sums(weights * distances * np.roll(distances, 1)) / squares, 0, 0.9
        )
        variances = np.maximum(noise**2, 0.1 * np.median(noise**2)) * (1 + alike) / (1 - alike)
        normal_equations(design, distances, weights, histories.bounds, grams, moments)
        moments += np.einsum("sij,sj->si", grams, coefficients[:-1])
        grams /= variances[:, None, None]
        moments /= variances[:, None]
        common = _shrunk(grams.sum(axis=0)[None], moments.sum(axis=0)[None], _CAUTION)[0]
        updated = np.tile(common, (len(coefficients), 1))
        if len(histories) > 1:
            updated[:-1] += _shrunk(grams, moments - np.einsum("sij,j->si", grams, common))
        sizes = np.abs(design[:, :: len(owners) // 10_000 | 1]).max(axis=1)
        step = updated - coefficients
        coefficients += np.clip(step, -1.5, 1.5) if leftovers.is_relative else step
    return coefficients * (
        np.abs(coefficients).max(axis=0) * np.maximum(sizes, 1) > _NEGLIGIBLE * np.median(noise)
    )


def _summed(coefficients: Array, owners: Array, terms: Iterable[Array]) -> Array:
    total = np.zeros(len(owners))
    for column, term in zip(coefficients.T, terms, strict=True):
        if column.any():
            total += column[owners] * term
    return total


def _shrunk(grams: Array, moments: Array, caution: float = 1.0) -> Array:
    """Ridge fits whose penalty for each term is learned from them all (empirical Bayes).

    A term that explains no more than noise would gets a huge penalty, and drops out.
    """
    sample = slice(None, None, len(grams) // _SAMPLED_SERIES + 1)
    least = 1e-9 * np.diagonal(grams, 0, 1, 2).max(axis=0) + 1e-3
    penalties = least + 1
    for _ in range(_VARIANCE_ROUNDS):
        inverses = np.linalg.inv(grams[sample] + np.diag(penalties))
        coefficients = np.einsum("sij,sj->si", inverses, moments[sample])
        freedom = np.maximum(1 - penalties * np.diagonal(inverses, 0, 1, 2), 1e-9).sum(axis=0)
        penalties = np.maximum(caution * freedom / ((coefficients**2).sum(axis=0) + 1e-18), least)
    return np.linalg.solve(grams + np.diag(penalties), moments[..., None])[..., 0]
