"""Each window's seasonal profile: its mean distance from the trend at each point of a cycle."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from kigi.arrays import Array
from kigi.forecast.calendar import Season
from kigi.forecast.windows import Windows, row_means, winsorized, zeroed

LEAST_CYCLES = 1.25
# A cycle's weight beside that of the next. Days and weeks are alike for more cycles than years.
_MEMORY, _SHORT_MEMORY, _YEARS = 0.75, 0.85, (4, 12)
_BANDS = 16
_TOO_RARE = 1e-3


def centred_trend(windows: Windows, length: int) -> Array:
    """The moving average of one cycle, carried on in a straight line where it cannot be centred."""
    n_rows, width = windows.values.shape
    sums = np.zeros((n_rows, width + 1))
    np.cumsum(zeroed(windows.interpolated), axis=1, out=sums[:, 1:])
    means = (sums[:, length:] - sums[:, :-length]) / length
    if length % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    rows, last = np.arange(n_rows)[:, None], means.shape[1] - 1
    first = np.minimum(windows.first, last)[:, None]
    span = np.minimum(length, last - first)
    early = (means[rows, first + span] - means[rows, first]) / np.maximum(span, 1)
    late = (means[:, -1:] - means[rows, last - span]) / np.maximum(span, 1)
    wanted = np.arange(width) - length // 2
    nearest = np.clip(wanted, first, last)
    return means[rows, nearest] + (wanted - nearest) * np.where(wanted < nearest, early, late)


def seasonal_effects(windows: Windows, season: Season) -> Array:
    """The season's effect at each column of each window, and on to the horizon."""
    length, slots = season
    cycles = _by_cycle(windows.values - centred_trend(windows, length), season)
    is_known, memory = ~np.isnan(cycles), _MEMORY if length in _YEARS else _SHORT_MEMORY
    count = is_known.sum(axis=1, keepdims=True)
    median = np.take_along_axis(np.sort(cycles, axis=1), count // 2, axis=1)
    # Of two cycles that disagree, nothing says which is the odd one.
    cycles = zeroed(
        np.where(count > 2, median + winsorized(cycles - median, windows.is_sparse), cycles)
    )
    weights = is_known * (memory ** np.arange(cycles.shape[1]))[:, None]
    total = np.maximum(weights.sum(axis=1), 1e-12)
    profile = (weights * cycles).sum(axis=1) / total
    # A weighted mean keeps this share of the variance of one value.
    kept = (weights**2).sum(axis=1) / total**2
    degrees_of_freedom = np.maximum((total * (1 - kept)).mean(axis=1, keepdims=True), 1e-9)
    scatter = np.fft.rfft((cycles - profile[:, None]) * np.sqrt(weights))
    noise = _power(scatter).sum(axis=1) / degrees_of_freedom * kept.mean(axis=1, keepdims=True)
    profile = _without_noise(profile, noise)
    profile *= (windows.width - windows.first >= LEAST_CYCLES * length)[:, None]
    return np.take_along_axis(profile, slots % length, axis=1)


def closed_ahead(windows: Windows) -> Array:
    """The steps ahead at a point of the cycle that is always zero, such as a shop's day off."""
    closed = np.zeros((len(windows.values), windows.horizon), bool)
    if not (windows.values == 0).any():
        return closed
    zeros = 1 - row_means(np.sign(np.abs(windows.values)))
    for season in windows.seasons:
        cycles = _by_cycle(windows.values, season)
        by_chance = zeros ** np.count_nonzero(cycles == 0, axis=1)
        is_closed = ~zeroed(cycles).any(axis=1) & (by_chance < _TOO_RARE)
        ahead = season.slots[:, windows.width :] % season.length
        closed |= np.take_along_axis(is_closed & ((cycles == 0).sum(axis=1) > 2), ahead, axis=1)
    return closed


def _by_cycle(values: Array, season: Season) -> Array:
    """Windows × cycles back from the origin × slots."""
    (n_rows, width), length = values.shape, season.length
    slots = season.slots[:, :width]
    age = np.maximum(slots[:, -1:] - slots, 0) // length
    cycles = np.full((n_rows, age.max() + 1, length), np.nan)
    cycles[np.arange(n_rows)[:, None], age, slots % length] = values
    return cycles


def _without_noise(profile: Array, noise: Array) -> Array:
    """Keep of each harmonic the share that the differences between cycles cannot account for.

    So a smooth yearly wave is smoothed, a holiday that comes every year stays sharp, and a series
    with no season gets almost none.
    """
    length, harmonics = profile.shape[1], np.fft.rfft(profile)
    powers = np.stack([_power(harmonics), noise])[..., 1:]
    power, noise = uniform_filter1d(powers, max(3, length // _BANDS | 1), mode="nearest")
    harmonics[:, 0] = 0
    harmonics[:, 1:] *= np.clip(power - noise, 0, np.abs(power)) / np.maximum(power, 1e-300)
    return np.fft.irfft(harmonics, length)


def _power(harmonics: Array) -> Array:
    return harmonics.real**2 + harmonics.imag**2
