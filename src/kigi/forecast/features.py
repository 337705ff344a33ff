"""A row for each origin and step ahead: the baseline, and how other simple forecasts differ."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kigi.arrays import Array
from kigi.forecast.baseline import ERROR_MEMORY, SMOOTHED_WIDTH, Baseline, baseline_of
from kigi.forecast.calendar import Season
from kigi.forecast.seasons import centred_trend, closed_ahead
from kigi.forecast.windows import Windows, decay_weights, row_means, windows_at, zeroed

_LOG_TEMPERING = 0.25
_GROWTH = 0.25  # Errors are scaled as if they grew with this power of the steps ahead.
_TRENDING = 6  # So many of the first features may count for more or less further ahead.
_MOST_LOG_RISE = np.log(100)  # Growth by a rate stops at this multiple of the largest value.


@dataclass(frozen=True, eq=False)
class Features:
    """Origins × steps ahead. The features have a third axis."""

    origins: Array
    targets: Array  # The position that each row forecasts.
    baseline: Array
    scale: Array  # The size of a usual error, which is the unit of `linear` and of corrections.
    linear: Array
    calendar: Array  # For the trees alone: the steps ahead, and the phase of each season.

    @property
    def has_seasons(self) -> bool:
        return bool(self.calendar.shape[2] > 1)


def features_at(
    values: Array, origins: Array, seasons: list[Season], trading_days: Array, horizon: int
) -> Features:
    steps = np.arange(1, horizon + 1)
    targets, growth = origins[:, None] + steps, steps**_GROWTH
    parts = [
        (*_blended(w), ~closed_ahead(w)) for w in windows_at(values, origins, seasons, horizon)
    ]
    baseline, error, alternatives, is_open = map(np.concatenate, zip(*parts, strict=True))
    del parts
    scale = error * growth
    alternatives /= scale[..., None]
    distance = 1.5 * (np.log(steps) / np.log(max(horizon, 2)) - 0.6)
    trading = (trading_days[targets] - 0.3 * trading_days[origins, None]) / growth[:, None]
    linear = np.concatenate(
        [alternatives, alternatives[..., :_TRENDING] * distance[:, None], trading], axis=2
    )
    phases = [slots[targets] % length for length, slots in seasons]
    calendar = np.stack([targets - origins[:, None], *phases], axis=2)
    return Features(origins, targets, baseline * is_open, scale * is_open, linear, calendar)


def _blended(windows: Windows) -> tuple[Array, Array, Array]:
    """The baseline, its usual error and its alternatives, from the values and from their logs.

    Logs suit growth by a rate. Each window of positive values mixes them in by how well they fit.
    """
    count, rows = len(windows.values), np.flatnonzero(~(windows.values <= 0).any(axis=1))
    windows = windows.with_logs(rows)
    both, recent = baseline_of(windows), windows.values[count:, -SMOOTHED_WIDTH:]
    (forecast, log_forecast), (error, log_error), (alternatives, log_alternatives) = (
        (each[:count], each[count:]) for each in (both.forecast, both.error, _alternatives(both))
    )
    size = row_means(recent, decay_weights(recent.shape[1], ERROR_MEMORY))
    advantage = np.log(error[rows] / log_error) - size
    share = expit(_LOG_TEMPERING * both.effective_count[count:] * advantage)
    ceiling = np.fmax.reduce(recent, axis=1, keepdims=True) + _MOST_LOG_RISE
    grown = np.exp(np.minimum(log_forecast, ceiling))
    error, by_logs = error.repeat(windows.horizon, axis=1), np.zeros_like(forecast)
    by_logs[rows] = grown - forecast[rows]
    forecast[rows] += share * by_logs[rows]
    error[rows] += share * (log_error * grown - error[rows])
    alternatives[rows] += share[..., None] * (
        grown[..., None] * log_alternatives - alternatives[rows]
    )
    return (
        forecast,
        np.maximum(error, 1e-100),
        np.concatenate([alternatives, by_logs[..., None]], axis=2),
    )


def _alternatives(baseline: Baseline) -> Array:
    """What would change with other levels, other trends, and the seasons of the last cycles."""
    windows, level, rise = baseline.adjusted, baseline.level, baseline.rise
    steps, width = np.arange(1, windows.horizon + 1), windows.width
    cycle = max(6, windows.seasons[0].length if windows.seasons else 0)
    alternatives = [
        row_means(windows.values[:, -span:]) - level for span in (1, 3, cycle, 4 * cycle)
    ]
    alternatives += [-rise, baseline.drift * steps - rise, 0.2 * baseline.seasonal]
    for length, _ in windows.seasons:
        leftover = zeroed(windows.values - centred_trend(windows, length))
        cycles, phase = np.divmod(steps - 1, length)
        last = width - length + phase
        before = windows.interpolated[:, max(0, width - length - 3) : width - length]
        gain = row_means(windows.interpolated[:, -before.shape[1] :] - before)
        repeated = zeroed(windows.interpolated[:, last] + gain * (cycles + 1) - level - rise)
        alternatives += [leftover[:, last], leftover[:, np.maximum(last - length, 0)], repeated]
    return np.stack(np.broadcast_arrays(*alternatives), axis=2)
