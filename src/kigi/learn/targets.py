"""The training targets, as the kernels of CART and C4.5 take them."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact import gains
from kigi.kernels.exact.gains import Targets
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion

_CRITERIA = {
    "squared_error": gains.SQUARED_ERROR,
    "absolute_error": gains.ABSOLUTE_ERROR,
    "gini": gains.GINI,
    "entropy": gains.ENTROPY,
}


def in_order_of_target(data: TrainingSet) -> tuple[TrainingSet, Array]:
    """The rows as absolute error needs them, and each one's new position."""
    order = np.argsort(data.target, kind="stable")
    return data.take(order), np.argsort(order)


def targets_of(data: TrainingSet, criterion: Criterion, scales: Array | None = None) -> Targets:
    """Several targets are divided by their `scales`, and then their squared errors are averaged."""
    unused = table = np.empty(0)
    if criterion == "entropy" and data.weights is None:
        counts = np.arange(data.n_rows + 1.0)
        table = counts * np.log2(counts.clip(1))
    targets = Targets(
        criterion=_CRITERIA[criterion],
        quantity=np.ascontiguousarray(
            data.target[:, 0] if data.target_names else data.target, float
        ),
        class_of=unused.astype(np.int32) if data.classes is None else data.target,
        weight=unused if data.weights is None else data.weights,
        x_log_x=table,
    )
    if not (count := len(data.target_names)):
        return targets
    factors = np.full(count, count**-0.5) / (1 if scales is None else scales)
    quantities = np.ascontiguousarray(data.target)
    return targets._replace(criterion=gains.SEVERAL_TARGETS, quantities=quantities, factors=factors)
