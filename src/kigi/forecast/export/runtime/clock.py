"""Times as microseconds, and as positions on a calendar."""

import math
from typing import Any

from kigi.forecast.export.runtime.primitives import (
    date_fields,
    date_of,
    fail,
    folded,
    lookup,
    number_of,
)

DAY = 86400000000


def days_since_1970(year: Any, month: Any, day: Any) -> Any:
    year = year + (month - 3) // 12  # Years that begin in March end with their leap day.
    leaps = year // 4 - year // 100 + year // 400
    return 365 * year + leaps + (153 * ((month - 3) % 12) + 2) // 5 + day - 719469


def date_parts(clock: Any) -> list[Any]:
    """The year, the month and the day."""
    days = clock // DAY
    months = math.floor(days / 30.436875) + 1
    while days_since_1970(1970, months + 1, 1) > days:
        months -= 1
    return [1970 + months // 12, months % 12 + 1, days - days_since_1970(1970, months + 1, 0)]


def offset_at(model: Any, time: Any) -> Any:
    """The local clock's distance from UTC."""
    low, high = 0, len(model["changes"])
    while low < high:
        middle = (low + high) // 2
        if model["changes"][middle] <= time:
            low = middle + 1
        else:
            high = middle
    return model["offsets"][low]


def to_utc(model: Any, clock: Any) -> Any:
    before, after = offset_at(model, clock - DAY), offset_at(model, clock + DAY)
    is_after = (
        offset_at(model, clock - before) != before and offset_at(model, clock - after) == after
    )
    return clock - (after if is_after else before)


def read_time(model: Any, value: Any) -> Any:
    time, number = lookup(model["labelled"], folded(value)), number_of(value)
    if time is not None:
        return time
    if model["kind"] == "count" and not math.isnan(number):
        return math.floor(number)
    if number > 10000000 and number < 100000000:
        value = str(math.floor(number / 10000)) + "-" + str(math.floor(number / 100) % 100)
        value = value + "-" + str(math.floor(number) % 100)
    fields = date_fields(value)
    if fields is None or model["kind"] == "count":
        fail(model["messages"]["time"], [model["time"], value])
    parts = [0 if field is None else number_of(field) for field in fields]
    era = 0 if fields[0] is None else lookup(model["eras"], fields[0])
    year = math.floor((1 if math.isnan(parts[1]) else parts[1]) + (0 if era is None else era))
    month, day = math.floor(parts[2]), 1 if fields[3] is None else math.floor(parts[3])
    clock = days_since_1970(year, month, day) * DAY
    if year < 1000 or date_parts(clock)[1] != month or parts[4] > 24 or parts[5] > 59:
        fail(model["messages"]["time"], [model["time"], value])
    clock += math.floor((parts[4] * 3600 + parts[5] * 60 + parts[6]) * 1e6 + 0.5)
    if not model["has_zone"] or (fields[7] is None and fields[8] is None):
        return to_utc(model, clock)
    return (
        clock - (-1 if fields[8] == "-" else 1) * math.floor(parts[9] * 60 + parts[10]) * 60000000
    )


def position_of(model: Any, group: Any, time: Any) -> Any:
    clock = time + (group["shift"] if group["is_steady"] else offset_at(model, time))
    return position_on_clock(group, clock)


def position_on_clock(group: Any, clock: Any) -> Any:
    step, slots = group["step"], group["slots"]
    if group["is_monthly"]:
        year, month, day = date_parts(clock)
        part = len([own for own in slots if own < day]) if len(slots) > 1 else 0
        return ((year - 1970) * 12 + month - 1 - group["start"]) // step * len(slots) + part
    steps = (clock - group["start"] + (0 if group["margins"] is not None else step // 2)) // step
    if len(slots) == 0:
        return steps
    per_week = 7 * DAY // step
    return steps // per_week * len(slots) + len([own for own in slots if own < steps % per_week])


def clock_at(model: Any, group: Any, position: Any) -> Any:
    """By the calendar's own clock, which for steady steps ignores summer time."""
    slots = group["slots"]
    if group["is_monthly"]:
        return listed(model, group, "days", position) * DAY + group["clock"]
    if len(slots) == 0:
        return group["start"] + position * group["step"]
    weeks = position // len(slots)
    return group["start"] + weeks * 7 * DAY + slots[position % len(slots)] * group["step"]


def time_at(model: Any, group: Any, position: Any) -> Any:
    clock = clock_at(model, group, position)
    return clock - group["shift"] if group["is_steady"] else to_utc(model, clock)


def local_time_at(model: Any, group: Any, position: Any) -> Any:
    clock, shift = clock_at(model, group, position), group["shift"]
    return clock - shift + offset_at(model, clock - shift) if group["is_steady"] else clock


def listed(model: Any, group: Any, name: str, position: Any) -> Any:
    if position < group["first"] or position >= group["first"] + len(group[name]):
        fail(model["messages"]["calendar"], [])
    return group[name][position - group["first"]]


def phase_at(model: Any, group: Any, position: Any, length: Any) -> Any:
    """The point of a season's cycle. 29 February shares that of the day before."""
    if length == group["year_length"] and group["year_rate"] > 0:
        return math.floor(position * group["year_rate"] + 0.5) % length
    if length == group["year_length"]:
        _, month, day = date_parts(clock_at(model, group, position))
        return days_since_1970(1970, month, min(day, 28) if month == 2 else day)
    if group["follows_clock"]:
        position = position_on_clock(group, local_time_at(model, group, position))
    return position % length


def write_time(model: Any, group: Any, position: Any) -> Any:
    if len(group["labels"]) > 0:
        return listed(model, group, "labels", position)
    time = time_at(model, group, position)
    if model["kind"] == "count":
        return time
    if model["kind"] == "yyyymmdd":
        year, month, day = date_parts(time)
        return year * 10000 + month * 100 + day
    offset = offset_at(model, time)
    return date_of(
        time + offset, model["kind"] == "datetime", offset if model["has_zone"] else None
    )
