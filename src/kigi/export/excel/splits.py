"""A split's question as a spreadsheet asks it. Every test is false of a blank cell."""

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from kigi.errors import InputError
from kigi.export.program import InputColumn, Program
from kigi.features import CalendarPart, Contains, DaysBetween
from kigi.kernels.predict.route import LEFT, RIGHT
from kigi.model.tree import Tree
from kigi.table.dates.instants import DAY, EPOCH, SECOND
from kigi.table.schema import label_of

_CHARACTERS_PER_LITERAL = 127  # Excel allows 255, and counts some characters twice.
_PIECES = re.compile(rf"[\x01-\x1f]|[^\x01-\x1f]{{1,{_CHARACTERS_PER_LITERAL}}}")
_DAYS_OF_SHEETS = range(-25_508, 2_932_897)  # From March 1900 to the year 9999, counted from 1970.
_PARTS = {
    "month": "MONTH({0})",
    "day": "DAY({0})",
    "weekday": "WEEKDAY({0},2)",
    "hour": "HOUR({0})",
    "minute": "MINUTE({0})",
    "month_day": "MONTH({0})*100+DAY({0})",
    "days_to_month_end": "EOMONTH({0},0)-INT({0})",
}


def text(value: str) -> str:
    pieces = [
        f"CHAR({ord(piece)})" if piece[0] < " " else '"' + piece.replace('"', '""') + '"'
        for piece in _PIECES.findall(value)
    ]
    return "&".join(pieces) or '""'


def number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0").upper()


def class_literal(label: Any) -> str:
    if isinstance(label, bool):
        return str(label).upper()
    is_number = isinstance(label, int | float) and abs(label) < 1e15
    return number(label) if is_number else text(str(label))


def is_numeric(item: InputColumn) -> bool:
    """Whether its cells hold numbers, as dates and durations do."""
    return item.reader in ("number", "instant", "duration")


@dataclass(frozen=True)
class ExcelTests:
    program: Program
    cells: Mapping[int, str]  # The address of each column that is read.

    def of(self, tree: Tree, node: int) -> tuple[str, int]:
        """A test, and the side for the rows that pass it, which is where blanks do not go."""
        item = self.program.columns[tree.feature[node]]
        side = RIGHT if tree.missing[node] == LEFT else LEFT
        column, threshold = item.column, float(tree.threshold[node])
        if column.is_category:
            left, takes_unseen = set(tree.labels(node).tolist()), tree.unseen[node] == side
            codes = range(len(column.labels))
            named = [code for code in codes if (code in left) == ((side == LEFT) != takes_unseen)]
            test = self.one_of(item, named)
            return f"AND({self.present(item)},NOT({test}))" if takes_unseen else test, side
        if column.ordered or column.kind == "boolean":
            codes = range(len(column.labels) if column.ordered else 2)
            return self.one_of(item, [k for k in codes if (k <= threshold) == (side == LEFT)]), side
        if math.isinf(threshold):
            return self.present(item) if (threshold > 0) == (side == LEFT) else "FALSE", side
        value, limit = self._compared(item, threshold)
        return f"AND({self.present(item)},{value}{'<=' if side == LEFT else '>'}{limit})", side

    def _sources(self, item: InputColumn) -> list[str]:
        return [self.cells[k] for k in (item.feature.sources if item.feature else [item.index])]

    def present(self, item: InputColumn) -> str:
        form = "ISNUMBER({})" if is_numeric(item) else '{}<>""'
        return ",".join(map(form.format, self._sources(item)))

    def value(self, item: InputColumn) -> str:
        """Under N, a word that stands for a blank raises no error."""
        cells = self._sources(item)
        match item.feature:
            case None:
                return cells[0]
            case CalendarPart(part=part):
                return _PARTS[part].format(f"N({cells[0]})")
            case DaysBetween():
                return f"ROUND(N({cells[1]})-N({cells[0]}),9)"
        raise InputError("excel.feature", feature=item.name)

    def _compared(self, item: InputColumn, threshold: float) -> tuple[str, str]:
        """Times are fractions of a day, so they are compared as seconds, to the millisecond."""
        value = self.value(item)
        if item.reader == "duration":
            return f"ROUND(N({value})*86400,3)", number(threshold / SECOND)
        if item.reader != "instant":
            return value, number(threshold)
        days = int(threshold // DAY) if int(threshold // DAY) in _DAYS_OF_SHEETS else 0
        day, rest = EPOCH + dt.timedelta(days), threshold - days * DAY
        date = f"DATE({day.year},{day.month},{day.day})"
        return (
            (f"ROUND((N({value})-{date})*86400,3)", number(rest / SECOND))
            if rest
            else (value, date)
        )

    def one_of(self, item: InputColumn, codes: Sequence[int]) -> str:
        cell = self._sources(item)[0]
        if not codes:
            return "FALSE"
        if isinstance(item.feature, Contains):
            found = (
                f"ISNUMBER(FIND({text(item.feature.token)},{_lowered(cell, item.feature.token)}))"
            )
            if 0 not in codes:
                return found
            return f'{cell}<>""' if 1 in codes else f'AND({cell}<>"",NOT({found}))'
        if item.column.kind == "boolean":
            words = [own for code in codes for own in (("FALSE", "0"), ("TRUE", "1"))[code]]
            return _any(f'UPPER({cell}&"")={{}}', list(map(text, words)))
        if item.column.kind == "code":
            first = 1 if item.feature else 0  # A sheet counts months and weekdays from 1.
            numbers = [number(item.labels[code] + first) for code in codes]
            return f"AND({self.present(item)},{_any(self.value(item) + '={}', numbers)})"
        wanted = set(codes)
        labels = [text(label) for label, code in spellings(item) if code in wanted]
        return _any(f"EXACT({cell},{{}})", labels)


def is_listable(value: float | str) -> bool:
    """Whether an array constant can hold it."""
    return not (isinstance(value, str) and _is_joined(text(value)))


def _is_joined(literal: str) -> bool:
    return "CHAR(" in literal or '"&' in literal


def _any(form: str, literals: list[str]) -> str:
    """An array constant holds only plain literals, so those that are joined stand apart."""
    joined = list(filter(_is_joined, literals))
    listed = [own for own in literals if own not in joined]
    operands = ["{" + ",".join(listed) + "}", *joined] if len(listed) > 1 else literals
    tests = ",".join(map(form.format, operands))
    return f"OR({tests})" if len(literals) > 1 else tests


def spellings(item: InputColumn) -> list[tuple[Any, int]]:
    """Each label and its code, and what a sheet makes of those like 007 and true."""
    labels = {label: code for code, label in enumerate(item.labels)}
    respelled = {label_of(own): int(code) for own, code in item.column.codes_by_number.items()}
    respelled |= {own.upper(): k for own, k in labels.items() if own.lower() in ("true", "false")}
    return [*labels.items(), *sorted(own for own in respelled.items() if own[0] not in labels)]


def _lowered(cell: str, token: str) -> str:
    """Only A to Z match in either case, whereas LOWER changes the letters of every alphabet."""
    letters = sorted(set(token) & set(ascii_lowercase))
    if letters and all(own.isascii() or own.lower() == own.upper() for own in token):
        return f"LOWER({cell})"
    for letter in letters:
        cell = f'SUBSTITUTE({cell},"{letter.upper()}","{letter}")'
    return cell
