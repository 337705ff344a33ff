"""Read a whole file, taking each column's type from all of its cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from kigi.kernels.threads import run, thread_count
from kigi.table.files.cleaning import value_text
from kigi.table.files.dates import simplest
from kigi.table.files.grid import keys
from kigi.table.files.labels import new_labels
from kigi.table.files.margins import ROW
from kigi.table.files.names import positions_of
from kigi.table.files.numbers import are_codes, whole_if_possible
from kigi.table.files.plain import ROWS_WORTH_THREADS, PlainNumbers
from kigi.table.files.request import Request
from kigi.table.files.source import Source, opened
from kigi.table.files.spelling import FAMILIES, Cells, Conventions, Spelled, any_of

_FEW_VALUES = 12  # So few numbers beside a word, as in 1, 2, 3, "4+", make a scale of labels.
_VALUE_SIGN, _MOST_SCANNED = r"(?i)\d|true|false|[ｔｆ]", 20_000  # Most labels show none.


class Guessed(NamedTuple):
    table: pl.DataFrame
    habits: dict[str, Any]  # The file's conventions, for a model to keep.
    sheet_rows: pl.Series | None  # Where a spreadsheet shows each row; None for Parquet.


def read_guessing(request: Request, ignored: Sequence[str] = ()) -> Guessed:
    """The table without the `ignored` columns."""
    with opened(request) as source:
        names, conventions = source.names, Conventions(request, source.separator)
        as_text = set(map(str, positions_of(request.text, names)))
        left_out = set(map(str, positions_of(ignored, names)))
        wanted = [key for key in keys(len(names)) if key not in left_out]
        if source.is_typed:
            frame = pl.concat(source.batches())
            columns = [
                frame[key].cast(pl.String) if key in as_text else frame[key] for key in wanted
            ]
        else:
            frame = _gather(source, wanted, as_text, conventions)
            columns = _typed(frame, names, as_text, conventions)
    kept = [column for column in columns if column.count() or column.name not in source.unnamed]
    table = pl.DataFrame([column.alias(names[int(column.name)]) for column in kept])
    return Guessed(table, conventions.habits(), None if source.is_typed else frame[ROW])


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
) -> list[pl.Series]:
    def read(column: pl.Series) -> pl.Series | Spelled:
        if column.dtype != pl.String:
            return whole_if_possible(column)
        cells = Cells(names[int(column.name)], column, rows)
        return (column.name not in as_text and _as_values(cells, conventions)) or new_labels(cells)

    rows = frame[ROW]
    order = sorted((c for c in frame.get_columns() if c.name != ROW), key=lambda c: int(c.name))
    threads = thread_count(None) if frame.height >= ROWS_WORTH_THREADS else 1
    columns = run(read, order, threads)
    values = iter(conventions.values_of([c for c in columns if isinstance(c, Spelled)], _narrowed))
    series = (next(values) if isinstance(column, Spelled) else column for column in columns)
    return [column.alias(own.name) for own, column in zip(order, series, strict=True)]


def _narrowed(values: pl.Series) -> pl.Series:
    return simplest(values) if values.dtype.is_temporal() else whole_if_possible(values)


def _as_values(cells: Cells, conventions: Conventions) -> Spelled | None:
    """The column as numbers, dates or truth values, or None if it holds labels."""
    if len(cells.distinct) <= _MOST_SCANNED and not cells.distinct.str.contains(_VALUE_SIGN).any():
        return None
    sample = value_text(cells.sample).drop_nulls()
    if len(sample) < _FEW_VALUES:
        sample = value_text(cells.distinct).drop_nulls().sort()
    sample = sample.gather_every(1 + len(sample) // 200)
    if not sample.str.contains(r"(?i)\d|^(?:true|false)$").any():
        return None
    for family, (read, _) in FAMILIES.items():
        if any_of(read(sample)).count() * 2 >= len(sample):
            column = Spelled(cells, family, conventions)
            return None if _are_labels(column, conventions) else column
    return None


def _are_labels(column: Spelled, conventions: Conventions) -> bool:
    """Otherwise the cells that do not fit are slips, which the user is asked about."""
    text, words = column.text, column.unreadable
    few_values = text.filter(~words).drop_nulls().head(10_000).n_unique() <= _FEW_VALUES
    if column.family == "number":
        # In a file with decimal points, "1,3" is two answers to a question.
        is_list = list(column.readings) == ["comma"] and "point" in conventions.shown["decimal"]
        if are_codes(text.drop_nulls()) or (is_list and few_values):
            return True
    if not words.any():
        return False
    n_words = column.cells.spread(words).sum()
    n_filled = column.cells.spread(text.is_not_null()).sum()
    if few_values:
        return n_words > 1 or n_filled < 4
    return n_words > n_filled / 10 and text.filter(words).n_unique() > 3
