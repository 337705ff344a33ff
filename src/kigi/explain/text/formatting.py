"""Numbers, names and cells as text that is safe to print."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from kigi.table.dates.instants import DAY
from kigi.table.schema import Column, is_blank, label_of
from kigi.words import say

# Control characters, line separators, direction overrides, surrogates and what XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|[,{}"]|(^| )(or|missing)( |$)|^空欄$')
# Unsigned and signed: whole numbers, and then by significant digits.
_FORMATS = [[f"{sign},.0f", *(f"{sign},.{n}g" for n in range(1, 18))] for sign in ("", "+")]


def once_each(spell: Callable[[Any], str], values: list[Any]) -> list[str]:
    """The text of every value, where many are equal."""
    texts = {value: spell(value) for value in set(values)}
    return list(map(texts.__getitem__, values))


def plain(text: object) -> str:
    """The user's own text on one line, with each control character written as its escape."""
    text = str(text)
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda c: ascii(c[0])[1:-1], text)


def label_text(label: object) -> str:
    """A label, quoted where it could be mistaken for a list or for a blank."""
    text = plain(label_of(label))
    return '"' + text.replace('"', '\\"') + '"' if _NEEDS_QUOTES.search(text) else text


def exact(number: float) -> str:
    """The shortest text that reads back as this very float."""
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, digits: int = 4, signed: bool = False) -> str:
    """A figure to be read, to `digits` significant digits but with its whole part in full."""
    if 0 <= number < 1000 and digits > 2 and not signed and number % 1 == 0:  # Most are counts.
        return str(int(number))
    is_long = 10**digits <= abs(number) + 0.5 and abs(number) < 1e15
    return format(number + 0.0, _FORMATS[signed][0 if is_long else digits])


def digits_for(values: Any) -> int:
    """Values that share their leading digits, such as years, need more to tell them apart."""
    size, spread = np.abs(values).max(), np.ptp(values)
    return min(15, 4 + int(math.log10(max(1, size / spread)))) if spread else 6


def percent(share: float) -> str:
    """A share that shows as 0% or 100% only when it is exactly that."""
    if 1e-12 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def rows_text(count: int, lang: str = "en") -> str:
    return say("conditions.rows", lang, count=int(count))


def value_text(column: Column, encoded: float, lang: str = "en") -> str:
    """An encoded value or a threshold, in full and in the column's own terms."""
    if math.isnan(encoded):
        return say("conditions.blank", lang)
    if column.kind == "number":
        return exact(encoded)
    if column.ordered and encoded >= 0:  # A threshold stands for the last label at or below it.
        return label_text(column.labels[int(min(encoded, len(column.labels) - 1))])
    if column.is_category:
        known = encoded < len(column.labels)
        return label_text(column.labels[int(encoded)]) if known else say("conditions.unseen", lang)
    if column.kind == "boolean" and encoded in (0, 1):
        return say("conditions.true" if encoded else "conditions.false", lang)
    # Times are whole microseconds, so flooring a threshold changes no comparison.
    if column.kind == "duration" and math.isfinite(encoded):
        return _duration_text(math.floor(encoded), lang)
    if column.kind in ("date", "datetime") and abs(encoded) < 2**63:
        if column.zoned:
            return _moment_text(math.floor(encoded), False) + " UTC"
        return _moment_text(math.floor(encoded), column.kind == "date")
    return exact(encoded)


def cell_text(column: Column, value: Any, lang: str = "en") -> str:
    """A raw value as the model reads it. A label that training never saw keeps its spelling."""
    if is_blank(value):
        return say("conditions.blank", lang)
    if column.kind == "blank":
        return label_text(value)
    encoded = column.encode(value)
    if column.has_labels and not encoded < len(column.labels):
        return say("conditions.unseen_label", lang, label=label_text(value))
    return value_text(column, encoded, lang)


def without_midnight(text: str) -> str:
    """For an axis, which has room only for the day."""
    return re.sub(" 00:00:00( UTC)?$", "", text)


def _moment_text(microseconds: int, is_date: bool) -> str:
    day, clock = str(np.datetime64(microseconds, "us")).split("T")
    if is_date and microseconds % DAY == 0:
        return day
    return f"{day} {clock.removesuffix('.000000')}"


def _duration_text(microseconds: int, lang: str) -> str:
    days, rest = divmod(abs(microseconds), DAY)
    parts = [say("conditions.days", lang, count=days)] if days else []
    if rest or not days:
        parts.append(_moment_text(rest, False).split()[1])
    return ("-" if microseconds < 0 else "") + " ".join(parts)


def excerpt(text: str, lang: str, around: str = "", width: int = 40) -> str:
    """Free text in quotes, on one line of about `width` cells. It shows any token `around`."""
    if not text:
        return say("conditions.blank", lang)
    found = re.search(re.escape(around), text, re.IGNORECASE | re.ASCII)
    start = 0
    if found and cell_len(text[max(0, found.end() - width) : found.end()]) >= width:
        start = max(0, found.start() - width // 6)
    rest = " ".join(text[start : start + 4 * width].split())
    shown = rest if cell_len(rest) <= width else set_cell_size(rest, width - 1).rstrip() + "…"
    return f'"{"…" * (start > 0)}{plain(shown)}"'
