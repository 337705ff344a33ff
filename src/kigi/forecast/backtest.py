"""Forecasts from earlier dates, each by a model that knows nothing after its origin."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_opening

from kigi.arrays import Array
from kigi.forecast.effects.effects import Effects
from kigi.forecast.model import Learned, Tested
from kigi.forecast.series.histories import Histories
from kigi.forecast.windows import Seasons, baselines, is_learnable, series_blocks
from kigi.learn.progress import progress_listener

_MOST_ORIGINS, _LEAST_ORIGINS = 160, 7  # Of one series.
_TRAINING_ORIGINS, _MOST_STEPS = (700, 4000), 200_000  # Of them all.
_FIRST_ORIGIN = 2
_TESTED_SHARE = 0.3
_SLUMP_STEPS = 3
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Origins:
    """Past dates of each series, in the order of the series."""

    series: Array
    positions: Array
    cutoff: int  # The backtest's model learns up to here, and is tested from here on.
    span: int

    def take(self, rows: Array) -> "Origins":
        return Origins(self.series[rows], self.positions[rows], self.cutoff, self.span)


def choose_origins(histories: Histories, seasons: Seasons, horizon: int) -> Origins:
    """Spread over the recent dates that have a value. Long seasons need a wider net."""
    count, sizes = len(histories), histories.sizes
    longest, cycle = max([horizon, *seasons.all]), min(seasons.all, default=1)
    span = _MOST_ORIGINS if longest <= 24 else max(3 * _MOST_ORIGINS, 2 * longest, 10 * horizon)
    earliest = np.maximum(_FIRST_ORIGIN, np.minimum(2 * cycle, sizes // 2))
    spans = np.clip(sizes - 1 - earliest, 0, span)[:, None]
    each = min(_MOST_ORIGINS, _budget(count, horizon) // count)
    each = max(each, _LEAST_ORIGINS)
    # Uneven steps, so that the origins do not all fall on one weekday.
    jitter = np.arange(count * each).reshape(count, each) * _GOLDEN % 1
    ages = ((np.arange(each) + jitter) * np.maximum(spans / each, 1)).astype(np.int64)
    ages = np.where(spans <= each, np.arange(each), ages) + 1
    series, slots = np.nonzero((ages <= spans) & (np.diff(ages, prepend=0) > 0))
    ages = ages[series, slots]
    has_value = ~np.isnan(histories.values[histories.bounds[series + 1] - 1 - ages])
    cutoffs = (histories.ends - np.ceil(_TESTED_SHARE * spans[:, 0]))[sizes > 0]
    cutoff = np.quantile(cutoffs, 0.5, weights=sizes[sizes > 0], method="inverted_cdf")
    origins = Origins(series, histories.ends[series] - ages, int(cutoff), int(spans.max()))
    return origins.take(has_value)


def _budget(count: int, horizon: int) -> int:
    return min(int(np.clip(_LEAST_ORIGINS * count, *_TRAINING_ORIGINS)), _MOST_STEPS // horizon)


def training_origins(origins: Origins, count: int, horizon: int) -> Origins:
    """Those of a sample of the series."""
    most = _budget(count, horizon)
    return origins.take(origins.series % min(count, len(origins.series) // (most + 1) + 1) == 0)


class Replay:
    """Some series as they looked from earlier dates."""

    def __init__(
        self, histories: Histories, origins: Origins, effects: Effects, seasons: Seasons,
        horizon: int,
    ) -> None:  # fmt: skip
        self.series, self.origins = origins.series, origins.positions
        some, self._own = np.unique(self.series, return_inverse=True)
        most = origins.span + seasons.width + 1
        self._part = part = histories.cut(some, histories.ends[some], most)
        self._last = part.bounds[self._own + 1] - 1
        self._at = self._last - (part.ends[self._own] - self.origins)
        adjusted, total, _ = effects.adjusted(part, some)
        timeline = effects.dates.timeline
        self.windows = baselines(
            part, adjusted, self._own, self.origins, timeline, seasons, horizon
        )
        rows = self._at[:, None] + np.arange(1, horizon + 1)
        is_past, rows = rows <= self._last[:, None], np.minimum(rows, self._last[:, None])
        self.effects, self._rows = total[rows], rows
        self._adjusted, self._calendar = adjusted, (timeline, seasons)
        self.actual, self.adjusted = (
            np.where(is_past, values[rows], np.nan) for values in (part.values, adjusted)
        )

    def in_slumps(self) -> Array:
        """Which outcomes lie in a shock of several steps, as the last date sees it."""
        part, odd = self._part, np.zeros(len(self._part.values), bool)
        baselines(part, self._adjusted, np.arange(len(part)), part.ends, *self._calendar, 1, odd)
        return binary_opening(odd, np.ones(_SLUMP_STEPS))[self._rows]

    def forecasts(self, learned: Learned) -> Array:
        gaps = np.zeros(len(self.series), np.int64)
        return learned.bands(self.windows, self.series, gaps, self.effects)[0]

    def naive(self, length: int) -> Array:
        """The seasonal-naive forecast: the latest value at the same point of the cycle."""
        values, first = self._part.values, self._part.bounds[self._own, None]
        rows = self._at[:, None] - length + 1 + np.arange(self.actual.shape[1]) % length
        for _ in range(10):
            if not (is_gap := (rows >= first) & np.isnan(values[np.maximum(rows, 0)])).any():
                break
            rows -= length * is_gap
        naive = np.where(rows >= first, values[np.maximum(rows, 0)], np.nan)
        return np.where(np.isnan(naive), values[self._at, None], naive)


def backtest(
    histories: Histories, origins: Origins, learned: Learned, horizon: int, known: Replay | None
) -> Tested:
    """`known` is the replay of all the origins, if that has been made already."""
    count, seasons = len(histories), learned.seasons
    length = min((n for n in seasons.all if is_learnable(n, histories.sizes.max())), default=1)
    tested = Tested(
        np.zeros((count, 3)), np.zeros((3, horizon)), np.zeros(count, np.int64),
        np.full((count, 2, horizon), np.nan),
    )  # fmt: skip
    origins = origins.take(origins.positions >= origins.cutoff)
    steps_each = max(horizon * len(origins.series) // count, seasons.width // 4)
    for block in [np.arange(count)] if known else series_blocks(count, steps_each):
        some = origins.take((origins.series >= block[0]) & (origins.series <= block[-1]))
        if len(some.series):
            replay = known or Replay(histories, some, learned.effects, seasons, horizon)
            _score(replay, replay.forecasts(learned), length, origins.cutoff, tested)
        progress_listener.get()(int(block[-1]) + 1, count)
    return tested


def _score(replay: Replay, forecasts: Array, length: int, cutoff: int, tested: Tested) -> None:
    actual, series = replay.actual, replay.series
    counts = ~np.isnan(actual) & (replay.origins >= cutoff)[:, None]
    errors = (np.where(counts, np.abs(actual - f), 0) for f in (forecasts, replay.naive(length)))
    sums = np.stack([counts, *errors])
    np.add.at(tested.scores, series, sums.sum(axis=2).T)
    tested.by_step[:] += sums.sum(axis=1)
    # The example is the latest of the origins that have the most outcomes.
    order = np.lexsort((replay.origins, counts.sum(axis=1), series))
    best = order[np.diff(series[order], append=-1) != 0]
    best = best[counts[best].any(axis=1)]
    tested.origins[series[best]] = replay.origins[best]
    tested.examples[series[best]] = np.stack([forecasts[best], actual[best]], axis=1)
