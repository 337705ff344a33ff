"""How finely gradients and hessians are rounded: the quickest way that loses nothing of note."""

import numpy as np

from kigi.kernels.histogram.packing import Precision
from kigi.learn.boosting.losses import LogLoss, Loss, Tweedie, UnitHessianLoss
from kigi.learn.boosting.targets import LossTargets

_FEW_ROWS = 2000  # Adding so few rows twice costs little beside scoring their histograms.
_FEW_QUANTITIES = 50_000  # Up to here, a weight of 2 gives just what a repeated row would.
_LEAST_SPREAD = 5e-3  # The mean distance from the mean, beside the largest.
_LEAST_SHARE = 1e-3  # A class rarer than this needs fine units for its hessians.


def precision_for(loss: Loss, training: LossTargets, is_reweighted: bool) -> Precision:
    if loss.has_unit_hessian and training.weights is None and not is_reweighted:
        return "counted"
    return "coarse" if _can_be_coarse(loss, training) else "fine"


def _can_be_coarse(loss: Loss, training: LossTargets) -> bool:
    """Whether an ordinary row's derivatives are still many units where the largest just fits."""
    if loss.name == "custom":  # Its derivatives may be of any sizes.
        return False
    if training.count <= (_FEW_ROWS if isinstance(loss, LogLoss) else _FEW_QUANTITIES):
        return False
    evenness = training.mean_weight() / (training.heaviest() or 1.0)
    if isinstance(loss, LogLoss):
        return evenness * loss.shares(training).min() >= _LEAST_SHARE
    if not loss.is_pointwise:  # Each group's gradients are scaled to one size.
        return evenness >= _LEAST_SPREAD * 10
    if not isinstance(loss, UnitHessianLoss | Tweedie):  # The target may say nothing of them.
        return False
    center, (least, most) = training.mean(is_weighted=False), training.range()
    distance = training.mean(np.abs(training.values - center), is_weighted=False)
    return evenness * distance > _LEAST_SPREAD * max(most - center, center - least)
