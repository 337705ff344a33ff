"""Dates and durations as microseconds. Text counts only if it is ISO 8601, as in the exports."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import numpy as np

from kigi.arrays import Array

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
SECOND, MINUTE, HOUR, DAY = 1_000_000, 60_000_000, 3_600_000_000, 86_400_000_000
ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII
)
_ZONE_MARK, _OFFSET = re.compile("[-+Z]"), re.compile("[-+][0:]*[1-9]")
_PLAIN_ISO_LINES = re.compile(
    r"(?:(?!0000)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?\n)*+", re.ASCII
)


def instant_of(value: Any) -> float | None:
    """A date, a time stamp or ISO text as microseconds since 1970. Zoned ones count in UTC."""
    if isinstance(value, np.datetime64):
        return float(value.astype("datetime64[us]").astype(np.int64))
    if isinstance(value, str) and ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            value = dt.datetime.fromisoformat(value)
    if isinstance(value, dt.datetime):
        offset = value.utcoffset() or dt.timedelta()
        return float((value.replace(tzinfo=None) - EPOCH - offset) // MICROSECOND)
    if isinstance(value, dt.date):
        return float((value - EPOCH.date()).days * DAY)
    return instant_of(value.start_time) if type(value).__name__ == "Period" else None


def zone_of(value: Any) -> dt.tzinfo | None:
    """Of a value that `instant_of` reads."""
    if isinstance(value, str):
        value = dt.datetime.fromisoformat(value)
    return getattr(value, "tzinfo", None)


def has_zone(value: Any, counts_utc: bool) -> bool:
    """Of a value that `instant_of` reads, without parsing text again."""
    if isinstance(value, str):
        return (_ZONE_MARK if counts_utc else _OFFSET).search(value, len("2024-01-05")) is not None
    return is_zone(zone_of(value), counts_utc)


def is_zone(zone: dt.tzinfo | None, counts_utc: bool) -> bool:
    return zone is not None and (counts_utc or zone.utcoffset(None) != dt.timedelta())


def instants_of(values: list[Any]) -> list[float] | None:
    """`instant_of` each, unless one is no instant. Many ISO texts in UTC or no zone go at once."""
    if not values or instant_of(values[0]) is None:
        return None
    with suppress(TypeError, ValueError):
        lines = "\n".join([*values, ""])
        if _PLAIN_ISO_LINES.fullmatch(lines) and lines.count("\n") == len(values):
            ticks = np.array(lines.replace("Z", "").splitlines(), "datetime64[us]").view(np.int64)
            return list(ticks.astype(np.float64).tolist())
    instants = [instant for value in values if (instant := instant_of(value)) is not None]
    return instants if len(instants) == len(values) else None


def months_and_days(times: Array) -> tuple[Array, Array]:
    """Of whole microseconds: months since 1970, and the day of the month from 1."""
    days = (times // DAY).astype("M8[D]")
    months = days.astype("M8[M]")
    return months.astype(np.int64), (days - months).astype(np.int64) + 1


def span_of(value: Any) -> float | None:
    """A duration, or a time of day since midnight, in microseconds."""
    if isinstance(value, np.timedelta64):
        return float(value.astype("timedelta64[us]").astype(np.int64))
    if isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH, value, tzinfo=None) - EPOCH
    return float(value // MICROSECOND) if isinstance(value, dt.timedelta) else None
