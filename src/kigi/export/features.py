"""What the features of a model need from an export: clocks, vocabularies and tables of means."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any, NamedTuple

import numpy as np

from kigi.features import CalendarPart, Feature, LabelStatistic, TextScore
from kigi.features.tokens import Vocabulary
from kigi.table.dates.instants import DAY

_DAYS_IN_400_YEARS, _DAYS_IN_4_YEARS, _DAYS_IN_5_MONTHS = 146_097, 1461, 153
# Minutes are counted from Wednesday 1 March of the year -400. No count is then negative, so that
# every language divides alike, and the leap day is the last of its year.
_ORIGIN = -(719_468 + _DAYS_IN_400_YEARS) * DAY
_WEDNESDAY = 2


class Clock(NamedTuple):
    """A column's local minutes are `(instant + offsets[number of changes passed]) // MINUTE`."""

    source: int
    changes: tuple[int, ...]
    offsets: tuple[int, ...]


def clock_of(feature: CalendarPart) -> Clock:
    return Clock(feature.source, feature.changes, tuple(own - _ORIGIN for own in feature.offsets))


@dataclass(frozen=True)
class Whole:
    """A whole number in some target, where `apply(operator, a, b)` writes one step on it."""

    value: Any
    apply: Callable[[str, Any, Any], Any]

    def _step(self, operator: str, other: "Whole | int") -> "Whole":
        operand = other.value if isinstance(other, Whole) else other
        return Whole(self.apply(operator, self.value, operand), self.apply)

    __add__, __sub__ = partialmethod(_step, "+"), partialmethod(_step, "-")
    __mul__, __mod__ = partialmethod(_step, "*"), partialmethod(_step, "%")
    __floordiv__ = partialmethod(_step, "//")


def calendar_part(minutes: Any, part: str) -> Any:
    """Of a `Clock`'s minutes, as a `Whole` or as integers."""
    if part in ("minute", "hour"):
        return minutes % 60 if part == "minute" else minutes // 60 % 24
    days = minutes // 1440
    if part == "weekday":
        return (days + _WEDNESDAY) % 7
    if part == "days_to_month_end":
        day = _day(days)  # The month's 32nd day is the next one's first, second, third or fourth.
        return (_day(days - day + 32) + day - 32) * -1
    if part == "day":
        return _day(days)
    month = (_fifths(days) // _DAYS_IN_5_MONTHS + 2) % 12
    return month if part == "month" else month * 100 + 100 + _day(days)


def _fifths(days: Any) -> Any:
    """Fifths of a day since 1 March, in which every month is 153 long (Neri and Schneider)."""
    in_century = (days * 4 + 3) % _DAYS_IN_400_YEARS // 4
    return (in_century * 4 + 3) % _DAYS_IN_4_YEARS // 4 * 5 + 2


def _day(days: Any) -> Any:
    return _fifths(days) % _DAYS_IN_5_MONTHS // 5 + 1


def calendar_formula(minutes: str, part: str, quotient: str) -> str:
    """`calendar_part` as text. `quotient` is how the language divides whole numbers."""

    def apply(operator: str, first: Any, second: Any) -> str:
        return (quotient if operator == "//" else f"({{}} {operator} {{}})").format(first, second)

    return str(calendar_part(Whole(minutes, apply), part).value)


@dataclass
class Lexicon:
    """The scores of one column that share a vocabulary, so that its tokens are found once."""

    source: int
    vocabulary: Vocabulary
    scores: list[TextScore] = field(default_factory=list)

    def entries(self) -> tuple[list[str], list[list[int]]]:
        """The tokens, sorted as UTF-8 is, and each one's weight in each score."""
        tokens = self.vocabulary.tokens
        order = sorted(range(len(tokens)), key=tokens.__getitem__)
        weights = np.column_stack([score.weights for score in self.scores])[order]
        # No language takes an empty list, and an empty token is never found.
        return [tokens[i] for i in order] or [""], weights.tolist() or [[0] * len(self.scores)]


class Shared:
    """The work that several features share, each piece listed once."""

    def __init__(self, features: Iterable[Feature]) -> None:
        self.clocks: list[Clock] = []
        self.lexicons: list[Lexicon] = []
        self.statistics: dict[int, list[LabelStatistic]] = {}  # By their column.
        for feature in features:
            if isinstance(feature, CalendarPart) and clock_of(feature) not in self.clocks:
                self.clocks.append(clock_of(feature))
            elif isinstance(feature, LabelStatistic):
                self.statistics.setdefault(feature.source, []).append(feature)
            elif isinstance(feature, TextScore):
                own = feature.source, feature.vocabulary
                found = [x for x in self.lexicons if (x.source, x.vocabulary) == own]
                self.lexicons += [] if found else [Lexicon(*own)]
                (found or self.lexicons)[-1].scores.append(feature)

    def clock_number(self, feature: CalendarPart) -> int:
        return self.clocks.index(clock_of(feature))

    def score_place(self, feature: TextScore) -> tuple[int, int]:
        """Its lexicon's number, and its own among that one's scores."""
        number = next(i for i, own in enumerate(self.lexicons) if feature in own.scores)
        return number, self.lexicons[number].scores.index(feature)
