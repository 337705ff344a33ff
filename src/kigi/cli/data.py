"""The DATA argument, and the tables that commands make of it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from kigi.cli.output import note, write_bytes
from kigi.errors import InputError, naming_rows, row_name
from kigi.words import say

if TYPE_CHECKING:
    import polars as pl

    from kigi.io.formats.grid import Source
    from kigi.io.infer import Inferred
    from kigi.io.joining import AppendedTable
    from kigi.io.known import KnownReader
    from kigi.io.request import Request
    from kigi.io.write import Style
    from kigi.table.schema import Column, Schema

NewColumns = Callable[["pl.DataFrame"], Mapping[str, Any]]


@dataclass
class DataFile:
    """A table's path with the reading options. Declare a parameter of this type to get one."""

    path: Path
    options: dict[str, Any]
    file: IO[bytes] | None = None  # Held open, so that a pipe can be read twice.
    found: "Inferred" = field(init=False)  # What `read` last found.
    sheet_rows: "pl.Series | None" = None  # Where a spreadsheet shows each row that was read.
    positions: "pl.Series | None" = None  # Of the rows in use, if some are left out or moved.

    def read(
        self, wanted: Sequence[str] = (), ignored: Sequence[str] = (), **known: Any
    ) -> "pl.DataFrame":
        """Each column, of the type that its cells show. `wanted` ones help to find the table."""
        from kigi.io.infer import infer_table

        request = self._request(wanted=wanted, ignored=ignored, **known)
        self.found = infer_table(request)
        self.sheet_rows = self.found.sheet_rows
        return self.found.table

    def naming_rows(self) -> AbstractContextManager[None]:
        """Make an error about one of the rows in use say where the file has it."""
        return naming_rows(self._name_row)

    def _name_row(self, row: int, lang: str) -> str:
        position = row if self.positions is None else self.positions[row]
        name = row_name(position, lang, self.sheet_rows)
        return say("command.row_of", lang, row=name, path=self.path)

    def declared(self, X: "pl.DataFrame") -> "pl.DataFrame":
        """With the labels that `read` found as categories, so that no fit judges them again."""
        from kigi.io.names import folded

        names = self.found.table.columns
        if self.sheet_rows is None:  # The text of a typed file has not been judged.
            text = self.options.get("text", ())
            names = [name for name in names if any(folded(name) == folded(own) for own in text)]
        return as_categories(X, names)

    def read_for(self, estimator: Any) -> "pl.DataFrame":
        """The columns that a fitted model uses, each read as it was in training."""
        return self._read_as(estimator, [])

    def read_with_target(self, estimator: Any, *names: str) -> "pl.DataFrame":
        """As `read_for`, and then the columns of these names, read as the model's targets were."""
        from kigi.table.schema import Column

        classes = estimator.model_.classes
        kind = "f" if classes is None else classes.dtype.kind
        targets = [Column(name, "boolean" if kind == "b" else "number") for name in names]
        if kind == "O":
            targets = [Column(name, "text", tuple(classes)) for name in names]
        return self._read_as(estimator, targets)

    def offsets_for(self, estimator: Any) -> dict[str, Any]:
        """The `offset=` of the rows in use, if the model takes one beside its columns."""
        from kigi.io.names import positions_of
        from kigi.model.offsets import offset_names

        if not (names := offset_names(estimator.model_)):
            return {}
        table = self.read(names, only_wanted=True, dialect=getattr(estimator, "file_habits_", {}))
        table = table[:, positions_of(names, table.columns)]
        return {"offset": (table if self.positions is None else table[self.positions]).to_numpy()}

    def names_for(self, estimator: Any) -> list[str]:
        """The names of all the columns, in the table that holds a fitted model's."""
        from kigi.io.request import Request
        from kigi.io.source import opened

        known = {
            "wanted": estimator.model_.schema.inputs.names,
            "dialect": getattr(estimator, "file_habits_", {}),
            **dict.fromkeys(("note", "warn"), lambda key, **values: None),
        }
        with opened(Request(self.path, **self.options, **known, file=self.file)) as source:
            return source.names

    def row_for(self, estimator: Any, row: int) -> "pl.DataFrame":
        """The data row of this number, from 0, with a note of where a spreadsheet shows it."""
        from kigi.io.formats.grid import ROW

        count = 0
        with self._opened_for(estimator, []) as (source, reader):
            for batch in source.batches():
                values = reader.read(batch)  # Any batch may settle how dates are written.
                if 0 <= (place := row - count) < len(batch):
                    if source.is_typed:
                        self.positions = batch[ROW].slice(place, 1) - 1
                    else:
                        self.sheet_rows = batch[ROW].slice(place, 1)
                        note("command.row_is", row=row, sheet_row=batch[ROW][place], path=self.path)
                    return values.slice(place, 1)
                count += len(batch)
        raise InputError("trace.no_such_row", row=row, path=self.path, count=count)

    def training_rows(self, estimator: Any) -> tuple["pl.DataFrame", Any]:
        """The X and y that `kigi fit` gave this model, if this is the file that it was given."""
        names, classes = estimator.model_.target_columns, estimator.model_.classes
        if not names:
            raise InputError("command.no_target_name")
        kind = "f" if classes is None else classes.dtype.kind
        table = self.read_with_target(estimator, *names)
        self.positions = numbered_targets(list(map(table.get_column, names)))["row"]
        table = labelled_rows(table, *names)
        y = y_of([table.drop_in_place(name) for name in names])
        table = _with_local_clocks(table, estimator.model_.schema)
        columns = estimator.model_.schema.inputs.columns
        table = as_categories(table, [column.name for column in columns if column.kind == "text"])
        # A file cannot declare the orders that a frame may have.
        estimator.category_order = {c.name: c.labels for c in columns if c.ordered} or None
        return table, y.alias("").cast(int).alias(y.name) if kind in "iu" else y

    def write_with(
        self, estimator: Any, new_columns: NewColumns, out: Path | None, predicting: bool = False
    ) -> None:
        """Write the file's rows with `new_columns(X)` beside them. X comes a batch at a time."""
        with self.appended(estimator, new_columns, out, predicting) as joined:
            write_frames(joined.frames(), out, joined.style)

    @contextmanager
    def appended(
        self, estimator: Any, new_columns: NewColumns, out: Path | None, predicting: bool,
        in_place: bool = True,
    ) -> Iterator["AppendedTable"]:  # fmt: skip
        """`predicting` lets pass bad cells in columns that no tree reads, and answers empty rows
        too if all the rows are to be written `in_place`."""
        from kigi.io.joining import AppendedTable
        from kigi.io.write import check_room, format_of

        typed = format_of(out) == "parquet"
        unused = set()
        if predicting and not typed:  # Parquet output holds every column as it was read.
            names, uses = estimator.model_.schema.inputs.names, estimator.model_.uses()
            unused = {name for name, count in zip(names, uses, strict=False) if not count}
        rows = {"every_row": True, "empty_rows": predicting and in_place}
        with self._opened_for(estimator, [], unused, **rows) as (source, reader):
            check_room(out, map(len, source.batches()) if in_place else ())
            yield AppendedTable(source, reader, new_columns, typed, note)

    def _request(self, **known: Any) -> "Request":
        from kigi.io.request import Request

        return Request(self.path, **self.options, **known, file=self.file, note=note, warn=note)

    def _read_as(self, estimator: Any, more: "list[Column]") -> "pl.DataFrame":
        import polars as pl

        from kigi.io.formats.grid import ROW

        parts, sheet_rows = [], []
        with self._opened_for(estimator, more) as (source, reader):
            for batch in source.batches():
                parts.append(reader.read(batch))
                sheet_rows += [] if source.is_typed else [batch[ROW]]
        self.sheet_rows = pl.concat(sheet_rows) if sheet_rows else None
        return pl.concat(parts, how="vertical_relaxed")

    @contextmanager
    def _opened_for(
        self, estimator: Any, more: "list[Column]", unused: Container[str] = (), **rows: bool
    ) -> Iterator[tuple["Source", "KnownReader"]]:
        from kigi.features.feature import text_columns
        from kigi.io.known import KnownReader
        from kigi.io.source import opened

        schema = estimator.model_.schema.inputs
        columns = [*schema.columns, *more]
        dialect = getattr(estimator, "file_habits_", {})
        wanted = [column.name for column in columns]
        request = self._request(wanted=wanted, only_wanted=True, dialect=dialect, **rows)
        texts = [wanted[index] for index in text_columns(estimator.model_.schema)]
        with opened(request) as source:
            reader = KnownReader(source, columns, request, schema.named, unused, texts)
            yield source, reader
            reader.mention_unseen()


def _with_local_clocks(table: "pl.DataFrame", schema: "Schema") -> "pl.DataFrame":
    """Zoned times are read in UTC, but a refit must see the hours and weekdays that the fit saw."""
    from kigi.features import CalendarPart
    from kigi.table.dates.zones import CLOCKS_COMPARED, zone_named_for

    parts = {own.source: own for own in schema.features if isinstance(own, CalendarPart)}
    for source, part in parts.items():
        times = table.get_column(name := schema.names[source]).alias("")
        if getattr(times.dtype, "time_zone", None) == "UTC":
            known = times.dt.epoch("us").drop_nulls().sort()
            some = known.gather_every(1 + len(known) // CLOCKS_COMPARED).to_numpy()
            clocks = zip(some.tolist(), (part.local(some) - some).tolist(), strict=True)
            table = table.with_columns(
                times.dt.convert_time_zone(zone_named_for(list(clocks))).alias(name)
            )
    return table


def as_categories(table: "pl.DataFrame", names: Iterable[str]) -> "pl.DataFrame":
    """Of these columns, any text that might be taken for numbers or dates becomes categorical."""
    import polars as pl

    named = set(names)
    text = (column for column in table if column.name in named and column.dtype == pl.String)
    return table.with_columns(
        column.alias("").cast(pl.Categorical).alias(column.name)
        for column in text
        if column.alias("").str.contains(r"^\s*[-+.]?\d").any()
    )


def labelled_rows(table: "pl.DataFrame", *targets: str) -> "pl.DataFrame":
    """The rows in which no target is blank."""
    for target in targets:
        values = table.get_column(target).alias("")
        if values.dtype.is_float():
            values = values.fill_nan(None)
        elif values.dtype.to_python() is str:
            values = values.cast(str).replace("", None)
        table = table.filter(values.is_not_null()) if values.has_nulls() else table
    return table


def numbered_targets(targets: "Sequence[pl.Series]", first_row: int = 0) -> "pl.DataFrame":
    """The "row" in the file, and then the targets, wherever none is blank."""
    import polars as pl

    table = pl.DataFrame([own.alias(str(k)) for k, own in enumerate(targets)])
    return labelled_rows(table.with_row_index("row", first_row), *table.columns)


def y_of(targets: "Sequence[pl.Series]") -> Any:
    """As `fit` takes them: one target as a column, and several as a table."""
    return targets[0] if len(targets) == 1 else targets[0].to_frame().hstack(list(targets[1:]))


def targets_in(y: Any) -> "list[pl.Series]":
    return y.get_columns() if len(y.shape) == 2 else [y]


def prediction_columns(estimator: Any, X: "pl.DataFrame") -> dict[str, Any]:
    predicted = estimator.predict(X)
    if not (names := estimator.model_.output_names):
        return {"prediction": predicted}
    return {f"prediction_{name}": own for name, own in zip(names, predicted.T, strict=True)}


def write_table(table: "pl.DataFrame", out: Path | None) -> None:
    """Write to standard output as CSV, or to `out` in the format that its extension names."""
    from kigi.io.write import Style

    write_frames([table], out, Style)


def write_frames(
    frames: "Iterable[pl.DataFrame]", out: Path | None, style: "Callable[[], Style]"
) -> None:
    """`style` is asked once the first rows have been read, as they show the decimal mark."""
    from kigi.io.write import csv_parts, write_file

    rest = iter(frames)
    frames = chain([next(rest)], rest)
    if out is None:
        for part in csv_parts(frames, style()):
            write_bytes(part)
    else:
        write_file(frames, out, style())
        note("command.wrote", path=out)
