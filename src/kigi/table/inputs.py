"""Open an array, a frame, a dict or a list of rows far enough to fetch its columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from kigi.errors import InputError, InputTypeError
from kigi.kernels.jit import Array
from kigi.table.blanks import Blanks
from kigi.table.cells import Cells, cells_of


@dataclass(frozen=True)
class Input:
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


def open_input(X: Any, blanks: Blanks | None = None) -> Input:
    """`blanks` says what the absent entries of a sparse matrix are."""
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if is_sparse(X):
        return _open_sparse(X, blanks or Blanks())
    if nw.dependencies.is_pandas_dataframe(X):
        return _open_pandas(X)
    if isinstance(X, Mapping):
        columns = list(X.values())
        first = columns[0] if columns else ()
        height = len(first) if hasattr(first, "__len__") else 0
        return Input((height, len(columns)), list(map(str, X)), columns.__getitem__)
    if isinstance(X, list | tuple):
        return _open_rows(X)
    if is_dask(X):  # Collecting it could be more than this machine holds.
        raise InputError("cluster.in_memory_only", kind=type(X).__name__)
    if nw.dependencies.is_polars_dataframe(X):
        return _open_polars(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return _open_polars(frame.to_polars())
    if hasattr(X, "__array__"):
        return _open_array(np.asarray(X))
    raise InputTypeError("table.not_a_table", kind=type(X).__name__)


def _open_polars(frame: Any) -> Input:
    is_floats = frame.width and all(dtype.is_float() for dtype in frame.dtypes)
    floats = _open_array(frame.to_numpy()).floats if is_floats else None
    return Input(frame.shape, frame.columns, frame.to_series, floats)


def _open_array(array: Array, names: list[str] | None = None) -> Input:
    if array.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=array.shape)
    if isinstance(array, np.ma.MaskedArray):
        blank: Any = np.nan if array.dtype.kind in "fiub" else None
        array = np.where(array.mask, blank, array.data)
    array, floats = np.asarray(array), None
    if array.dtype.kind in "fiub":
        floats = np.asarray(array, float_type(array.dtype))
        if not (floats.flags.forc and floats.flags.aligned):
            floats = floats.copy("K")

    def column(index: int) -> Array:
        if array.dtype.kind == "U":  # NumPy turns the numbers of a mixed table into text.
            with suppress(ValueError):
                return np.where(array[:, index] == "", "nan", array[:, index]).astype(np.float64)
        return array[:, index]

    return Input((array.shape[0], array.shape[1]), names, column, floats)


def _open_sparse(matrix: Any, blanks: Blanks) -> Input:
    if matrix.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=matrix.shape)
    if matrix.dtype.kind == "c":
        raise InputError("table.complex", column="x0")
    from scipy.sparse import csr_array

    rows = csr_array(matrix, dtype=float_type(matrix.dtype))
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Input(rows.shape, None, lambda index: blanks.dense(rows[:, [index]]).ravel(), rows)


def _open_pandas(frame: Any) -> Input:
    labels = frame.columns.tolist()
    names = None if labels == list(range(len(labels))) else list(map(str, labels))
    dtypes = set(frame.dtypes.tolist())
    if dtypes and all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
        return _open_array(frame.to_numpy(float_type(*dtypes)), names)
    columns = [column for _, column in frame.items()]
    return Input(frame.shape, names, columns.__getitem__)


def _open_rows(rows: Sequence[Any]) -> Input:
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        shape = (len(rows), len(keys))
        return Input(shape, list(map(str, keys)), lambda i: [row.get(keys[i]) for row in rows])
    if any(isinstance(row, str | Mapping) or not hasattr(row, "__len__") for row in rows):
        raise InputError("table.not_two_dimensional", shape=(len(rows),))
    width = len(rows[0])
    for index, row in enumerate(rows):
        if len(row) != width:
            raise InputError("table.ragged_row", row=index, found=len(row), expected=width)
    columns = list(zip(*rows, strict=True))
    return Input((len(rows), width), None, columns.__getitem__)
