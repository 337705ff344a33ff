"""Find the column names among titles, group headings and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, compress, count, pairwise

from kigi.errors import InputError
from kigi.io.names import folded, tidy_name
from kigi.io.request import Request
from kigi.table.blanks import BLANKS
from kigi.table.text.numbers import UNIT

_SEARCHED_ROWS = 50
_VALUE = re.compile(
    rf"(?:令和|平成|昭和)?\W{{0,4}}\d[\d\W年月日時分秒千万億eTZ]{{0,40}}(?:{UNIT})?|true|false",
    re.IGNORECASE,
)
_UNIT_CELL = re.compile(
    rf"[-:=]+|[(\[（].*[)\]）]|[千百万億]*(?:{UNIT})|yen|dollars?|euros?|years?|days?|％"
)
_YEARS = range(1800, 2200)


@dataclass(frozen=True)
class Header:
    names: list[str]  # Empty for a column without one.
    rows: int  # How many rows stand above the first row of data.


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a truth value, and so not like a name."""
    return _VALUE.fullmatch(cell) is not None


def find_header(head: list[list[str]], request: Request) -> Header:
    if not any(cell.strip() for row in head for cell in row):
        raise request.error("empty")
    if request.header_row == 0:
        return Header([""] * max(map(len, head)), 0)
    top = _Top(head, request)
    if request.header_row is None:
        index = top.row_of_wanted_names()
        index = top.row_of_names() if index is None else index
    elif request.header_row <= len(head) and top.filled[request.header_row - 1]:
        index = request.header_row - 1
    else:
        raise request.error("no_such_header", row=request.header_row)
    if request.header_row is None and any(top.filled[:index]):
        is_title = not any(top.values[:index]) and max(map(len, top.filled[:index])) == 1
        (request.note if is_title else request.warn)("files.skipped_title", row=index + 1)
    header = top.header_at(index)
    for name, times in Counter(header.names).items():
        if name and times > 1 and request.uses(name):
            raise InputError("table.repeated_name", column=name)
    return header


class _Top:
    """The first rows of a file, with each cell known as a value, a word or a blank."""

    def __init__(self, head: list[list[str]], request: Request) -> None:
        self.request, self.rows = request, [list(map(str.strip, row)) for row in head]
        self.filled = [set(compress(count(), row)) for row in self.rows]
        self.values = [set(compress(count(), map(_VALUE.fullmatch, row))) for row in self.rows]
        blanks = BLANKS | {word.lower() for word in request.blank}
        self.words = [
            {i for i in filled - values if row[i].lower() not in blanks}
            for row, filled, values in zip(self.rows, self.filled, self.values, strict=True)
        ]

    def value_columns(self, below: int) -> set[int]:
        """The columns that hold mostly values under a row."""
        values = Counter(chain.from_iterable(self.values[below + 1 :]))
        words = Counter(chain.from_iterable(self.words[below + 1 :]))
        return {i for i, found in values.items() if found > words[i]}

    def row_of_wanted_names(self) -> int | None:
        """A model's columns name the header. One name alone might as well be a title."""
        wanted = set(map(folded, self.request.wanted))
        widest = max(map(len, self.filled))
        for index, row in enumerate(self.rows[:_SEARCHED_ROWS] if wanted else ()):
            found = len(wanted & set(map(folded, row)))
            if found == len(wanted) and (found > 1 or len(self.filled[index]) == widest):
                return index
        return None

    def row_of_names(self) -> int:
        """The first row that spans the table, unless a fuller row of words soon follows."""
        sizes = sorted(filter(None, map(len, self.filled)))
        usual = sizes[len(sizes) * 9 // 10]
        best = next(i for i, filled in enumerate(self.filled) if 2 * len(filled) > usual)
        for index in range(best + 1, min(best + _SEARCHED_ROWS, len(self.rows))):
            if self.values[index] and len(self.filled[index]) >= max(usual, 3):
                break
            is_apart = not self.filled[index - 1]
            is_fuller = len(self.words[index]) + is_apart > len(self.filled[best])
            if is_fuller and not self.values[index]:
                heads_values = self.words[index] & self.value_columns(index)
                if heads_values or len(self.rows[index]) > len(self.rows[best]) + 1:
                    best = index
        if self.looks_like_data(best):
            raise self.request.error("no_header", row=best + 1)
        return best

    def looks_like_data(self, index: int) -> bool:
        columns, row = self.value_columns(index), self.rows[index]
        cells = {i: row[i] for i in sorted(columns & self.values[index])}
        if not cells or columns & self.words[index]:
            return False
        below = self.rows[index + 1 : index + 20]
        for i, cell in cells.items():
            if _shape(cell) not in {_shape(other[i]) for other in below if i < len(other)}:
                return False
        if any(other[i : i + 1] == [row[i]] for other in below for i in self.words[index]):
            return True
        return not _is_a_scale(list(cells.values()))

    def header_at(self, index: int) -> Header:
        """Names may take two rows, where cells were merged, and units may stand under them."""
        names, size = list(map(tidy_name, self.rows[index])), index + 1
        if self.names_groups(index):
            names, size = _merged(names, list(map(tidy_name, self.rows[size]))), size + 1
            self.request.warn("files.second_header", row=size)
        elif index and len(self.filled[index - 1]) > 1 and self.request.header_row is None:
            upper = list(map(tidy_name, self.rows[index - 1]))
            names = _merged(upper, names)[: len(names)]
        if self.holds_units(size):
            self.keep_units(names, size)
            size += 1
            self.request.warn("files.second_header", row=size)
        return Header(names, size)

    def keep_units(self, names: list[str], index: int) -> None:
        """They must be those of the training file, if that had a row of them too."""
        fitted = self.request.dialect.get("header_units", {})
        for name, cell in zip(names, self.rows[index], strict=False):
            unit = unicodedata.normalize("NFKC", cell).strip("()[] -:=")
            if unit:
                self.request.header_units[name] = unit
                if fitted.get(name, unit) != unit:
                    place = {"row": index + 1, "column": name, "value": cell}
                    raise self.request.error("other_unit", unit=fitted[name], **place)

    def heads_values(self, index: int) -> bool:
        """Whether a row has no values, and has words only where the rows below have values."""
        if index + 1 >= len(self.rows) or not self.filled[index] or self.values[index]:
            return False
        return self.words[index] <= self.value_columns(index)

    def names_groups(self, index: int) -> bool:
        """Whether the row below names a column that this one leaves blank, as merged cells do."""
        if index + 1 >= len(self.rows):
            return False
        gaps = set(range(len(self.rows[index]))) - self.filled[index]
        return bool(gaps & self.words[index + 1]) and self.heads_values(index + 1)

    def holds_units(self, index: int) -> bool:
        """Other words under the names, such as "<LOD", are data."""
        if self.request.all_rows or index + 1 >= len(self.rows) or self.values[index]:
            return False
        units = {i for i in self.filled[index] if _UNIT_CELL.fullmatch(self.rows[index][i])}
        if not units or 2 * len(units) < len(self.words[index]):
            return False
        if units == self.filled[index]:
            return bool(units & self.value_columns(index))
        return self.heads_values(index)


def _merged(upper: list[str], lower: list[str]) -> list[str]:
    """The lower name where there is one, after its group's where it would be a repeat."""
    width, counts = max(len(upper), len(lower)), Counter(lower)
    upper, lower = ([*row, *[""] * (width - len(row))] for row in (upper, lower))
    groups: Iterator[str] = accumulate(upper, lambda previous, name: name or previous)
    return [
        f"{group} {name}".strip() if name and counts[name] > 1 else name or above
        for above, group, name in zip(upper, groups, lower, strict=True)
    ]


def _shape(cell: str) -> str:
    return re.sub(r"^[-+]|[\d.,]", "", cell.lower().replace("false", "true"))


def _is_a_scale(cells: list[str]) -> bool:
    """Years, positions and wavelengths serve as names, and they come in order."""
    numbers = [tuple(map(int, re.findall(r"\d{1,18}", cell))) for cell in cells]
    if all(len(number) == 1 and number[0] in _YEARS for number in numbers):
        return True
    counts_up = len(numbers) > 1 and numbers == [(i,) for i in range(len(numbers))]
    return counts_up or (len(numbers) > 4 and all(a < b for a, b in pairwise(numbers)))
