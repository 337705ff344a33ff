"""Offsets in a fit: reading them, and keeping them from the steps that must not see them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, numbering_rows
from kigi.features.encode import values_of
from kigi.features.feature import with_features
from kigi.features.offset import Offset, offsets_in
from kigi.learn.boosting.losses import Loss
from kigi.learn.training import TrainingSet
from kigi.model.offsets import encode_offsets
from kigi.table.table import Table

_LARGEST_LOGARITHM = 100  # No exposure is e to this power.


def with_offsets(
    data: TrainingSet, offset: Any, features: Sequence[Offset], loss: Loss
) -> TrainingSet:
    """The sum of `offset`, which is for the caller's rows, and of the columns of `features`."""
    if data.classes is None and (data.target_names or loss.n_outputs > 1):
        raise InputError("losses.offset_outputs")
    if features and (data.table.is_sparse or loss.n_outputs > 1):
        raise InputError("losses.offset_column_shape")
    if loss.link != "exp" and any(own.is_exposure for own in features):
        raise InputError("losses.exposure_loss")
    kept = np.ones(data.n_rows, bool) if data.kept is None else data.kept
    with (data.comm.parent or data.comm).numbering_errors():
        offsets = encode_offsets(0 if offset is None else offset, len(kept), loss.n_outputs)[kept]
        with numbering_rows(lambda row: np.flatnonzero(kept)[row]):
            for feature in features:
                offsets[:, 0] += values_of(feature, data.table.values)
    if loss.link == "exp" and len(large := offsets[np.abs(offsets) > _LARGEST_LOGARITHM]):
        raise InputError("losses.offset_too_large", value=large[0])
    return replace(data, offsets=offsets)


def with_offset_features(data: TrainingSet, features: Sequence[Offset]) -> TrainingSet:
    if not features:
        return data
    added = [values_of(feature, data.table.values) for feature in features]
    means = data.comm.means(np.array(added), data.weights)
    features = [replace(own, mean=float(mean)) for own, mean in zip(features, means, strict=True)]
    values = np.vstack([data.table.values.T, *added]).T
    return replace(data, table=Table(with_features(data.table.schema, features), values))


def with_blank_offset_columns(data: TrainingSet) -> TrainingSet:
    """Trees that split on an exposure would undo its proportion to the prediction."""
    if not (features := offsets_in(data.table.schema)):
        return data
    values = np.array(data.table.values, order="F")
    values[:, [*features, *(own.source for own in features.values())]] = np.nan
    return replace(data, table=Table(data.table.schema, values))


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
