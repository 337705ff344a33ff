"""Exponential smoothing under many settings at once, weighted by how well each has done."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import apart, subkernel

SMOOTHED = 200  # So many of the last values.
ERROR_MEMORY = 0.985
LEVEL_GAINS = (0.03, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 1.0)
# Each goes with each of six trends. The first is flat, and the others start with the drift.
SLOPE_GAINS = (0.0, 0.0, 0.03, 0.1, 0.25, 0.6)
DAMPINGS = (1.0, 1.0, 0.98, 0.95, 0.9, 0.8)
SPARSE_GAIN = 0.25  # One rare sale says little.
N_TRENDS = 6
N_SETTINGS = 48


@subkernel
def find_drift(filled: Array, first: int, n: int) -> float:
    """The slope of a line through the values, of which the recent ones weigh more."""
    weight, total, sum_t, sum_tt, sum_y, sum_ty = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for age in range(n - first):
        rise = filled[n - 1] - filled[n - 1 - age]
        total, sum_t, sum_tt = total + weight, sum_t + weight * age, sum_tt + weight * age * age
        sum_y, sum_ty = sum_y + weight * rise, sum_ty + weight * age * rise
        weight *= 1 - 2 / max(SMOOTHED, n - first)
    return (total * sum_ty - sum_t * sum_y) / max(total * sum_tt - sum_t * sum_t, 1e-12)


@apart
def smooth(
    values: Array, first: int, n: int, drift: float, is_sparse: bool, tempering: float,
    slopes: Array, work: Array,
) -> tuple[float, float, float, float]:  # fmt: skip
    """Returns the level, its gain, the usual error one step ahead, and how many errors that is
    worth. `slopes` gets each trend's part of the slope. A missing value is stepped over."""
    level, slope, loss = work[0], work[1], work[2]
    level_gain, slope_gain, damping = work[3], work[4], work[5]
    while math.isnan(values[first]):
        first += 1
    for i in range(N_SETTINGS):
        level_gain[i] = LEVEL_GAINS[i // N_TRENDS] * (SPARSE_GAIN if is_sparse else 1.0)
        damping[i] = DAMPINGS[i % N_TRENDS]
        slope_gain[i] = level_gain[i] * SLOPE_GAINS[i % N_TRENDS]
        level[i], slope[i], loss[i] = values[first], drift if i % N_TRENDS > 0 else 0.0, 0.0
    if is_sparse:  # The first value of rare sales says little, and is seldom a zero.
        start = 0.0
        for t in range(first, n):
            start += 0.0 if math.isnan(values[t]) else values[t] / (n - first)
        for i in range(N_SETTINGS):
            level[i] = start
    count = 0.0
    for t in range(first + 1, n):
        value = values[t]
        if math.isnan(value):
            for i in range(N_SETTINGS):
                slope[i] *= damping[i]
                level[i] += slope[i]
            continue
        count = ERROR_MEMORY * count + 1
        for i in range(N_SETTINGS):
            step = slope[i] * damping[i]
            miss = value - level[i] - step
            level[i] += step + level_gain[i] * miss
            slope[i] = step + slope_gain[i] * miss
            # On sparse values, absolute errors would reward following each zero and each sale.
            loss[i] = ERROR_MEMORY * loss[i] + (miss * miss if is_sparse else abs(miss))
    count, least, total = max(count, 1.0), math.inf, 0.0
    for i in range(N_SETTINGS):
        loss[i] = (math.sqrt(loss[i] / count) if is_sparse else loss[i] / count) + 1e-12
        least = min(least, loss[i])
    for i in range(N_SETTINGS):
        damping[i] = (least / loss[i]) ** (tempering * count)
        total += damping[i]
    for i in range(N_TRENDS):
        slopes[i] = 0.0
    mean, gain, error = 0.0, 0.0, 0.0
    for i in range(N_SETTINGS):
        weight = damping[i] / total
        slopes[i % N_TRENDS] += weight * slope[i]
        mean, gain = mean + weight * level[i], gain + weight * level_gain[i]
        error += weight * loss[i]
    return mean, gain, error, count


@subkernel
def damped_rise(slopes: Array, steps: int) -> float:
    rise = 0.0
    for i in range(N_TRENDS):
        rate = DAMPINGS[i]
        rise += slopes[i] * (steps if rate == 1 else rate * (1 - rate**steps) / (1 - rate))
    return rise
