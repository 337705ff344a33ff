"""Give a result back in the kind of table that the caller gave."""

import sys
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

import narwhals as nw
import polars as pl

from kigi.table.inputs import is_arrow_table

FrameKind: TypeAlias = Literal["polars", "pandas", "pyarrow", "columns", "rows"]


def frame_kind(table: Any) -> FrameKind:
    if nw.dependencies.is_pandas_dataframe(table):
        return "pandas"
    if is_arrow_table(table):
        return "pyarrow"
    if isinstance(table, Mapping):
        return "columns"
    return "rows" if isinstance(table, list | tuple) else "polars"


def as_kind(frame: pl.DataFrame, kind: FrameKind) -> Any:
    """A saved model may meet a machine without its library, and then answers in Polars."""
    if kind == "columns":
        return frame.to_dict(as_series=False)
    if kind == "rows":
        return frame.to_dicts()
    if kind == "polars" or not (kind in sys.modules or find_spec(kind)):
        return frame
    if kind == "pyarrow":
        return frame.to_arrow()
    import pandas as pd

    # Polars' own `to_pandas` needs PyArrow, which pandas does not. Zoned times come out in UTC.
    return pd.DataFrame({column.name: column.to_numpy(writable=True) for column in frame})
