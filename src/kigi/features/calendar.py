"""Parts of a date, and the days between two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature
from kigi.table.dates.instants import DAY, HOUR, MINUTE, months_and_days
from kigi.table.schema import Column, Schema
from kigi.words import say

# "weekday" and "month" are categories, whose codes count from Monday and January as 0. "month_day"
# is 1225 on 25 December, in leap years too, and "days_to_month_end" is 0 on a month's last day.
Part: TypeAlias = Literal[
    "month", "day", "weekday", "hour", "minute", "month_day", "days_to_month_end"
]
_N_LABELS = {"weekday": 7, "month": 12}
_THURSDAY = 3  # 1 January 1970.


@dataclass(frozen=True)
class CalendarPart(Feature):
    """Read from the local clock: `offsets[i]` is added to instants before `changes[i]`, and the
    last offset to the rest. Both are microseconds, and only a column with a zone needs them."""

    source: int
    part: Part
    changes: tuple[int, ...] = ()
    offsets: tuple[int, ...] = (0,)

    source_kinds = ("date", "datetime")
    reads_clock = True

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)

    def values(self, *cells: Any) -> Array:
        (instants,) = cells
        is_known = np.isfinite(instants)
        ticks = self.local(np.where(is_known, instants, 0))
        return np.where(is_known, part_of(ticks, self.part), np.nan)

    def local(self, instants: Array) -> Array:
        ticks = instants.astype(np.int64)
        if not self.changes:
            return ticks + self.offsets[0]
        return ticks + np.take(self.offsets, np.searchsorted(self.changes, ticks, "right"))

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        return say(f"features.{self.part}", lang, column=names[self.source])

    def column(self, name: str) -> Column:
        if self.part not in _N_LABELS:
            return Column(name)
        return Column(name, "code", tuple(map(float, range(_N_LABELS[self.part]))))

    def is_sound(self, inputs: Schema) -> bool:
        return (
            super().is_sound(inputs)
            and self.part in get_args(Part)
            and len(self.offsets) == len(self.changes) + 1
            and all(type(ticks) is int and abs(ticks) < 2**62 for ticks in self.changes)
            and all(type(ticks) is int and abs(ticks) < DAY for ticks in self.offsets)
            and list(self.changes) == sorted(self.changes)
        )


def part_of(ticks: Array, part: Part) -> Array:
    """Of whole microseconds since 1970, by the local clock."""
    if part == "hour":
        return ticks // HOUR % 24
    if part == "minute":
        return ticks // MINUTE % 60
    days = ticks // DAY
    if part == "weekday":
        return (days + _THURSDAY) % 7
    if len(days) > 1 and np.ptp(days) < len(days) // 2:  # Rows share their days.
        return part_of(np.arange(days.min(), days.max() + 1) * DAY, part)[days - days.min()]
    months, day = months_and_days(ticks)
    if part == "days_to_month_end":
        return (months + 1).view("M8[M]").astype("M8[D]").view(np.int64) - 1 - days
    month = months % 12
    return {"month": month, "day": day, "month_day": 100 * (month + 1) + day}[part]


@dataclass(frozen=True)
class DaysBetween(Feature):
    """With the fraction of a day, and negative where `end` is the earlier."""

    start: int
    end: int

    source_kinds = ("date", "datetime")

    @property
    def sources(self) -> tuple[int, ...]:
        return self.start, self.end

    def values(self, *cells: Any) -> Array:
        start, end = cells
        return (end - start) / DAY

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        return say("features.days_between", lang, start=names[self.start], end=names[self.end])
