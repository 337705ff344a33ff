"""A list of holidays, and what it says about each day or longer step."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.table.dates.column import BLANK, read_times
from kigi.table.dates.instants import DAY

AROUND = 3  # So many days before and after a holiday may differ too.
# Days off by custom: each name's month and days. They replace any holiday that falls in them.
_BREAKS = {
    "JP": {"New Year": ((12, (29, 30, 31)), (1, (1, 2, 3))), "Obon": ((8, (13, 14, 15, 16)),)}
}
_BREAK = "*"  # Begins their names.


@dataclass(frozen=True, eq=False)
class Holidays:
    country: str | None  # None for the user's own dates.
    days: Array  # Since 1970, in order.
    names: tuple[str, ...]
    years: tuple[int, int]  # The first and the last that the list covers.

    @property
    def last_day(self) -> int:
        return _day_of(dt.date(self.years[1], 12, 31))

    def through(self, year: int) -> "Holidays":
        """A country's list goes on. Days that were listed stay as they were."""
        if self.country is None or year <= self.years[1]:
            return self
        more = _of_country(self.country, self.years[1] + 1, year)
        days, names = np.append(self.days, more.days), self.names + more.names
        return Holidays(self.country, days, names, (self.years[0], year))

    def on_days(self, days: Array) -> tuple[list[str], Array]:
        """Each day's label, such as "Obon 8-13|-1|weekday", and its flags: a holiday on a weekday
        or at the weekend, a customary break, the day before, and the day after."""
        if not len(self.days):
            return [""] * len(days), np.zeros((len(days), 5))
        after = np.minimum(np.searchsorted(self.days, days), len(self.days) - 1)
        before = np.maximum(after - 1, 0)
        nearest = np.where(days - self.days[before] < self.days[after] - days, before, after)
        offsets, is_weekday = days - self.days[nearest], np.is_busday(days.astype("M8[D]"))
        is_break = np.array([name.startswith(_BREAK) for name in self.names])[nearest]
        is_holiday = (offsets == 0) & ~is_break
        flags = [is_holiday & is_weekday, is_holiday & ~is_weekday, (offsets == 0) & is_break]
        labels = [
            f"{self.names[i]}|{offset}|{'weekday' if works else 'weekend'}"
            if abs(offset) <= AROUND
            else ""
            for i, offset, works in zip(
                nearest.tolist(), offsets.tolist(), is_weekday.tolist(), strict=True
            )
        ]
        return labels, np.stack([*flags, offsets == -1, offsets == 1], axis=1).astype(np.float64)

    def in_spans(self, starts: Array, stops: Array) -> tuple[list[str], Array]:
        """The label of the first holiday in each span of days, and how many fall on weekdays."""
        first, end = np.searchsorted(self.days, starts), np.searchsorted(self.days, stops)
        labels = [f"{self.names[i]}|0|" if i < j else "" for i, j in zip(first, end, strict=True)]
        counts = np.append(0, np.cumsum(np.is_busday(self.days.astype("M8[D]"))))
        return labels, (counts[end] - counts[first])[:, None].astype(np.float64)


def read_holidays(given: Any, first_year: int, last_year: int) -> Holidays:
    if isinstance(given, str):
        return _of_country(given.strip(), first_year, last_year)
    days = listed_days(given)
    last_year = max(last_year, year_of(int(days.max(initial=0)) * DAY))
    return Holidays(None, days, ("",) * len(days), (first_year, last_year))


def listed_days(dates: Iterable[Any]) -> Array:
    if not (dates := list(dates)):
        return np.zeros(0, np.int64)
    times, style = read_times(dates, "holidays")
    if not style.has_dates:
        raise InputError("forecast.not_a_time", column="holidays", value=dates[0])
    return np.unique(style.utc_to_local(times[times != BLANK]) // DAY)


def year_of(time: int) -> int:
    return min(int(np.datetime64(time, "us").astype("M8[Y]").astype(np.int64)) + 1970, 9999)


def _of_country(code: str, first: int, last: int) -> Holidays:
    listed = {}
    for year in range(first, last + 1):
        listed.update(_of_year(code, year))
    days = sorted(listed)
    names = tuple(listed[day] for day in days)
    return Holidays(code, np.array(days, np.int64), names, (first, last))


@cache
def _of_year(code: str, year: int) -> dict[int, str]:
    import holidays

    country, _, region = code.upper().partition("-")
    try:
        if not country.isalpha() or len(country) not in (2, 3):
            raise NotImplementedError
        # Without a language, the names would follow the machine's locale.
        official = holidays.country_holidays(country, region or None, year, language="en_US")
    except NotImplementedError:
        raise InputError("forecast.unknown_country", value=code) from None
    breaks = {
        _day_of(dt.date(year, month, day)): f"{_BREAK}{name} {month}-{day}"
        for name, spans in _BREAKS.get(official.country, {}).items()
        for month, days in spans
        for day in days
    }
    return {_day_of(day): name for day, name in official.items() if day.year == year} | breaks


def _day_of(date: dt.date) -> int:
    return (date - dt.date(1970, 1, 1)).days
