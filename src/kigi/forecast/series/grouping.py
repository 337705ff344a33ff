"""Which calendar each series is on. Those on one calendar are learned together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.forecast.series.calendar import Calendar, Steps, find_calendar, share_filled
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.keys import series_note
from kigi.forecast.series.rows import Roles, Rows
from kigi.model.forecast import Key
from kigi.table.dates.column import TimeStyle
from kigi.table.limits import MAX_HISTORY

_ROWS_TO_TRUST = 6  # So many evenly spaced rows show a series' own frequency.
_LEAST_ABSENT, _SOME_ABSENT, _MUCH_ABSENT, _OFTEN_FEW = 5, 0.05, 0.3, 0.15


def distinct_times(times: Array) -> Array:
    ordered = np.sort(times)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def refuse_repeats(rows: Rows, keys: Sequence[Key], roles: Roles, style: TimeStyle) -> None:
    repeats = np.flatnonzero((np.diff(rows.series) == 0) & (np.diff(rows.times) == 0))
    if len(repeats):
        at = repeats[0]
        raise RowError(
            "forecast.repeated", column=roles.time, value=style.texts(rows.times[[at]])[0],
            row=rows.sources[at], other_row=rows.sources[at + 1],
            series=series_note(roles.by, keys[rows.series[at]]),
        )  # fmt: skip


def by_calendar(
    rows: Rows, keys: Sequence[Key], roles: Roles, style: TimeStyle, is_shared: bool
) -> list[tuple[Calendar, Array]]:
    """Each calendar with its series, the most first. One too short or too sparse to show its own
    calendar borrows that of them all."""

    def calendar_of(local: Array) -> Calendar | None:
        return find_calendar(local, style.has_dates) if len(local) > 1 else None

    clock = style.utc_to_local(rows.times)
    everyone = distinct_times(clock)
    shared = calendar_of(everyone[-MAX_HISTORY:] if len(keys) == 1 else everyone)
    groups: dict[object, tuple[Calendar, list[int]]] = {}
    for series, local in enumerate(np.split(clock, np.flatnonzero(np.diff(rows.series)) + 1)):
        calendar = shared
        if len(local) < len(everyone) and not (shared and is_shared):
            local = distinct_times(local[-MAX_HISTORY:])
            fills = shared is not None and share_filled(shared, local) >= 0.9
            if not fills and (own := calendar_of(local)):
                calendar = own if shared is None or _suits_better(own, shared, local) else shared
        if calendar is None:
            raise _uneven(roles, keys[series], distinct_times(local), style)
        if isinstance(calendar, Steps) and calendar.is_open(local).mean() <= 0.5:
            calendar = replace(calendar, open_slots=None)  # It works when the others rest.
        groups.setdefault(calendar.grid, (calendar, []))[1].append(series)
    ordered = sorted(groups.values(), key=lambda group: -len(group[1]))
    return [(calendar, np.array(series)) for calendar, series in ordered]


def unclear_gaps(histories: Histories, n_blank: int) -> int:
    """How many steps have no row, if those may well be the zeros that the table lacks.

    That is so where much of a series is absent, or where its values look like a few sales each:
    they often double or halve, or they pile up at the smallest.
    """
    values, owners, sizes = histories.values, histories.owners, histories.sizes
    gaps = histories.sums(is_gap := np.isnan(values))
    if gaps.sum() - n_blank < _LEAST_ABSENT or (values <= 0).any():
        return 0
    changes = np.abs(np.diff(np.log2(values[~is_gap]), prepend=np.nan))
    jumps = np.bincount(owners[~is_gap], changes >= 1, len(sizes))
    at_least = histories.sums(values == np.fmin.reduceat(values, histories.bounds[:-1])[owners])
    is_few = np.maximum(jumps, at_least) > np.maximum(2, _OFTEN_FEW * (sizes - gaps))
    is_unclear = gaps >= np.where(is_few, _SOME_ABSENT, _MUCH_ABSENT) * sizes
    return int(gaps.sum()) - n_blank if gaps[is_unclear].sum() - n_blank >= _LEAST_ABSENT else 0


def _suits_better(own: Calendar, shared: Calendar, local: Array) -> bool:
    """Rare sales on a daily calendar can look evenly spaced by chance, but not for long."""
    mine, theirs = share_filled(own, local), share_filled(shared, local)
    is_plain = len(local) >= _ROWS_TO_TRUST and mine >= 0.9 > theirs
    return is_plain or (len(local) > 3 and mine >= max(0.6, 10 * theirs))


def _uneven(roles: Roles, key: Key, local: Array, style: TimeStyle) -> InputError:
    place = {"column": roles.time, "series": series_note(roles.by, key)}
    if len(local) < 2:
        return InputError("forecast.one_time", **place)
    closest = int(np.diff(local).argmin())
    first, second = style.texts(style.local_to_utc(local[closest : closest + 2]))
    return InputError("forecast.uneven", first=first, second=second, **place)
