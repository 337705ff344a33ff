"""What each language does in its own way: text, dates and dictionaries."""

import datetime
import math
import re
import unicodedata
from typing import Any, NoReturn

DATE = re.compile(
    r"([a-z]|[\u4e00-\u9fff]{2})?(\d{1,4}|元)[-/.年](\d\d?)(?:[-/.月](\d\d?))?[月日]?(?: ?\(.\))?"
    r"(?:[t ]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(?:(z)|([-+])(\d\d):?(\d\d)?)?"
)


def fail(message: str, values: list[Any]) -> NoReturn:
    raise ValueError(re.sub(r"\{(\d)\}", lambda match: str(values[int(match[1])]), message))


def mapping(pairs: list[Any]) -> dict[Any, Any]:
    return dict(pairs)


def lookup(table: dict[Any, Any], key: Any) -> Any:
    return table.get(key)


def store(table: dict[Any, Any], key: Any, value: Any) -> None:
    table[key] = value


def filled(count: int, value: Any) -> list[Any]:
    return [value] * count


def cell(row: Any, name: str) -> Any:
    """None for a blank."""
    value = row.get(name)
    return None if value == "" or value != value else value


def label_of(value: Any) -> str:
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    return "" if value is None else str(value)


def folded(value: Any) -> str:
    return unicodedata.normalize("NFKC", label_of(value)).strip().lower()


def number_of(value: Any) -> float:
    """NaN for anything else."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def date_fields(value: Any) -> list[Any] | None:
    """Era, year, month, day, hour, minute, second, "z", and an offset's sign, hours and minutes."""
    match = DATE.fullmatch(folded(value))
    return match and list(match.groups())  # type: ignore[return-value]


def date_of(clock: int, has_clock: bool, offset: int | None) -> Any:
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=clock)
    if offset is not None:
        return moment.replace(tzinfo=datetime.timezone(datetime.timedelta(microseconds=offset)))
    return moment if has_clock else moment.date()


def in_order(series: list[Any]) -> list[Any]:
    return sorted(series, key=lambda one: [(v is None, isinstance(v, str), v) for v in one["key"]])


def record(names: list[str], values: list[Any]) -> dict[str, Any]:
    return dict(zip(names, values))  # noqa: B905
