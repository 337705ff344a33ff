"""Tables in files, as people really save them.

`source` opens a file (`formats`) and finds the table in it (`layout`). Then `infer` takes each
column's type from its cells, or `known` from a model. Both convert text through `cells`.
`write` is the way back.
"""

import warnings
from collections.abc import Sequence
from typing import Literal

import polars as pl

from kigi.io.infer import infer_table
from kigi.io.request import Request
from kigi.table.atomic import PathLike
from kigi.words import say


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["ymd", "dmy", "mdy"] | None = None,
    times: Literal["h:mm", "m:ss"] | None = None,
    blank: Sequence[str] = (),
    text: Sequence[str] = (),
    all_rows: bool = False,
) -> pl.DataFrame:
    """A table's file, or a folder of Parquet files, as a Polars frame.

    It may be CSV, TSV, xlsx, xls, ods, Parquet, Feather or JSON Lines, compressed or not.

    The encoding, separator, header and types are found from the file. Titles, empty rows and
    totals are left out, with a warning if any of them holds values. What could be read in two
    ways raises a `ValueError` that names the cell and the option that settles it. Numbers
    or dates with many words among them are left as text, with a warning, and `fit` refuses them.

    `sheet` is a name, or a position from 1. `header_row` counts from 1, and 0 means that there
    is none. `blank` lists more words for a missing value, and `text` columns to keep as text.
    `all_rows` keeps the rows that look like totals or notes.
    """
    messages: list[str] = []
    request = Request(
        path, sheet, encoding, separator, header_row, decimal, dates, blank, text, all_rows, times,
        defers_errors=True, warn=lambda key, **values: messages.append(say(key, **values)),
    )  # fmt: skip
    try:
        return infer_table(request).table
    finally:
        for message in messages:
            warnings.warn(f"{path}: {message}", stacklevel=2)
