"""One calendar's series, from their histories to what is learned and its backtest."""

import numpy as np

from kigi.arrays import Array
from kigi.forecast.backtest import Origins, Replay, backtest, choose_origins, training_origins
from kigi.forecast.correction import Correction, fit_correction, prior_correction, scaled_errors
from kigi.forecast.effects.dates import Dates
from kigi.forecast.effects.fit import fit_effects
from kigi.forecast.intervals import Spread, fit_spread
from kigi.forecast.model import Learned, Tested
from kigi.forecast.series.histories import Histories
from kigi.forecast.windows import seasons_of
from kigi.kernels.smoothing.window import OTHER_READING

_HALF_LIFE, _LEAST_SPAN = 0.5, 40
# With so many in the backtest, the intervals need no earlier errors: with effects, and without.
_HELD_OUT_ORIGINS, _AMPLE_ORIGINS = 20, 100
_FITTED_WINDOW = 1.08  # The effects were fitted to all of the last window, which looks the calmer.


def learn(
    histories: Histories, dates: Dates, horizon: int, coverage: float, seed: int
) -> tuple[Learned, Tested]:
    """A first model learns up to a cutoff and is tested after it. The second learns from all."""
    count, timeline = len(histories), dates.timeline
    seasons = seasons_of(timeline, int(histories.sums(~np.isnan(histories.values)).max()))
    effects = fit_effects(histories, dates, seasons, seed)
    origins, prior = (
        choose_origins(histories, seasons, horizon),
        prior_correction(timeline.per_year),
    )
    spread = fit_spread(np.zeros((0, horizon)), np.zeros((0, horizon)), coverage)
    if not len(origins.series):
        learned = Learned(seasons, effects, prior, spread)
        return learned, backtest(histories, origins, learned, horizon, None)
    past = histories.cut(np.arange(count), np.full(count, origins.cutoff))
    early_effects = fit_effects(past, dates, seasons, seed)
    del past
    sample = training_origins(origins, count, horizon)
    replay = Replay(histories, sample, early_effects, seasons, horizon)
    early, correction = (
        _correction(replay, sample, prior, now, seed)
        for now in (origins.cutoff, int(histories.ends.max()))
    )
    is_whole = len(sample.series) == len(origins.series)
    first = Learned(seasons, early_effects, early, spread)
    tested = backtest(histories, origins, first, horizon, replay if is_whole else None)
    spread = _spread(replay, sample, prior, first, coverage, int(histories.ends.max()))
    return Learned(seasons, effects, correction, spread), tested


def _correction(
    replay: Replay, origins: Origins, prior: Correction, now: int, seed: int
) -> Correction:
    """From the outcomes up to `now`."""
    errors = scaled_errors(replay.adjusted - prior.applied(replay.windows), replay.windows)
    targets, weights = _recency(replay, origins, now)
    errors[targets > now] = np.nan
    is_held_out = origins.positions >= now - 0.2 * origins.span
    return fit_correction(prior, replay.windows, errors, weights, is_held_out, seed)


def _spread(
    replay: Replay, origins: Origins, prior: Correction, first: Learned, coverage: float, now: int
) -> Spread:
    is_tested, windows = origins.positions >= origins.cutoff, replay.windows
    forecasts = np.where(
        is_tested[:, None], *(c.applied(windows) for c in (first.correction, prior))
    )
    errors = scaled_errors(replay.adjusted - forecasts, windows)
    # A slump would widen the bounds for years. Those of the dates in it are widened anyway.
    errors[replay.in_slumps() | (windows[:, OTHER_READING] != 0)] = np.nan
    effects, widening = first.effects, 1.0
    has_causes = bool(effects.trees or effects.labels) or effects.yearly is not None
    if is_tested.sum() >= (_HELD_OUT_ORIGINS if has_causes else _AMPLE_ORIGINS):
        errors[~is_tested], widening = np.nan, _FITTED_WINDOW if has_causes else 1.0
    spread = fit_spread(errors, _recency(replay, origins, now)[1], coverage)
    return Spread(spread.reach * widening, spread.growth)


def _recency(replay: Replay, origins: Origins, now: int) -> tuple[Array, Array]:
    """Each outcome's position, and its weight. The middle of the span counts half as much."""
    targets = origins.positions[:, None] + np.arange(1, replay.actual.shape[1] + 1)
    ages = np.clip(now - targets, 0, origins.span)
    return targets, 0.5 ** (ages / (_HALF_LIFE * max(origins.span, _LEAST_SPAN)))
