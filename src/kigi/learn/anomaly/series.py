"""Learn how each column of a time series moves: its cycles, its noise, its pauses."""

from dataclasses import replace

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.features import CalendarPart
from kigi.kernels.runtime.threads import run
from kigi.learn.anomaly.boosters import SPREAD, Grown, Predictors, as_output, gain_shares
from kigi.learn.anomaly.context import FEWEST_KNOWN
from kigi.learn.anomaly.numbers import freedom_of, knee_of, step_of
from kigi.learn.anomaly.passing import ranks
from kigi.learn.boosting.losses import SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.anomaly.checks import DEGREES_OF_FREEDOM, USUAL_SPREADS, Bound, compressed
from kigi.model.anomaly.series import Series, SeriesCheck, Timeline, series_of
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.table.dates.instants import DAY
from kigi.table.schema import Schema
from kigi.table.table import Table

_PROFILE = BoostSettings(
    rounds=100, patience=5, learning_rate=0.25, min_samples_leaf=5, l2_regularization=1.0
)
_SPREAD = replace(SPREAD, rounds=20, max_leaf_nodes=16)
_MOST_ROWS = 50_000  # That trees are grown on.
_WINDOWS = 15, 3  # The short one is for a level that wanders from row to row.
_SHIFT_WINDOWS = 4, 24
_WANDERS = 0.5  # The noise is under this share of all that the calendar leaves.
_FREER = 1.7  # Light tails are lighter still for the error from the nearer of two levels.
_IDLE = 0.75  # A column that holds one value so often, as rainfall does, has no level.
_GIVEN_SHARE = 0.1
_LEAST_STEP = {"day": DAY, "month": 7 * DAY}


def fit_timeline(
    table: Table, time: int, by: tuple[int, ...], seed: int, threads: int
) -> tuple[Timeline, dict[int, float]]:
    """Also gives the columns whose level wanders, each with its correlation with time."""
    schema, series = table.schema, series_of(table.values, time, by)
    step, usual = series.steps(table.values[series.rows, time].astype(np.float64))
    known = ~np.isnan(step)
    longest = _longest_usual((step / usual)[known])
    context = _context(schema, time, by, float(np.median(usual[known])) if known.any() else 0.0)
    numbers = [i for i in np.flatnonzero(schema.is_number).tolist() if i < len(schema.inputs)]
    numbers = [index for index in numbers if index not in (time, *by)]
    cycle = 0
    if known.any() and schema.columns[time].kind != "number":
        span = np.ptp(table.values[series.rows, time])
        per_step = len(series.rows) / known.sum()
        cycle = int((7 if span > 21 * DAY else 1) * DAY / np.median(usual[known]) * per_step)

    def fit(column: int) -> tuple[SeriesCheck, float | None] | None:
        return _fit_check(table, series, column, context, cycle, seed)

    fitted = [own for own in run(fit, numbers, threads) if own]
    bounds = [Bound(i, 0, last - 1.0) for i in by if (last := int(schema.unseen_codes[i])) >= 0]
    checks = tuple(check for check, _ in fitted)
    timeline = Timeline(time, by, 1.5 * longest + max(0, longest - 1.2), tuple(bounds), checks)
    return timeline, {check.column: trend for check, trend in fitted if trend is not None}


def _context(schema: Schema, time: int, by: tuple[int, ...], step: float) -> list[int]:
    """Labels and the calendar. A cycle of very many steps is left to the recent level."""

    def is_context(index: int) -> bool:
        if isinstance(own := schema.feature_at(index), CalendarPart):
            return own.source == time and step >= _LEAST_STEP.get(own.part, 0)
        column = schema.columns[index]
        return column.has_labels or column.kind == "boolean" or index in by

    return list(filter(is_context, range(len(schema))))


def _fit_check(
    table: Table, series: Series, column: int, context: list[int], cycle: int, seed: int
) -> tuple[SeriesCheck, float | None] | None:
    series = series.where(np.abs(table.values[series.rows, column]) < 1e100)
    cells = table.values[series.rows, column].astype(np.float64)
    counts = np.unique(cells[:: 1 + len(cells) // 5_000], return_counts=True)[1]
    if len(cells) < FEWEST_KNOWN or len(counts) < 3 or counts.max() > _IDLE * counts.sum():
        return None
    starts, lengths = series.runs(cells)
    longest_run = int(2.5 * _longest_usual(lengths) + 2)
    is_free = (lengths <= longest_run).repeat(lengths)
    is_free[starts] = True
    series, cells = series.where(is_free), cells[is_free]
    rng = np.random.default_rng(seed)
    knee, step = knee_of(cells), step_of(rng.permutation(cells))
    step = max(step, float(np.median(np.diff(np.unique(cells)))))  # As after a change of units.
    values, draws = (
        compressed(cells, knee),
        rng.random(len(cells)) * max(1, len(cells) / _MOST_ROWS),
    )
    # With nothing to go by, a constant column makes every tree a single leaf.
    own = (
        table.take(series.rows)
        if context
        else Table(table.schema, np.zeros((len(cells), column + 1)))
    )
    predictors = Predictors(own, context or [column], None)
    profile = _profile(predictors, series, values, max(cycle, 25), draws)
    rest = values - profile.raw[0]
    errors = {window: rest - series.around(rest, window)[0] for window in _WINDOWS}
    if min(np.count_nonzero(~np.isnan(own)) for own in errors.values()) < FEWEST_KNOWN // 2:
        return None
    sizes = {window: np.nanquantile(np.abs(own), 0.75) for window, own in errors.items()}
    window = min(_WINDOWS, key=lambda own: sizes[own] * (1 if own == _WINDOWS[0] else 1.15))
    is_known = ~np.isnan(errors[window])
    least = 2e-3 * float(np.quantile(np.abs(values - np.median(values)), 0.9) or np.std(values))
    spread = predictors.spread(errors[window], is_known & (draws < 1), least, _SPREAD)
    freedom = freedom_of((errors[window] / np.exp(spread.raw[0]))[is_known])
    freedom *= _FREER if freedom > DEGREES_OF_FREEDOM else 1
    shift_window = int(np.clip(len(cells) / (1 + series.ids[-1]) / 8, *_SHIFT_WINDOWS))
    changes = np.abs(np.subtract(*series.around(rest, shift_window))) / np.exp(spread.raw[0])
    changes = changes[~np.isnan(changes)]
    shift_scale = np.quantile(changes, 0.75) / 1.15 if len(changes) else 1.0
    trees = Forest.joined([profile.trees, as_output(spread.trees, 1)])
    model = Model(table.schema, np.append(profile.base, spread.base), trees)
    shares = gain_shares(profile.trees, len(table.schema)) * (
        profile.raw.std() > np.median(np.exp(spread.raw))
    )
    given = [k for k in np.argsort(-shares)[:2].tolist() if shares[k] > _GIVEN_SHARE]
    check = SeriesCheck(
        column, tuple(given), (), model, knee, step, freedom, window, shift_window,
        float(max(shift_scale, USUAL_SPREADS / np.sqrt(shift_window))), longest_run,
    )  # fmt: skip
    return check, _wandering(series, rest, errors[window])


def _wandering(series: Series, rest: Array, errors: Array) -> float | None:
    """None for a steady level, and otherwise the level's correlation with time."""
    frame = pl.DataFrame({"rest": rest, "place": np.arange(len(rest)), "id": series.ids})
    own = pl.col("rest", "place")
    away, place = frame.select(own - own.median().over("id")).to_numpy().T
    if not np.nanquantile(np.abs(errors), 0.9) < _WANDERS * np.quantile(np.abs(away), 0.9):
        return None
    return float(np.corrcoef(ranks(np.column_stack([away, place])).T)[0, 1])


def _profile(
    predictors: Predictors, series: Series, values: Array, window: int, draws: Array
) -> Grown:
    """The slow level and the cycles are found in turn, each from what the other leaves."""
    frame = pl.DataFrame({"value": values, "id": series.ids})
    value, rolling = pl.col("value"), {"window_size": window | 1, "min_samples": 1, "center": True}
    tame = value.clip(value.quantile(0.01), value.quantile(0.99))
    level = tame.rolling_mean(**rolling)  # type: ignore[arg-type]
    for _ in range(2):
        target = values - frame.select(level.over("id")).to_series().to_numpy()
        target = target.clip(*np.quantile(target, [0.002, 0.998]))
        is_held_out = (draws >= 0.8) & (draws < 1)
        grown = predictors.boost(target, draws < 0.8, SquaredError(), _PROFILE, is_held_out)
        settings = replace(_PROFILE, rounds=grown.rounds)
        grown = predictors.boost(target, draws < 1, SquaredError(), settings)
        frame = frame.with_columns(value=values - grown.raw[0])
        level = value.rolling_median(**rolling)  # type: ignore[arg-type]
    return grown


def _longest_usual(lengths: Array) -> float:
    """The longest but for a few, which may be the very faults that are looked for."""
    if not len(lengths):
        return 1.0
    return float(np.sort(lengths)[-1 - min(max(3, len(lengths) // 300), len(lengths) // 20)])
