"""From a table to a forecaster's model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.forecast.effects.dates import Dates
from kigi.forecast.effects.holidays import read_holidays, year_of
from kigi.forecast.learn import learn
from kigi.forecast.model import ForecastModel, Group
from kigi.forecast.series.calendar import PERIODS, Calendar
from kigi.forecast.series.grouping import by_calendar, distinct_times, refuse_repeats, unclear_gaps
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.panel import Panel
from kigi.forecast.series.periods import find_margins
from kigi.forecast.series.rows import Roles, Rows, infer_roles, read_rows
from kigi.forecast.series.timeline import Timeline
from kigi.forecast.unused import useful_columns
from kigi.table.dates.column import TimeStyle
from kigi.table.frames import frame_kind
from kigi.table.limits import MAX_FORECASTS

_VALUES_FOR_KNOWN, _VALUES_PER_INPUT = 8, 2


@dataclass(frozen=True)
class ForecastSettings:
    horizon: int
    coverage: float = 0.8
    season: int | None = None  # In place of the calendar's.
    holidays: Any = None
    every: str | None = None
    aggregate: str = "sum"
    absent: str = "auto"
    seed: int = 0

    @property
    def has_zeros(self) -> bool:
        adds_up = self.every is not None and self.aggregate != "mean"
        return self.absent == "zero" or (self.absent == "auto" and adds_up)


def fit_forecaster(
    table: Any, time: str, target: str | None, by: Sequence[str], known: Sequence[str],
    settings: ForecastSettings,
) -> ForecastModel:  # fmt: skip
    roles = infer_roles(table, time, target, by, known, settings.aggregate == "count")
    rows, keys, style = read_rows(table, roles)
    has_values = np.bincount(rows.series[~np.isnan(rows.values)], minlength=len(keys)) > 0
    if not has_values.any():
        raise InputError("forecast.no_values", column=target or time)
    keys = [key for key, is_kept in zip(keys, has_values, strict=True) if is_kept]
    rows = among(rows, np.flatnonzero(has_values), len(has_values))
    if len(keys) * settings.horizon > MAX_FORECASTS:
        raise InputError("forecast.too_many", count=len(keys), limit=MAX_FORECASTS)
    style, given = _style(style, roles, settings), rows.take(~np.isnan(rows.values))
    if settings.every is None:
        refuse_repeats(given, keys, roles, style)
        calendars = by_calendar(given, keys, roles, style, settings.has_zeros)
    else:
        calendars = [(PERIODS[settings.every], np.arange(len(keys)))]
    own_rows = [among(rows, members, len(keys)) for _, members in calendars]
    panels = [  # Bad input is refused before any learning.
        _panel(own, calendar, members, style, roles, settings)
        for own, (calendar, members) in zip(own_rows, calendars, strict=True)
    ]
    unused = useful_columns(table, roles, own_rows[0], panels[0])
    del rows, given, own_rows
    groups = tuple(_group(panel, settings) for panel in panels)
    return ForecastModel(
        roles, style, frame_kind(table), settings.horizon, settings.coverage, tuple(keys), groups,
        unused,
    )  # fmt: skip


def among(rows: Rows, members: Array, count: int) -> Rows:
    """The rows of some of `count` series, which then count within those."""
    numbers = np.full(count, -1)
    numbers[members] = np.arange(len(members))
    if (numbers == np.arange(count)).all():
        return rows
    rows = rows.take(numbers[rows.series] >= 0)
    return replace(rows, series=numbers[rows.series]).sorted()


def _style(style: TimeStyle, roles: Roles, settings: ForecastSettings) -> TimeStyle:
    for name in ("every", "holidays"):
        if getattr(settings, name) is not None and not style.has_dates:
            raise InputError("forecast.needs_dates", column=roles.time, name=name)
    if settings.every is None:
        return style
    has_days = style.kind in ("date", "datetime", "yyyymmdd")
    if (
        style.kind != "datetime"
        if settings.every == "hour"
        else not has_days and settings.every == "day"
    ):
        raise InputError("forecast.too_coarse", column=roles.time, every=settings.every)
    is_date = style.kind == "datetime" and settings.every != "hour" and style.zone is None
    return TimeStyle("date") if is_date else replace(style, period=None)


def _panel(
    rows: Rows, calendar: Calendar, members: Array, style: TimeStyle, roles: Roles,
    settings: ForecastSettings,
) -> Panel:  # fmt: skip
    times = rows.times[~np.isnan(rows.values)]
    last, has_periods = times.max(keepdims=True), settings.every is not None
    shift = int((style.utc_to_local(last) - last)[0])
    timeline = Timeline(calendar, style, shift, has_periods, settings.season)
    margins, first = None, None
    if has_periods:
        margins = find_margins(timeline, distinct_times(times))
        first = margins.first_whole(timeline, int(times.min()))
    none, counts = rows.take(np.zeros(0, np.intp)), np.zeros(0, np.int64)
    panel = Panel(
        timeline, members, Histories.empty(rows.known.shape[1]), counts, counts, none, none,
        margins, settings.aggregate == "mean", settings.has_zeros,
        has_common_end=has_periods or settings.absent != "auto",
    ).taking(rows, first)  # fmt: skip
    if has_periods and panel.steps.max() < 2:
        raise InputError("forecast.few_periods", column=roles.time, count=panel.steps.max())
    timeline.refuse_far_future(int(panel.origins.max()), settings.horizon)
    needed = _VALUES_FOR_KNOWN + _VALUES_PER_INPUT * rows.known.shape[1]
    if roles.known and (found := int(panel.observed.sum())) < needed:
        raise InputError("forecast.too_short", count=found, needed=needed)
    if settings.absent == "auto" and not has_periods:
        n_blank = len(rows) - len(times) - len(panel.future)
        if count := unclear_gaps(panel.histories, n_blank):
            raise InputError("forecast.absent_unclear", column=roles.time, count=count)
    return panel


def _group(panel: Panel, settings: ForecastSettings) -> Group:
    histories, timeline, holidays = panel.histories, panel.timeline, None
    if settings.holidays is not None:
        first = (histories.ends - histories.sizes)[panel.live].min()
        span = timeline.local_times(np.array([first, panel.origins.max() + settings.horizon + 1]))
        holidays = read_holidays(settings.holidays, *map(year_of, span.tolist()))
    dates = Dates(timeline, holidays)
    learned, tested = learn(histories, dates, settings.horizon, settings.coverage, settings.seed)
    return Group(panel.keeping(learned.seasons.width), learned, tested)
