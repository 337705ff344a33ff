"""All that must hold of a forecaster from a file. Kernels check no bounds."""

import math
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.forecast.correction import WEIGHTS_SHAPE
from kigi.forecast.effects.effects import Effects
from kigi.forecast.model import ForecastModel, Group
from kigi.forecast.series.calendar import MAX_SEASON, Months
from kigi.forecast.series.panel import Panel
from kigi.forecast.series.timeline import Timeline
from kigi.kernels.smoothing.window import ALTERNATIVES, N_RESULTS
from kigi.model.checks import require
from kigi.model.forecast import COLUMNS, check_times
from kigi.model.model import Model
from kigi.table.dates.instants import DAY
from kigi.table.limits import MAX_FORECASTS, MAX_HORIZON


def check_forecaster(model: ForecastModel) -> None:
    roles, count = model.roles, len(model.keys)
    names = [roles.time, *roles.by, *COLUMNS]
    require(len(set(names)) == len(names), "two columns share a name")
    require(0 < model.horizon <= MAX_HORIZON, "bad horizon")
    require(0 < model.horizon * count <= MAX_FORECASTS and 0 < model.coverage < 1, "bad settings")
    require(all(len(key) == len(roles.by) for key in model.keys), "bad series names")
    members = np.sort(np.concatenate([group.panel.members for group in model.groups]))
    require(_is(members, count, kind="i") and (members == np.arange(count)).all(), "bad series")
    for group in model.groups:
        _check_timeline(group.panel.timeline)
        require(group.panel.timeline.style == model.style, "two ways of writing times")
        _check_panel(group.panel, len(roles.owners), model.horizon)
        _check_group(group, len(roles.owners), model.horizon)


def _is(array: Array, *shape: int, kind: str = "f", has_gaps: bool = False) -> bool:
    is_finite = ~np.isinf(array) if has_gaps else np.isfinite(array)
    return array.shape == shape and array.dtype.kind == kind and bool(is_finite.all())


def _check_timeline(timeline: Timeline) -> None:
    calendar = timeline.calendar
    require(0 < calendar.step < 2**62 and abs(timeline.shift) <= DAY, "bad calendar")
    require(timeline.season is None or 0 < timeline.season <= MAX_SEASON, "bad season")
    if isinstance(calendar, Months):
        require(0 < len(calendar.days) <= 3 and min(calendar.days) > 0, "bad calendar")
    elif (slots := calendar.open_slots) is not None:
        is_rising = _is(slots, len(slots), kind="i") and (np.diff(slots, prepend=-1) > 0).all()
        require(is_rising and slots[-1] < 7 * DAY // calendar.step, "bad calendar")


def _check_panel(panel: Panel, n_inputs: int, horizon: int) -> None:
    histories, count = panel.histories, len(panel.members)
    by_series = (histories.sizes, histories.ends, panel.dropped_steps, panel.dropped_values)
    require(all(_is(array, count, kind="i") for array in by_series), "bad history")
    require(
        panel.dropped_values.min() >= 0 and (panel.dropped_values <= panel.dropped_steps).all(),
        "bad history",
    )
    total = len(histories.values)
    is_whole = ((histories.sizes >= 0) & (histories.sizes <= total)).all()
    require(is_whole and 0 < total == histories.sizes.sum(), "bad history")
    require(_is(histories.values, total, has_gaps=True), "a value is not finite")
    require(_is(histories.known, total, n_inputs, has_gaps=True), "bad known columns")
    require((panel.margins is not None) == panel.timeline.has_periods, "bad periods")
    require(panel.margins is None or len(panel.latest), "bad periods")
    for rows in (panel.future, panel.latest):
        whole = (rows.series, rows.times, rows.sources)
        require(all(_is(array, len(rows), kind="i") for array in whole), "bad rows")
        require(_is(rows.values, len(rows), has_gaps=True), "bad rows")
        require(_is(rows.known, len(rows), n_inputs, has_gaps=True), "bad rows")
        require(((rows.series >= 0) & (rows.series < count)).all(), "bad rows")
    ends = histories.ends[panel.live]
    require(np.abs(ends).max() < 2**62 // panel.timeline.step, "bad times")
    span = np.array([(ends - panel.steps[panel.live]).min() + 1, ends.max() + horizon])
    check_times(panel.timeline.style, panel.timeline.calendar.times(span))


def _check_group(group: Group, n_inputs: int, horizon: int) -> None:
    learned, tested, timeline = group.learned, group.tested, group.panel.timeline
    lengths = learned.seasons.all
    require(
        set(lengths) <= set(timeline.lengths) and sorted({*lengths}) == [*lengths], "bad season"
    )
    require(group.panel.histories.sizes.max() <= learned.seasons.width, "bad history")
    own = learned.effects.dates.timeline
    is_same = (own.calendar.grid, own.calendar.start) == (
        timeline.calendar.grid,
        timeline.calendar.start,
    )
    require(
        is_same and (own.style, own.season) == (timeline.style, timeline.season), "bad calendar"
    )
    _check_effects(learned.effects, n_inputs, lengths)
    require(_is(learned.correction.weights, *WEIGHTS_SHAPE), "bad correction")
    _check_trees(learned.correction.trees, N_RESULTS - ALTERNATIVES)
    require(math.isfinite(learned.correction.tree_share), "bad correction")
    require(0 <= learned.spread.reach < math.inf and abs(learned.spread.growth) <= 1, "bad spread")
    count = len(learned.effects.units) - 1
    require(
        count <= len(group.panel.members) and _is(tested.origins, count, kind="i"), "bad backtest"
    )
    require(_is(tested.scores, count, 3) and _is(tested.by_step, 3, horizon), "bad backtest")
    require(_is(tested.examples, count, 2, horizon, has_gaps=True), "bad backtest")


def _check_effects(effects: Effects, n_inputs: int, lengths: tuple[int, ...]) -> None:
    inputs, dates, rows = effects.inputs, effects.dates, len(effects.units)
    require(rows > 1 and _is(effects.units, rows) and effects.units.min() > 0, "bad units")
    require(_is(inputs.centres, rows - 1, n_inputs, has_gaps=True), "bad inputs")
    require(
        all(_is(a, n_inputs, kind="b") for a in (inputs.is_flag, inputs.is_relative)), "bad inputs"
    )
    require(
        all(_is(a, n_inputs) for a in (inputs.spreads, inputs.lows, inputs.highs)), "bad inputs"
    )
    require(
        _is(inputs.lagged, len(inputs.lagged), kind="i") and 0 < inputs.lag_gain <= 1, "bad lags"
    )
    require(set(inputs.lagged) <= set(range(n_inputs)), "bad lags")
    n_inputs, n_bends = inputs.width, len(inputs.bends)
    require(_is(inputs.bends, n_bends) and _is(inputs.bent, n_bends, kind="i"), "bad inputs")
    require((inputs.spreads > 0).all() and set(inputs.bent) <= set(range(n_inputs)), "bad inputs")
    require(_is(effects.coefficients, rows, n_inputs + n_bends + dates.n_terms), "bad effects")
    require(all(map(math.isfinite, effects.labels.values())), "bad effects")
    _check_trees(effects.trees, n_inputs + dates.n_terms + len(dates.parts))
    profiles: list[Any] = [*effects.profiles, *([] if effects.yearly is None else [effects.yearly])]
    require(all(any(_is(p, rows, n) for n in lengths) for p in profiles), "bad season")
    if (holidays := dates.holidays) is not None:
        require(_is(holidays.days, len(holidays.names), kind="i"), "bad holidays")
        require(
            (np.diff(holidays.days) > 0).all() and 0 < holidays.years[1] < 10_000, "bad holidays"
        )


def _check_trees(trees: Model | None, n_features: int) -> None:
    if trees is not None:
        is_plain = trees.n_outputs == 1 and trees.linear is None and not trees.schema.features
        is_plain &= all(column.kind == "number" for column in trees.schema.columns)
        require(is_plain and len(trees.schema) == n_features and not trees.base.any(), "bad trees")
