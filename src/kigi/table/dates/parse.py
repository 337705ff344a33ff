"""The one parser of days and periods: "5 Jan 24", "令和6年1月5日", "2024-01", "FY2024 Q1".

Each way of writing one is a pattern with named fields, and `first_day` gives them their meaning.
A fiscal year is placed as if it began in January, since only order and spacing matter.
"""

import datetime as dt
import re
from collections.abc import Sequence
from functools import cache

ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "明治": 1867}
ERAS |= dict(zip("rhstm", list(ERAS.values()), strict=True))
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ZONE = r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>[01][0-9]):?(?P<zone_minute>[0-5][0-9])?)"
PIVOT_YEAR = 1930  # Two-digit years run from here to 2029, as in Excel.

_ERA = f"(?P<era>{'|'.join(ERAS)})"
_Y, _M, _D = r"(?P<year>[12]\d{3})", r"(?P<month>\d\d?)", r"(?P<day>\d\d?)"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAYS = (
    rf"(?P<year>[1-9]\d{{3}}) ?[-/.年] ?{_M} ?[-/.月] ?{_D}日?",
    rf"{_ERA} ?(?P<year>\d\d?|元) ?[/.年] ?{_M} ?[/.月] ?(?:{_D}日?)?",
    r"(?P<era>[rhs])(?P<year>\d\d?)-(?P<month>[01]\d)-(?P<day>[0-3]\d)",
    rf"{_D}(?:st|nd|rd|th)?[-/. ]*{_NAME}[-/, ]*{_ANY_YEAR}",
    rf"{_NAME}[- ]{_D}(?:st|nd|rd|th)?[-, ]+{_ANY_YEAR}",
    rf"{_Y}年 ?{_M}月",
    rf"{_NAME}[- ]{_Y}",
)
_MONTHS_ALONE = [rf"(?P<year>(?:19|20)\d\d)[-/]{_M}"]
_NO_VERSION = r"(?!(?:\d\.\d+|\d+\.\d)\.\d\d?$|.*\.\d$)"  # 1.2.10 is no date, though 01.02.10 is.
_DAYS_BY_ORDER = {
    "ymd": [rf"{_NO_VERSION}(?P<year>\d\d)[-/.]{_M}[-/.]{_D}"],
    "dmy": [rf"{_NO_VERSION}{_D}[-/.] ?{_M}[-/.] ?{_ANY_YEAR}"],
    "mdy": [rf"{_NO_VERSION}{_M}[-/.]{_D}[-/.]{_ANY_YEAR}"],
}
ORDERS = tuple(_DAYS_BY_ORDER)

# Two digits are a period's year only where something says so: "24-01" could be anything.
_MARKED = r"(?=.*(?:\d{4}|[a-z]|年度|[和成正治]))"
_YEAR = rf"{_MARKED}(?:fy ?)?{_ERA}? ?(?P<year>\d{{4}}|\d\d?|元) ?(?:年度?|fy)?"
_GAP = r"[-/. ]*"
_QUARTER = r"(?=q\d|第?\d(?:q|四半期))[q第]?(?P<quarter>[1-4])(?:q|四半期)?"
PERIODS = (
    _YEAR,
    rf"{_YEAR}[-/–](?P<next_year>\d{{4}}|\d\d)",
    rf"{_YEAR}(?:(?<=[年度]) ?|[-/.m]){_M}(?:月[期度分末]?)?",
    rf"{_M}[-/.](?P<year>\d{{4}})",
    rf"{_YEAR}{_GAP}{_QUARTER}",
    rf"{_MARKED}{_QUARTER}{_GAP}{_YEAR.removeprefix(_MARKED)}",
    rf"{_YEAR}{_GAP}{_M}月?[-~〜–](?P<last_month>\d\d?)月期?",
    rf"{_YEAR}{_GAP}(?=h\d|[上下])h?(?P<half>[12上下])(?:半?期)?",
    rf"{_YEAR}{_GAP}{_NAME}",
    rf"{_NAME}{_GAP}(?P<year>\d{{4}}|\d\d)",
    rf"(?P<year>\d{{4}}){_GAP}w(?P<week>\d\d?)",
)
ZONED_TIME = re.compile(rf"(?i)\d:\d\d(?::[\d.]+)? ?(?:[ap]m)?{ZONE}$")


def read_days(texts: Sequence[str]) -> dict[str, list[dt.date | None]]:
    """Each text's day under each order of day, month and year, or None where it is none."""
    # 2011-12 is a month only if all the others are. Beside 2012-13 it is a season.
    are_months = all(first_day(text, _MONTHS_ALONE) for text in texts)
    days = [first_day(text, _MONTHS_ALONE if are_months else _DAYS) for text in texts]
    return {
        order: [day or first_day(text, forms) for day, text in zip(days, texts, strict=True)]
        for order, forms in _DAYS_BY_ORDER.items()
    }


def written_offset(text: str) -> str | None:
    """The offset that ends a time, as "+09:00"."""
    if not (found := ZONED_TIME.search(text)):
        return None
    sign, hours, minutes = found.groups()
    return f"{sign or '+'}{hours or '00'}:{minutes or '00'}"


def first_day(text: str, forms: Sequence[str]) -> dt.date | None:
    """By the first of the forms under which the text is a real day or period."""
    for form in forms:
        if match := compiled(form).fullmatch(text):
            try:
                return _first_day(match)
            except ValueError:  # Such as a 13th month.
                continue
    return None


@cache
def compiled(form: str) -> re.Pattern[str]:
    """When first needed, as all of them would slow every command's start."""
    return re.compile(form, re.IGNORECASE | re.ASCII)


def is_past_new_year(match: re.Match[str], month: int) -> bool:
    """January of 2024年度 is in 2025."""
    return month <= 3 and "年度" in match.string and "month" in match.re.groupindex


def _first_day(match: re.Match[str]) -> dt.date:
    fields = match.groupdict()
    year, month = _year(fields), int(fields.get("month", 1))
    if "next_year" in fields and int(fields["next_year"]) % 100 != (year + 1) % 100:
        raise ValueError(match.string)
    if "week" in fields:
        return dt.date.fromisocalendar(year, int(fields["week"]), 1)
    if "quarter" in fields:
        month = 3 * int(fields["quarter"]) - 2
    elif "half" in fields:
        month = 1 if fields["half"] in "1上" else 7
    elif "name" in fields:
        month = MONTHS.index(fields["name"][:3].lower()) + 1
    return dt.date(year + is_past_new_year(match, month), month, int(fields.get("day") or 1))


def _year(fields: dict[str, str]) -> int:
    digits = fields["year"].replace("元", "1")
    if fields.get("era"):
        return int(digits) + ERAS[fields["era"].lower()]
    if len(digits) == 1:
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else PIVOT_YEAR + (int(digits) - PIVOT_YEAR) % 100
