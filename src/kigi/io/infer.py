"""Read a whole file, taking each column's type from all of its cells."""

import datetime as dt
from typing import Any, NamedTuple

import polars as pl

from kigi.io.cells.labels import new_labels
from kigi.io.cells.plain import ROWS_WORTH_THREADS, PlainNumbers
from kigi.io.cells.spelling import FAMILIES, Cells, Conventions, Spelled, any_of
from kigi.io.cells.units import Unit, unit_of
from kigi.io.formats.grid import keys
from kigi.io.layout.row_filter import ROW
from kigi.io.names import positions_of
from kigi.io.request import Request
from kigi.io.source import Source, opened
from kigi.kernels.runtime.threads import run, thread_count
from kigi.table.dates.parse import serial_dates, simplest
from kigi.table.roles import is_identifier
from kigi.table.text.cleaning import value_text
from kigi.table.text.mixed import FEW_VALUES, are_labels
from kigi.table.text.numbers import are_codes, may_be_lists, whole_if_possible

_VALUE_SIGN, _MOST_SCANNED = r"(?i)\d|true|false|[ｔｆ]", 20_000  # Most labels show none.
_YEAR = dt.timedelta(days=366)


class Guessed(NamedTuple):
    table: pl.DataFrame
    habits: dict[str, Any]  # The file's conventions, for a model to keep.
    sheet_rows: pl.Series | None  # Where a spreadsheet shows each row; None for Parquet.
    units: dict[str, Unit]  # Of the columns that were not plain numbers.

    def habits_for(self, names: list[str]) -> dict[str, Any]:
        """What a model of these columns keeps."""
        columns = map(self.table.get_column, names)
        units = {c.name: self.units.get(c.name) or unit_of(c) for c in columns}
        kept = {name: list(unit) for name, unit in units.items() if any(unit)}
        header = {name: own for name, own in self.habits["header_units"].items() if name in units}
        return {**self.habits, "units": kept, "header_units": header}


def read_guessing(request: Request) -> Guessed:
    """The columns that the request uses."""
    with opened(request) as source:
        names, conventions = source.names, Conventions(request, source.separator)
        text = [*request.text, *(() if source.is_typed else request.as_written)]
        as_text = set(map(str, positions_of(text, names)))
        left_out = {names[index] for index in positions_of(request.ignored, names)}
        wanted = [key for key in keys(len(names)) if names[int(key)] not in left_out]
        if request.only_wanted:
            positions_of(request.wanted, names)  # Names a missing one beside all that there are.
        units: dict[str, Unit] = {}
        if source.is_typed:
            frame = pl.concat(source.batches())
            columns = [
                frame[key].cast(pl.String) if key in as_text else frame[key] for key in wanted
            ]
        else:
            frame = _gather(source, wanted, as_text, conventions)
            columns, units = _typed(frame, names, as_text, conventions)
    kept = [column for column in columns if column.count() or column.name not in source.unnamed]
    named = (column.alias(names[int(column.name)]) for column in kept)
    table = pl.DataFrame([column for column in named if request.uses(column.name)])
    return Guessed(table, conventions.habits(), None if source.is_typed else frame[ROW], units)


def _gather(
    source: Source, wanted: list[str], as_text: set[str], conventions: Conventions
) -> pl.DataFrame:
    """Plain numbers are converted as they come, which saves holding their text."""
    plain = PlainNumbers(set(wanted) - as_text, conventions, source.stored_numbers)
    parts = [plain.read(batch[[*wanted, ROW]], wanted) for batch in source.batches(plain.types)]
    numeric = plain.whole | plain.real
    numeric = {key for key in numeric if any(part.get_column(key).count() for part in parts)}
    late = [key for key in wanted if key not in numeric and parts[0][key].dtype != pl.String]
    if late:  # These turned out not to be plain numbers, and so their text is needed after all.
        text = PlainNumbers((), conventions)
        again = pl.concat(text.read(batch[late], late) for batch in source.batches())
        return pl.concat((part.drop(late) for part in parts), how="vertical_relaxed").hstack(again)
    return pl.concat(parts, how="vertical_relaxed")


def _typed(
    frame: pl.DataFrame, names: list[str], as_text: set[str], conventions: Conventions
) -> tuple[list[pl.Series], dict[str, Unit]]:
    """Columns that go unused are asked for nothing but how the file writes numbers and dates."""

    def read(column: pl.Series) -> pl.Series | Spelled:
        if column.dtype != pl.String:
            return whole_if_possible(column)
        cells = Cells(names[int(column.name)], column, rows)
        return (column.name not in as_text and _as_values(cells, conventions)) or new_labels(cells)

    rows = frame[ROW]
    order = sorted((c for c in frame.get_columns() if c.name != ROW), key=lambda c: int(c.name))
    threads = thread_count(None) if frame.height >= ROWS_WORTH_THREADS else 1
    columns = run(read, order, threads)
    spelled = [column for column in columns if isinstance(column, Spelled)]
    unsure = [column for column in spelled if _may_be_lists(column, conventions)]
    conventions.learn_from(column for column in spelled if column not in unsure)
    lists = [] if "comma" in conventions.shown["decimal"] else unsure
    typed, units = [], {}
    for own, column in zip(order, columns, strict=True):
        if not isinstance(column, Spelled):
            typed.append(column.alias(own.name))
        elif column in lists or not conventions.request.uses(column.cells.name):
            typed.append(new_labels(column.cells).alias(own.name))
        else:
            values = conventions.values_of(column)
            units[column.cells.name] = conventions.unit_of(column, values)
            typed.append(column.cells.spread(_narrowed(values)).alias(own.name))
    return typed, units


def _narrowed(values: pl.Series) -> pl.Series:
    return simplest(values) if values.dtype.is_temporal() else whole_if_possible(values)


def _as_values(cells: Cells, conventions: Conventions) -> Spelled | None:
    """The column as numbers, dates or truth values, or None if it holds labels."""
    if len(cells.distinct) <= _MOST_SCANNED and not cells.distinct.str.contains(_VALUE_SIGN).any():
        return None
    sample = value_text(cells.sample).drop_nulls()
    if len(sample) < FEW_VALUES:
        sample = value_text(cells.distinct).drop_nulls().sort()
    sample = sample.gather_every(1 + len(sample) // 200)
    if not sample.str.contains(r"(?i)\d|^(?:true|false)$").any():
        return None
    for family, (read, _) in FAMILIES.items():
        if any_of(read(sample)).count() * 2 >= len(sample):
            column = Spelled(cells, family, conventions)
            if family == "date" and column.unreadable.any():
                _read_serial_dates(column)
            return None if _are_labels(column) else column
    return None


def _read_serial_dates(column: Spelled) -> None:
    """A cell that lost its format shows a number, which is that date if it is near the others."""
    dates: Any = any_of(column.readings)
    serial = serial_dates(column.text)
    is_near = serial.is_between(dates.min() - _YEAR, dates.max() + _YEAR)
    near = serial.set(~is_near.fill_null(False), None)
    column.also_read(near)
    column.unreadable &= near.is_null()


def _may_be_lists(column: Spelled, conventions: Conventions) -> bool:
    """Unless the file shows that its comma is decimal, "1,3" is two answers to a question."""
    if conventions.separator == ";" or conventions.request.decimal:
        return False
    return list(column.readings) == ["comma"] and may_be_lists(column.text.drop_nulls())


def _are_labels(column: Spelled) -> bool:
    """Otherwise the cells that do not fit are slips, which the user is asked about."""
    cells, text, is_number = column.cells, column.text, column.family == "number"
    if is_number and are_codes(text.drop_nulls()):
        return True
    if not column.slip:
        return False
    if is_number and not text.str.contains(r"^-?\d*\.\d+$").any():
        # As whole numbers, it would be known for an identifier by its name, and never be used.
        numbered = cells.all.rank("dense").alias(cells.name)
        if is_identifier(numbered) or may_be_lists(text.drop_nulls()):
            return True
    return column.unreadable.any() and are_labels(
        text, column.unreadable, lambda marks: cells.spread(marks).sum()
    )
