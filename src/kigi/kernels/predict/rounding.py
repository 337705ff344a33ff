"""Thresholds for values that are float32, or that another library would first round to it."""

import numpy as np

from kigi.arrays import Array


def float32_floor(thresholds: Array) -> Array:
    """Rounded down, a threshold parts float32 values exactly as it did before."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)


def float32_bound(thresholds: Array) -> Array:
    """The largest float64 that is still at most each threshold once rounded to float32."""
    below = float32_floor(thresholds)
    with np.errstate(over="ignore"):
        # Rounding treats infinity as the next power of two.
        ends = np.array([below, np.nextafter(below, np.inf)], np.float64)
        middle = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)
        bound = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isposinf(thresholds), np.inf, bound)
