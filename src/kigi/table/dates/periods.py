"""A series of periods, such as "2024-01", "FY2024 Q1" or "令和6年度", and those that follow."""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import Any, cast

from kigi.table.dates.parse import ERAS, PERIODS, compiled, first_day, is_past_new_year

_FULL_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip


def read_periods(labels: Sequence[str]) -> tuple[list[dt.date], list[str]] | None:
    """Each label's first day, and the samples that `write_periods` needs. None if not labels."""
    labels = [unicodedata.normalize("NFKC", label).strip() for label in labels]
    for form in PERIODS:
        days: list[Any] = list(takewhile(bool, (first_day(label, [form]) for label in labels)))
        if len(days) == len(labels):
            fields = cast(re.Match[str], compiled(form).fullmatch(labels[0])).groupdict()
            if len(fields["year"]) == 2 and not fields.get("era"):
                days = _across_the_pivot(days)
            # The latest year or so shows the era, and whether January is "1" or "01".
            return days, [label for _, label in sorted(zip(days, labels, strict=True))[-53:]]
    return None


def _across_the_pivot(days: list[dt.date]) -> list[dt.date]:
    """In a series, FY30 follows FY29, though alone it would be 1930."""
    years = pairwise(sorted({day.year for day in days}))
    resumed = next((later for earlier, later in years if later - earlier > 50), 0)
    return [day.replace(year=day.year + 100) if day.year < resumed else day for day in days]


def write_periods(days: Sequence[dt.date], samples: Sequence[str]) -> list[str]:
    """The latest sample, with its numbers replaced by those of each day."""
    form = next(
        compiled(form) for form in PERIODS if all(first_day(text, [form]) for text in samples)
    )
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


def _fields(day: dt.date, latest: re.Match[str], seen: list[dict[str, str]]) -> dict[str, str]:
    sample, month = seen[-1], day.month
    year = day.isocalendar().year if "week" in sample else day.year
    year -= is_past_new_year(latest, month)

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
