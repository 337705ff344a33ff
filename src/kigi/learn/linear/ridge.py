"""A linear fit to any of boosting's losses, by Newton's method with a ridge penalty."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.linear.ridge import (
    cholesky,
    combinations,
    gram_matrix,
    products,
    solve_factored,
    solve_ridge,
)
from kigi.learn.boosting.losses import Loss, SquaredError

_MOST_STEPS = 8  # Trees correct the fit, so it need not be exact.
_CLOSE_ENOUGH = 2e-3  # A step that takes less than this share off the loss is the last.
_MOST_QUICK_STEPS = 12


def scores(coefficients: Array, design: Array) -> Array:
    """Outputs × rows, from outputs × terms and terms × rows."""
    return np.einsum("ot,tr->or", coefficients, design)


def hessians(loss: Loss, raw: Array, target: Array) -> Array:
    """The loss's own, or for a loss with corners those of a parabola that touches it."""
    if loss.leaf_quantile is None:
        return loss.hessian(raw, target)
    errors = np.abs(target - raw)
    floor = 0.1 * (np.median(errors) or errors.mean() or 1.0)
    return np.maximum(np.abs(loss.gradient(raw, target)), 1e-300) / np.maximum(errors, floor)


class Ridge:
    """The first term of `design` is the constant 1. Each fit goes on from the last."""

    def __init__(
        self, design: Array, target: Array, weights: Array | None, loss: Loss, start: Array,
        offsets: Array | None = None,
    ) -> None:  # fmt: skip
        """`start` holds the coefficients of the first terms to begin from, one row an output."""
        self.design, self.target, self.loss = design, target, loss
        self.coefficients = np.pad(start, ((0, 0), (0, len(design) - start.shape[1])))
        self._raw = self._scores(self.coefficients) + (0.0 if offsets is None else offsets)
        self._weights = np.ones(len(target)) if weights is None else weights
        self._weights = self._weights / self._weights.sum()
        self._grams = self._gram_matrices()
        self.mean_hessian = float(self._grams[:, 0, 0].mean())

    def fit(self, penalty: Array) -> Array:
        """Lower the mean loss plus half of `penalty` × coefficient² for each term."""
        is_quadratic = isinstance(self.loss, SquaredError)
        cost = self._cost(self.coefficients, self._raw, penalty)
        for _ in range(_MOST_STEPS):
            before, cost = cost, self._descend(self._newton_step(penalty), penalty, cost)
            if is_quadratic or not before - cost > _CLOSE_ENOUGH * before:
                break
            self._grams = self._gram_matrices()
        return self.coefficients

    def _gram_matrices(self) -> Array:
        weighted = hessians(self.loss, self._raw, self.target) * self._weights
        return np.array([gram_matrix(self.design, weights) for weights in weighted])

    def _scores(self, coefficients: Array) -> Array:
        return scores(coefficients, self.design)

    def _newton_step(self, penalty: Array) -> Array:
        """Each output's step, as if the others stood still."""
        residuals = -self.loss.gradient(self._raw, self.target) * self._weights
        slopes = np.einsum("or,tr->ot", residuals, self.design) - penalty * self.coefficients
        pairs = zip(self._grams, slopes, strict=True)
        return np.array([solve_ridge(gram, penalty, slope) for gram, slope in pairs])

    def _descend(self, step: Array, penalty: Array, cost: float) -> float:
        """Take as much of the step as helps, and return the new cost."""
        change = self._scores(step)
        for share in (1.0, 0.5, 0.2, 0.05, 0.005):
            coefficients, raw = self.coefficients + share * step, self._raw + share * change
            if (tried := self._cost(coefficients, raw, penalty)) < cost:
                self.coefficients, self._raw = coefficients, raw
                return tried
        return cost

    def _cost(self, coefficients: Array, raw: Array, penalty: Array) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            misfit = (self.loss.value(raw, self.target) * self._weights).sum()
            return float(misfit / self.loss.value_scale + (penalty * coefficients**2).sum() / 2)


class QuasiNewtonRidge(Ridge):
    """For many terms: L-BFGS, which starts each fit from one Hessian that all outputs share."""

    def fit(self, penalty: Array) -> Array:
        is_quadratic = isinstance(self.loss, SquaredError)
        if not is_quadratic and self.coefficients[:, 1:].any():
            self._grams = self._gram_matrices()
        factor = cholesky(self._grams[0], penalty)
        cost, slope = self._cost(self.coefficients, self._raw, penalty), self._slope(penalty)
        history: list[tuple[Array, Array]] = []
        for _ in range(_MOST_QUICK_STEPS):
            old, before = self.coefficients, cost
            cost = self._descend(-_two_loops(slope, history, factor), penalty, cost)
            if is_quadratic or not before - cost > _CLOSE_ENOUGH * before:
                break
            old_slope, slope = slope, self._slope(penalty)
            moved, turned = self.coefficients - old, slope - old_slope
            history += [(moved, turned)] * bool((moved * turned).sum() > 0)
        return self.coefficients

    def _gram_matrices(self) -> Array:
        weighted = hessians(self.loss, self._raw, self.target).mean(axis=0) * self._weights
        return gram_matrix(self.design, weighted)[np.newaxis]

    def _scores(self, coefficients: Array) -> Array:
        return combinations(coefficients, self.design)

    def _slope(self, penalty: Array) -> Array:
        gradients = self.loss.gradient(self._raw, self.target) * self._weights
        return products(gradients, self.design) + penalty * self.coefficients


def _two_loops(slope: Array, history: list[tuple[Array, Array]], factor: Array) -> Array:
    """The slope over the Hessian, as corrected by how it turned along the steps so far."""
    shares = []
    for moved, turned in reversed(history):
        shares.append((moved * slope).sum() / (moved * turned).sum())
        slope = slope - shares[-1] * turned
    step = solve_factored(factor, slope)
    for (moved, turned), share in zip(history, reversed(shares), strict=True):
        step += (share - (turned * step).sum() / (moved * turned).sum()) * moved
    return step
