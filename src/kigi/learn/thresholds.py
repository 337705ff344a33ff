"""Thresholds that read well: what is printed is exactly what is compared."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.thresholds import choose_thresholds
from kigi.table.schema import Schema


def thresholds_between(low: Array, high: Array, features: Array, schema: Schema) -> Array:
    """A threshold with `low <= threshold < high` for each pair of neighbouring values.

    It is the shortest decimal within 1% of the gap from the midpoint. For times it is the last
    whole day up to the midpoint, or failing that the last whole hour, minute or second.
    Where `high` is blank the split is "is missing", whose threshold is infinity.
    """
    thresholds = np.empty(len(features))
    low, high = np.array(low, np.float64), np.array(high, np.float64)
    choose_thresholds(low, high, schema.is_time[features], thresholds)
    return thresholds
