"""The linear part of the effects. A series with little data leans on the others."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.residuals import Residuals
from kigi.kernels.smoothing.decompose import normal_equations

_ROUNDS, _ROUNDS_FROM_COMMON, _VARIANCE_ROUNDS = 4, 2, 8
_OUTLIER, _LARGEST_STEP = 3.0, 1.5
_CAUTION = 2.0  # A term needs about this squared t-statistic to stay.
_NEGLIGIBLE = 1e-4  # Of the noise, as the size of a term's effect.


@dataclass(frozen=True, eq=False)
class Lines:
    common: Array  # A coefficient for each term,
    penalties: Array  # and how hard a series is held to it.
    own: Array  # Series × terms.


def fit_lines(residuals: Residuals, terms: list[Array], pooled: Lines | None = None) -> Lines:
    """Each round is a step of Newton's method. With `pooled`, only each series' own is learned."""
    count, is_gap = len(residuals.histories), np.isnan(residuals.values)
    design = np.empty((len(terms), len(is_gap)))
    for row, term in zip(design, terms, strict=True):
        row[:] = term - residuals.baselines(np.where(is_gap, np.nan, term), False)
    design[np.abs(design) < 1e-9] = 0
    common, penalties = (pooled.common, pooled.penalties) if pooled else np.zeros((2, len(terms)))
    own = np.tile(common, (count, 1))
    for _ in range(_ROUNDS_FROM_COMMON if pooled else _ROUNDS):
        grams, moments, noise = _equations(residuals, terms, design, own)
        if pooled is None:
            sums = grams.sum(axis=0)[None], moments.sum(axis=0)[None]
            common = _solved(*sums, _penalties(*sums, _CAUTION))[0]
        moments -= np.einsum("sij,j->si", grams, common)
        step = common - own
        if pooled or count > 1:
            penalties = penalties if pooled else _penalties(grams, moments, 1.0)
            step += _solved(grams, moments, penalties)
        own += np.clip(step, -_LARGEST_STEP, _LARGEST_STEP) if residuals.is_relative else step
    matters = np.abs(own).max(axis=0) > _NEGLIGIBLE * np.median(noise)
    return Lines((own[0] if count == 1 else common) * matters, penalties, own * matters)


def _equations(
    residuals: Residuals, terms: list[Array], design: Array, coefficients: Array
) -> tuple[Array, Array, Array]:
    """Each series' normal equations, in units of its noise, and that noise."""
    histories, total = residuals.histories, np.zeros(len(residuals.values))
    for column, term in zip(coefficients.T, terms, strict=True):
        total += column.repeat(histories.sizes) * term
    distances, weights = residuals.after(total)
    squares = histories.sums(weights * distances**2) + 1e-18
    noise = np.sqrt(squares / np.maximum(histories.sums(weights > 0) - residuals.length, 1))
    sizes = np.abs(distances) * np.sqrt(weights) + 1e-18
    weights *= np.minimum(1, _OUTLIER * noise.repeat(histories.sizes) / sizes)
    # Neighbours that err together are worth fewer than they are.
    alike = np.clip(histories.sums(weights * distances * np.roll(distances, 1)) / squares, 0, 0.9)
    variances = np.maximum(noise**2, 0.1 * np.median(noise**2)) * (1 + alike) / (1 - alike)
    grams, moments = np.empty((*coefficients.shape, len(terms))), np.empty(coefficients.shape)
    normal_equations(design, distances, weights, histories.bounds, grams, moments)
    moments += np.einsum("sij,sj->si", grams, coefficients)
    return grams / variances[:, None, None], moments / variances[:, None], noise


def _penalties(grams: Array, moments: Array, caution: float) -> Array:
    """A ridge penalty for each term, learned from all the fits (empirical Bayes).

    A term that explains no more than noise would gets a huge one, and drops out.
    """
    least = 1e-9 * np.diagonal(grams, 0, 1, 2).max(axis=0) + 1e-3
    penalties = least + 1
    for _ in range(_VARIANCE_ROUNDS):
        inverses = np.linalg.inv(grams + np.diag(penalties))
        squares = (np.einsum("sij,sj->si", inverses, moments) ** 2).sum(axis=0)
        freedom = np.maximum(1 - penalties * np.diagonal(inverses, 0, 1, 2), 1e-9).sum(axis=0)
        penalties = np.maximum(caution * freedom / (squares + 1e-18), least)
    return penalties


def _solved(grams: Array, moments: Array, penalties: Array) -> Array:
    penalties = np.maximum(penalties, 1e-9 * np.diagonal(grams, 0, 1, 2))
    matrices = grams + penalties[..., None] * np.eye(grams.shape[1])
    return np.linalg.solve(matrices, moments[..., None])[..., 0]
