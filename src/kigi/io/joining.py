"""A file's own rows and cells, with new columns beside them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kigi.errors import naming_rows, numbering_rows, row_name
from kigi.io.formats.grid import ROW, Source
from kigi.io.known import KnownReader
from kigi.io.source import unused_name
from kigi.io.write import Style
from kigi.table.dates.readings import simplest


class AppendedTable:
    """With `typed`, the numbers and dates that the model reads are given as read, not as text."""

    def __init__(
        self,
        source: Source,
        reader: KnownReader,
        new_columns: Callable[[pl.DataFrame], Mapping[str, Any]],
        typed: bool,
        note: Callable[..., None],
    ) -> None:
        self._source, self._reader, self._new_columns = source, reader, new_columns
        self._note = note
        self._as_read = {
            key: column
            for key, column in reader.columns.items()
            if typed and not source.is_typed and column.kind not in ("text", "words", "blank")
        }

    def style(self) -> Style:
        separator = ";" if self._source.separator == ";" else ","
        decimal_comma = self._reader.conventions.dialect()["decimal"] == "comma"
        untyped = () if self._source.is_typed else self._source.names
        return Style(separator, decimal_comma, frozenset(untyped))

    def frames(self) -> Iterator[pl.DataFrame]:
        names: list[str] = []
        for batch in self._source.batches():
            is_data = batch[ROW].is_not_null()
            X = self._reader.read(batch if is_data.all() else batch.filter(is_data))
            with self._placing_errors(batch[ROW].drop_nulls()):
                added = self._new_columns(X)
            names = names or self._names(list(added))
            new = list(map(_series, added.values()))
            if not is_data.all():  # A total keeps its line, with nothing beside it.
                places = (is_data.cum_sum().cast(pl.Int64) - 1).set(~is_data, None)
                new = [column.gather(places) for column in new]
                X = pl.DataFrame([column.gather(places) for column in X])
            own = [self._own(cells, X) for cells in batch.get_columns()[:-1]]
            yield pl.DataFrame(dict(zip(names, [*own, *new], strict=True)))

    def _placing_errors(self, rows: pl.Series) -> AbstractContextManager[None]:
        """The model sees one batch, but an error should say where the file has the row."""
        if self._source.is_typed:
            return numbering_rows(lambda row: rows[row] - 1)
        return naming_rows(partial(row_name, sheet_rows=rows))

    def _own(self, cells: pl.Series, X: pl.DataFrame) -> pl.Series:
        column = self._as_read.get(cells.name)
        if column is None:
            return cells
        values = X.get_column(column.name).alias("")
        return simplest(values) if column.kind == "date" else values

    def _names(self, added: list[str]) -> list[str]:
        taken: set[str] = set()
        own = [unused_name(name, taken) for name in self._source.names]
        names = [unused_name(name, taken) for name in added]
        if names[:1] != added[:1]:
            self._note("files.renamed", column=added[0], name=names[0])
        return [*own, *names]


def _series(values: Any) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype == object:
        return pl.Series(values.tolist(), dtype=None if len(values) else pl.String)
    return pl.Series(values)
