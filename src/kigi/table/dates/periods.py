"""Names of periods, such as "2024-01", "FY2024 Q1" or "令和6年度", and the names that follow them.

A period stands for its first day. A fiscal year is placed as if it began in January, since only
the order and the spacing of the periods matter.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence

from kigi.table.dates.parse import ERAS, MONTHS

_YEAR = rf"(?:fy ?)?(?P<era>{'|'.join(ERAS)})? ?(?P<year>\d{{4}}|\d\d?|元) ?(?:年度?|fy)?"
_GAP = r"[-/. ]*"
_QUARTER = r"(?=q\d|第?\d(?:q|四半期))[q第]?(?P<quarter>[1-4])(?:q|四半期)?"
_NAME = rf"(?P<name>(?:{'|'.join(MONTHS)})[a-z]*)"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        _YEAR,
        rf"{_YEAR}[-/–](?P<next_year>\d{{4}}|\d\d)",
        rf"{_YEAR}(?:(?<=[年度]) ?|[-/.m])(?P<month>\d\d?)(?:月[期度分末]?)?",
        r"(?P<month>\d\d?)[-/.](?P<year>\d{4})",
        rf"{_YEAR}{_GAP}{_QUARTER}",
        rf"{_QUARTER}{_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}(?P<month>\d\d?)月?[-~〜–](?P<last_month>\d\d?)月期?",
        rf"{_YEAR}{_GAP}(?=h\d|[上下])h?(?P<half>[12上下])(?:半?期)?",
        rf"{_YEAR}{_GAP}{_NAME}",
        rf"{_NAME}{_GAP}(?P<year>\d{{4}}|\d\d)",
        rf"(?P<year>\d{{4}}){_GAP}w(?P<week>\d\d?)",
    )
]
_FULL_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip


def read_labels(labels: Sequence[str]) -> tuple[list[dt.date], list[str]] | None:
    """Each label's first day, and the samples that `write_labels` needs. None if not labels."""
    labels = [unicodedata.normalize("NFKC", label).strip() for label in labels]
    for form in _FORMS:
        try:
            days = [_first_day(form, label) for label in labels]
        except ValueError:
            continue
        # The latest year or so shows the era, and whether January is "1" or "01".
        return days, [label for _, label in sorted(zip(days, labels, strict=True))[-53:]]
    return None


def write_labels(days: Sequence[dt.date], samples: Sequence[str]) -> list[str]:
    """The latest sample, with its numbers replaced by those of each day."""
    form = next(form for form in _FORMS if all(_fits(form, sample) for sample in samples))
    seen = [match.groupdict() for match in map(form.fullmatch, samples) if match]
    latest = form.fullmatch(samples[-1])
    assert latest is not None
    names = sorted(seen[-1].keys() - {"era"}, key=latest.start, reverse=True)
    labels = []
    for day in days:
        label, fields = latest.string, _fields(day, latest, seen)
        for name in names:
            label = label[: latest.start(name)] + fields[name] + label[latest.end(name) :]
        labels.append(label)
    return labels


def _fits(form: re.Pattern[str], label: str) -> bool:
    try:
        return bool(_first_day(form, label))
    except ValueError:
        return False


def _first_day(form: re.Pattern[str], label: str) -> dt.date:
    if not (match := form.fullmatch(label)):
        raise ValueError(label)
    fields, year = match.groupdict(), _year(match)
    if "next_year" in fields and int(fields["next_year"]) % 100 != (year + 1) % 100:
        raise ValueError(label)
    if "week" in fields:
        return dt.date.fromisocalendar(year, int(fields["week"]), 1)
    month = int(fields.get("month", 1))
    if "quarter" in fields:
        month = 3 * int(fields["quarter"]) - 2
    elif "half" in fields:
        month = 1 if fields["half"] in "1上" else 7
    elif "name" in fields:
        month = MONTHS.index(fields["name"][:3].lower()) + 1
    return dt.date(year + _is_past_new_year(match, month), month, 1)


def _year(match: re.Match[str]) -> int:
    fields = match.groupdict()
    year = int(fields["year"].replace("元", "1"))
    if fields.get("era"):
        return year + ERAS[fields["era"].lower()]
    if len(fields["year"]) == 4:
        return year
    # Two digits are a year only where something says so: "24-01" could be anything.
    if len(fields["year"]) < 2 or not re.search("(?i)[a-z]|年度", match.string):
        raise ValueError(match.string)
    return year + (2000 if year < 70 else 1900)


def _is_past_new_year(match: re.Match[str], month: int) -> bool:
    """January of 2024年度 is in 2025."""
    return "month" in match.groupdict() and "年度" in match.string and month <= 3


def _fields(day: dt.date, latest: re.Match[str], seen: list[dict[str, str]]) -> dict[str, str]:
    sample, month = seen[-1], day.month
    year = day.isocalendar().year if "week" in sample else day.year
    year -= _is_past_new_year(latest, month)

    def padded(name: str, number: int) -> str:
        small = [fields[name] for fields in seen if int(fields.get(name, 10)) < 10]
        is_padded = len(small[-1]) == 2 if small else "月" not in latest.string
        return f"{number:02}" if is_padded else str(number)

    name = _FULL_NAMES[month - 1]
    name = name if any(len(fields.get("name", "")) > 4 for fields in seen) else name[:3]
    era = ERAS.get((sample.get("era") or "").lower())
    return {
        "year": str(year - era) if era else f"{year:04}"[-len(sample["year"]) :],
        "next_year": f"{year + 1:04}"[-len(sample.get("next_year", "")) :],
        "month": padded("month", month),
        "last_month": str(month + int(sample.get("last_month", 0)) - int(sample.get("month", 0))),
        "quarter": str((month + 2) // 3),
        "half": ("12" if sample.get("half", "").isdigit() else "上下")[month > 6],
        "name": name.upper() if sample.get("name", "").isupper() else name.title(),
        "week": padded("week", day.isocalendar().week),
    }
