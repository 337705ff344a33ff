"""The known columns and the holidays of the steps ahead."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.forecast.effects.effects import Effects
from kigi.forecast.effects.holidays import year_of
from kigi.forecast.fit import among
from kigi.forecast.model import ForecastModel, Group
from kigi.forecast.series.keys import key_labels, series_note
from kigi.forecast.series.rows import Rows, read_rows
from kigi.table.dates.instants import DAY


def read_future(model: ForecastModel, table: Any) -> Rows | None:
    if table is None or not model.roles.known:
        return None
    rows, keys, _ = read_rows(table, model.roles, model.style, is_future=True)
    numbers = np.array([model.numbers.get(key_labels(key), -1) for key in keys], np.int64)
    if len(new := np.flatnonzero(numbers < 0)):
        raise InputError("forecast.no_history", series=series_note(model.roles.by, keys[new[0]]))
    return replace(rows, series=numbers[rows.series]).sorted()


def known_ahead(model: ForecastModel, group: Group, future: Rows | None) -> Array:
    """Series × steps × inputs, with NaN where none is given."""
    panel, horizon = group.panel, model.horizon
    known = np.full((len(panel.members), horizon, panel.histories.known.shape[1]), np.nan)
    given = [] if future is None else [among(future, panel.members, len(model.keys))]
    for rows in (panel.future, *given):
        points = panel.points(rows.take(panel.timeline.is_open(rows.times)))
        steps = points.positions - panel.origins[points.series] - 1
        is_ahead = (steps >= 0) & (steps < horizon)
        known[points.series[is_ahead], steps[is_ahead]] = points.known[is_ahead]
    return known


def refuse_missing(model: ForecastModel, group: Group, known: Array) -> None:
    panel, roles = group.panel, model.roles
    if (is_missing := np.isnan(known[panel.live])).any():
        series, step, column = np.unravel_index(is_missing.argmax(), is_missing.shape)
        series = panel.live[series]
        raise InputError(
            "forecast.missing_future", column=roles.known[roles.owners[column]].name,
            time=panel.timeline.text(int(panel.origins[series] + step + 1)),
            series=series_note(roles.by, model.keys[panel.members[series]]), horizon=model.horizon,
        )  # fmt: skip


def effects_through(effects: Effects, position: int, more_years: int = 0) -> Effects:
    """With a list of holidays that reaches this step."""
    dates = effects.dates
    if dates.holidays is None:
        return effects
    start, stop = dates.timeline.local_times(position + np.arange(2)).tolist()
    holidays = dates.holidays.through(min(year_of(stop + 7 * DAY) + more_years, 9998))
    if start // DAY > holidays.last_day:
        raise InputError("forecast.holidays_end", year=holidays.years[1])
    return replace(effects, dates=replace(dates, holidays=holidays))
