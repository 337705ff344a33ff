"""Columns that only repeat an earlier one. Drawn at random, they would share its credit."""

import numpy as np

from kigi.arrays import Array
from kigi.learn.duplicates import first_identical_rows
from kigi.learn.training import TrainingSet


def copied_columns(data: TrainingSet, monotone: Array | None) -> Array:
    """A mask of them. Columns under different constraints are not copies."""
    kinds = data.table.schema.unseen_codes
    on_each_worker = data.comm.on_root(np.vstack, first_identical_rows(data.table.values.T))
    traits = np.vstack([on_each_worker, kinds, kinds if monotone is None else monotone])
    return first_identical_rows(traits.T.astype(np.float64)) != np.arange(len(kinds))
