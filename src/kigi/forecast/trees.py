"""The plain boosters of a forecaster."""

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.model import Model
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

_LEAST_GAIN = 0.01  # Of the held-out loss. Less is as likely luck.


def boosted(
    features: Array, target: Array, weights: Array, loss_name: str, settings: BoostSettings,
    is_held_out: Array | None = None,
) -> Model | None:  # fmt: skip
    """Trees whose scores add up to about 0, or None if the held-out rows do not bear them out."""
    # Short series never wait for these kernels.
    from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
    from kigi.learn.boosting.booster import Booster
    from kigi.learn.boosting.losses import REGRESSION_LOSSES
    from kigi.learn.boosting.stopping import EarlyStopping

    if is_held_out is not None and is_held_out.std() == 0:
        return None
    schema = Schema(tuple(Column(f"x{i}") for i in range(features.shape[1])), named=False)
    table, loss = Table(schema, np.ascontiguousarray(features)), REGRESSION_LOSSES[loss_name]()
    mapper = choose_bins(table, settings.max_bins, settings.min_samples_leaf, 1)
    data = BinnedData(mapper, bin_tables(mapper, [table], 1), target, weights / weights.mean())
    is_held_out = np.zeros(len(target), bool) if is_held_out is None else is_held_out
    training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    booster = Booster(data, training, held_out, loss, settings)
    start = booster.raw[:, held_out].copy()
    result = booster.run(lambda done: None, EarlyStopping())
    if len(held_out):
        before = np.average(loss.value(start, target[held_out]), weights=weights[held_out])
        if result.held_out_losses.min() > (1 - _LEAST_GAIN) * before:
            return None
    return Model(schema, np.zeros(1), result.trees(1.0), criterion="loss")


def tree_scores(model: Model | None, features: Array) -> Array:
    if model is None:
        return np.zeros(len(features))
    from kigi.model.serving.predict import raw_scores

    return raw_scores(model, Table(model.schema, np.ascontiguousarray(features)))[:, 0]
