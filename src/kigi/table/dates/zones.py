"""A zone as plain numbers, so that a model and its exports need no database of zones."""

import datetime as dt
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np

from kigi.errors import InputError
from kigi.table.dates.instants import DAY, HOUR, MICROSECOND, SECOND, has_zone, zone_of

CLOCKS_COMPARED = 1000  # Spread over a column, they tell one zone from another.
_YEAR, _WEEK = 366 * DAY, 7 * DAY
_BEFORE, _AFTER = 10 * _YEAR, 30 * _YEAR
_EARLIEST, _LATEST = -70 * _YEAR, 130 * _YEAR  # About 1900 and 2100.
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
# Of zones that have kept the same time, these are tried first.
_BEST_KNOWN = (
    "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Europe/London",
    "Europe/Paris", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland", "Asia/Kolkata",
)  # fmt: skip


def offsets_of(
    zone: dt.tzinfo | None, first: float, last: float
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """When the offset from UTC changes, from well before `first` to well after `last`, and the
    offsets around those instants. All are microseconds."""
    if zone is None:
        return (), (0,)

    offset = partial(_offset_at, zone)
    start, stop = (
        min(max(int(own), _EARLIEST), _LATEST) for own in (first - _BEFORE, last + _AFTER)
    )
    weeks = range(start // DAY * DAY, stop + 1, _WEEK)
    changes, offsets = [], [offset(weeks[0])]
    for before, after in pairwise(weeks):
        if offset(after) != offsets[-1]:
            seconds = range(before, after + 1, SECOND)
            changes.append(
                seconds[bisect_left(seconds, True, key=lambda s: offset(s) != offsets[-1])]
            )
            offsets.append(offset(after))
    return tuple(changes), tuple(offsets)


def are_zoned(name: str, bare: Iterable[Any], shifted: Iterable[Any]) -> bool:
    """Whether a column has a zone, from its times with none and those with one other than UTC.

    Nothing says by which clock the first were written. Beside UTC alone, no time is shifted.
    """
    if (value := next(iter(bare), None)) is None:
        return True
    for other in shifted:
        raise InputError("table.mixed_zones", column=name, value=str(value), other=str(other))
    return False


def are_zoned_values(name: str, values: Sequence[Any]) -> bool:
    bare = (value for value in values if not has_zone(value, counts_utc=True))
    return are_zoned(name, bare, (value for value in values if has_zone(value, counts_utc=False)))


def zone_of_values(name: str, values: Sequence[Any], instants: Any) -> dt.tzinfo | None:
    """The earliest one's zone, unless others differ, as ISO text does across daylight saving."""
    if not are_zoned_values(name, values):
        return None
    first = zone_of(values[int(np.argmin(instants))])
    some = np.argsort(instants)[:: 1 + len(values) // CLOCKS_COMPARED].tolist()
    zones = {int(instants[own]): zone for own in some if (zone := zone_of(values[own]))}
    if all(zone == first for zone in zones.values()):
        return first
    return ZoneInfo(zone_named_for([(at, _offset_at(zone, at)) for at, zone in zones.items()]))


def zone_named_for(clocks: Sequence[tuple[int, int]]) -> str:
    """The name of a zone that has these offsets at these instants. Polars needs a name.

    Times from several places get the commonest offset, and those that no zone has get UTC.
    """
    offsets = Counter(offset for _, offset in clocks)
    usual = max(offsets, key=offsets.__getitem__, default=0)
    if len(offsets) <= 1 and not usual % HOUR and -12 <= usual // HOUR <= 14:
        return f"Etc/GMT{-usual // HOUR:+}" if usual else "UTC"
    for name in chain(_BEST_KNOWN, sorted(own for own in available_timezones() if "/" in own)):
        with suppress(ZoneInfoNotFoundError, OverflowError):
            zone = ZoneInfo(name)
            if all(_offset_at(zone, instant) == offset for instant, offset in clocks):
                return name
    if len(offsets) == 1:
        return "UTC"
    return zone_named_for([clock for clock in clocks if clock[1] == usual])


def _offset_at(zone: dt.tzinfo, instant: int) -> int:
    local = (_EPOCH + instant * MICROSECOND).astimezone(zone)
    return (local.utcoffset() or dt.timedelta()) // MICROSECOND


def offset_of(text: str) -> int:
    """Such as "+09:00", in microseconds."""
    return (dt.datetime.strptime(text, "%z").utcoffset() or dt.timedelta()) // MICROSECOND
