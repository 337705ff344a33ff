"""The even grid that a series' times lie on, and the seasons that come with it.

A calendar numbers its times with consecutive positions, so a gap is a position without a value.
Times are microseconds on the local clock.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import bdtr

from kigi.arrays import Array
from kigi.table.dates.instants import DAY, HOUR, MINUTE, SECOND, months_and_days

MAX_SEASON = 2016  # A week of five-minute steps.
_WEEK = 7 * DAY
_YEAR = 365.2425 * DAY
_MONDAY = 4 * DAY  # The first of 1970.
_UNITS = {"week": _WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
_ROUND_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 168, 336, 672)]
)
WEEKDAYS = "1111100"
_RARE, _BY_CHANCE = 0.1, 1e-3


class Season(NamedTuple):
    """A cycle of `length` slots. `slots` counts on through the cycles, with an entry a position.

    Slots mostly keep step with positions, but 29 February shares one, and summer time shifts them.
    """

    length: int
    slots: Array


@dataclass(frozen=True, eq=False)
class Steps:
    """Times a fixed length apart, of which some in each week may be closed."""

    step: int
    start: int
    open_slots: Array | None = None  # Steps since the start of the week.
    has_dates: bool = True

    @property
    def frequency(self) -> tuple[str, float]:
        if self.open_slots is not None and self.step == DAY:
            return "weekday" if self.open_slots.tolist() == [0, 1, 2, 3, 4] else "open_day", 1
        if not self.has_dates:
            return "step", 1
        unit = next((unit for unit, size in _UNITS.items() if self.step % size == 0), "second")
        return unit, self.step / _UNITS[unit]

    @property
    def per_year(self) -> float:
        if not self.has_dates:
            return 1.0
        if self.open_slots is None:
            return _YEAR / self.step
        return _YEAR / _WEEK * len(self.open_slots)

    @property
    def grid(self) -> tuple[object, ...]:
        """Calendars with the same grid have the same times, however they number them."""
        slots = None if self.open_slots is None else tuple(self.open_slots.tolist())
        return self.step, self.start % self.step, slots

    def positions(self, times: Array) -> Array:
        steps = (times - self.start + self.step // 2) // self.step
        if self.open_slots is None:
            return steps
        weeks, slots = np.divmod(steps, _WEEK // self.step)
        return weeks * len(self.open_slots) + np.searchsorted(self.open_slots, slots)

    def is_open(self, times: Array) -> Array:
        if self.open_slots is None:
            return np.ones(len(times), bool)
        return np.abs(self.times(self.positions(times)) - times) <= self.step // 2

    def times(self, positions: Array) -> Array:
        if self.open_slots is None:
            return self.start + positions * self.step
        weeks, index = np.divmod(positions, len(self.open_slots))
        return self.start + weeks * _WEEK + self.open_slots[index] * self.step

    def seasons(self, positions: Array) -> list[Season]:
        """Shortest first."""
        if not self.has_dates:
            return []
        per_week = _WEEK // self.step if self.open_slots is None else len(self.open_slots)
        seasons = []
        if DAY % self.step == 0 and self.step < DAY:
            days = 7 if self.open_slots is None else len({*self.open_slots * self.step // DAY})
            seasons.append(Season(per_week // days, positions))
        if _WEEK % self.step == 0:
            seasons.append(Season(per_week, positions))
        if self.step == DAY and self.open_slots is None:
            seasons.append(Season(365, _days_without_leaps(self.times(positions))))
        elif self.step >= DAY:
            per_year = self.per_year
            slots = np.floor(positions * (round(per_year) / per_year) + 0.5)
            seasons.append(Season(round(per_year), slots.astype(np.int64)))
        return list({s.length: s for s in seasons if 1 < s.length <= MAX_SEASON}.values())


@dataclass(frozen=True, eq=False)
class Months:
    """Some days of every `step`-th month. Day 31 is the last day of any month."""

    step: int
    start: int  # Months since 1970.
    days: tuple[int, ...]
    clock: int = 0
    weekmask: str = "1111111"  # A day outside it moves on to the next, or from the 25th back.

    @property
    def frequency(self) -> tuple[str, float]:
        if len(self.days) > 1:
            return "part_month", len(self.days)
        if self.step % 12 == 0:
            return "year", self.step // 12
        return ("quarter", 1) if self.step == 3 else ("month", self.step)

    @property
    def per_year(self) -> float:
        return 12 * len(self.days) / self.step

    @property
    def grid(self) -> tuple[object, ...]:
        return self.step, self.start % self.step, self.days, self.clock, self.weekmask

    def positions(self, times: Array) -> Array:
        months, days = months_and_days(times)
        part = np.searchsorted(self.days, days) if len(self.days) > 1 else 0
        return (months - self.start) // self.step * len(self.days) + part

    def is_open(self, times: Array) -> Array:
        return np.ones(len(times), bool)

    def times(self, positions: Array) -> Array:
        steps, part = np.divmod(positions, len(self.days))
        first, end = self._bounds(steps)
        day = np.minimum(np.array(self.days)[part], (end - first).astype(np.int64))
        days = first + (day - 1).astype("m8[D]")
        roll = "backward" if self.days[0] >= 25 else "forward"
        days = np.busday_offset(days, 0, roll, self.weekmask)  # type: ignore[call-overload]
        return days.astype(np.int64) * DAY + self.clock

    def seasons(self, positions: Array) -> list[Season]:
        length = 12 * len(self.days) // self.step
        return [Season(length, positions)] if length > 1 and 12 % self.step == 0 else []

    def _bounds(self, steps: Array) -> tuple[Array, Array]:
        months = (self.start + steps * self.step).astype("M8[M]")
        return months.astype("M8[D]"), (months + np.timedelta64(1, "M")).astype("M8[D]")


Calendar: TypeAlias = Steps | Months
PERIODS: dict[str, Calendar] = {
    "hour": Steps(HOUR, 0),
    "day": Steps(DAY, 0),
    "week": Steps(_WEEK, _MONDAY),
    "month": Months(1, 0, (1,)),
}


def find_calendar(times: Array, has_dates: bool = True) -> Calendar | None:
    """The calendar of two or more sorted, distinct times, or None if they keep no even pace."""
    if not has_dates:
        return _exact_steps(times, has_dates)
    months = _months(times)
    if months and (months.times(months.positions(times)) == times).all():
        return months
    steps = _exact_steps(times, has_dates)
    if months and not (steps and share_filled(steps, times) > 0.9):  # Four weeks are no month.
        return months
    return steps or _nearly_even_steps(times)


def share_filled(calendar: Calendar, times: Array) -> float:
    first, last = calendar.positions(times[[0, -1]]).tolist()
    return len(times) / (last - first + 1)


def _months(times: Array) -> Months | None:
    months, days = months_and_days(times)
    gaps, clock = np.diff(months), int(times[-1] % DAY)
    if not gaps.all():  # Such as the 1st and 15th, or every ten days.
        is_last = months_and_days(times + DAY)[1] == 1
        usual = tuple(np.unique(np.where(is_last, 31, days)).tolist())
        is_even = 1 < len(usual) <= 3 and np.diff(usual).min() >= 9
        is_even = is_even and np.diff(times).min() > DAY and len(times) > 2 * len(usual)
        return Months(1, int(months[0]), usual, clock) if is_even else None
    step, typical = int(np.gcd.reduce(gaps)), int(np.sort(days)[len(days) // 2])
    if not _is_usual(gaps == step):
        return None
    rules = [(day, mask) for mask in ("1111111", WEEKDAYS) for day in (31, typical, 1)]
    weekday = "".join("01"[i == (int(times[-1]) - _MONDAY) // DAY % 7] for i in range(7))
    rules += [(day, weekday) for day in (1, 8, 15, 22, 31)]  # Such as each second Tuesday.
    positions = (months - months[0]) // step
    best, most = None, -1
    for day, mask in rules:
        choice = Months(step, int(months[0]), (day,), clock, mask)
        if (hits := np.count_nonzero(choice.times(positions) // DAY == times // DAY)) > most:
            best, most = choice, int(hits)
        if most == len(times):
            break
    return best


def _exact_steps(times: Array, has_dates: bool) -> Steps | None:
    gaps = np.diff(times)
    step = int(np.gcd.reduce(gaps))
    if not _is_usual(gaps == step):
        return None
    return _with_closures(times, step) if has_dates else Steps(step, int(times[0]), None, False)


def _nearly_even_steps(times: Array) -> Steps | None:
    """A logger that runs some seconds late, or a weekly figure that a holiday moves by a day."""
    typical = np.quantile(np.diff(times), 0.4)
    step = int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / typical)).argmin()])
    recent = times[-50:]
    lateness = (recent - recent[-1] + step // 2) % step - step // 2
    start = int(recent[-1] + np.sort(lateness)[len(recent) // 2])
    grain = max((size for size in _UNITS.values() if size <= step // 7), default=1)
    start = (start + grain // 2) // grain * grain
    snapped = start + (times - start + step // 2) // step * step
    if np.quantile(np.abs(snapped - times), 0.9) > 0.3 * step or not np.diff(snapped).all():
        return None
    return _with_closures(snapped, step) if _is_usual(np.diff(snapped) == step) else None


def _is_usual(is_one_step: Array) -> bool:
    """One odd row must not halve the step of all the others."""
    return bool(is_one_step.mean() >= 0.15)


def _with_closures(times: Array, step: int) -> Steps:
    """Weekdays and times of day that hardly occur, though the rest mostly do, are closed."""
    always = Steps(step, int(times[0]))
    if DAY % step or step < MINUTE:
        return always
    start, per_day = _MONDAY + int(times[0]) % step, DAY // step
    days, slots = np.divmod((times - start) // step, per_day)
    dates = np.unique(days)
    span, weekdays = days[-1] - days[0], _usual(dates % 7, dates > dates[-1] - 14)
    has_weekend_off = weekdays.tolist() == [0, 1, 2, 3, 4] and span >= 5
    if span < 14 and not has_weekend_off:
        weekdays = np.arange(7)
    slots = _usual(slots, days >= dates[-2]) if span >= 2 else np.arange(per_day)
    open_slots = (weekdays[:, None] * per_day + slots).ravel()
    if len(open_slots) == 7 * per_day:
        return always
    closing = Steps(step, start, open_slots)
    return closing if share_filled(closing, times) >= 0.7 else always


def _usual(keys: Array, is_recent: Array) -> Array:
    """The distinct keys, but for outliers: those far rarer than the gaps in the rest can explain.

    One that has just come twice may be a new opening time, and stays.
    """
    counts = np.bincount(keys)
    most = counts.max()
    is_rare = (counts <= max(1, _RARE * most)) & (most > 3)
    is_outlier = is_rare & (bdtr(counts, most, counts[~is_rare].mean() / most) < _BY_CHANCE)
    is_new = np.bincount(keys[is_recent], minlength=len(counts)) > 1
    return np.flatnonzero((counts > 0) & (is_new | ~is_outlier))


def _days_without_leaps(times: Array) -> Array:
    """Days since 1970 in years of 365, so that a holiday keeps its slot."""
    days = (times // DAY).astype("M8[D]")
    years = days.astype("M8[Y]")
    day = (days - years).astype(np.int64)
    is_leap = ((years + np.timedelta64(1, "Y")).astype("M8[D]") - years).astype(np.int64) == 366
    return years.astype(np.int64) * 365 + day - (is_leap & (day > 58))
