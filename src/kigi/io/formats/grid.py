"""What each format gives: a grid of text, or a source of batches with named columns."""

from collections.abc import Iterator, Mapping
from typing import Protocol, TypeAlias

import polars as pl

HEAD_ROWS = 200
ROW = "row"  # The column of row numbers, as a spreadsheet shows them.

Types: TypeAlias = Mapping[str, type[pl.DataType]]
NO_TYPES: Types = {}


class CellGrid(Protocol):
    """Columns go by `keys`, since Polars would read some names, such as "*", as patterns."""

    head: list[list[str]]  # The first rows, each as long as it was written.
    stored_numbers: frozenset[str]  # Columns in which "1.234" was a number, and not typed as text.

    @property
    def separator(self) -> str | None: ...

    def frames(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        """All the rows, a part at a time. This may be called again once it has finished.

        `plain` names columns that have so far been plain numbers, and may change between parts.
        They may come as that type, which is quicker, wherever nothing is lost by it.
        """

    def unmerged(self, batch: pl.DataFrame, rows: pl.Series, top: int) -> pl.DataFrame:
        """Some `rows`, with the value of a cell merged below row `top` in each that it covers."""


class Source:
    """An open table. As it stands, one whose file names its columns and their types."""

    names: list[str]
    unnamed: frozenset[str] = frozenset()  # The keys of columns whose names were made up.
    separator: str | None = None
    stored_numbers: frozenset[str] = frozenset()  # As in `CellGrid`.
    is_typed = True  # Otherwise every cell is text.

    def parts(self) -> Iterator[pl.DataFrame]:
        raise NotImplementedError

    def batches(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        """At least one, with the columns "0", "1", … and `ROW`. For `plain`, see `CellGrid`."""
        done = 0
        for frame in self.parts():
            frame.columns = keys(frame.width)
            yield frame.with_row_index(ROW, done + 1)[[*frame.columns, ROW]]
            done += frame.height


def keys(width: int) -> list[str]:
    return [str(index) for index in range(width)]


def head_rows(request_row: int | None) -> int:
    return HEAD_ROWS + (request_row or 0)
