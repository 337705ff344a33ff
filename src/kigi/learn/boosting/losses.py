"""What boosting lowers. Each loss's derivatives are a few lines of `kernels.boost_gradients`.

Here `raw` is outputs × rows, and `weights` may be None.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kigi.errors import InputError
from kigi.kernels import boost_state as codes
from kigi.kernels.jit import Array
from kigi.learn.team import ALONE, Team
from kigi.model.model import Link

_LEAST_HESSIAN = 1e-3  # A leaf with less would take a wild step.
_HANDFUL, _RARE, _LUCK_A_ROW = 7, 0.02, 0.35


def quantile_of(values: Array, weights: Array | None, share: float) -> float:
    if weights is None:
        return float(np.quantile(values, share, method="averaged_inverted_cdf"))
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


class Loss:
    name: ClassVar[str]
    code: ClassVar[int]
    link: ClassVar[Link] = "identity"
    largest_step: ClassVar[float] = math.inf  # Newton's step overshoots where the loss is flat.
    has_unit_hessian: ClassVar[bool] = True
    slope_factor: ClassVar[float] = 1.0  # `of_rows` falls this many times as fast as `residuals`.
    negligible: ClassVar[float] = 1e-6  # A gain that nobody would notice, beside a constant's loss.
    least_doubt: ClassVar[float] = 0.0  # Bounds the penalty of a linear start from below.
    # Averaging evens out what members overfit, so each keeps this many times its own best rounds.
    overrun: ClassVar[float] = 1.4
    changes_each_round: ClassVar[bool] = False
    n_outputs: int = 1
    parameter: float = 0.0  # The one number that the kernel needs.
    leaf_quantile: float | None = None  # Set where a leaf is a quantile of its residuals.

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        """The best constant score. Where `leaf_quantile` is set, pass a sample and no team."""
        raise NotImplementedError

    def of_rows(self, raw: Array, target: Array) -> Array:
        raise NotImplementedError

    def residuals(self, raw: Array, target: Array) -> Array:
        """The negative gradients."""
        raise NotImplementedError

    def curvatures(self, raw: Array, target: Array) -> Array:
        """The hessians, or for a loss with corners those of a parabola that touches it."""
        errors = np.abs(target - raw)
        floor = 0.1 * (np.median(errors) or errors.mean() or 1.0)
        return np.maximum(np.abs(self.residuals(raw, target)), 1e-300) / np.maximum(errors, floor)

    def luck(self, target: Array, team: Team = ALONE) -> float:
        """The share of a constant's loss on these held-out rows that chance alone may well save."""
        return 0.0

    def gain_factor(self, raw: Array, target: Array) -> float:
        """The gain, G² / H, of a whole step that takes 1 off the loss."""
        if self.leaf_quantile is None:
            return 2 / self.slope_factor
        return float(self.curvatures(raw, target).mean()) * 2 / self.slope_factor

    def prepare_round(self, raw: Array, target: Array, weights: Array | None) -> None:
        """See a sample of the training rows before each round, if `changes_each_round`."""

    def least_hessian(self, base: Array) -> float:
        return 0.0

    def mean(self, raw: Array, target: Array, weights: Array | None, team: Team = ALONE) -> float:
        return team.mean(self.of_rows(raw, target), weights)


class SquaredError(Loss):
    name, code = "squared_error", codes.SQUARED
    slope_factor = 2.0

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        return np.clip([team.mean(target, weights)], team.min(target), team.max(target))

    def of_rows(self, raw: Array, target: Array) -> Array:
        return np.square(target - raw[0])

    def residuals(self, raw: Array, target: Array) -> Array:
        return target - raw

    def curvatures(self, raw: Array, target: Array) -> Array:
        return np.ones(raw.shape)


class Quantile(Loss):
    name, code = "quantile", codes.PINBALL

    def __init__(self, quantile: float = 0.5) -> None:
        self.parameter = self.leaf_quantile = float(quantile)

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        return np.array([quantile_of(target, weights, self.parameter)])

    def of_rows(self, raw: Array, target: Array) -> Array:
        return self.residuals(raw, target)[0] * (target - raw[0])

    def residuals(self, raw: Array, target: Array) -> Array:
        return (self.parameter - (target < raw)) * (target != raw)


class AbsoluteError(Quantile):
    name, slope_factor = "absolute_error", 2.0

    def of_rows(self, raw: Array, target: Array) -> Array:
        return np.abs(target - raw[0])


class Huber(Loss):
    """Squared error up to the `quantile` of each round's errors, and absolute error beyond."""

    name, code, leaf_quantile = "huber", codes.HUBER, 0.5
    changes_each_round = True

    def __init__(self, quantile: float = 0.9) -> None:
        self.quantile = quantile

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        median = quantile_of(target, weights, 0.5)
        self.prepare_round(np.array([[median]]), target, weights)
        self.first_limit = self.parameter  # Rounds can only be compared under one limit.
        return np.array([median])

    def prepare_round(self, raw: Array, target: Array, weights: Array | None) -> None:
        errors = np.abs(target - raw[0])
        self.parameter = quantile_of(errors, weights, self.quantile) or float(errors.max())

    def of_rows(self, raw: Array, target: Array) -> Array:
        errors = np.abs(target - raw[0])
        inner = np.minimum(errors, self.first_limit)
        return inner * (errors - inner / 2)

    def residuals(self, raw: Array, target: Array) -> Array:
        return np.clip(target - raw, -self.parameter, self.parameter)


class Poisson(Loss):
    name, code, link = "poisson", codes.POISSON, "exp"
    largest_step, has_unit_hessian, slope_factor = 5.0, False, 2.0

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        return np.log([max(team.mean(target, weights), 1e-300)])

    def of_rows(self, raw: Array, target: Array) -> Array:
        """The deviance."""
        log_target = np.log(np.where(target > 0, target, 1))
        return 2 * (target * (log_target - raw[0] - 1) + np.exp(raw[0]))

    def residuals(self, raw: Array, target: Array) -> Array:
        return target - np.exp(raw)

    def curvatures(self, raw: Array, target: Array) -> Array:
        return np.exp(raw)

    def least_hessian(self, base: Array) -> float:
        return _LEAST_HESSIAN * math.exp(base[0])


@dataclass
class LogLoss(Loss):
    """One score a class, through softmax."""

    name, code = "log_loss", codes.SOFTMAX
    link: ClassVar[Link] = "softmax"
    largest_step, has_unit_hessian = 20.0, False
    # Classes that can be told apart would be told ever more surely, without end.
    negligible, least_doubt, overrun = 3e-4, 2e-3, 1.1
    n_classes: int

    def __post_init__(self) -> None:
        self.n_outputs = self.n_classes
        # The classes' trees all move at once, so each takes a shorter step (Friedman, 2001).
        self.parameter = self.n_classes / max(1, self.n_classes - 1)

    def shares(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        """A class with no training row counts as half a row, which keeps its score finite."""
        totals = team.class_totals(target, weights, self.n_classes)
        totals = np.where(totals > 0, totals, totals.sum() / team.count(len(target)) / 2)
        return totals / totals.sum()

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        return np.log(self.shares(target, weights, team))

    def of_rows(self, raw: Array, target: Array) -> Array:
        shifted = raw - raw.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - shifted[target, np.arange(len(target))]

    def residuals(self, raw: Array, target: Array) -> Array:
        odds = np.exp(raw - raw.max(axis=0))
        return (target == np.arange(len(raw))[:, np.newaxis]) - odds / odds.sum(axis=0)

    def curvatures(self, raw: Array, target: Array) -> Array:
        errors = np.abs(self.residuals(raw, target))
        return self.parameter * errors * (1 - errors) + 1e-9

    def luck(self, target: Array, team: Team = ALONE) -> float:
        """A few rare rows carry nearly all the loss, and some model will happen to suit them."""
        counts = team.class_totals(target, None, self.n_classes)
        rare = max(1, int(counts.sum() - counts.max()))
        return _LUCK_A_ROW / rare if rare <= min(_HANDFUL, _RARE * counts.sum()) else 0.0

    def least_hessian(self, base: Array) -> float:
        return _LEAST_HESSIAN


class BinaryLogLoss(LogLoss):
    """One score: the log-odds of the second class."""

    code, link = codes.LOGISTIC, "logistic"

    def __init__(self) -> None:
        self.n_classes, self.parameter = 2, 1.0

    def start(self, target: Array, weights: Array | None, team: Team = ALONE) -> Array:
        return np.diff(super().start(target, weights, team))

    def of_rows(self, raw: Array, target: Array) -> Array:
        return np.log1p(np.exp(-np.abs(raw[0]))) + np.maximum(raw[0], 0) - raw[0] * target

    def residuals(self, raw: Array, target: Array) -> Array:
        return target - (1 + np.tanh(raw / 2)) / 2


REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson")


def regression_loss(name: str, quantile: float | None) -> Loss:
    match name:
        case "quantile":
            return Quantile(quantile or 0.5)
        case "huber":
            return Huber(quantile or 0.9)
    return {"squared_error": SquaredError, "absolute_error": AbsoluteError, "poisson": Poisson}[
        name
    ]()


def class_loss(n_classes: int) -> Loss:
    return BinaryLogLoss() if n_classes == 2 else LogLoss(n_classes)


def check_counts(target: Array, name: str) -> None:
    """Refuse a target that the Poisson loss has no meaning for."""
    if target.min(initial=0) < 0:
        raise InputError("boost.negative_count", column=name, value=float(target.min()))
