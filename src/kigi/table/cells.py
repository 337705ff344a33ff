"""One column of any library, reduced to floats or to its distinct values."""

import datetime as dt
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError
from kigi.table.distinct import distinct_items, distinct_text
from kigi.table.schema import Kind

_PLAIN_NUMBERS = frozenset({float, int, np.float64, type(None)})

_FEW_ROWS = 500  # So few are quicker to read one by one, and then no kernel need be compiled.
_ROWS_PER_OBJECT = 16  # With fewer, finding the rows that share an object does not pay.


@dataclass(frozen=True)
class Quantities:
    """A column whose type already says what it is, as floats with NaN for a blank."""

    kind: Kind
    values: Array
    zone: dt.tzinfo | None = None

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Factors:
    """Any other column: `distinct[codes[row]]`, where the last distinct value is a blank."""

    distinct: list[Any]
    codes: Array
    declared: bool = False  # Its type says that these are categories, even if they are numbers.
    ordered: bool = False  # And that `distinct` runs from the lowest to the highest.
    is_enum: bool = False

    def __len__(self) -> int:
        return len(self.codes)


Cells = Quantities | Factors


def is_typed_as_text(values: Any) -> bool:
    """Whether a column's type, in pandas or Polars, lets it hold nothing but text and blanks."""
    return type(getattr(values, "dtype", None)).__name__ in ("StringDtype", "String", "Enum")


def cells_of(values: Any, name: str) -> Cells:
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    if nw.dependencies.is_polars_series(values):
        return _from_polars(values, name)
    if nw.dependencies.is_pandas_series(values) or nw.dependencies.is_pandas_index(values):
        return _from_pandas(values, name)
    if type(values).__module__.startswith("pyarrow"):
        return _from_arrow(values, name)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputTypeError("table.not_a_column", column=name, value=values)
    return _from_objects(list(values), name)


def _from_numpy(values: Array, name: str) -> Cells:
    if values.ndim != 1:
        raise InputError("table.nested_column", column=name)
    family = values.dtype.kind
    if family == "c":
        raise InputError("table.complex", column=name)
    if family in "fiub":
        return Quantities("boolean" if family == "b" else "number", values)
    if family in "Mm":
        return _from_times(values)
    if family in "OU" and values.itemsize and len(values) > _FEW_ROWS:
        return _from_many_objects(values, name)
    return _from_objects(values.tolist(), name)


def _from_times(values: Array, zone: dt.tzinfo | None = None) -> Quantities:
    family = values.dtype.kind
    ticks = values.astype(f"{family}8[us]", copy=False)
    floats = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64))
    return Quantities("datetime" if family == "M" else "duration", floats, zone)


def _from_many_objects(values: Array, name: str) -> Cells:
    """Rows mostly share their objects, which then need be looked at only once."""
    most = len(values) // _ROWS_PER_OBJECT
    found = distinct_items(values, most)
    if not found and any(type(v) is float and v != v for v in values[:: len(values) // 100]):
        with suppress(TypeError, ValueError):  # Pickling makes each NaN an object of its own.
            values = np.where(values != values, np.array(None), values)
            found = distinct_items(values, most)
    if not found:
        return _from_objects(values.tolist(), name)
    rows, codes = found
    cells = _from_objects(values[rows].tolist(), name)
    if isinstance(cells, Quantities):
        return Quantities(cells.kind, cells.values.take(codes))
    is_once_each = len(cells.distinct) > len(rows)
    return Factors(cells.distinct, codes if is_once_each else cells.codes.take(codes))


def _from_objects(values: list[Any], name: str) -> Cells:
    if _PLAIN_NUMBERS.issuperset(map(type, values)):
        with suppress(OverflowError):
            return Quantities("number", np.array(values, np.float64))
    positions: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(positions.__getitem__, values), np.intp, len(values))
    except TypeError:
        odd = next(value for value in values if not isinstance(value, Hashable))
        raise InputTypeError("table.odd_cell", column=name, value=odd) from None
    return Factors([*positions, None], codes)


def _from_text(column: Any) -> Factors | None:
    found = distinct_text(column) if len(column) > _FEW_ROWS else None
    return found and Factors([*found[0], None], found[1])


def _from_pandas(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(series.values, name)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__(), name)
    storage = getattr(dtype, "storage", "")
    if storage == "python":
        return _from_numpy(np.asarray(series.array), name)
    if storage and (cells := _from_text(series.array.__arrow_array__())):
        return cells
    if isinstance(dtype, sys.modules["pandas"].CategoricalDtype):
        labels, codes = dtype.categories, series.array.codes
        if (
            len(labels) > max(len(codes), _FEW_ROWS)
            and labels.dtype.kind == "O"
            and not dtype.ordered
        ):
            used = np.unique(codes[codes >= 0])  # A few rows must not pay for every label.
            labels, codes = labels.take(used), np.where(codes < 0, -1, used.searchsorted(codes))
        return Factors([*labels.tolist(), None], codes, declared=True, ordered=bool(dtype.ordered))
    if dtype.kind in "fiub":
        floats = series.to_numpy(np.float64, na_value=np.nan)
        return Quantities("boolean" if dtype.kind == "b" else "number", floats)
    if getattr(dtype, "tz", None):
        return _from_times(series.array.tz_convert(None).to_numpy(), dtype.tz)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return _from_objects(series.tolist(), name)
    return Factors([*distinct.tolist(), None], codes)


def _from_arrow(column: Any, name: str) -> Cells:
    from kigi.table.arrow import holds_codes, is_ordered, ordered_codes, series_of

    if is_ordered(column):
        labels, positions = ordered_codes(column)
        return Factors([*labels, None], positions, declared=True, ordered=True)
    series = series_of(column)
    if holds_codes(column):
        distinct, codes = np.unique(series.cast(float).to_numpy(), return_inverse=True)
        return Factors([*distinct.tolist(), None], codes, declared=True)
    return _from_polars(series, name)


def _from_polars(series: Any, name: str) -> Cells:
    """Each Polars expression costs tens of microseconds, so common columns use as few as can be."""
    pl, dtype = sys.modules["polars"], series.dtype
    if type(dtype) in (pl.Float64, pl.Float32, pl.Int64, pl.Int32):
        return Quantities("number", series.to_numpy())
    if type(dtype) is pl.String and series.null_count() < len(series):
        return _from_text(series) or _from_objects(series.to_list(), name)
    series = series.alias("")  # Polars would take a name such as "^a.*$" for a pattern.
    if type(dtype) is pl.String:
        return Factors([None], np.zeros(len(series), np.intp))
    if type(dtype) is pl.Categorical:
        labels: Any = _from_polars(series.cast(pl.String), name)
        return replace(labels, declared=True)
    if type(dtype) is pl.Enum:
        distinct = dtype.categories.to_list()
        codes = series.to_physical().to_numpy()  # Floats with NaN, if any is blank.
        codes = np.fmin(codes, np.int32(len(distinct))).astype(np.intp)
        return Factors([*distinct, None], codes, declared=True, ordered=True, is_enum=True)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        floats = (series if dtype == pl.Float32 else series.cast(pl.Float64)).to_numpy()
        return Quantities("boolean" if dtype == pl.Boolean else "number", floats)
    if isinstance(dtype, pl.BaseExtension):
        from kigi.table.arrow import without_extension

        return _from_polars(without_extension(series), name)
    if dtype.is_temporal():
        ticks = series.cast(pl.Duration("us")) if dtype == pl.Time else series
        zone = getattr(dtype, "time_zone", None)
        return _from_times(ticks.to_numpy(), ZoneInfo(zone) if zone else None)
    return _from_objects(series.to_list(), name)
