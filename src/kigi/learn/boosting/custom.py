"""A loss that the user gives as a function `(y, raw) -> (gradient, hessian)`.

Such a function does not say what the loss is, which held-out rows must know. So a row's loss is
worked out as the integral of its gradient, from the score that would suit its target best.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.histogram.gradients import FROM_PYTHON
from kigi.learn.boosting.losses import LEAST_HESSIAN, LogLoss, Loss, newton_start
from kigi.learn.boosting.targets import LossTargets

LossFunction = Callable[[Array, Array], tuple[Any, Any]]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_GRID = np.linspace(0, 1, 257)  # Quantiles of the target, between which the best score is a line.
_SURE = 9.0  # Log-odds at which a class's loss is as good as 0.
_FLAT = 1e-5  # Of a row's first gradient. A count of 0 has no best score, but gets near enough.
_DOUBLINGS = 60


class CustomLoss(Loss):
    """For a quantity. The score itself is the prediction."""

    name, kernel = "custom", FROM_PYTHON

    def __init__(self, function: LossFunction | str) -> None:
        if isinstance(function, str):
            raise InputError("losses.not_saved")
        self.function = function

    def derivatives(self, raw: Array, target: Array, threads: int = 1) -> tuple[Array, Array]:
        both = self._call(raw, target)
        for part, values in zip(("gradient", "hessian"), both, strict=True):
            if not (is_finite := np.isfinite(values)).all():
                output, row = np.argwhere(~is_finite)[0]
                found = {"value": values[output, row], "y": target[row], "raw": raw[output, row]}
                raise InputError("losses.not_finite", part=part, **found)
        return both

    def gradient(self, raw: Array, target: Array) -> Array:
        return self.derivatives(raw, target)[0]

    def hessian(self, raw: Array, target: Array) -> Array:
        return self.derivatives(raw, target)[1].clip(0)

    def value(self, raw: Array, target: Array) -> Array:
        best = self._best_scores(target)
        way, total = raw - best, np.zeros(len(target))
        with np.errstate(all="ignore"):
            for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
                total += weight * (self._call(best + node * way, target)[0] * way).sum(axis=0)
        return np.where(np.isfinite(total), total, np.inf)

    def start(self, targets: LossTargets) -> Array:
        return self.start_beside_offsets(targets)

    def start_beside_offsets(self, targets: LossTargets) -> Array:
        offsets = np.zeros((1, len(targets.values))) if targets.offsets is None else targets.offsets
        constant = self._best_constant(targets, offsets)
        hessians = self.derivatives(offsets + constant[:, np.newaxis], targets.values)[1]
        self._usual_hessian = targets.mean(hessians.clip(0).mean(axis=0))
        if not self._usual_hessian > 0:
            raise InputError("losses.no_hessian")
        return constant

    def hessian_unit(self, targets: LossTargets) -> float:
        self.start(targets)
        return self._usual_hessian

    def min_hessian(self, start: Array) -> float:
        return LEAST_HESSIAN * self._usual_hessian

    @property
    def predicts_target(self) -> bool:
        """Whether the best score is the target itself, and not its logarithm, say."""
        return bool(np.allclose(self._best, self._grid, 0, 1e-2 * np.ptp(self._grid)))

    def _call(self, raw: Array, target: Array) -> tuple[Array, Array]:
        """The function sees rows × classes, and may change its copies as it likes."""
        given = raw[0].copy() if len(raw) == 1 else raw.T.copy("F")
        try:
            result = self.function(target.copy(), given)
        except Exception as error:
            raise InputError("losses.raised", error=f"{type(error).__name__}: {error}") from error
        try:
            gradient, hessian = (np.asarray(part, np.float64) for part in result)
        except (TypeError, ValueError):
            raise InputError("losses.not_a_pair", kind=type(result).__name__) from None
        for part, values in (("gradient", gradient), ("hessian", hessian)):
            if values.shape != given.shape:
                raise InputError("losses.shape", part=part, found=values.shape, shape=given.shape)
        return gradient.T.reshape(raw.shape), hessian.T.reshape(raw.shape)

    def _best_constant(self, targets: LossTargets, offsets: Array) -> Array:
        """Where the mean gradient is 0. The hessian may be no guide to how far that is."""
        from scipy.optimize import brentq

        self._grid = np.unique(targets.on_sample(lambda y, _: np.quantile(y, _GRID)))
        first, bend = (targets.mean(own[0]) for own in self.derivatives(offsets, targets.values))

        def slope(constant: float) -> float:
            with np.errstate(all="ignore"):
                gradients = self._call(offsets + constant, targets.values)[0][0]
            is_sane = np.abs(gradients) < 1e200  # Any other has gone much too far.
            return targets.mean(np.where(is_sane, gradients, -np.sign(first) * 1e200))

        near, far, self._constant = 0.0, -first / (bend if bend > 0 else 1.0), 0.0
        for _ in range(_DOUBLINGS * bool(first)):
            if abs(found := slope(far) / first) < 1e-12:
                self._constant = far
                break
            if found < 0:
                self._constant = brentq(slope, near, far, xtol=1e-300, rtol=1e-12, disp=False)
                break
            near, far = far, 2 * far
        return np.array([self._constant])

    def _best_scores(self, target: Array) -> Array:
        return np.interp(target, self._grid, self._best)[np.newaxis]

    @cached_property
    def _best(self) -> Array:
        """For each target of the grid: strides double until one is too long, and then halve."""
        grid, near = self._grid, np.full((1, len(self._grid)), self._constant)
        with np.errstate(all="ignore"):
            first = self._call(near, grid)[0]
            far, stride = np.full(near.shape, np.nan), -np.sign(first) * 1e-3
            for _ in range(2 * _DOUBLINGS):
                tried = np.where(np.isnan(far), near + stride, (near + far) / 2)
                is_short = self._call(tried, grid)[0] / first > _FLAT
                near, far = np.where(is_short, tried, near), np.where(is_short, far, tried)
                stride *= 2
        return np.where(np.isnan(far), self._constant, near)[0]


class CustomClassLoss(CustomLoss, LogLoss):
    """The target is a class's position, and the scores are those of log loss."""

    def __init__(self, function: LossFunction | str, like: LogLoss) -> None:
        super().__init__(function)
        self._like = like
        self.link, self.n_classes, self.n_outputs = like.link, like.n_classes, like.n_outputs

    def hessian_unit(self, targets: LossTargets) -> float:
        return 1.0

    def _best_constant(self, targets: LossTargets, offsets: Array) -> Array:
        return newton_start(self, targets, self._like.start_beside_offsets(targets), offsets)

    def _best_scores(self, target: Array) -> Array:
        if self.n_outputs == 1:
            return _SURE * (2.0 * target[np.newaxis] - 1)
        return _SURE * (target == np.arange(self.n_outputs)[:, np.newaxis])
