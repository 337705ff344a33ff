"""One row of raw values, read without the cost of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from kigi.errors import InputTypeError
from kigi.kernels.jit import Array
from kigi.table.inputs import is_sparse, open_input
from kigi.table.names import match_columns, missing_column
from kigi.table.schema import Schema

_PLAIN_ROWS = (dict, list, tuple, np.ndarray)
_FLOATS = frozenset({float, np.float64, np.float32})


def as_table(X: Any, schema: Schema) -> Any:
    """`X` itself, or if it is a dict or a sequence of plain values, a table of that one row."""
    if isinstance(X, Mapping | list | tuple):
        items = X.values() if isinstance(X, Mapping) else X
        is_row = len(X) > 0 and all(isinstance(v, str) or not hasattr(v, "__len__") for v in items)
    else:
        is_row = getattr(X, "ndim", None) == 1
    return [row_values(X, schema)] if is_row else X


def row_values(row: Any, schema: Schema) -> Sequence[Any]:
    """One row's raw values in the schema's order, from a dict, a sequence or a one-row table."""
    if not isinstance(row, _PLAIN_ROWS):  # Asking Narwhals takes longer than a prediction.
        if nw.dependencies.is_pandas_series(row):
            row = row.to_dict() if schema.named else row.tolist()
        elif nw.dependencies.is_into_dataframe(row) and len(row) == 1:
            return row_values(nw.from_native(row).rows(named=schema.named)[0], schema)
        elif is_sparse(row):
            if row.shape[:-1] not in ((), (1,)):
                raise InputTypeError("table.not_a_row", kind=type(row).__name__)
            row = schema.blanks.dense(open_input(row.reshape(1, -1)).floats)[0]
    if isinstance(row, (dict, Mapping)):  # `dict` is the quicker to check.
        if schema.underscored:
            row = dict(zip(schema.respelled(list(map(str, row))), row.values(), strict=True))
        try:
            return [row[name] for name in schema.names]
        except KeyError as error:
            raise missing_column(error.args[0], list(map(str, row))) from None
    if isinstance(row, str) or not hasattr(row, "__len__"):
        raise InputTypeError("table.not_a_row", kind=type(row).__name__)
    match_columns(None, len(row), schema, "the model")
    return list(schema.as_read(row))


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
