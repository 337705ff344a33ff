"""A table's rows as evenly spaced series, each with the times that come next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.forecast.calendar import Calendar, Months, Season, Steps, find_calendar, share_filled
from kigi.model.forecast import Key, series_name
from kigi.table.cells import cells_of
from kigi.table.columns import encode_cells
from kigi.table.dates.column import BLANK, LAST, TimeStyle, read_times
from kigi.table.dates.instants import DAY, HOUR
from kigi.table.encode import named_columns
from kigi.table.limits import MAX_SERIES, MAX_TARGET
from kigi.table.schema import Column, is_blank

MAX_HISTORY = 20_000  # Steps. Older ones would carry no weight.
_ROWS_TO_TRUST = 6  # So many evenly spaced rows show a series' own frequency.


@dataclass(frozen=True, eq=False)
class History:
    """`values` has NaN for a gap. The other arrays go on past it, to the end of the horizon."""

    key: Key
    frequency: tuple[str, float]
    values: Array
    times: Array
    seasons: list[Season]
    trading_days: Array
    n_closed: int  # Rows left out, as their weekday or hour is otherwise closed.


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows of a table that have a value, sorted by series and then by time."""

    time: str
    by: Sequence[str]
    style: TimeStyle
    keys: list[Key]
    times: list[Array]
    values: list[Array]

    def histories(self, horizon: int) -> Iterator[History]:
        """A series too short or too sparse to show its own calendar borrows that of them all."""
        all_times = np.unique(self.style.utc_to_local(np.concatenate(self.times)))
        shared = self._calendar(all_times)
        for key, times, values in zip(self.keys, self.times, self.values, strict=True):
            local, calendar = np.unique(self.style.utc_to_local(times)), shared
            if len(local) < len(all_times) and (own := self._calendar(local)):
                calendar = own if shared is None or _suits_better(own, shared, local) else shared
            if calendar is None:
                raise self._uneven(key, local)
            if isinstance(calendar, Steps) and calendar.is_open(local).mean() <= 0.5:
                calendar = replace(calendar, open_slots=None)  # It works when the others rest.
            yield self._history(key, times, values, calendar, horizon)

    def _calendar(self, local: Array) -> Calendar | None:
        return find_calendar(local, self.style.has_dates) if len(local) > 1 else None

    def _history(
        self, key: Key, times: Array, values: Array, calendar: Calendar, horizon: int
    ) -> History:
        is_open = calendar.is_open(self.style.utc_to_local(times))
        times, values = times[is_open], values[is_open]
        # Hours go on evenly through a change of the clocks, while days keep to the local clock.
        is_steady = isinstance(calendar, Steps) and calendar.open_slots is None
        shift = int(self.style.utc_to_local(times[-1:])[0] - times[-1])
        is_steady = is_steady and calendar.step <= HOUR
        positions = calendar.positions(
            times + shift if is_steady else self.style.utc_to_local(times)
        )
        kept = positions > positions[-1] - MAX_HISTORY
        positions, values = positions[kept], values[kept]
        self._refuse_far_future(calendar, int(times[-1]), horizon)
        grid = np.arange(positions[0], positions[-1] + horizon + 1)
        spread = np.full(len(grid) - horizon, np.nan)
        spread[positions - positions[0]] = values
        local = calendar.times(grid)
        instants = local - shift if is_steady else self.style.local_to_utc(local)
        slots = calendar.positions(self.style.utc_to_local(instants)) if is_steady else grid
        return History(
            key, calendar.frequency, spread, instants, calendar.seasons(slots),
            calendar.trading_days(grid), len(is_open) - len(times),
        )  # fmt: skip

    def _refuse_far_future(self, calendar: Calendar, last: int, horizon: int) -> None:
        step = calendar.step * (31 * DAY if isinstance(calendar, Months) else 1)
        if last + horizon * step >= (LAST if self.style.has_dates else 2**62):
            raise InputError("forecast.too_far", horizon=horizon)

    def _uneven(self, key: Key, local: Array) -> InputError:
        place = {"column": self.time, "series": series_note(self.by, key)}
        if len(local) < 2:
            return InputError("forecast.one_time", **place)
        closest = int(np.diff(local).argmin())
        first, second = self.style.texts(self.style.local_to_utc(local[closest : closest + 2]))
        return InputError("forecast.uneven", first=first, second=second, **place)


def read_panel(table: Any, time: str, target: str, by: Sequence[str]) -> Panel:
    time_column, target_column, *by_columns = named_columns(table, [time, target, *by])
    times, style = read_times(time_column, time)
    values = encode_cells(Column(target), cells_of(target_column, target)).astype(np.float64)
    rows = np.flatnonzero(~np.isnan(values))
    _refuse_unusable(times, values, rows, time, target)
    keys, codes = _keys(by_columns, rows)
    order = np.lexsort((times[rows], codes))
    rows, codes = rows[order], codes[order]
    same_series = np.diff(codes) == 0
    if len(repeats := np.flatnonzero(same_series & (np.diff(times[rows]) == 0))):
        first, second = rows[repeats[0] : repeats[0] + 2]
        raise InputError(
            "forecast.repeated", column=time, value=style.texts(times[[first]])[0], first=first,
            second=second, series=series_note(by, keys[codes[repeats[0]]]),
        )  # fmt: skip
    parts = [part[-MAX_HISTORY:] for part in np.split(rows, np.flatnonzero(~same_series) + 1)]
    return Panel(time, by, style, keys, [times[p] for p in parts], [values[p] for p in parts])


def series_note(by: Sequence[str], key: Key) -> str:
    return f" ({series_name(by, key)})" if by else ""


def _suits_better(own: Calendar, shared: Calendar, local: Array) -> bool:
    """Rare sales on a daily calendar can look evenly spaced by chance, but not for long."""
    mine, theirs = share_filled(own, local), share_filled(shared, local)
    is_plain = len(local) >= _ROWS_TO_TRUST and mine >= 0.9 > theirs
    return is_plain or (len(local) > 3 and mine >= max(0.6, 10 * theirs))


def _refuse_unusable(times: Array, values: Array, rows: Array, time: str, target: str) -> None:
    if not len(rows):
        raise InputError("forecast.no_values", column=target)
    if len(huge := rows[np.abs(values[rows]) > MAX_TARGET]):
        place = {"column": target, "row": huge[0], "value": values[huge[0]]}
        raise InputError("table.infinite_target", limit=MAX_TARGET, **place)
    if len(undated := rows[times[rows] == BLANK]):
        raise InputError("forecast.blank_time", column=time, row=undated[0])


def _keys(columns: list[Any], rows: Array) -> tuple[list[Key], Array]:
    """The series in sorted order, and which one each of `rows` belongs to."""
    if not columns:
        return [()], np.zeros(len(rows), np.intp)
    found: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
    cells = zip(*(_as_objects(column)[rows] for column in columns), strict=True)
    codes = np.fromiter(map(found.__getitem__, cells), np.intp, len(rows))
    plain = [tuple(map(_plain, key)) for key in found]
    keys = sorted(set(plain), key=lambda key: [(v is None, isinstance(v, str), v) for v in key])
    if len(keys) > MAX_SERIES:
        raise InputError("forecast.too_many_series", found=len(keys), limit=MAX_SERIES)
    position = {key: index for index, key in enumerate(keys)}
    return keys, np.array([position[key] for key in plain])[codes]


def _as_objects(column: Any) -> Array:
    """Not through floats, which would merge long ids."""
    return np.fromiter(column.to_list() if hasattr(column, "to_list") else column, object)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if is_blank(value):
        return None
    return value if isinstance(value, str | int | float) else str(value)
