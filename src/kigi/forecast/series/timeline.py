"""A calendar on the clock of a table's times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.forecast.series.calendar import Calendar, Months, Steps
from kigi.table.dates.column import LAST, TimeStyle
from kigi.table.dates.instants import DAY, HOUR


@dataclass(frozen=True, eq=False)
class Timeline:
    calendar: Calendar
    style: TimeStyle
    shift: int  # The clock's distance from UTC at the last fitted time.
    has_periods: bool = False  # A time belongs to the step before it, and not to the nearest.
    season: int | None = None  # In place of the calendar's seasons. 1 means none.

    @property
    def is_steady(self) -> bool:
        """Hours go on evenly through a change of the clocks, while days keep to the local clock."""
        calendar = self.calendar
        return isinstance(calendar, Steps) and calendar.open_slots is None and calendar.step <= HOUR

    @property
    def step(self) -> int:
        """In microseconds, at most."""
        return self.calendar.step * (31 * DAY if isinstance(self.calendar, Months) else 1)

    @property
    def per_year(self) -> float:
        """Numbered steps are taken to have one cycle a year."""
        return self.calendar.per_year if self.style.has_dates else float(self.season or 1)

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        """Of the seasons, shortest first."""
        if self.season is not None:
            return (self.season,) if self.season > 1 else ()
        return tuple(season.length for season in self.calendar.seasons(np.zeros(1, np.int64)))

    def positions(self, times: Array) -> Array:
        clock = times + self.shift if self.is_steady else self.style.utc_to_local(times)
        if self.has_periods and isinstance(self.calendar, Steps):
            clock = clock - self.calendar.step // 2
        return self.calendar.positions(clock)

    def is_open(self, times: Array) -> Array:
        return self.calendar.is_open(self.style.utc_to_local(times))

    def times(self, positions: Array) -> Array:
        def of(positions: Array) -> Array:
            clock = self.calendar.times(positions)
            return clock - self.shift if self.is_steady else self.style.local_to_utc(clock)

        return looked_up(of, positions)

    def local_times(self, positions: Array) -> Array:
        if self.is_steady:
            return self.style.utc_to_local(self.times(positions))
        return self.calendar.times(positions)

    def text(self, position: int) -> str:
        return self.style.texts(self.times(np.array([position])))[0]

    def phases(self, positions: Array, length: int) -> Array:
        """The point of the season's cycle at each position."""

        def of(positions: Array) -> Array:
            if self.season is None and length > 1:
                if self.is_steady:
                    positions = self.calendar.positions(self.local_times(positions))
                positions = dict(self.calendar.seasons(positions))[length]
            return (positions % length).astype(np.int32)

        return looked_up(of, positions)

    def refuse_far_future(self, last: int, horizon: int) -> None:
        end = int(self.calendar.times(np.array([last]))[0]) + horizon * self.step
        if end >= (LAST if self.style.has_dates else 2**62):
            raise InputError("forecast.too_far", horizon=horizon)


def looked_up(function: Callable[[Array], Array], positions: Array) -> Array:
    """`function` of each position, worked out once where many series share their positions."""
    if positions.size and (span := np.ptp(positions) + 1) < positions.size:
        first = positions.min()
        return function(np.arange(first, first + span))[positions - first]
    values = function(positions.ravel())
    return values.reshape(positions.shape + values.shape[1:])
