"""Arrow's types that Polars lacks, as the nearest that it has."""

import json
import re
from functools import cache
from importlib.util import find_spec
from typing import Any

import polars as pl

from kigi.arrays import Array
from kigi.table.dates.instants import DAY
from kigi.table.dates.zones import offset_of, zone_named_for
from kigi.table.forks import check_polars

ODD_OFFSET = r"[-+]\d\d:(?!00)\d\d"  # Polars knows fixed zones only as whole hours.
_MOST_DIGITS = 38
_WINTER_AND_SUMMER = 20_089 * DAY, 20_270 * DAY  # Of 2025.


@cache
def zone_of_offset(text: str) -> str:
    """A zone that keeps such an offset all year, as India's does +05:30."""
    return zone_named_for([(instant, offset_of(text)) for instant in _WINTER_AND_SUMMER])


def holds_codes(column: Any) -> bool:
    """Whether it is a dictionary of numbers, which Polars would take for quantities."""
    from pyarrow import types

    values = column.type.value_type if types.is_dictionary(column.type) else None
    return values is not None and (types.is_integer(values) or types.is_floating(values))


def is_ordered(column: Any) -> bool:
    """Whether it is a dictionary of text or numbers that declares their order."""
    if not getattr(column.type, "ordered", False):
        return False
    return holds_codes(column) or "string" in str(column.type.value_type)


def ordered_codes(column: Any) -> tuple[list[Any], Array]:
    """A dictionary's values, and each row's position among them, or -1 for a null."""
    whole = column.combine_chunks() if hasattr(column, "chunks") else column
    return whole.dictionary.to_pylist(), whole.indices.cast("int64").fill_null(-1).to_numpy()


def series_of(column: Any) -> pl.Series:
    """A PyArrow array, chunked or not."""
    return without_extension(pl.Series(_plain(column)))


def _plain(column: Any) -> Any:
    import pyarrow as pa

    kind, types = column.type, pa.types
    if types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        return _plain(pc.run_end_decode(column))
    if types.is_dictionary(kind) and not str(kind.value_type).endswith(("string", "_view")):
        return _plain(column.cast(kind.value_type))
    if types.is_decimal256(kind):
        if kind.precision <= _MOST_DIGITS:
            return column.cast(pa.decimal128(kind.precision, kind.scale))
        return column.cast(pa.string()).cast(pa.float64())  # A direct cast can miss the last bit.
    if types.is_timestamp(kind) and re.fullmatch(ODD_OFFSET, kind.tz or ""):
        return column.cast(pa.timestamp(kind.unit, zone_of_offset(kind.tz)))
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        return pa.array(column.to_pylist(), pa.list_(kind.value_type))
    if types.is_interval(kind):  # Months have no fixed length, so these can only be labels.
        return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    return column


def without_extension(series: pl.Series) -> pl.Series:
    """An extension type's stored values, but pandas' periods as the instants that begin them."""
    dtype = series.dtype
    if not isinstance(dtype, pl.BaseExtension):
        return series
    check_polars()
    stored = series.alias("").ext.storage()
    if dtype.ext_name() == "pandas.period" and find_spec("pandas"):
        import pandas as pd

        frequency = json.loads(dtype.ext_metadata() or "")["freq"]
        ordinals = stored.fill_null(pd.NaT.value).to_numpy()
        starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time
        stored = pl.Series(starts.to_numpy("M8[us]"))
    return stored.alias(series.name)
