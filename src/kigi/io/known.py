"""Read a file as a model's columns, so that no row's values depend on its neighbours."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence

import polars as pl

from kigi.errors import InputError
from kigi.io.cells.labels import KnownLabels, known_labels, known_words
from kigi.io.cells.parsing import Conventions, Parsed, TextColumn, any_of
from kigi.io.cells.plain import PlainNumbers
from kigi.io.cells.units import Unit
from kigi.io.formats.grid import ROW, Source
from kigi.io.names import positions_of
from kigi.io.request import Request
from kigi.table.dates.parse import written_offset
from kigi.table.dates.readings import serial_dates, zoned_cells
from kigi.table.schema import Column

_FAMILIES = {"code": "number", "datetime": "date"}


class KnownReader:
    """Turns each batch of `source` into a frame of `columns`."""

    def __init__(
        self,
        source: Source,
        columns: Sequence[Column],
        request: Request,
        named: bool = True,
        unused: Container[str] = (),
        texts: Iterable[str] = (),
    ) -> None:
        """The `unused` columns must be there, but are read as blank where unreadable.

        `texts` are read for their words, so a new phrase in one is nothing to remark on.
        """
        names = [column.name for column in columns]
        if named or set(names) <= set(source.names):
            positions = positions_of(names, source.names)
        elif len(source.names) == len(names):
            positions = list(range(len(names)))
        else:
            raise request.error("unnamed_model", found=len(source.names), expected=len(names))
        self.columns = dict(zip(map(str, positions), columns, strict=True))
        self.conventions = Conventions(request, source.separator)
        self._is_typed, self._request = source.is_typed, request
        units = request.dialect.get("units", {})
        self._units = {column.name: Unit(*units.get(column.name, ())) for column in columns}
        self.conventions.settled |= {
            name: unit.name for name, unit in self._units.items() if unit.name == "m:ss"
        }
        numeric = {key for key, column in self.columns.items() if _family(column) == "number"}
        # Bare numbers in these may be off by a power of ten, so each cell is looked at.
        self._scaled = {key for key in numeric if self._units[self.columns[key].name].power}
        self._plain = PlainNumbers(numeric - self._scaled, self.conventions, source.stored_numbers)
        self._labels = {
            key: KnownLabels(column.labels)
            for key, column in self.columns.items()
            if column.kind == "text"
        }
        self._unused = unused
        self._warned = set(texts)
        self._unseen: dict[str, Counter[str]] = {}

    def read(self, batch: pl.DataFrame) -> pl.DataFrame:
        if not self._is_typed:
            batch = self._plain.read(batch, self.columns)
        values, parsed = {}, {}
        for key, column in self.columns.items():
            series = values[key] = batch[key].cast(pl.String) if key in self._scaled else batch[key]
            if column.kind == "blank":
                values[key] = series.clear(len(series))
            elif column.kind == "words":
                values[key] = series if self._is_typed else known_words(series.cast(pl.String))
            elif series.dtype == pl.String:
                cells = TextColumn(column.name, series, batch[ROW])
                if column.kind == "text":
                    values[key] = self._labels_of(self._labels[key], cells)
                else:
                    parsed[key] = self._parsed(cells, _family(column))
            elif column.kind == "text" and series.dtype in (pl.Categorical, pl.Enum):
                self._count_unseen(column.name, self._labels[key], series.cast(pl.String))
            elif series.dtype == pl.Int64 and not self._is_typed:
                values[key] = series.cast(pl.Float64)  # A later batch may hold a fraction.
        self.conventions.learn_from(parsed.values())
        values |= {key: self._values_of(column) for key, column in parsed.items()}
        for key, read in parsed.items():
            if read.family == "date":
                self._check_zone(self.columns[key], read)
            if self.columns[key].zoned:
                values[key] = values[key].alias("").dt.replace_time_zone("UTC")
        return pl.DataFrame([values[key].alias(c.name) for key, c in self.columns.items()])

    def _values_of(self, column: Parsed) -> pl.Series:
        try:
            values = self.conventions.values_of(column)
            self._check_unit(column, values)
        except InputError:
            if column.cells.name not in self._unused:
                raise
            return any_of(column.readings).clear(len(column.cells.all))
        return column.cells.per_row(values)

    def _check_zone(self, column: Column, read: Parsed) -> None:
        """Times with a zone and without one are hours apart, which may cross a threshold."""
        if column.checks_zone and column.name not in self._unused:
            for zoned in zoned_cells(read.text.drop_nulls(), column.zoned).unique():
                column.check_zone(zoned)
        first = read.text.drop_nulls().head(1).to_list()
        if not first or column.name in self._warned or column.name in self._unused:
            return
        if (written_offset(first[0]) is not None) != column.zoned:
            self._warned.add(column.name)
            key = "files.zone_lost" if column.zoned else "files.zone_added"
            self._request.note(key, column=column.name, value=first[0])

    def _check_unit(self, column: Parsed, values: pl.Series) -> None:
        request, name = self._request, column.cells.name
        is_told = request.times or request.dialect.get("times")
        if column.family not in ("number", "duration") or (column.family == "duration" and is_told):
            return
        fitted, given = self._units[name], self.conventions.unit_of(column, values)
        accepts = fitted.accepts(given, shows_formats=self.conventions.separator is not None)
        is_rescaled = fitted.power != given.power and not (fitted.name and given.name)
        if accepts and (name in self._warned or not (is_rescaled and given.largest)):
            return
        sizes = values.to_physical().abs()
        place = column.cells.first(sizes == sizes.max())
        if not accepts:
            key = "other_unit" if str(fitted) else "no_unit"
            key = "other_times" if column.family == "duration" else key
            raise request.error(key, unit=str(fitted), **place)
        self._warned.add(name)
        number = values[sizes.arg_max() or 0] / 10.0**fitted.power
        request.note("files.read_as", number=f"{number:,.12g}{fitted}", **place)

    def _labels_of(self, known: KnownLabels, cells: TextColumn) -> pl.Series:
        labels = known_labels(cells, known)
        if labels is not cells.all:
            self._count_unseen(cells.name, known, labels)
        return labels

    def _count_unseen(self, name: str, known: KnownLabels, labels: pl.Series) -> None:
        if name in self._warned or name in self._unused:
            return
        unseen = labels.alias("label").filter(~labels.is_in(known.series.implode()))
        if len(unseen):
            counts = self._unseen.setdefault(name, Counter())
            label = unseen.mode().min()  # One for each batch, which keeps the counts small.
            counts[str(label)] += len(unseen)

    def mention_unseen(self) -> None:
        """Once all the rows have been read."""
        for name, counts in self._unseen.items():
            value = counts.most_common(1)[0][0][:40]
            self._request.note("files.unseen_label", column=name, value=value, count=counts.total())

    def _parsed(self, cells: TextColumn, family: str) -> Parsed:
        """What the model knows of a column lets more spellings count than a guess could."""
        column = Parsed(cells, family, self.conventions)
        if family == "date" and column.invalid.any():
            column.also_read(serial_dates(column.text))
        elif family == "boolean":
            column.also_read(column.text.replace_strict({"1": True, "0": False}, default=None))
        return column


def _family(column: Column) -> str:
    return _FAMILIES.get(column.kind, column.kind)
