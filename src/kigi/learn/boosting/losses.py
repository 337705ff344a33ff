"""What boosting lowers. Here `raw`, the scores before the link, is outputs × rows."""

import math
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.histogram import gradients as kernels
from kigi.learn.boosting.targets import LossTargets
from kigi.model.model import Link

_LEAST_HESSIAN = 1e-3  # A leaf with less would take a huge step.


class Loss:
    """A loss is a name, the first four methods, and perhaps a link.

    If its hessian can come near 0, Newton's step explodes: set `max_step` and `min_hessian`, or
    extend `UnitHessianLoss`. To offer it as `loss=`, list it in `REGRESSION_LOSSES`, and give the
    trace its sentences, `about_<name>` and `start_<name>`, in `words/rounds.toml`.
    """

    name: str
    link: Link = "identity"
    n_outputs = 1

    def start(self, targets: LossTargets) -> Array:
        """The best constant score for each output."""
        raise NotImplementedError

    def value(self, raw: Array, target: Array) -> Array:
        """Each row's loss."""
        raise NotImplementedError

    def gradient(self, raw: Array, target: Array) -> Array:
        raise NotImplementedError

    def hessian(self, raw: Array, target: Array) -> Array:
        raise NotImplementedError

    value_scale = 1.0  # `value` is this many times the function that `gradient` is the slope of.
    gradient_scale = 1.0  # `gradient` is this many times LightGBM's, whose penalties kigi takes.
    max_step = math.inf  # Newton's step overshoots where the loss is flat.
    leaf_quantile: float | None = None  # If set, a leaf is this quantile of its residuals,
    delta = 0.0  # moved on by their mean distance from it, each cut off at this.
    # A compiled twin of `gradient` and `hessian`, and its one setting, such as a quantile.
    kernel, parameter = kernels.FROM_PYTHON, 0.0

    def min_hessian(self, start: Array) -> float:
        """The least that a leaf may hold."""
        return 0.0

    def before_round(self, raw: Array, targets: LossTargets) -> None:
        """A loss that adapts to its errors sees all rows' scores here."""


class UnitHessianLoss(Loss):
    """For a loss whose true hessian is constant, or no guide to the step, as absolute error's.

    Trees then follow the gradient alone, and `leaf_quantile` can set the size of the step.
    """

    def hessian(self, raw: Array, target: Array) -> Array:
        return np.broadcast_to(1.0, raw.shape)


class SquaredError(UnitHessianLoss):
    name, kernel, value_scale = "squared_error", kernels.SQUARED, 2.0

    def start(self, targets: LossTargets) -> Array:
        return np.clip([targets.mean()], *targets.range())

    def value(self, raw: Array, target: Array) -> Array:
        return np.square(target - raw[0])

    def gradient(self, raw: Array, target: Array) -> Array:
        return raw - target


def _quantile(share: float, values: Array, weights: Array | None) -> float:
    if weights is None:
        return float(np.quantile(values, share, method="averaged_inverted_cdf"))
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


class Quantile(UnitHessianLoss):
    name, kernel = "quantile", kernels.PINBALL

    def __init__(self, quantile: float = 0.5) -> None:
        self.parameter = self.leaf_quantile = float(quantile)

    def start(self, targets: LossTargets) -> Array:
        return np.array([targets.on_sample(partial(_quantile, self.parameter))])

    def value(self, raw: Array, target: Array) -> Array:
        return self.gradient(raw, target)[0] * (raw[0] - target)

    def gradient(self, raw: Array, target: Array) -> Array:
        return ((target < raw) - self.parameter) * (target != raw)


class AbsoluteError(Quantile):
    name, value_scale, gradient_scale = "absolute_error", 2.0, 0.5

    def value(self, raw: Array, target: Array) -> Array:
        return np.abs(target - raw[0])


class Huber(UnitHessianLoss):
    """Squared error up to the `quantile` of each round's errors, and absolute error beyond."""

    name, leaf_quantile = "huber", 0.5

    def __init__(self, quantile: float = 0.9) -> None:
        self.quantile = quantile

    def start(self, targets: LossTargets) -> Array:
        median = targets.on_sample(partial(_quantile, 0.5))
        # Rounds can only be compared under one delta, so `value` keeps the first.
        self.delta = self._first_delta = targets.on_sample(partial(self._delta, raw=median))
        return np.array([median])

    def value(self, raw: Array, target: Array) -> Array:
        errors = np.abs(target - raw[0])
        inner = np.minimum(errors, self._first_delta)
        return inner * (errors - inner / 2)

    def gradient(self, raw: Array, target: Array) -> Array:
        return np.clip(raw - target, -self.delta, self.delta)

    def before_round(self, raw: Array, targets: LossTargets) -> None:
        self.delta = targets.on_sample(self._delta, raw[0])

    def _delta(self, target: Array, weights: Array | None, raw: Array | float) -> float:
        errors = np.abs(target - raw)
        return _quantile(self.quantile, errors, weights) or float(errors.max())


class Poisson(Loss):
    name, link, kernel = "poisson", "exp", kernels.POISSON
    value_scale, max_step = 2.0, 5.0

    def start(self, targets: LossTargets) -> Array:
        return np.log([max(targets.mean(), 1e-300)])

    def value(self, raw: Array, target: Array) -> Array:
        """The deviance."""
        log_target = np.log(np.where(target > 0, target, 1))
        return 2 * (target * (log_target - raw[0] - 1) + np.exp(raw[0]))

    def gradient(self, raw: Array, target: Array) -> Array:
        return np.exp(raw) - target

    def hessian(self, raw: Array, target: Array) -> Array:
        return np.exp(raw)

    def min_hessian(self, start: Array) -> float:
        return _LEAST_HESSIAN * math.exp(start[0])


class LogLoss(Loss):
    """One score a class, through softmax."""

    name, kernel, max_step = "log_loss", kernels.SOFTMAX, 20.0
    link: Link = "softmax"

    def __init__(self, n_classes: int) -> None:
        self.n_classes = self.n_outputs = n_classes
        # The classes' trees all move at once, so each takes a shorter step (Friedman, 2001).
        self.parameter = n_classes / max(1, n_classes - 1)

    def shares(self, targets: LossTargets) -> Array:
        """A class with no training row counts as half a row, which keeps its score finite."""
        totals = targets.class_totals(self.n_classes)
        totals = np.where(totals > 0, totals, totals.sum() / targets.count / 2)
        return totals / totals.sum()

    def start(self, targets: LossTargets) -> Array:
        return np.log(self.shares(targets))

    def value(self, raw: Array, target: Array) -> Array:
        shifted = raw - raw.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - shifted[target, np.arange(len(target))]

    def gradient(self, raw: Array, target: Array) -> Array:
        odds = np.exp(raw - raw.max(axis=0))
        return odds / odds.sum(axis=0) - (target == np.arange(len(raw))[:, np.newaxis])

    def hessian(self, raw: Array, target: Array) -> Array:
        errors = np.abs(self.gradient(raw, target))
        return self.parameter * errors * (1 - errors) + 1e-9

    def min_hessian(self, start: Array) -> float:
        return _LEAST_HESSIAN


class BinaryLogLoss(LogLoss):
    """One score: the log-odds of the second class."""

    link, kernel = "logistic", kernels.LOGISTIC

    def __init__(self) -> None:
        self.n_classes, self.parameter = 2, 1.0

    def start(self, targets: LossTargets) -> Array:
        return np.diff(super().start(targets))

    def value(self, raw: Array, target: Array) -> Array:
        return np.log1p(np.exp(-np.abs(raw[0]))) + np.maximum(raw[0], 0) - raw[0] * target

    def gradient(self, raw: Array, target: Array) -> Array:
        return (1 + np.tanh(raw / 2)) / 2 - target


REGRESSION_LOSSES: dict[str, type[Loss]] = {
    loss.name: loss for loss in (SquaredError, AbsoluteError, Huber, Quantile, Poisson)
}


def regression_loss(name: str, quantile: float | None) -> Loss:
    if quantile and name in ("quantile", "huber"):
        return Quantile(quantile) if name == "quantile" else Huber(quantile)
    return REGRESSION_LOSSES[name]()


def class_loss(n_classes: int) -> Loss:
    return BinaryLogLoss() if n_classes == 2 else LogLoss(n_classes)


def check_counts(target: Array, name: str) -> None:
    """Refuse a target that the Poisson loss has no meaning for."""
    if target.min(initial=0) < 0:
        raise InputError("boost.negative_count", column=name, value=float(target.min()))
