"""Offsets, for the steps of a fit that read only the target."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.training import TrainingSet


def without_offsets(data: TrainingSet, loss: Loss) -> TrainingSet:
    """The target and the weights that pose the same problem, if the loss has any."""
    if data.offsets is None:
        return data
    if not loss.absorbs_offsets:
        return replace(data, offsets=None)
    target, weights = loss.absorbed(data.target, data.weights, data.offsets[:, 0])
    if weights is not None:
        weights = weights / data.comm.mean(weights)
    return replace(data, target=target, weights=weights, offsets=None)


def screened_target(data: TrainingSet, loss: Loss) -> Array:
    """A count is absurd only if its rate is too, as one claim in a day's exposure is not."""
    if data.offsets is None or data.classes is not None or data.target_names:
        return data.target
    offsets = data.offsets[:, 0]
    if loss.link != "exp":
        return data.target - offsets
    return data.target / np.exp(offsets - data.comm.mean(offsets)).clip(1)
