"""Whatever the user calls X becomes a `Table`: with a new schema to fit, a known one to predict."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.runtime.threads import run
from kigi.table.cells import Cells, Factors, is_typed_as_text
from kigi.table.columns import encode_cells, infer_column, present_values
from kigi.table.inputs import InputTable, float_type, open_input
from kigi.table.limits import MAX_COLUMNS, MAX_LABELS
from kigi.table.names import column_positions, match_columns, missing_column, refuse_repeats
from kigi.table.order import Orders, ordered_column, orders_by_position
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

_ROWS_WORTH_THREADS = 8_000


def encode_new(
    X: Any, categorical_features: Any = None, threads: int = 1, orders: Orders | None = None
) -> Table:
    """Read a training table, deciding each column's kind and labels.

    `orders` adds to those that the columns' types declare. With None, no category is ordered.
    """
    source = open_input(X)
    names, marked = _training_columns(source, categorical_features)
    named = source.names is not None
    if source.floats is not None and not marked and not orders:
        return Table(Schema(tuple(map(Column, names)), named), source.floats).noting_blanks()

    infer = _inference(names, marked, orders)

    def read(index: int) -> tuple[Column, Array]:
        cells = source.cells(index, names[index])
        column = infer(index, cells)
        return column, encode_cells(column, cells)

    threads = threads if source.shape[0] >= _ROWS_WORTH_THREADS else 1
    columns, encoded = zip(*run(read, range(len(names)), threads), strict=True)
    return Table(Schema(columns, named), _side_by_side(encoded, threads)).noting_blanks()


def infer_schema(X: Any, categorical_features: Any, orders: Orders | None = None) -> Schema:
    """The schema that `encode_new` would give, without the encoding."""
    source = open_input(X)
    names, marked = _training_columns(source, categorical_features)
    columns: Any = map(Column, names)
    if source.floats is None or marked or orders:
        infer = _inference(names, marked, orders)
        columns = (infer(index, source.cells(index, name)) for index, name in enumerate(names))
    return Schema(tuple(columns), source.names is not None)


def _inference(
    names: list[str], marked: set[int], orders: Orders | None
) -> Callable[[int, Cells], Column]:
    given = orders_by_position(orders or {}, names)

    def infer(index: int, cells: Cells) -> Column:
        if orders is None or index in marked:
            return checked(infer_column(names[index], cells, index in marked))
        return checked(ordered_column(names[index], cells, given.get(index)))

    return infer


def distinct_values(X: Any, index: int, name: str) -> list[Any]:
    """The values in a column that are not blank, once each."""
    return present_values(name, open_input(X).cells(index, name))


def checked(column: Column) -> Column:
    if len(column.labels) > MAX_LABELS:
        raise InputError("table.too_many_labels", column=column.name, limit=MAX_LABELS)
    return column


def _training_columns(source: InputTable, categorical_features: Any) -> tuple[list[str], set[int]]:
    """The columns' names, and the positions of those marked as categories."""
    n_rows, n_columns = source.shape
    if n_rows == 0:
        raise InputError("table.no_rows")
    if n_columns == 0:
        raise InputError("table.no_columns", shape=source.shape)
    if n_columns > MAX_COLUMNS:
        raise InputError("table.too_many_columns", found=n_columns, limit=MAX_COLUMNS)
    names = source.names or [f"x{index}" for index in range(n_columns)]
    refuse_repeats(names, names)
    return names, column_positions(categorical_features, names, "categorical_features")


def encode(
    X: Any, schema: Schema, owner: str = "the model", unused: Container[int] = (), threads: int = 1
) -> Table:
    """Read a table as `schema` says. `owner` names the estimator in errors.

    The `unused` columns of text are left as zeros where they could hold no wrong value.
    """
    source = open_input(schema.as_read(X), schema.blanks, schema.names)
    if source.shape == (0, 0):
        return Table(schema, np.empty((0, len(schema))))
    positions = match_columns(source.names, source.shape[1], schema, owner)
    if source.floats is not None and schema.all_numbers and positions is None:
        return Table(schema, schema.with_blanks(source.floats))
    n_rows = source.shape[0]

    def read(index: int) -> Array:
        column, place = schema.columns[index], positions[index] if positions else index
        if index in unused and is_typed_as_text(own := source.column(place)) and len(own) == n_rows:
            return np.zeros(n_rows, np.float32)
        return encode_cells(column, source.cells(place, column.name))

    threads = threads if n_rows >= _ROWS_WORTH_THREADS else 1
    encoded = run(read, range(len(schema)), threads)
    return Table(schema, schema.with_blanks(_side_by_side(encoded, threads)))


def row_parts(X: Any, schema: Schema, size: int) -> list[Any]:
    """A frame as runs of `size` rows, where encoding it part by part is quicker. Else `[X]`.

    A part stays in the cache and reuses the memory of the last, but encodes its labels afresh.
    """
    if nw.dependencies.is_polars_dataframe(X):
        rows = X
    elif nw.dependencies.is_pandas_dataframe(X) and len(X) > size and X.dtypes.nunique() > 1:
        rows = X.iloc  # A frame of one type is read in place.
    else:
        return [X]
    if len(X) <= size or schema.unseen_codes.clip(0).sum() > size // 16:
        return [X]
    return [rows[start : start + size] for start in range(0, len(X), size)]


def schema_columns(X: Any, schema: Schema) -> Any:
    """`X` cut down to the schema's columns, in its order, with their values as they came."""
    source = open_input(X, needed=schema.names)
    positions = match_columns(source.names, source.shape[1], schema, "the model")
    if not schema.named or source.names == schema.names:
        return X
    return dict(zip(schema.names, map(source.column, positions or range(len(schema))), strict=True))


def named_columns(X: Any, names: Sequence[str]) -> list[Any]:
    """Some columns of a table with names, with their values as they came."""
    source = open_input(X, needed=names)
    if source.shape[0] == 0:
        raise InputError("table.no_rows")
    available = source.names or []
    refuse_repeats(available, list(names))
    for name in names:
        if name not in available:
            raise missing_column(name, available)
    columns = [source.column(available.index(name)) for name in names]
    for name, column in zip(names, columns, strict=True):
        if len(column) != source.shape[0]:
            raise InputError(
                "table.ragged", column=name, found=len(column), expected=source.shape[0]
            )
    return columns


def unseen_labels(X: Any, table: Table, rows: Array) -> dict[tuple[int, int], Any]:
    """The value behind each cell that `table`, which holds `rows` of `X`, only codes as unseen."""
    schema, codes = table.schema, table.schema.unseen_codes
    labels: dict[tuple[int, int], Any] = {}
    labelled = np.flatnonzero(codes >= 0)
    if not (len(labelled) and (table.values[:, labelled] == codes[labelled]).any()):
        return labels
    source = open_input(X, needed=schema.names)
    positions = match_columns(source.names, source.shape[1], schema, "the model") or range(
        len(schema)
    )
    for index in labelled.tolist():
        if found := np.flatnonzero(table.values[:, index] == codes[index]).tolist():
            cells = source.cells(positions[index], schema.names[index])
            if isinstance(cells, Factors):
                labels |= {(i, index): cells.distinct[cells.codes[rows[i]]] for i in found}
            else:
                labels |= {(i, index): cells.values[rows[i]] for i in found}
    return labels


def unseen_values(X: Any, table: Table) -> dict[int, list[Any]]:
    """For each column that has any, the distinct values of `X` that `table` codes as unseen."""
    schema, codes, found = table.schema, table.schema.unseen_codes, {}
    if not len(labelled := np.flatnonzero(codes >= 0)):
        return {}
    source = open_input(X, needed=schema.names)
    positions = match_columns(source.names, source.shape[1], schema, "the model")
    for index in labelled[(table.values[:, labelled] == codes[labelled]).any(axis=0)].tolist():
        column = schema.columns[index]
        cells = source.cells(positions[index] if positions else index, column.name)
        values = present_values(column.name, cells)
        found[index] = [value for value in values if column.encode(value) == codes[index]]
    return found


def _side_by_side(columns: Sequence[Array], threads: int) -> Array:
    dtype = float_type(*(column.dtype for column in columns))
    values = np.empty((len(columns[0]), len(columns)), dtype, order="F")

    def fill(index: int) -> None:
        values[:, index] = columns[index]

    run(fill, range(len(columns)), threads if len(values) >= 8 * _ROWS_WORTH_THREADS else 1)
    return values
