"""What boosting lowers. Here `raw`, the scores before the link, is outputs × rows."""

import math
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.histogram import gradients as kernels
from kigi.learn.boosting.targets import LossTargets
from kigi.model.model import Link

LEAST_HESSIAN = 1e-3  # A leaf with less would take a huge step.
_MOST_STEPS = 30
_ROWS_FOR_DELTA = 10_000  # They settle it to a per cent, and it is found again in every round.

Weighted = tuple[Array, Array | None]  # Targets and their weights.


class Loss:
    """A loss is a name, the first four methods, and perhaps a link.

    If its hessian can come near 0, Newton's step explodes: set `max_step` and `min_hessian`, or
    extend `UnitHessianLoss`. To offer it as `loss=`, list it in `REGRESSION_LOSSES`, and give the
    trace its sentences, `about_<name>` and `start_<name>`, in `words/rounds.toml`.
    """

    name: str
    link: Link = "identity"
    n_outputs = 1
    quantiles: tuple[float, ...] = ()  # If the outputs are quantiles, their levels.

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

    @property
    def trees_per_round(self) -> int:
        return self.n_outputs

    @property
    def has_unit_hessian(self) -> bool:
        return isinstance(self, UnitHessianLoss)

    def min_hessian(self, start: Array) -> float:
        """The least that a leaf may hold."""
        return 0.0

    def before_round(self, raw: Array, targets: LossTargets) -> None:
        """A loss that adapts to its errors sees all rows' scores here."""

    def check(self, target: Array, name: str) -> None:
        """Refuse a target for which the loss has no meaning."""

    def derivatives(self, raw: Array, target: Array, threads: int = 1) -> tuple[Array, Array]:
        return self.gradient(raw, target), self.hessian(raw, target)

    def hessian_unit(self, targets: LossTargets) -> float:
        """What the L2 penalty of one row is, where the loss may have any scale."""
        return 1.0

    is_pointwise = True  # If not, rows have no loss of their own, and `value` is never called.

    def mean_values(self, scores: Array, targets: LossTargets) -> list[float]:
        """The loss of these rows, under each of several outputs × rows of scores."""
        count, n_outputs, n_rows = scores.shape
        abreast = scores.transpose(1, 0, 2).reshape(n_outputs, -1)
        losses = self.value(abreast, np.concatenate([targets.values] * count))
        return targets.means(losses.reshape(count, n_rows))

    absorbs_offsets = False

    def absorbed(self, target: Array, weights: Array | None, offsets: Array) -> Weighted:
        """If it `absorbs_offsets`: the targets and weights that pose this problem without them."""
        return target - offsets, weights

    def start_beside_offsets(self, targets: LossTargets) -> Array:
        """`start`, for rows that may have offsets."""
        if targets.offsets is None:
            return self.start(targets)
        if self.absorbs_offsets:
            return self.start(targets.absorbed(self.absorbed))
        guess = self.start(targets) - targets.means(targets.offsets)
        return newton_start(self, targets, guess, targets.offsets)


class UnitHessianLoss(Loss):
    """For a loss whose true hessian is constant, or no guide to the step, as absolute error's.

    Trees then follow the gradient alone, and `leaf_quantile` can set the size of the step.
    """

    absorbs_offsets = True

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

    name, kernel, leaf_quantile = "huber", kernels.HUBER, 0.5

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
        self.delta = targets.on_sample(self._delta, raw[0], most=_ROWS_FOR_DELTA)
        self.parameter = self.delta

    def _delta(self, target: Array, weights: Array | None, raw: Array | float) -> float:
        errors = np.abs(target - raw)
        return _quantile(self.quantile, errors, weights) or float(errors.max())


class Tweedie(Loss):
    """For amounts whose variance grows as this power of their mean. The score is its logarithm."""

    name, kernel, value_scale, max_step = "tweedie", kernels.TWEEDIE, 2.0, 5.0
    link: Link = "exp"
    absorbs_offsets = True

    def __init__(self, power: float = 1.5) -> None:
        self.parameter = self.power = float(power)

    def start(self, targets: LossTargets) -> Array:
        return np.log([max(targets.mean(), 1e-300)])

    def value(self, raw: Array, target: Array) -> Array:
        """The deviance."""
        rising, falling = 2 - self.power, self.power - 1
        predicted, found = self._terms(raw[0], target)
        return 2 * (predicted / rising + (found - target**rising / rising) / falling)

    def gradient(self, raw: Array, target: Array) -> Array:
        return np.subtract(*self._terms(raw, target))

    def hessian(self, raw: Array, target: Array) -> Array:
        """Above a power of 2 the first term is left out, as it is negative."""
        predicted, found = self._terms(raw, target)
        return max(0, 2 - self.power) * predicted + (self.power - 1) * found

    def min_hessian(self, start: Array) -> float:
        return LEAST_HESSIAN * math.exp((2 - self.power) * start[0])

    def absorbed(self, target: Array, weights: Array | None, offsets: Array) -> Weighted:
        own = np.exp((2 - self.power) * offsets)
        return target * np.exp(-offsets), own if weights is None else own * weights

    def check(self, target: Array, name: str) -> None:
        if (lowest := float(target.min(initial=1))) < 0:
            raise InputError("losses.negative", column=name, value=lowest, loss=self.name)
        if lowest == 0 and self.power >= 2:
            raise InputError("losses.not_positive", column=name, value=lowest)

    def _terms(self, raw: Array, target: Array) -> tuple[Array, Array]:
        return np.exp((2 - self.power) * raw), target * np.exp((1 - self.power) * raw)


class Poisson(Tweedie):
    name, kernel = "poisson", kernels.POISSON

    def __init__(self) -> None:
        super().__init__(1)

    def value(self, raw: Array, target: Array) -> Array:
        log_target = np.log(np.where(target > 0, target, 1))
        return 2 * (target * (log_target - raw[0] - 1) + np.exp(raw[0]))

    def gradient(self, raw: Array, target: Array) -> Array:
        return np.exp(raw) - target

    def hessian(self, raw: Array, target: Array) -> Array:
        return np.exp(raw)


class Gamma(Tweedie):
    name = "gamma"

    def __init__(self) -> None:
        super().__init__(2)

    def value(self, raw: Array, target: Array) -> Array:
        return 2 * (raw[0] - np.log(target) + target * np.exp(-raw[0]) - 1)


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
        return LEAST_HESSIAN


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


def newton_start(loss: Loss, targets: LossTargets, constant: Array, offsets: Array) -> Array:
    """From a first guess, the best constant to add to the scores of classes."""
    for _ in range(_MOST_STEPS):
        both = loss.derivatives(offsets + constant[:, np.newaxis], targets.values)
        slopes, bends = (np.array(targets.means(own)) for own in both)
        if np.abs(steps := (slopes / bends.clip(1e-12)).clip(-1, 1)).max() < 1e-7:
            break
        constant = constant - steps
    return constant


REGRESSION_LOSSES: dict[str, type[Loss]] = {
    loss.name: loss
    for loss in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Tweedie, Gamma)
}
_BY_POWER: dict[float, type[Loss]] = {0: SquaredError, 1: Poisson, 2: Gamma}


def regression_loss(name: str, quantile: float | None, power: float | None = None) -> Loss:
    if power is not None:
        if name != "tweedie":
            raise InputError("losses.power_alone")
        return _BY_POWER[power]() if power in _BY_POWER else Tweedie(power)
    if quantile and name in ("quantile", "huber"):
        return Quantile(quantile) if name == "quantile" else Huber(quantile)
    return REGRESSION_LOSSES[name]()


def class_loss(n_classes: int) -> LogLoss:
    return BinaryLogLoss() if n_classes == 2 else LogLoss(n_classes)
