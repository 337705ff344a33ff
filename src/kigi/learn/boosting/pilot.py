"""A short, coarse booster that tells which columns gain."""

from copy import copy

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
from kigi.learn.boosting.losses import LogLoss, Loss, SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.training import TrainingSet
from kigi.learn.vector.booster import booster_type

_BINS, _LEAF_ROWS, _FEWEST_ROUNDS = 32, 8, 3


def column_gains(
    rows: TrainingSet, loss: Loss, n_trees: int, seed: int, leaves: int = 8,
    column_share: float = 0.3, ignored: Array | None = None,
) -> Array:  # fmt: skip
    """Each column's total gain on some local rows. Many classes get up to twice `n_trees`."""
    loss = loss if loss.is_pointwise else SquaredError()  # A sample has no whole groups.
    settings = BoostSettings(
        rounds=max(_FEWEST_ROUNDS, 2 * n_trees // (1 + loss.trees_per_round)), learning_rate=0.3,
        max_leaf_nodes=leaves, min_samples_leaf=_LEAF_ROWS, column_share=column_share,
        l2_regularization=float(isinstance(loss, LogLoss)) / loss.n_outputs, seed=seed,
    )  # fmt: skip
    mapper = choose_bins(rows.table, _BINS, _LEAF_ROWS, 1, ignored=ignored)
    weights = None if rows.weights is None else rows.weights / rows.weights.mean()
    bins = bin_tables(mapper, [rows.table], 1)
    binned = BinnedData(mapper, bins, rows.target, weights, offsets=rows.offsets)
    booster = booster_type(loss)(binned, slice(None), slice(0), copy(loss), settings)
    trees = booster.run(lambda _: None, EarlyStopping()).trees(1.0)
    return np.bincount(*trees.split_gains(), len(rows.table.schema))
