"""Newer rows taken into a model, which learns nothing from them but where each series stands."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.errors import InputError, RowError
from kigi.forecast.fit import among
from kigi.forecast.model import ForecastModel, Group
from kigi.forecast.series.grouping import refuse_repeats
from kigi.forecast.series.keys import key_labels, refuse_many_series, series_note
from kigi.forecast.series.panel import Panel
from kigi.forecast.series.rows import Rows, read_rows
from kigi.table.limits import MAX_FORECASTS


def updated(model: ForecastModel, table: Any) -> ForecastModel:
    rows, keys, _ = read_rows(table, model.roles, model.style)
    has_values = np.bincount(rows.series[~np.isnan(rows.values)], minlength=len(keys)) > 0
    numbers = np.array([model.numbers.get(key_labels(key), -1) for key in keys], np.int64)
    is_new, count = (numbers < 0) & has_values, len(model.keys)
    numbers[is_new] = added = count + np.arange(is_new.sum())
    refuse_many_series(count := count + len(added))
    if count * model.horizon > MAX_FORECASTS:
        raise InputError("forecast.too_many", count=count, limit=MAX_FORECASTS)
    if len(added):
        model = replace(model, keys=(*model.keys, *(keys[i] for i in np.flatnonzero(is_new))))
    rows = rows.take(numbers[rows.series] >= 0)
    rows = replace(rows, series=numbers[rows.series]).sorted()
    if not model.groups[0].panel.timeline.has_periods:
        refuse_repeats(rows.take(~np.isnan(rows.values)), model.keys, model.roles, model.style)
    groups = []
    for index, group in enumerate(model.groups):
        panel = group.panel
        if index == 0:
            panel = replace(panel, members=np.append(panel.members, added))
        groups.append(
            _taking(model, replace(group, panel=panel), among(rows, panel.members, count))
        )
    return replace(model, groups=tuple(groups))


def _taking(model: ForecastModel, group: Group, rows: Rows) -> Group:
    panel, timeline = group.panel, group.panel.timeline
    if not len(rows):
        return group
    if timeline.has_periods:
        rows = _unseen(model, panel, rows)
    else:
        _refuse_between_steps(model, panel, rows.take(~np.isnan(rows.values)))
    # Rows older than a series' window would count its values twice.
    histories, width = panel.histories, group.learned.seasons.width
    firsts, is_cut = np.full(len(panel.members), -(2**62)), np.flatnonzero(panel.dropped_steps)
    firsts[is_cut] = (histories.ends + 1 - histories.sizes)[is_cut]
    panel = panel.taking(
        rows.take(timeline.positions(rows.times) >= firsts[rows.series]), most=width
    )
    timeline.refuse_far_future(int(panel.origins.max()), model.horizon)
    return replace(group, panel=panel.keeping(width))


def _refuse_between_steps(model: ForecastModel, panel: Panel, rows: Rows) -> None:
    """Such as daily rows for a monthly series, which would otherwise be added up in silence."""
    rows = rows.take(panel.timeline.is_open(rows.times))
    positions = panel.timeline.positions(rows.times)
    if len(same := np.flatnonzero((np.diff(rows.series) == 0) & (np.diff(positions) == 0))):
        first, second = model.style.texts(rows.times[same[0] : same[0] + 2])
        series = series_note(model.roles.by, model.keys[panel.members[rows.series[same[0]]]])
        raise InputError("forecast.same_step", first=first, second=second, series=series)


def _unseen(model: ForecastModel, panel: Panel, rows: Rows) -> Rows:
    """Transactions cannot be told apart. So older ones must be the very rows that were taken in,
    as in a file that has grown, and are then passed over."""
    count, latest, positions = len(panel.members), panel.latest, panel.timeline.positions
    seen = np.full(count, -(2**62))
    np.maximum.at(seen, latest.series, latest.times)
    is_old = (rows.times <= seen[rows.series]) & ~np.isnan(rows.values)
    old = rows.take(is_old)
    again = old.take(positions(old.times) == positions(seen[old.series]))
    differs = np.zeros(count, bool)
    for weights in (lambda _: None, lambda own: own.values):
        held, given = (np.bincount(own.series, weights(own), count) for own in (latest, again))
        differs |= ~np.isclose(held, given, 1e-9, 0)
    if len(late := np.flatnonzero(differs[old.series])):
        series = old.series[late[0]]
        last = replace(model.style, kind="datetime").texts(seen[[series]])[0]
        note = series_note(model.roles.by, model.keys[panel.members[series]])
        raise RowError("forecast.not_newer", row=old.sources[late[0]], last=last, series=note)
    return rows.take(rows.times > seen[rows.series])
