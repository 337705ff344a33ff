"""The quick way, for columns of plain digits. Whatever it cannot read stays text."""

import math
from collections.abc import Iterable

import polars as pl

from kigi.io.cells.parsing import Conventions
from kigi.kernels.runtime.threads import run, thread_count
from kigi.table.schema import is_blank_word
from kigi.table.text.cleaning import trimmed
from kigi.table.text.numbers import shows_point

_IS_PADDED = (pl.first().str.starts_with("0") & (pl.first().str.len_bytes() > 1)).any()
_FIRST_CELLS, ROWS_WORTH_THREADS = 16, 5_000


class PlainNumbers:
    """Reads batch after batch. A column goes from whole numbers to reals to text, never back."""

    def __init__(
        self, keys: Iterable[str], conventions: Conventions, stored: Iterable[str] = ()
    ) -> None:
        self._stored = set(stored)
        self.whole, self._conventions = set(keys), conventions
        self.real: set[str] = set()
        self.types: dict[str, type[pl.DataType]] = {}  # For `Source.batches`.

    def read(self, batch: pl.DataFrame, keys: Iterable[str]) -> pl.DataFrame:
        """`keys` are the columns in which the caller's own words for a blank count."""
        if blank := self._conventions.blank:
            cell = pl.col(list(keys))
            batch = batch.with_columns(pl.when(~trimmed(cell).is_in(blank)).then(cell))
        threads = thread_count(None) if batch.height >= ROWS_WORTH_THREADS else 1
        columns = run(self._column, batch.get_columns(), threads)
        self.types.clear()
        if not blank:  # Such a word may be a number, like -999.
            self.types |= dict.fromkeys(self.whole, pl.Int64) | dict.fromkeys(self.real, pl.Float64)
        return pl.DataFrame(columns)

    def _column(self, cells: pl.Series) -> pl.Series:
        numbers = self._numbers(cells) if cells.dtype == pl.String else None
        column = cells if numbers is None else numbers
        has_nan = column.dtype == pl.Float64 and math.isnan(column.sum())
        return column.fill_nan(None) if has_nan else column

    def _numbers(self, cells: pl.Series) -> pl.Series | None:
        key = cells.name
        if key in self.whole:
            numbers = _cast(cells, pl.Int64)
            if numbers is not None and not cells.to_frame().select(_IS_PADDED).item():
                return numbers
            self.whole.remove(key)
            if numbers is not None or not self._conventions.allows_point:
                return None
        elif key not in self.real:
            return None
        numbers = _cast(cells, pl.Float64)
        if numbers is None or not (key in self.real or key in self._stored or shows_point(cells)):
            self.real.discard(key)
            return None
        self.real.add(key)
        self._conventions.shown["decimal"].add("point")
        return numbers


def _cast(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """None unless every cell is a number of this type or a blank."""
    first = cells.head(_FIRST_CELLS)  # Most columns that fail do so at once.
    pairs = zip(first.to_list(), first.cast(dtype, strict=False).to_list(), strict=True)
    if any(cell and number is None and not is_blank_word(cell) for cell, number in pairs):
        return None
    numbers = cells.cast(dtype, strict=False)
    if numbers.null_count() > cells.null_count():
        unread = cells.filter(numbers.is_null()).drop_nulls()
        if not all(map(is_blank_word, unread.unique())):
            return None
    return numbers
