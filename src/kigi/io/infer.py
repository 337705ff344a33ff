"""Read a whole file, taking each column's type from all of its cells."""

import datetime as dt
from itertools import compress
from typing import Any, NamedTuple

import polars as pl

from kigi.io.cells.labels import new_labels
from kigi.io.cells.parsing import FAMILIES, Conventions, Parsed, TextColumn, any_of
from kigi.io.cells.plain import ROWS_WORTH_THREADS, PlainNumbers
from kigi.io.cells.units import Unit, unit_of
from kigi.io.formats.grid import ROW, Source, keys
from kigi.io.names import positions_of
from kigi.io.request import Request
from kigi.io.source import opened
from kigi.kernels.runtime.threads import run, thread_count
from kigi.table.dates.parse import written_offset
from kigi.table.dates.readings import are_zoned_texts, serial_dates, simplest
from kigi.table.dates.zones import CLOCKS_COMPARED, offset_of, zone_named_for
from kigi.table.roles import is_identifier
from kigi.table.text.cleaning import value_text
from kigi.table.text.mixed import FEW_VALUES, are_labels
from kigi.table.text.numbers import are_codes, may_be_lists, whole_if_possible

_VALUE_SIGN, _MOST_SCANNED = r"(?i)\d|true|false|[ｔｆ]", 20_000  # Most labels show none.
_YEAR = dt.timedelta(days=366)


class Inferred(NamedTuple):
    table: pl.DataFrame
    dialect: dict[str, Any]  # The file's conventions, for a model to keep.
    sheet_rows: pl.Series | None  # Where a spreadsheet shows each row; None for Parquet.
    units: dict[str, Unit]  # Of the columns that were not plain numbers.

    def dialect_for(self, names: list[str]) -> dict[str, Any]:
        """What a model of these columns keeps."""
        columns = map(self.table.get_column, names)
        units = {c.name: self.units.get(c.name) or unit_of(c) for c in columns}
        kept = {name: list(unit) for name, unit in units.items() if any(unit)}
        header = {name: own for name, own in self.dialect["header_units"].items() if name in units}
        return {**self.dialect, "units": kept, "header_units": header}


def infer_table(request: Request) -> Inferred:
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
    return Inferred(table, conventions.dialect(), None if source.is_typed else frame[ROW], units)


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

    def read(column: pl.Series) -> pl.Series | Parsed:
        if column.dtype != pl.String:
            return whole_if_possible(column)
        cells = TextColumn(names[int(column.name)], column, rows)
        return (column.name not in as_text and _as_values(cells, conventions)) or new_labels(cells)

    rows = frame[ROW]
    order = sorted((c for c in frame.get_columns() if c.name != ROW), key=lambda c: int(c.name))
    threads = thread_count(None) if frame.height >= ROWS_WORTH_THREADS else 1
    columns = run(read, order, threads)
    parsed = [column for column in columns if isinstance(column, Parsed)]
    labels = set(compress(parsed, run(_are_labels, parsed, threads)))
    lists = {column for column in set(parsed) - labels if _may_be_lists(column, conventions)}
    conventions.learn_from(set(parsed) - labels - lists)
    labels |= set() if "comma" in conventions.shown["decimal"] else lists
    request, typed, units = conventions.request, [], {}
    for own, column in zip(order, columns, strict=True):
        if not isinstance(column, Parsed):
            values = column
        elif not request.uses(column.cells.name):
            values = new_labels(column.cells)
        elif column in labels:
            _warn_if_typo(column, request)
            values = new_labels(column.cells)
        elif request.defers_errors and _has_many_words(column):
            values = _as_plain_text(column, conventions)
        else:
            distinct = conventions.values_of(column)
            units[column.cells.name] = conventions.unit_of(column, distinct)
            values = column.cells.per_row(_narrowed(distinct, column))
        typed.append(values.alias(own.name))
    return typed, units


def _warn_if_typo(column: Parsed, request: Request) -> None:
    """A short scale with a rare word works as labels, but the word may still be a mistake."""
    cells = column.cells
    if len(cells.sample) < 30 and 0 < cells.count(column.unreadable) <= min(3, len(cells.all) / 8):
        request.warn("files.read_as_labels", **cells.first(column.unreadable))


def _has_many_words(column: Parsed) -> bool:
    """Too many to correct by hand, as with "T" for a trace of rain."""
    if column.family not in ("number", "date") or not column.unreadable.any():
        return False
    return column.cells.count(column.unreadable) >= max(10, len(column.cells.all) / 50)


def _as_plain_text(column: Parsed, conventions: Conventions) -> pl.Series:
    """Plain numbers or ISO dates beside the words, which `fit` knows and refuses if given them."""
    cells, text, is_word = column.cells, column.text, column.invalid
    column.blank_invalid()
    values = _narrowed(conventions.values_of(column), column)
    is_plain = text.cast(pl.Float64, strict=False).eq_missing(values.to_physical())
    conventions.request.warn(
        "files.left_as_text", rows=cells.count(is_word), **cells.first(is_word)
    )
    return cells.per_row(text.zip_with(is_plain | is_word, values.cast(pl.String)))


def _narrowed(values: pl.Series, column: Parsed) -> pl.Series:
    text = column.text
    if values.dtype == pl.Datetime and are_zoned_texts(column.cells.name, text):
        return values.dt.replace_time_zone("UTC").dt.convert_time_zone(_zone(values, text))
    return simplest(values) if values.dtype.is_temporal() else whole_if_possible(values)


def _zone(instants: pl.Series, text: pl.Series) -> str:
    """One whose clock shows the times as they are written, so that hours and weekdays are local."""
    order = instants.arg_sort(nulls_last=True)[: instants.count()]
    some = order.gather_every(1 + len(order) // CLOCKS_COMPARED)
    written = zip(instants.to_physical()[some], map(written_offset, text[some]), strict=True)
    return zone_named_for([(instant, offset_of(zone)) for instant, zone in written if zone])


def _as_values(cells: TextColumn, conventions: Conventions) -> Parsed | None:
    """The column as numbers, dates or truth values, or None if most cells are none of these."""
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
            column = Parsed(cells, family, conventions)
            if family == "date" and column.unreadable.any():
                _read_serial_dates(column)
            return column
    return None


def _read_serial_dates(column: Parsed) -> None:
    """A cell that lost its format shows a number, which is that date if it is near the others."""
    dates: Any = any_of(column.readings)
    serial = serial_dates(column.text)
    is_near = serial.is_between(dates.min() - _YEAR, dates.max() + _YEAR)
    near = serial.set(~is_near.fill_null(False), None)
    column.also_read(near)
    column.unreadable &= near.is_null()


def _may_be_lists(column: Parsed, conventions: Conventions) -> bool:
    """Unless the file shows that its comma is decimal, "1,3" is two answers to a question."""
    if conventions.separator == ";" or conventions.request.decimal:
        return False
    return list(column.readings) == ["comma"] and may_be_lists(column.text.drop_nulls())


def _are_labels(column: Parsed) -> bool:
    """Otherwise the cells that do not fit are mistakes, which the user is asked about."""
    cells, text, is_number = column.cells, column.text, column.family == "number"
    if is_number and are_codes(text.drop_nulls()):
        return True
    if not column.error:
        return False
    if is_number and not text.str.contains(r"^-?\d*\.\d+$").any():
        # As whole numbers, it would be known for an identifier by its name, and never be used.
        numbered = cells.all.rank("dense").alias(cells.name)
        if is_identifier(numbered) or may_be_lists(text.drop_nulls()):
            return True
    if not column.unreadable.any():
        return False
    n_words, n_filled = cells.count(column.unreadable), cells.count(text.is_not_null())
    return are_labels(text, column.unreadable, n_words, n_filled)
