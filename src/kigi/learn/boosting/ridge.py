"""A linear fit to any of boosting's losses, by Newton's method with a ridge penalty."""

import numpy as np

from kigi.kernels.jit import Array
from kigi.kernels.lanes import WIDTH
from kigi.kernels.ridge import add_gram, solve
from kigi.learn.boosting.losses import Loss, SquaredError

_MOST_STEPS = 8
_CLOSE_ENOUGH = 2e-3  # A step that takes less than this share off the loss is the last.


def scores(coefficients: Array, design: Array) -> Array:
    """Outputs × rows, from outputs × terms and terms × rows."""
    return np.einsum("ot,tr->or", coefficients, design)


class Ridge:
    """The first term of `design` is the constant 1. Each fit goes on from the last."""

    def __init__(
        self, design: Array, target: Array, weights: Array | None, loss: Loss, start: Array
    ) -> None:
        """`start` holds the coefficients of the first terms to begin from, one row an output."""
        self.design, self.target, self.loss = design, target, loss
        self.coefficients = np.pad(start, ((0, 0), (0, len(design) - start.shape[1])))
        self._raw = scores(self.coefficients, design)
        self._weights = np.ones(len(target)) if weights is None else weights
        self._weights = self._weights / self._weights.sum()
        self._grams = self._grams_for(loss.curvatures(self._raw, target) * self._weights)
        self.mean_curvature = float(self._grams[:, 0, 0].mean())

    def fit(self, penalty: Array) -> Array:
        """Lower the mean loss plus half of `penalty` × coefficient² for each term."""
        is_quadratic = isinstance(self.loss, SquaredError)
        cost = self._cost(self.coefficients, self._raw, penalty)
        for _ in range(_MOST_STEPS):
            before, cost = cost, self._descend(self._newton_step(penalty), penalty, cost)
            if is_quadratic or not before - cost > _CLOSE_ENOUGH * before:
                break
            curvatures = self.loss.curvatures(self._raw, self.target)
            self._grams = self._grams_for(curvatures * self._weights)
        return self.coefficients

    def _grams_for(self, curvatures: Array) -> Array:
        grams = np.zeros((len(curvatures), len(self.design), len(self.design)))
        for gram, weights in zip(grams, curvatures, strict=True):
            add_gram(self.design, weights, gram, np.empty(len(weights)), np.empty(WIDTH))
        return grams

    def _newton_step(self, penalty: Array) -> Array:
        """Each output's step, as if the others stood still."""
        residuals = self.loss.residuals(self._raw, self.target) * self._weights
        steps = np.einsum("or,tr->ot", residuals, self.design) - penalty * self.coefficients
        steps = np.ascontiguousarray(steps)
        for gram, step in zip(self._grams, steps, strict=True):
            solve(gram + np.diag(penalty), step, np.empty(WIDTH))
        return steps

    def _descend(self, step: Array, penalty: Array, cost: float) -> float:
        """Take as much of the step as helps, and return the new cost."""
        change = scores(step, self.design)
        for share in (1.0, 0.5, 0.2, 0.05, 0.005):
            coefficients, raw = self.coefficients + share * step, self._raw + share * change
            if (tried := self._cost(coefficients, raw, penalty)) < cost:
                self.coefficients, self._raw = coefficients, raw
                return tried
        return cost

    def _cost(self, coefficients: Array, raw: Array, penalty: Array) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            misfit = (self.loss.of_rows(raw, self.target) * self._weights).sum()
            return float(misfit / self.loss.slope_factor + (penalty * coefficients**2).sum() / 2)
