"""A seasonal profile: the mean distance from the trend at each point of a cycle."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import apart, subkernel

LEAST_CYCLES = 1.25
CAUTION = 1.8  # Two years, or rare sales, often agree by chance.
OUTLIER = 4.0  # Times the mean distance between one cycle and the profile.


@subkernel
def fill_gaps(values: Array, n: int, filled: Array) -> None:
    """With straight lines. The ends take the nearest value."""
    last = -1
    for t in range(n):
        if not math.isnan(values[t]):
            for u in range(last + 1, t):
                slope = 0.0 if last < 0 else (values[t] - values[last]) / (t - last)
                filled[u] = values[t] - slope * (t - u)
            filled[t], last = values[t], t
    for t in range(last + 1, n):
        filled[t] = 0.0 if last < 0 else values[last]


@subkernel
def centred_trend(filled: Array, n: int, length: int, trend: Array) -> None:
    """The moving average of one cycle, carried on in a straight line where it cannot be centred."""
    first, total = length // 2, 0.0
    last = n - 1 - first
    for t in range(2 * first):
        total += filled[t]
    for t in range(first, last + 1):
        total += filled[t + first]
        ends = (filled[t - first] + filled[t + first]) / 2 if length % 2 == 0 else 0.0
        trend[t] = (total - ends) / length
        total -= filled[t - first]
    span = min(length, last - first)
    early = (trend[first + span] - trend[first]) / max(span, 1)
    late = (trend[last] - trend[last - span]) / max(span, 1)
    for t in range(first):
        trend[t] = trend[first] - early * (first - t)
        trend[last + 1 + t] = trend[last] + late * (t + 1)


@subkernel
def split_band(values: Array, n: int, reach: int, band: Array) -> float:
    """Move what varies within `reach` steps from circular `values` to `band`. Returns its power."""
    power = 0.0
    for t in range(n):
        before = values[t - reach if t >= reach else t - reach + n]
        after = values[t + reach if t + reach < n else t + reach - n]
        band[t] = values[t] if reach == 0 else (2 * values[t] - before - after) / 4
        power += band[t] * band[t]
    for t in range(n):
        values[t] -= band[t]
    return power / n


@apart
def find_profile(
    deviations: Array, phases: Array, n: int, length: int, memory: float, is_sparse: bool,
    profile: Array, work: Array,
) -> None:  # fmt: skip
    """Each cycle counts `memory` times as much as the next.

    Of the fine and the broad parts of the profile, the share is kept that the differences between
    cycles cannot account for. So a series with no season gets almost none.
    """
    means, totals, squares, scatter = work[0], work[1], work[2], work[3]
    fading, limit = memory ** (1 / length), math.inf
    for slot in range(length):
        profile[slot] = 0.0
    for _ in range(2):  # The second time, outliers count for less.
        for slot in range(length):
            means[slot], totals[slot], squares[slot] = 0.0, 1e-12, 0.0
        weight, size, count = 1.0, 0.0, 0
        for t in range(n - 1, -1, -1):
            slot, weight = phases[t], weight * fading
            if not math.isnan(deviations[t]):
                share = weight * min(1.0, limit / (abs(deviations[t] - profile[slot]) + 1e-12))
                means[slot] += share * deviations[t]
                totals[slot] += share
                squares[slot] += share * share
        for slot in range(length):
            profile[slot] = means[slot] / totals[slot]
        weight = 1.0
        for t in range(n - 1, -1, -1):
            scatter[t], weight = 0.0, weight * fading
            if not math.isnan(deviations[t]):
                scatter[t] = (deviations[t] - profile[phases[t]]) * math.sqrt(weight)
                size, count = size + abs(deviations[t] - profile[phases[t]]), count + 1
        if is_sparse:
            break
        limit = OUTLIER * size / max(count, 1) + 1e-12
    mean, kept, freedom = 0.0, 0.0, 1e-9
    for slot in range(length):
        share = squares[slot] / (totals[slot] * totals[slot])  # Of the variance of one value.
        mean, kept = mean + profile[slot] / length, kept + share / length
        freedom += totals[slot] * (1 - share)
    for slot in range(length):
        means[slot], profile[slot] = profile[slot] - mean, 0.0
    caution = CAUTION if is_sparse or (length > 200 and n < 3 * length) else 1.0
    for level in range(12):
        reach = 2**level if 4 * 2**level <= length else 0
        noise = split_band(scatter, n, reach, totals) * n / freedom * kept
        power = split_band(means, length, reach, totals)
        for slot in range(length):
            profile[slot] += totals[slot] * max(0.0, 1 - caution * noise / (power + 1e-300))
        if reach == 0:
            break
