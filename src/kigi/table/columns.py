"""Decide what kind of column some cells are, and encode cells as a known column."""

import datetime as dt
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError, RowError
from kigi.table.cells import Cells, Factors, Quantities
from kigi.table.dates.instants import DAY, instant_of, instants_of, is_zone, span_of
from kigi.table.dates.zones import zone_of_values
from kigi.table.schema import (
    NUMBER_TYPES,
    Column,
    Kind,
    is_blank,
    is_blank_word,
    label_of,
    number_of,
)

_SAMPLED = 50
_READS_AS: dict[Kind, tuple[Kind, ...]] = {
    "number": ("number",),
    "boolean": ("boolean", "number"),
    "datetime": ("date", "datetime"),
    "duration": ("duration",),
}


def infer_column(name: str, cells: Cells, categorical: bool = False) -> Column:
    if isinstance(cells, Factors):
        categorical, distinct = categorical or cells.declared, present(cells)
        column = _infer_from_values(name, distinct, categorical)
        if column.kind == "text" and not categorical:
            return _among_words(name, cells, distinct) or column
        return column
    values = cells.values
    if np.isnan(values[0]) and np.isnan(values).all():
        return Column(name, "blank")
    if cells.kind == "datetime":
        return _date_column(name, values, cells.zone)
    if categorical and cells.kind == "number":
        return _code_column(name, np.unique(values[~np.isnan(values)]).tolist())
    return Column(name, cells.kind)


def encode_cells(column: Column, cells: Cells) -> Array:
    """The column's floats. Anything but a plain copy goes through `Column.encode`."""
    if column.kind in ("blank", "words"):
        return np.full(len(cells), np.nan, np.float32)
    if isinstance(cells, Quantities):
        if column.kind in _READS_AS[cells.kind]:
            if column.checks_zone and not np.isnan(cells.values).all():
                column.check_zone(is_zone(cells.zone, column.zoned))
            return cells.values
        distinct, codes = np.unique(cells.values, return_inverse=True)
        source = Column(column.name, cells.kind)
        cells = Factors([*map(source.decode, distinct.tolist()), None], codes)
    # The source would read such a column by the positions of its categories, not by their values.
    if column.bare_codes and cells.declared and not _are_positions(cells.distinct[:-1]):
        raise InputError("convert.labels_for_codes", column=column.name)
    # Codes fit in float32, which lets a table of float32 columns and text stay narrow.
    dtype = np.float32 if column.has_labels and len(column.labels) < 2**24 else np.float64
    return np.array(column.encode_all(cells.distinct), dtype).take(cells.codes, mode="wrap")


def _are_positions(values: list[Any]) -> bool:
    return values == list(range(len(values)))


def present(cells: Factors) -> list[Any]:
    """The distinct values that occur and are not blank."""
    occurs = np.zeros(len(cells.distinct), bool)
    occurs[cells.codes] = True
    values = compress(cells.distinct, occurs.tolist())
    return [value for value in values if (value if type(value) is str else not is_blank(value))]


def present_values(name: str, cells: Cells) -> list[Any]:
    """`present`, for cells of any type."""
    if isinstance(cells, Factors):
        return present(cells)
    values = np.unique(cells.values[~np.isnan(cells.values)])
    return list(map(Column(name, cells.kind).decode, values.tolist()))


def _infer_from_values(name: str, values: list[Any], categorical: bool) -> Column:
    if not values:
        return Column(name, "blank")
    if all(isinstance(value, bool | np.bool_) for value in values):
        return Column(name, "boolean")
    if all(span_of(value) is not None for value in values):
        return Column(name, "duration")
    if all(isinstance(value, NUMBER_TYPES) for value in values):
        return _code_column(name, values) if categorical else Column(name)
    if not categorical and (instants := instants_of(values)):
        return _date_column(name, instants, zone_of_values(name, values, instants))
    if set(map(type, values)) == {str}:
        return Column(name, "text", tuple(sorted(set(values))))
    for value in values:
        if isinstance(value, complex) and not isinstance(value, Real):
            raise InputError("table.complex", column=name)
        if isinstance(value, tuple | frozenset | bytes):
            raise InputTypeError("table.odd_cell", column=name, value=value)
    return Column(name, "text", tuple(sorted(set(map(label_of, values)))))


def _among_words(name: str, cells: Factors, distinct: list[Any]) -> Column | None:
    """The column as a file would give it, where a few words stand among numbers or dates."""
    sample = [v for v in distinct[:: 1 + len(distinct) // _SAMPLED] if not is_blank_word(v)]
    for read in (number_of, instant_of):
        if 2 * sum(read(value) is not None for value in sample) > len(sample):
            break
    else:
        return None
    filled = [value for value in distinct if not is_blank_word(value)]
    if all(isinstance(value, bool | np.bool_) for value in filled):
        return None
    values = list(map(read, filled))
    has_words = len(filled) < len(distinct) or None in values
    if not has_words and not any(value is not None and value % 1 for value in values):
        return None  # Whole numbers that are all given as text are meant as codes.

    import polars as pl

    from kigi.table.roles import is_identifier
    from kigi.table.text.mixed import are_labels, has_few_values
    from kigi.table.text.numbers import are_codes

    text = pl.Series(list(map(label_of, filled)))
    is_word = pl.Series([value is None for value in values])
    # A short scale works as labels, and a fold of it may hold too few of its words to tell by.
    is_scale = read is number_of and has_few_values(text.filter(~is_word))
    if are_codes(text) or (is_scale and (is_word.any() or isinstance(filled[0], str))):
        return None
    if is_word.any():
        place = {value: code for code, value in enumerate(cells.distinct)}
        codes = np.array([place[value] for value in filled])
        rows = cells.codes.astype(np.intp) % len(cells.distinct)
        in_word_row = np.isin(rows, codes[is_word.to_numpy()])
        is_numbering = all(value is None or value % 1 == 0 for value in values)
        if are_labels(text, is_word, int(in_word_row.sum()), int(np.isin(rows, codes).sum())) or (
            read is number_of and is_numbering and is_identifier(pl.Series(name, rows))
        ):
            return None
        row = int(in_word_row.argmax())
        key = "table.invalid_number" if read is number_of else "table.invalid_date"
        raise RowError(key, column=name, row=row, value=cells.distinct[rows[row]])
    if read is number_of:
        return Column(name)
    return _date_column(name, values, zone_of_values(name, filled, values))


def _code_column(name: str, values: list[Any]) -> Column:
    labels = sorted(set(map(float, values)))
    if np.isinf(labels).any():
        raise InputError("table.infinite_code", column=name)
    return Column(name, "code", tuple(labels))


def _date_column(name: str, instants: Any, zone: dt.tzinfo | None) -> Column:
    days = np.asarray(instants) / DAY
    kind: Kind = "datetime" if (days > np.floor(days)).any() else "date"
    return Column(name, kind, zoned=zone is not None, zone=zone)
