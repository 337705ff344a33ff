"""A column of text as dates or times, under each convention by which it could be meant."""

from typing import Any

import polars as pl

from kigi.table.dates.instants import DAY, HOUR, MINUTE, SECOND
from kigi.table.dates.parse import ORDERS, ZONE, ZONED_TIME, read_days
from kigi.table.dates.zones import are_zoned

CLOCKS = ("h:mm", "m:ss")
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\([月火水木金土日a-z曜]+\)| ?.曜日"
_CLOCK = (
    r"(?<half>午前|午後)? ?(?<hour>[0-9]{1,6})(?::|時)(?<minute>[0-5]?[0-9])"
    r"(?:(?::|分)(?<second>[0-5]?[0-9](?:\.[0-9]{1,9})?)秒?|分)? ?(?<meridiem>[ap]m)?"
)
_TWO_FIELDS = r"^(?<minute>[0-9]{1,4}):(?<second>[0-5][0-9](?:\.[0-9]{1,9})?)$"
_DATE_AND_CLOCK = rf"^(?<date>.+?)(?:,? +|t|日){_CLOCK}(?:{ZONE})? ?$"
_COMMON = [
    f"%Y{mark}%m{mark}%d{clock}"
    for mark in "-/"
    for clock in ("", " %H:%M:%S", "T%H:%M:%S", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.fZ")
]
_YEAR_1000, _YEAR_10000 = -30_610_224_000 * SECOND, 253_402_300_800 * SECOND
_INSTANT, _SPAN = pl.Datetime("us"), pl.Duration("us")


def date_readings(text: pl.Series) -> dict[str, pl.Series]:
    """Each cell's instant under each order of day, month and year, or null where it is none."""
    if (common := _in_a_common_format(text)) is not None:
        return dict.fromkeys(ORDERS, common)
    text = text.str.to_lowercase().str.replace_all(_WEEKDAY, "")
    parts = text.str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    day = parts["date"].fill_null(text)
    distinct = day.unique().drop_nulls()  # Few, however many times of day there are.
    days = read_days(distinct.to_list())
    if not any(map(any, days.values())):
        return dict.fromkeys(ORDERS, pl.Series(dtype=_INSTANT).clear(len(day)))
    time = parts.select(pl.when(pl.col("date").is_null()).then(0).otherwise(_time_in_utc()))
    codes, offsets = day.cast(pl.Enum(distinct)).to_physical(), time.to_series().cast(_SPAN)
    return {
        order: pl.Series(own, dtype=pl.Date).cast(_INSTANT).gather(codes) + offsets
        for order, own in days.items()
    }


def zoned_cells(text: pl.Series, counts_utc: bool) -> pl.Series:
    is_zoned = text.str.contains(ZONED_TIME.pattern)
    return is_zoned if counts_utc else is_zoned & text.str.contains(r"[-+][0:]*[1-9][\d:]*$")


def are_zoned_texts(name: str, text: pl.Series) -> bool:
    if not (is_zoned := zoned_cells(text, counts_utc=True)).any():
        return False
    return are_zoned(name, text.filter(~is_zoned), text.filter(zoned_cells(text, counts_utc=False)))


def serial_dates(text: pl.Series) -> pl.Series:
    """Numbers in a column known to hold dates: 20240105, or a spreadsheet's 45296."""
    serial = text.str.extract(r"^([1-6][0-9]{4}(?:\.[0-9]+)?)$").cast(pl.Float64)
    instants = ((serial - 25569) * 86400).round().cast(pl.Int64) * SECOND
    days = text.str.extract(r"^([12][0-9]{7})$").str.strptime(_INSTANT, "%Y%m%d", strict=False)
    return days.fill_null(instants.cast(_INSTANT))


def clock_readings(text: pl.Series) -> dict[str, pl.Series]:
    """Times of day and lengths of time, under each meaning of "9:30". "1:23.45" has but one."""
    if not text.str.contains("[:時]").any():
        return dict.fromkeys(CLOCKS, pl.Series(dtype=_SPAN).clear(len(text)))
    if (is_negative := text.str.contains(r"^-\d+:[\d:.]+$")).any():  # Such as overtime owed.
        unsigned = clock_readings(text.str.slice(is_negative.cast(pl.Int64)))
        sign = 1 - 2 * is_negative.cast(pl.Int64)
        return {key: (own.to_physical() * sign).cast(_SPAN) for key, own in unsigned.items()}
    parts = text.str.to_lowercase().str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    is_ratio = pl.lit(text.str.contains(r"^\d+:\d$"))  # Such as 16:9.
    hours = parts.select(pl.when(~is_ratio).then(_time()).cast(_SPAN)).to_series()
    parts = text.str.extract_groups(_TWO_FIELDS).struct.unnest()
    minutes = parts.select(_past_the_hour().cast(_SPAN)).to_series()
    return {"h:mm": hours.fill_null(minutes), "m:ss": minutes.fill_null(hours)}


def customary_clock(text: pl.Series) -> str | None:
    """What "9:30" is among these cells, or None beside "1:00:05", where it may be either."""
    if text.str.contains(r"^-?\d+:\d\d\.\d").any():
        return "m:ss"
    if not text.str.contains(r"^-?\d+:\d+:").any():
        return "h:mm"
    # Excel adds ":00" to the hours from 24 up, and to those alone.
    is_long = text.str.contains(r"^-?(?:2[4-9]|[3-9]\d|\d{3,}):\d\d$").any()
    return None if has_seconds(text) or is_long else "h:mm"


def has_seconds(text: pl.Series) -> bool:
    """Whether a cell shows seconds, and no "pm" to make it a time of day."""
    return text.str.contains(r"^-?\d+:\d+:[\d.]*[1-9][\d.]*$").any()


def simplest(values: pl.Series) -> pl.Series:
    """Dates where no instant has a time, and times of day where no length reaches a day."""
    ticks = values.to_physical()
    if values.dtype == _SPAN:
        return (ticks * 1000).cast(pl.Time) if ticks.is_between(0, DAY, "left").all() else values
    return values.cast(pl.Date) if values.dtype == _INSTANT and (ticks % DAY == 0).all() else values


def _in_a_common_format(text: pl.Series) -> pl.Series | None:
    first = text.drop_nulls().head(1)
    if not first.str.contains(r"^\d{4}[-/]").any():
        return None
    for spelling in _COMMON:
        if first.str.strptime(_INSTANT, spelling, strict=False).null_count() == 0:
            instants = text.str.strptime(_INSTANT, spelling, strict=False, cache=False)
            ticks: Any = instants.to_physical()
            fits = instants.null_count() == text.null_count()
            if fits and _YEAR_1000 <= ticks.min() <= ticks.max() < _YEAR_10000:
                return instants
    return None


def _time() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int64), pl.coalesce("half", "meridiem")
    afternoon = half.is_in(["pm", "午後"]).cast(pl.Int64) * 12
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + afternoon)
    return hour * HOUR + _past_the_hour()


def _past_the_hour() -> pl.Expr:
    seconds = (pl.col("second").cast(pl.Float64).fill_null(0) * SECOND).round().cast(pl.Int64)
    return pl.col("minute").cast(pl.Int64) * MINUTE + seconds


def _time_in_utc() -> pl.Expr:
    hours, minutes = (pl.col(f"zone_{n}").cast(pl.Int64).fill_null(0) for n in ("hour", "minute"))
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return _time() - east * (hours * 60 + minutes) * MINUTE
