"""Dates and times as people write them: "2024/1/5", "5 Jan 2024 9:30 pm", "令和6年1月5日"."""

import re
from typing import Any

import polars as pl

ORDERS = ("ymd", "dmy", "mdy")
CLOCKS = ("h:mm", "m:ss")
ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}
ERAS |= dict(zip("rhstm", list(ERAS.values()), strict=True))
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\([月火水木金土日a-z曜]+\)| ?.曜日"
_CLOCK = (
    r"(?<half>午前|午後)? ?(?<hour>[0-9]{1,6})(?::|時)(?<minute>[0-5]?[0-9])"
    r"(?:(?::|分)(?<second>[0-5]?[0-9](?:\.[0-9]{1,9})?)秒?|分)? ?(?<meridiem>[ap]m)?"
)
_TWO_FIELDS = r"^(?<minute>[0-9]{1,4}):(?<second>[0-5][0-9](?:\.[0-9]{1,9})?)$"
_ZONE = r" ?(?:z|utc|gmt|(?<east>[-+])(?<zone_hour>[01][0-9]):?(?<zone_minute>[0-5][0-9])?)?"
_DATE_AND_CLOCK = rf"^(?<date>.+?)(?:,? +|t|日)(?:{_CLOCK}{_ZONE})$"
_Y, _M, _D = "(?<year>[12][0-9]{3})", "(?<month>[0-9]{1,2})", "(?<day>[0-9]{1,2})"
_ANY_YEAR = "(?<year>[12][0-9]{3}|[0-9]{2})"
_CERTAIN = (
    rf"^(?<year>[1-9][0-9]{{3}}) ?[-/.年] ?{_M} ?[-/.月] ?{_D}日?$",
    rf"^(?<era>{'|'.join(ERAS)}) ?(?<year>[0-9]{{1,2}}|元) ?[/.年] ?{_M} ?[/.月] ?(?:{_D}日?)?$",
    r"^(?<era>[rhs])(?<year>[0-9]{1,2})-(?<month>[01][0-9])-(?<day>[0-3][0-9])$",
    rf"^{_D}(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/, ]*{_ANY_YEAR}$",
    rf"^{_MONTH}[- ]{_D}(?:st|nd|rd|th)?[-, ]+{_ANY_YEAR}$",
    rf"^{_Y}年 ?{_M}月$",
    rf"^{_MONTH}[- ]{_Y}$",
)
_MONTH_ALONE = rf"^(?<year>(?:19|20)[0-9]{{2}})[-/]{_M}$"
_BY_ORDER = {
    "ymd": rf"^(?<year>[0-9]{{2}})[-/.]{_M}[-/.]{_D}$",
    "dmy": rf"^{_D}[-/.] ?{_M}[-/.] ?{_ANY_YEAR}$",
    "mdy": rf"^{_M}[-/.]{_D}[-/.]{_ANY_YEAR}$",
}
_ANY_DAY = re.sub(r"\?<\w+>", "?:", "|".join([*_CERTAIN, _MONTH_ALONE, *_BY_ORDER.values()]))
_VERSION = r"^(?:\d\.\d+|\d+\.\d)\.\d\d?$|\.\d$"  # 1.2.10 is no date, though 01.02.10 is.
_COMMON = [
    f"%Y{mark}%m{mark}%d{clock}"
    for mark in "-/"
    for clock in ("", " %H:%M:%S", "T%H:%M:%S", " %H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.fZ")
]
_SECOND = 1_000_000
_YEAR_1000, _YEAR_10000 = -30_610_224_000 * _SECOND, 253_402_300_800 * _SECOND
_INSTANT, _SPAN = pl.Datetime("us"), pl.Duration("us")


def date_readings(text: pl.Series) -> dict[str, pl.Series]:
    """Each cell's instant under each order of day, month and year, or null where it is none."""
    if (common := _in_a_common_format(text)) is not None:
        return dict.fromkeys(ORDERS, common)
    text = text.str.to_lowercase().str.replace_all(_WEEKDAY, "")
    parts = text.str.extract_groups(_DATE_AND_CLOCK).struct.unnest()
    day = parts["date"].fill_null(text)
    if not day.str.contains(_ANY_DAY).any():
        return dict.fromkeys(ORDERS, pl.Series(dtype=_INSTANT).clear(len(day)))
    time = parts.select(pl.when(pl.col("date").is_null()).then(0).otherwise(_time_in_utc()))
    certain = _days(day, _MONTH_ALONE)
    if certain.null_count() > day.null_count():  # 2011-12 beside 2012-13 is a season.
        certain = certain.clear(len(day))
    for pattern in _CERTAIN:
        if certain.null_count() > day.null_count():
            certain = certain.fill_null(_days(day, pattern))
    day = day.set(day.str.contains(_VERSION).fill_null(False), None)
    return {
        order: (certain.fill_null(_days(day, pattern)) + time.to_series()).cast(_INSTANT)
        for order, pattern in _BY_ORDER.items()
    }


def serial_dates(text: pl.Series) -> pl.Series:
    """Numbers in a column known to hold dates: 20240105, or a spreadsheet's 45296."""
    serial = text.str.extract(r"^([1-6][0-9]{4}(?:\.[0-9]+)?)$").cast(pl.Float64)
    instants = ((serial - 25569) * 86400).round().cast(pl.Int64) * _SECOND
    return _days(text, rf"^{_Y}(?<month>\d\d)(?<day>\d\d)$").fill_null(instants).cast(_INSTANT)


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
    ticks, day = values.to_physical(), 86400 * _SECOND
    if values.dtype == _INSTANT:
        return values.cast(pl.Date) if (ticks % day == 0).all() else values
    return (ticks * 1000).cast(pl.Time) if ticks.is_between(0, day, "left").all() else values


def _in_a_common_format(text: pl.Series) -> pl.Series | None:
    first = text.drop_nulls().head(1)
    if not first.str.contains(r"^\d{4}[-/]").any():
        return None
    for spelling in _COMMON:
        if first.str.strptime(_INSTANT, spelling, strict=False).null_count() == 0:
            instants = text.str.strptime(_INSTANT, spelling, strict=False, cache=False)
            fits = instants.null_count() == text.null_count()
            ticks: Any = instants.to_physical()
            return (
                instants
                if fits and _YEAR_1000 <= ticks.min() <= ticks.max() < _YEAR_10000
                else None
            )
    return None


def _days(text: pl.Series, pattern: str) -> pl.Series:
    """Midnight of each date that fits the pattern, in microseconds since 1970."""
    parts = text.str.extract_groups(pattern).struct.unnest()
    year = pl.col("year").replace("元", "1").cast(pl.Int32)
    if "era" in parts.columns:
        year += pl.col("era").replace_strict(ERAS, default=None)
    else:  # As in Excel, 29 is 2029 and 30 is 1930.
        year += pl.when(year < 30).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pl.col("month")
    if "name" in parts.columns:
        month = pl.col("name").str.head(3).replace_strict(MONTHS, range(1, 13), default=None)
    day = pl.col("day").fill_null("1") if "day" in parts.columns else pl.lit("1")
    spelled = pl.concat_str(year, month, day, separator="-")
    instant = spelled.str.to_date("%Y-%m-%d", strict=False).cast(_INSTANT)
    return parts.select(instant.to_physical()).to_series()


def _time() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int64), pl.coalesce("half", "meridiem")
    afternoon = half.is_in(["pm", "午後"]).cast(pl.Int64) * 12
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + afternoon)
    return hour * 3600 * _SECOND + _past_the_hour()


def _past_the_hour() -> pl.Expr:
    seconds = (pl.col("second").cast(pl.Float64).fill_null(0) * _SECOND).round().cast(pl.Int64)
    return pl.col("minute").cast(pl.Int64) * 60 * _SECOND + seconds


def _time_in_utc() -> pl.Expr:
    hours, minutes = (pl.col(f"zone_{n}").cast(pl.Int64).fill_null(0) for n in ("hour", "minute"))
    east = pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    return _time() - east * (hours * 60 + minutes) * 60 * _SECOND
