"""Each window's own forecast: its seasons, on a smoothed level and a damped trend."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kigi.arrays import Array
from kigi.forecast.seasons import seasonal_effects
from kigi.forecast.windows import Windows, decay_weights, row_means, winsorized, zeroed
from kigi.kernels.linear.smoothing import smooth

SMOOTHED_WIDTH = 200
ERROR_MEMORY = 0.985
_DRIFT_MEMORY = 0.99
_TEMPERING = 0.3  # At 1, the settings would be weighted by their likelihoods.
_SLOPE_SHRINKAGE, _SLOPE_STANDARD_ERRORS = 0.35, 3
_TINY = 1e-12
# The slope's gain as a share of the level's, the damping, and whether to start with the drift.
_TRENDS = ((0, 1, 0), (0, 1, 1), (0.03, 0.98, 1), (0.1, 0.95, 1), (0.25, 0.9, 1), (0.6, 0.8, 1))
_SETTINGS = np.array([
    (gain, gain * share, damping, drifts)
    for gain in (0.03, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 1.0)
    for share, damping, drifts in _TRENDS
]).T.copy()  # fmt: skip


@dataclass(frozen=True, eq=False)
class Baseline:
    """Each array has a row a window, and one column or one for each step ahead."""

    adjusted: Windows  # Without the seasons.
    seasonal: Array
    level: Array
    rise: Array
    drift: Array  # The slope of a line through the window.
    error: Array  # The mean error one step ahead,
    effective_count: Array  # and how many errors that is worth.

    @property
    def forecast(self) -> Array:
        return self.level + self.rise + self.seasonal


def baseline_of(windows: Windows) -> Baseline:
    seasonal = np.zeros((len(windows.values), windows.horizon))
    for season in windows.seasons:
        effects = seasonal_effects(windows, season)
        windows = windows.less(effects[:, : windows.width])
        seasonal += effects[:, windows.width :]
    recent = _without_spikes(windows)
    drift, steps = _drift(recent), np.arange(1, windows.horizon + 1)
    levels, slopes, losses = np.empty((3, len(recent), _SETTINGS.shape[1]))
    # On sparse values, absolute errors would reward following each zero and each rare sale.
    squared = windows.is_sparse
    smooth(recent, drift[:, 0].copy(), squared, _SETTINGS, ERROR_MEMORY, levels, slopes, losses)
    n_errors = np.count_nonzero(~np.isnan(recent), axis=1, keepdims=True) - 1
    effective_count = np.maximum((1 - ERROR_MEMORY**n_errors) / (1 - ERROR_MEMORY), 1)
    errors = (losses / effective_count) ** np.where(squared, 0.5, 1)[:, None] + _TINY
    weights = (errors.min(axis=1, keepdims=True) / errors) ** (_TEMPERING * effective_count)
    level, error = row_means(levels, weights), row_means(errors, weights)
    weights /= weights.sum(axis=1, keepdims=True)
    rise = (weights * slopes) @ _damped_steps(windows.horizon)
    # A slope that the level_noise of the level could explain is pulled toward half of the drift.
    level_noise = error * (weights * _SETTINGS[0]).sum(axis=1, keepdims=True)
    shrinkage = _SLOPE_SHRINKAGE * np.minimum(
        1, (_SLOPE_STANDARD_ERRORS * level_noise / (np.abs(drift) + _TINY)) ** 2
    )
    rise += shrinkage * (drift * steps / 2 - rise)
    rise *= np.minimum(1, n_errors / 3)  # Two or three values always look like a trend.
    return Baseline(windows, seasonal, level, rise, drift, error, effective_count)


@lru_cache(maxsize=1)
def _damped_steps(horizon: int) -> Array:
    """Settings × steps ahead: how far a slope of 1 has risen."""
    return np.cumsum(_SETTINGS[2][:, None] ** np.arange(1, horizon + 1), axis=1)


def _without_spikes(windows: Windows) -> Array:
    """The recent values. The last stays as it is, since it may be the start of a new level."""
    values = windows.values[:, -SMOOTHED_WIDTH:].copy()
    if windows.width > 2:
        interpolated, inner = windows.interpolated[:, -SMOOTHED_WIDTH:], values[:, 1:-1]
        before, after = interpolated[:, :-2], interpolated[:, 2:]
        low, high = np.minimum(before, after), np.maximum(before, after)
        jumps = (
            winsorized(inner - before, windows.is_sparse),
            winsorized(inner - after, windows.is_sparse),
        )
        # A spike jumps too far from both of its neighbours, and a change of level from only one.
        low = np.minimum(low, np.minimum(before + jumps[0], after + jumps[1]))
        high = np.maximum(high, np.maximum(before + jumps[0], after + jumps[1]))
        inner[:] = np.where(np.isnan(before), inner, np.clip(inner, low, high))
    return values


def _drift(values: Array) -> Array:
    weights = decay_weights(values.shape[1], _DRIFT_MEMORY)
    steps = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    steps -= row_means(steps, weights)
    spread = np.maximum(row_means(steps**2, weights), _TINY)
    return row_means(steps * (zeroed(values) - values[:, -1:]), weights) / spread
