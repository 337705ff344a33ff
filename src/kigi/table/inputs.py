"""Open an array, a frame, a dict or a list of rows far enough to fetch its columns."""

import sys
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from typing import Any

import narwhals as nw
import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError
from kigi.table.blanks import Blanks
from kigi.table.cells import Cells, cells_of
from kigi.table.forks import check_polars, polars_is_stuck
from kigi.table.names import without_index
from kigi.table.records import names_of, record_of, values_of


@dataclass(frozen=True)
class InputTable:
    """An input of any library, opened far enough to count and fetch its columns."""

    shape: tuple[int, int]
    names: list[str] | None
    column: Callable[[int], Any]
    floats: Any = None  # All of it, when it is already a matrix of numbers.

    def cells(self, index: int, name: str) -> Cells:
        cells = cells_of(self.column(index), name)
        if len(cells) != self.shape[0]:
            raise InputError("table.ragged", column=name, found=len(cells), expected=self.shape[0])
        return cells


def is_dask(X: Any) -> bool:
    """Told without importing Dask."""
    return type(X).__module__.startswith(("dask.", "dask_expr."))


def is_sparse(X: Any) -> bool:
    """Told without importing SciPy."""
    return any(base.__module__.startswith("scipy.sparse") for base in type(X).__mro__)


def float_type(*dtypes: Any) -> Any:
    """Float32 where it holds every value exactly."""
    return np.float32 if np.result_type(np.float32, *set(dtypes)) == np.float32 else np.float64


def is_arrow_table(X: Any) -> bool:
    """A PyArrow table, a batch, or a reader of batches."""
    return type(X).__module__.startswith("pyarrow") and hasattr(X, "schema")


def open_input(X: Any, blanks: Blanks | None = None, needed: Container[str] = ()) -> InputTable:
    """`blanks` says what the absent entries of a sparse matrix are.

    An index that pandas stored is no column, unless it is `needed`.
    """
    source = _open(X, blanks)
    names = source.names or []
    kept = without_index(names, needed)
    if len(kept) == len(names):
        return source
    places = np.flatnonzero(np.isin(names, kept)).tolist()
    return InputTable(
        (source.shape[0], len(kept)), kept, lambda index: source.column(places[index])
    )


def _open(X: Any, blanks: Blanks | None) -> InputTable:
    if isinstance(X, np.ndarray):
        if X.dtype.names and X.ndim == 1:
            return _open_columns(list(X.dtype.names), [X[name] for name in X.dtype.names])
        return _open_array(X)
    if is_sparse(X):
        return _open_sparse(X, blanks or Blanks())
    if nw.dependencies.is_pandas_dataframe(X):
        return _open_pandas(X)
    if nw.dependencies.is_polars_dataframe(X):
        return _open_polars(X)
    if isinstance(X, Mapping) or hasattr(X, "_fields") or is_dataclass(X):
        return _open_columns(*record_of(X))
    if isinstance(X, list | tuple):
        return _open_rows(X)
    if is_dask(X):  # Collecting it could be more than this machine holds.
        raise InputError("cluster.in_memory_only", kind=type(X).__name__)
    if is_arrow_table(X):
        return _open_arrow(sys.modules["pyarrow"].table(X))
    return _open_other(X)


def _open_other(X: Any) -> InputTable:
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        if frame.implementation.is_polars():
            check_polars()
        return _open(frame.collect().to_native(), None)
    if isinstance(frame, nw.DataFrame):
        return _open_polars(frame.to_polars())
    if hasattr(X, "__arrow_c_stream__") and not nw.dependencies.is_into_series(X):
        import polars as pl

        return _open_polars(pl.DataFrame(X))
    if hasattr(X, "__array__"):
        return _open(np.asarray(X), None)
    raise InputTypeError("table.not_a_table", kind=type(X).__name__)


def _open_columns(names: list[str], columns: Sequence[Any]) -> InputTable:
    first = columns[0] if columns else ()
    height = len(first) if hasattr(first, "__len__") else 0
    return InputTable((height, len(columns)), names, lambda index: _unmasked(columns[index]))


def _open_polars(frame: Any) -> InputTable:
    is_floats = frame.width and all(dtype.is_float() for dtype in frame.dtypes)
    floats = _open_array(frame.to_numpy()).floats if is_floats and not polars_is_stuck() else None
    return InputTable(frame.shape, frame.columns, frame.to_series, floats)


def _open_arrow(table: Any) -> InputTable:
    from kigi.table.arrow import holds_codes, is_ordered, series_of

    def column(index: int) -> Any:
        own = table.column(index)
        return own if holds_codes(own) or is_ordered(own) else series_of(own)

    return InputTable(table.shape, table.column_names, column)


def _unmasked(array: Any) -> Any:
    if not isinstance(array, np.ma.MaskedArray):
        return array
    blank: Any = np.nan if array.dtype.kind in "fiub" else None
    return np.where(array.mask, blank, array.data)


def _open_array(array: Array, names: list[str] | None = None) -> InputTable:
    if array.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=array.shape)
    array, floats = np.asarray(_unmasked(array)), None
    if array.dtype.kind in "fiub":
        floats = np.asarray(array, float_type(array.dtype))
        if not (floats.flags.forc and floats.flags.aligned):
            floats = floats.copy("K")

    def column(index: int) -> Array:
        if array.dtype.kind == "U":  # NumPy turns the numbers of a mixed table into text.
            with suppress(ValueError):
                return np.where(array[:, index] == "", "nan", array[:, index]).astype(np.float64)
        return array[:, index]

    return InputTable((array.shape[0], array.shape[1]), names, column, floats)


def _open_sparse(matrix: Any, blanks: Blanks) -> InputTable:
    if matrix.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=matrix.shape)
    if matrix.dtype.kind == "c":
        raise InputError("table.complex", column="x0")
    from scipy.sparse import csr_array

    rows = csr_array(matrix, dtype=float_type(matrix.dtype))
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return InputTable(rows.shape, None, lambda index: blanks.dense(rows[:, [index]]).ravel(), rows)


def _open_pandas(frame: Any) -> InputTable:
    labels = frame.columns.tolist()
    names = None if labels == list(range(len(labels))) else list(map(str, labels))
    dtypes = set(frame.dtypes.tolist())
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
        return _open_array(frame.to_numpy(float_type(*dtypes)), names)
    columns = [column for _, column in frame.items()]
    return InputTable(frame.shape, names, columns.__getitem__)


def _open_rows(rows: Sequence[Any]) -> InputTable:
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        shape = (len(rows), len(keys))
        return InputTable(shape, list(map(str, keys)), lambda i: [row.get(keys[i]) for row in rows])
    names = None
    if not {list, tuple, np.ndarray}.issuperset(map(type, rows)):
        headings = [names_of(row) for row in rows]
        if all(headings) and headings.count(headings[0]) < len(rows):
            return _open_rows([dict(zip(*record_of(row), strict=True)) for row in rows])
        if all(headings):
            names, rows = record_of(rows[0])[0], [values_of(row) for row in rows]
        elif any(headings):
            raise InputError("table.some_rows_named", row=headings.index(None))
    if any(isinstance(row, str | Mapping) or not hasattr(row, "__len__") for row in rows):
        raise InputError("table.not_two_dimensional", shape=(len(rows),))
    width = len(rows[0])
    for index, row in enumerate(rows):
        if len(row) != width:
            raise InputError("table.ragged_row", row=index, found=len(row), expected=width)
    columns = list(zip(*rows, strict=True))
    return InputTable((len(rows), width), names, columns.__getitem__)
