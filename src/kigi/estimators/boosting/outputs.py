"""The loss of a boosted regression that has several quantiles or several targets."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from kigi.errors import InputError
from kigi.estimators.parameters import Allowed, named, number
from kigi.learn.boosting.losses import REGRESSION_LOSSES, Loss
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.training import TrainingSet
from kigi.learn.vector.losses import SeveralQuantiles, SeveralTargets
from kigi.table.limits import MAX_TARGETS


def is_several(quantile: Any) -> bool:
    return isinstance(quantile, list | tuple) or getattr(quantile, "ndim", 0) == 1


def levels_of(estimator: Any) -> tuple[float, ...]:
    """Empty unless its `quantile` is a list."""
    quantile = getattr(estimator, "quantile", ())
    return tuple(map(float, quantile)) if is_several(quantile) else ()


def _are_levels(values: Iterable[Any]) -> bool:
    levels = list(values)
    if not 0 < len(levels) <= MAX_TARGETS or not all(map(number(0, 1, "()").accepts, levels)):
        return False
    return all(first < second for first, second in pairwise(levels))


LEVELS = Allowed(named("levels"), lambda value: is_several(value) and _are_levels(value))


def quantiles_loss(estimator: Any, data: TrainingSet) -> Loss:
    if estimator.loss != "quantile":
        raise InputError("vector.needs_quantile_loss", loss=estimator.loss)
    if estimator.power is not None:
        raise InputError("losses.power_alone")
    if data.target_names:
        raise InputError("vector.quantiles_of_targets", count=len(data.target_names))
    if estimator.scoring != "loss" and not callable(estimator.scoring):
        raise InputError("vector.scoring", scoring=estimator.scoring)
    _refuse_settings(estimator)
    return SeveralQuantiles(levels_of(estimator))


def targets_loss(estimator: Any, loss: Loss, data: TrainingSet) -> Loss:
    """`loss` is that of one target."""
    if loss.name not in REGRESSION_LOSSES:
        raise InputError("vector.one_target", what="loss=<function>")
    if estimator.target_transform == "log":
        raise InputError("vector.one_target", what='target_transform="log"')
    _refuse_settings(estimator)
    return SeveralTargets(loss, LossTargets(data.target, data.weights, data.comm))


def _refuse_settings(estimator: Any) -> None:
    """These are in the units of one output's gradient, and a tree grows on a mixture."""
    for name in ("l1_regularization", "min_split_gain"):
        if getattr(estimator, name):
            raise InputError("vector.one_output", what=name)
    if estimator.sampling_method != "uniform":
        raise InputError("vector.one_output", what="sampling_method")
