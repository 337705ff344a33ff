"""A zone as plain numbers, so that a model and its exports need no database of zones."""

import datetime as dt
from bisect import bisect_left
from itertools import pairwise

from kigi.table.dates.instants import DAY, MICROSECOND, SECOND

_YEAR, _WEEK = 366 * DAY, 7 * DAY
_BEFORE, _AFTER = 10 * _YEAR, 30 * _YEAR
_EARLIEST, _LATEST = -70 * _YEAR, 130 * _YEAR  # About 1900 and 2100.
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


def offsets_of(
    zone: dt.tzinfo | None, first: float, last: float
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """When the offset from UTC changes, from well before `first` to well after `last`, and the
    offsets around those instants. All are microseconds."""
    if zone is None:
        return (), (0,)

    def offset(instant: int) -> int:
        local = (_EPOCH + instant * MICROSECOND).astimezone(zone)
        return (local.utcoffset() or dt.timedelta()) // MICROSECOND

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
