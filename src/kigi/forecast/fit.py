"""One series, from its history to its forecast, interval and backtest."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kigi.arrays import Array
from kigi.forecast.calendar import Season
from kigi.forecast.correction import corrections, recency
from kigi.forecast.features import Features, features_at
from kigi.forecast.histories import History
from kigi.forecast.intervals import half_widths
from kigi.forecast.seasons import LEAST_CYCLES
from kigi.model.forecast import Backtest, SeriesForecast

_MOST_ORIGINS, _MOST_ROWS = 160, 200_000
_FIRST_ORIGIN = 2
_FOLDS, _TESTED_SHARE = 2, 0.3
_LONG_SEASON = 100
_EXACT = 1e-9  # A usual error below this share of the values is only rounding.
_LARGEST_ERROR = 30


@dataclass(frozen=True)
class ForecastSettings:
    horizon: int
    coverage: float = 0.8
    season: int | str | None = "auto"
    seed: int = 0


def forecast_series(history: History, settings: ForecastSettings) -> SeriesForecast:
    # Working in a power of two near the size of the values changes none of their digits.
    unit = 2.0 ** math.frexp(np.nanmax(np.abs(history.values)))[1]
    values, horizon = history.values / unit, settings.horizon
    seasons = _learnable_seasons(history, settings.season)
    origins = _origins(values, seasons, settings)
    features = features_at(values, origins, seasons, history.trading_days, horizon)
    actual = np.append(values, np.full(horizon, np.nan))[features.targets]
    forecasts, tested = walk_forward(features, values, actual, seasons, settings.seed)
    errors = _scaled(actual - forecasts, features)
    spread = half_widths(errors, recency(features, origins[-1]), settings.coverage)
    spread *= _usual_error(features, values)
    bands = np.stack([forecasts[-1], forecasts[-1] - spread, forecasts[-1] + spread])
    naive = _seasonal_naive(values, origins[tested], seasons[0].length if seasons else 1, horizon)
    backtest = _backtest(actual[tested] * unit, forecasts[tested] * unit, naive * unit)
    lengths = tuple(season.length for season in seasons)
    shown = min(len(values), max(4 * horizon, 3 * min(lengths, default=0), 36))
    observed = int(np.count_nonzero(~np.isnan(values)))
    return SeriesForecast(
        history.key, history.frequency, lengths, observed, len(values) - observed, backtest,
        history.values[-shown:].copy(), history.times[-shown - horizon :].copy(),
        _signed_like(bands, values) * unit, history.n_closed,
    )  # fmt: skip


def walk_forward(
    features: Features, values: Array, actual: Array, seasons: list[Season], seed: int
) -> tuple[Array, slice]:
    """Every origin's forecasts, and which origins make up the backtest.

    Those are corrected in folds, by what was known when each fold began. The last origin, whose
    forecast is the one asked for, is a fold of its own.
    """
    last, forecasts = len(features.origins) - 1, features.baseline.copy()
    errors = _scaled(actual - features.baseline, features)
    errors[features.origins < 2 * (seasons[0].length if seasons else 2)] = np.nan
    start = last - math.ceil(_TESTED_SHARE * last)
    for begin, end in pairwise(
        np.unique([*np.linspace(start, last, _FOLDS + 1, dtype=int), last + 1])
    ):
        now, fold = int(features.origins[begin]), slice(begin, end)
        past = values[: now + 1]
        # The median of mostly zeros is zero, and a forecast of it would add up to far too little.
        if np.mean(past[-200:] == 0) < 0.4:
            forecasts[fold] += corrections(features, errors, now, fold, seed)
        forecasts[fold] = _signed_like(forecasts[fold], past)
    return forecasts, slice(start, last)


def _learnable_seasons(history: History, wanted: int | str | None) -> list[Season]:
    seasons = history.seasons
    if wanted != "auto":
        seasons = [Season(int(wanted or 1), np.arange(len(history.times)))]
    count = np.count_nonzero(~np.isnan(history.values))
    return [
        season
        for season in seasons
        if 1 < season.length <= count - 3
        and count >= season.length * (LEAST_CYCLES if season.length < _LONG_SEASON else 1.75)
    ]


def _origins(values: Array, seasons: list[Season], settings: ForecastSettings) -> Array:
    """Recent dates that have a value, ending with the last. Long seasons need a wider net."""
    known = np.flatnonzero(~np.isnan(values))
    cycle = seasons[0].length if seasons else 1
    earliest = min(max(_FIRST_ORIGIN, min(2 * cycle, len(values) // 2)), known[-1])
    most = min(_MOST_ORIGINS, _MOST_ROWS // settings.horizon)
    longest = max([settings.horizon, *(season.length for season in seasons)])
    span = most if longest <= 24 else max(3 * most, 2 * longest, 5 * settings.horizon)
    earlier = known[known >= earliest][-span:-1]
    if len(earlier) >= most:
        earlier = np.sort(np.random.default_rng(settings.seed).choice(earlier, most - 1, False))
    return np.append(earlier, known[-1])


def _scaled(errors: Array, features: Features) -> Array:
    """A window without any noise gives no scale, and its errors are left out."""
    has_scale = features.scale > _EXACT * np.maximum(np.abs(features.baseline), 0.01)
    return np.clip(
        errors / np.where(has_scale, features.scale, np.nan), -_LARGEST_ERROR, _LARGEST_ERROR
    )


def _usual_error(features: Features, values: Array) -> Array:
    """A line fits up to three recent values too well, so their own steps are the least error."""
    if np.count_nonzero(~np.isnan(values[-100:])) > 3:
        return features.scale[-1]
    known = values[~np.isnan(values)][-10:]
    step = np.abs(np.diff(known)).mean() if len(known) > 1 else abs(known[0]) / 8
    return np.maximum(features.scale[-1], step / 2)


def _signed_like(forecasts: Array, values: Array) -> Array:
    """What has never been negative, such as sales, is not forecast to be."""
    return forecasts if (values < 0).any() else np.maximum(forecasts, 0)


def _seasonal_naive(values: Array, origins: Array, length: int, horizon: int) -> Array:
    """The seasonal-naive forecast: the latest value at the same point of the cycle."""
    cycles = np.append(values, np.full(-len(values) % length, np.nan)).reshape(-1, length)
    latest = np.maximum.accumulate(~np.isnan(cycles) * np.arange(len(cycles))[:, None])
    filled = np.take_along_axis(cycles, latest, axis=0).ravel()
    source = origins[:, None] - length + 1 + np.arange(horizon) % length
    naive = np.where(source < 0, np.nan, filled[source])
    return np.where(np.isnan(naive), values[origins, None], naive)


def _backtest(actual: Array, *forecasts: Array) -> Backtest:
    known = ~np.isnan(actual)
    maes = [float(np.abs(actual - f)[known].mean()) if known.any() else math.nan for f in forecasts]
    return Backtest(int(known.sum()), *maes)
