"""One row of raw values, read without the cost of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from kigi.arrays import Array
from kigi.errors import InputTypeError
from kigi.table.inputs import is_arrow_table, is_sparse, open_input
from kigi.table.names import match_columns
from kigi.table.records import names_of, record_of, values_of
from kigi.table.schema import Schema

_UNNAMED = (list, tuple, np.ndarray)
_FLOATS = frozenset({float, np.float64, np.float32})


def as_table(X: Any, schema: Schema) -> Any:
    """`X` itself, or if it is a record or a sequence of plain values, a table of that one row."""
    if isinstance(X, np.ndarray):
        is_row = X.ndim == 1 and not X.dtype.names
    elif hasattr(X, "shape"):
        is_row = len(X.shape) < 2
    elif isinstance(X, Mapping | list | tuple) or names_of(X):
        is_row = len(values := values_of(X)) > 0 and all(map(_is_cell, values))
    else:
        is_row = False
    return [row_values(X, schema)] if is_row else X


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not (hasattr(value, "__len__") or is_dataclass(value))


def row_values(row: Any, schema: Schema) -> Sequence[Any]:
    """One row's raw values in the schema's order, from a record, a sequence or a one-row table."""
    if type(row) is dict:  # The commonest case, at once.
        try:
            return [row[name] for name in schema.names]
        except KeyError:
            return _by_name(row, schema)
    if type(row) not in (list, tuple):
        row = _only_row(row, schema)
    if type(row) not in _UNNAMED and (isinstance(row, Mapping) or names_of(row)):
        return _by_name(row, schema)
    if isinstance(row, str) or not hasattr(row, "__len__"):
        raise InputTypeError("table.not_a_row", kind=type(row).__name__)
    match_columns(None, len(row), schema, "the model")
    return list(schema.as_read(row))


def _only_row(row: Any, schema: Schema) -> Any:
    """The row of a table that has just one. Anything else is left as it is."""
    if isinstance(row, np.ndarray):
        return row[0] if row.dtype.names and row.shape == (1,) else row
    if not hasattr(row, "shape"):  # Asking Narwhals takes longer than a prediction.
        return row
    if is_sparse(row):
        if row.shape[:-1] not in ((), (1,)):
            raise InputTypeError("table.not_a_row", kind=type(row).__name__)
        return schema.blanks.dense(open_input(row.reshape(1, -1)).floats)[0]
    if len(row.shape) < 2:
        return row
    if row.shape[0] == 1 and (is_arrow_table(row) or nw.dependencies.is_into_dataframe(row)):
        source = open_input(row, needed=schema.names)
        positions = match_columns(source.names, source.shape[1], schema, "the model")
        return [_first(source.column(index)) for index in positions or range(len(schema))]
    raise InputTypeError("table.not_a_row", kind=type(row).__name__)


def _first(column: Any) -> Any:
    value = next(iter(column))
    return value.as_py() if hasattr(value, "as_py") else value


def _by_name(row: Any, schema: Schema) -> Sequence[Any]:
    names, values = record_of(row)
    if isinstance(row, Mapping) and not schema.named:  # A dict has no order to go by.
        schema = replace(schema, named=True)
    positions = match_columns(names, len(values), schema, "the model")
    return values if positions is None else [values[index] for index in positions]


def encode_row(row: Any, schema: Schema) -> Array:
    """One row as float64, in an array of its own."""
    is_floats = type(row) is np.ndarray and row.dtype.kind == "f"
    if is_floats and schema.all_numbers and row.shape == (len(schema),):
        return schema.with_blanks(row.astype(np.float64))
    values = row_values(row, schema)
    if schema.all_numbers and _FLOATS.issuperset(map(type, values)):
        return schema.with_blanks(np.fromiter(values, np.float64, len(values)))
    pairs = zip(schema.columns, values, strict=True)
    encoded = [v if type(v) in _FLOATS and c.kind == "number" else c.encode(v) for c, v in pairs]
    return schema.with_blanks(np.array(encoded, float))
