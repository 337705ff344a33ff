"""What the date of a step says: its holiday, its working days and its parts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.features.calendar import Part, part_of
from kigi.forecast.effects.holidays import Holidays
from kigi.forecast.series.calendar import WEEKDAYS, Months
from kigi.forecast.series.keys import renumbered
from kigi.forecast.series.timeline import Timeline
from kigi.table.dates.instants import DAY, HOUR

_TRADING_DAYS = (WEEKDAYS, "0001110", "0000110")


class Dated(NamedTuple):
    """Each array has a row for each distinct position, but `rows`, which finds a value's row."""

    rows: Array
    days: Array  # Numbered from 0. A longer step counts as one.
    labels: list[str]
    terms: Array  # Those of holidays come first.
    parts: Array


@dataclass(frozen=True, eq=False)
class Dates:
    timeline: Timeline
    holidays: Holidays | None

    @property
    def is_daily(self) -> bool:
        """Whether no step is longer than a day."""
        return self.timeline.style.has_dates and self.timeline.step <= DAY

    @property
    def has_trading_days(self) -> bool:
        return self.timeline.calendar.frequency == ("month", 1) and self.timeline.season is None

    @property
    def n_holiday_terms(self) -> int:
        return 0 if self.holidays is None else 5 if self.is_daily else 1

    @property
    def n_terms(self) -> int:
        return self.n_holiday_terms + len(_TRADING_DAYS) * self.has_trading_days

    @property
    def parts(self) -> tuple[Part, ...]:
        if not self.is_daily or self.timeline.season is not None:
            return ()
        if self.timeline.step == DAY:
            return ("weekday", "day", "days_to_month_end")
        return ("weekday", "hour") if self.timeline.step >= HOUR else ("weekday", "hour", "minute")

    def at(self, positions: Array) -> Dated:
        first = positions.min(initial=2**62)
        distinct, index = renumbered(positions - first)
        local = self.timeline.local_times(distinct + first)
        parts = np.array([part_of(local, part) for part in self.parts], np.float64)
        days, own = np.unique(local // DAY, return_inverse=True)
        if self.is_daily:
            labels, terms = self.of_days(days)
            labels, terms = [labels[i] for i in own.tolist()], terms[own]
        else:
            (labels, terms), own = self.of_steps(distinct + first), np.arange(len(distinct))
        return Dated(index, own, labels, terms, parts.reshape(len(self.parts), len(local)).T)

    def of_days(self, days: Array) -> tuple[list[str], Array]:
        if self.holidays is None:
            return [""] * len(days), np.zeros((len(days), 0))
        return self.holidays.on_days(days)

    def of_steps(self, positions: Array) -> tuple[list[str], Array]:
        labels, terms = [""] * len(positions), np.zeros((len(positions), 0))
        if not self.n_terms:
            return labels, terms
        starts, stops = (self._first_days(positions + step) for step in (0, 1))
        if self.holidays is not None:
            named, terms = self.holidays.in_spans(starts.view(np.int64), stops.view(np.int64))
            # A month's holidays are the same each year, and so are part of its season.
            labels = labels if isinstance(self.timeline.calendar, Months) else named
        if self.has_trading_days:
            # How many more working and shopping days each month has than one of its length should.
            weeks = (stops - starts).astype(np.int64) / 7
            more = [np.busday_count(starts, stops, m) - weeks * m.count("1") for m in _TRADING_DAYS]
            terms = np.column_stack([terms, *more])
        return labels, terms

    def _first_days(self, positions: Array) -> Array:
        calendar = self.timeline.calendar
        days = (calendar.times(positions) // DAY).astype("M8[D]")
        is_by_month = isinstance(calendar, Months) and len(calendar.days) == 1
        return days.astype("M8[M]").astype("M8[D]") if is_by_month else days
