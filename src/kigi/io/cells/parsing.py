"""One column of text as numbers, dates or truth values, and the choices that this rests on."""

from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from typing import Any, TypeAlias, cast

import polars as pl

from kigi.io.cells.units import Unit, unit_of
from kigi.io.request import CHOICES, Request
from kigi.table.dates.readings import clock_readings, customary_clock, date_readings
from kigi.table.text.cleaning import value_text
from kigi.table.text.numbers import clashing_units, number_readings

Readings: TypeAlias = dict[str, pl.Series]


def _truth_readings(text: pl.Series) -> Readings:
    truth = {"true": True, "false": False}
    return {"": text.str.to_lowercase().replace_strict(truth, default=None)}


# Each family of values: how to read it, and the option that chooses among its readings.
FAMILIES: dict[str, tuple[Callable[[pl.Series], Readings], str]] = {
    "number": (number_readings, "decimal"),
    "date": (date_readings, "dates"),
    "duration": (clock_readings, "times"),
    "boolean": (_truth_readings, ""),
}


class TextColumn:
    """A column of a file. Each distinct cell is read once, unless few of them repeat."""

    def __init__(self, name: str, cells: pl.Series, rows: pl.Series) -> None:
        self.name, self.all, self._rows = name, cells, rows
        self.sample = cells.gather_every(1 + len(cells) // 5000).unique(maintain_order=True)
        self._repeats = (
            len(self.sample) < 4000
            or len(cells) < 20_000
            or cast(int, cells.approx_n_unique()) < len(cells) / 8  # A sample misses runs.
        )
        self.distinct = cells.unique().drop_nulls() if self._repeats else cells

    def per_row(self, values: pl.Series) -> pl.Series:
        """From a value for each of `distinct` to a value for each row."""
        if not self._repeats:
            return values
        return values.gather(self.all.cast(pl.Enum(self.distinct)).to_physical())

    def count(self, marks: pl.Series) -> int:
        """How many rows hold a marked one of `distinct`."""
        return int(self.per_row(marks).sum())

    def first(self, marks: pl.Series) -> dict[str, Any]:
        """The first marked cell, as a message names it."""
        index = self.per_row(marks).arg_true()[0]
        value = self.all[index].strip()
        shown = value if len(value) <= 40 else value[:39] + "…"
        return {"column": self.name, "row": self._rows[index], "value": shown}


class Parsed:
    """A column taken as one family, under those conventions that read the most of it."""

    def __init__(self, cells: TextColumn, family: str, conventions: "Conventions") -> None:
        read, self.option = FAMILIES[family]
        self.cells, self.family, self.text = cells, family, value_text(cells.distinct)
        readings = read(self.text)
        self.unreadable = self.text.is_not_null() & any_of(readings).is_null()
        if fixed := conventions.fixed(self.option, cells.name):
            readings = {fixed: readings[fixed]}
        most = max(values.count() for values in readings.values())
        self.readings = {key: values for key, values in readings.items() if values.count() == most}
        self.is_decisive = len(self.readings) == 1 < len(readings)

    @property
    def invalid(self) -> pl.Series:
        return self.text.is_not_null() & next(iter(self.readings.values())).is_null()

    @cached_property
    def error(self) -> tuple[str, dict[str, Any]] | None:
        """The first cell that does not fit the others, as an error's key and values."""
        if self.invalid.any():
            return f"invalid_{self.family}", self.cells.first(self.invalid)
        if self.family == "number" and (clash := clashing_units(self.text)):
            return "mixed_units", {"other": clash[0], **self.cells.first(self.text == clash[1])}
        return None

    def also_read(self, others: pl.Series) -> None:
        """Take these values for the cells that have none."""
        self.readings = {key: values.fill_null(others) for key, values in self.readings.items()}

    def blank_invalid(self) -> None:
        self.text = self.text.set(self.invalid, None)
        vars(self).pop("error", None)

    @property
    def ambiguous(self) -> pl.Series:
        """The cells whose value depends on the convention."""
        first, *others = self.readings.values()
        return reduce(pl.Series.__or__, [first.ne_missing(other) for other in others or [first]])


def any_of(readings: Readings) -> pl.Series:
    return reduce(pl.Series.fill_null, readings.values())


class Conventions:
    """A file's decimal mark and order of dates: as told, as its cells show, or as in training."""

    def __init__(self, request: Request, separator: str | None) -> None:
        self.request, self.separator = request, separator
        self.blank = [*request.blank, *request.dialect.get("blank", ())]
        self.shown: dict[str, set[str]] = {option: set() for option in CHOICES}
        self.settled: dict[str, str] = {}  # By column, so that all its batches are read alike.

    @property
    def allows_point(self) -> bool:
        return self.request.decimal != "comma" or self.separator is None

    def fixed(self, option: str, column: str) -> str | None:
        return (getattr(self.request, option) or self.settled.get(column)) if option else None

    def dialect(self) -> dict[str, Any]:
        """What a model keeps, for files too short to show their conventions."""
        known = {option: getattr(self.request, option) or self._sole(option) for option in CHOICES}
        told = {"blank": self.blank, "all_rows": self.request.all_rows}
        return {
            **known,
            **told,
            "separator": self.separator,
            "header_units": self.request.header_units,
        }

    def learn_from(self, columns: Iterable[Parsed]) -> None:
        """Columns with only one reading settle the others."""
        for column in columns:
            if column.is_decisive and not column.error:
                self.shown[column.option].update(column.readings)
                self.settled[column.cells.name] = next(iter(column.readings))

    def values_of(self, column: Parsed) -> pl.Series:
        """A value for each of the column's distinct cells."""
        if column.error:
            key, place = column.error
            raise self.request.error(key, **place)
        return column.readings[self._choose(column)]

    def unit_of(self, column: Parsed, values: pl.Series) -> Unit:
        if column.family == "duration":
            clock = self.fixed("times", column.cells.name) or customary_clock(column.text)
            return unit_of(values, column.text, clock or "h:mm")
        return unit_of(values, column.text)

    def _sole(self, option: str) -> str | None:
        return next(iter(self.shown[option])) if len(self.shown[option]) == 1 else None

    def _choose(self, column: Parsed) -> str:
        if not column.ambiguous.any():
            return next(iter(column.readings))
        place = column.cells.first(column.ambiguous)
        choice = self._sole(column.option)
        if choice not in column.readings:
            choice = self._as_in_training(column.option)
            if choice in column.readings and choice != self._default(column):
                self.request.note("files.as_in_training", option=column.option, how=choice, **place)
        if choice not in column.readings:
            choice = self._default(column)
        if choice is None or choice not in column.readings:
            flags = " / ".join(f"--{column.option} {key}" for key in column.readings)
            raise self.request.error(f"which_{column.option}", flags=flags, **place)
        self.settled[column.cells.name] = choice
        return choice

    def _as_in_training(self, option: str) -> str | None:
        """A file with another separator came from other settings."""
        dialect = self.request.dialect
        return dialect.get(option) if dialect.get("separator") == self.separator else None

    def _default(self, column: Parsed) -> str | None:
        if column.option == "decimal":  # Where the comma is decimal, cells part at semicolons.
            return None if self.separator == ";" or "comma" in self.shown["decimal"] else "point"
        if column.option == "times":
            return customary_clock(column.text)
        dotted = column.text.filter(column.ambiguous).str.contains(r"^\d+\. ?\d+\. ?\d{4}")
        return "dmy" if dotted.all() else None
