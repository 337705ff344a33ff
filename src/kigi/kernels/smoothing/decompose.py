"""Levels and seasons of whole series, which lie end to end, each from one bound to the next."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel
from kigi.kernels.smoothing.seasons import LEAST_CYCLES, centred_trend, fill_gaps, find_profile
from kigi.kernels.smoothing.shocks import find_shocks


@inlined
def _on_line(sums: Array, t: int) -> float:
    total = max(sums[0], 1e-6)
    middle, mean = sums[1] / total, sums[3] / total
    spread = sums[2] - middle * sums[1]
    return mean + ((sums[4] - middle * sums[3]) / spread * (t - middle) if spread > 1 else 0.0)


@kernel
def local_baselines(
    values: Array, bounds: Array, phases: Array, length: int, reach: int, is_relative: bool,
    work: Array, out: Array,
) -> None:  # fmt: skip
    """A line through the values within `reach` steps, times or plus the series' fixed season."""
    season, totals, sums = work[0], work[1], work[2]
    for series in range(len(bounds) - 1):
        first, n = bounds[series], bounds[series + 1] - bounds[series]
        season[:length] = 1.0 if is_relative else 0.0
        for again in range(2):
            sums[:5] = 0.0
            for t in range(-reach, n):
                for u, sign in ((t + reach, 1.0), (t - reach - 1, -1.0)):
                    if 0 <= u < n and not math.isnan(values[first + u]):
                        effect = season[phases[first + u]]
                        weight = sign * (effect if is_relative else 1.0)
                        value = sign * (values[first + u] - (0.0 if is_relative else effect))
                        sums[0] += weight
                        sums[1] += weight * u
                        sums[2] += weight * u * u
                        sums[3] += value
                        sums[4] += value * u
                if t >= 0:
                    level, effect = _on_line(sums, t), season[phases[first + t]]
                    if is_relative:  # Half of the mean at least, so that it stays above zero.
                        out[first + t] = max(level, sums[3] / max(2 * sums[0], 1e-6)) * effect
                    else:
                        out[first + t] = level + effect
            if again or length == 1 or n < 2.5 * length:
                break
            season[:length], totals[:length] = 0.0, 1e-300
            for t in range(first, first + n):
                if not math.isnan(values[t]):
                    season[phases[t]] += values[t] if is_relative else values[t] - out[t]
                    totals[phases[t]] += out[t] if is_relative else 1.0
            for slot in range(length):
                season[slot] /= totals[slot]


@kernel
def normal_equations(
    terms: Array, target: Array, weights: Array, bounds: Array, grams: Array, moments: Array
) -> None:
    """For each series, of terms × rows."""
    for series in range(len(bounds) - 1):
        rows = slice(bounds[series], bounds[series + 1])
        y, w = target[rows], weights[rows]
        for i in range(len(terms)):
            first, total = terms[i, rows], 0.0
            for t in range(len(w)):
                total += w[t] * first[t] * y[t]
            moments[series, i] = total
            for j in range(i + 1):
                second, total = terms[j, rows], 0.0
                for t in range(len(w)):
                    total += w[t] * first[t] * second[t]
                grams[series, i, j] = grams[series, j, i] = total


@kernel
def centred_trends(values: Array, bounds: Array, length: int, filled: Array, out: Array) -> None:
    """NaN for a series that is too short to show the season."""
    for series in range(len(bounds) - 1):
        rows, n = slice(bounds[series], bounds[series + 1]), bounds[series + 1] - bounds[series]
        out[rows] = math.nan
        if n >= max(LEAST_CYCLES * length, length + 3):
            fill_gaps(values[rows], n, filled)
            centred_trend(filled, n, length, out[rows])


@kernel
def find_profiles(
    deviations: Array, bounds: Array, phases: Array, memory: float, is_sparse: Array, work: Array,
    out: Array,
) -> None:  # fmt: skip
    for series in range(len(bounds) - 1):
        rows, n = slice(bounds[series], bounds[series + 1]), bounds[series + 1] - bounds[series]
        length, profile = out.shape[1], out[series]
        if n > length:
            find_profile(
                deviations[rows], phases[rows], n, length, memory, is_sparse[series], profile, work
            )


@kernel
def mark_shocks(
    values: Array, logs: Array, bounds: Array, longest: int, work: Array, odd: Array
) -> None:
    for series in range(len(bounds) - 1):
        rows, n = slice(bounds[series], bounds[series + 1]), bounds[series + 1] - bounds[series]
        if n > longest:
            find_shocks(values[rows], logs[rows], n, 1, longest, odd[rows], work[0], work[1])


@kernel
def fading_means(values: Array, bounds: Array, gain: float, out: Array) -> None:
    """Of the values before each, from 0 at a series' start."""
    for series in range(len(bounds) - 1):
        mean = 0.0
        for t in range(bounds[series], bounds[series + 1]):
            out[t] = mean
            mean += gain * (values[t] - mean)
