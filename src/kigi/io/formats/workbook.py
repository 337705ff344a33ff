"""One sheet of an xlsx, xls or ods workbook, as the text that its cells stand for."""

import datetime as dt
import zipfile
import zlib
from collections.abc import Callable, Iterator
from operator import call
from typing import IO, Any
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from kigi.io.formats.columnar import damaged
from kigi.io.formats.grid import NO_TYPES, Types, head_rows, keys
from kigi.io.formats.merged import Merges, Spans, first_rows, merges_in
from kigi.io.formats.open_document import is_open_document, with_times_as_text
from kigi.io.formats.unpacking import OLD_EXCEL
from kigi.io.formats.workbook_size import check_size
from kigi.io.names import folded
from kigi.io.request import Request
from kigi.kernels.runtime.threads import run, thread_count
from kigi.table.text.numbers import EITHER_WAY

_DAMAGE = (
    fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError,
    EOFError, OSError, RuntimeError, UnicodeError, OverflowError, ParseError,
)  # fmt: skip
_DAY_ZERO = "1899-12-31 "
_EARLY = r"^(?:18[6-9]|19[0-3])[0-9]-[0-9]{2}-[0-9]{2} "  # Within 300,000 hours of day zero.
_FIRST_MONTH = dt.timedelta(days=32)
_DOMINANT_SIZE = 10  # A sheet with this many times the cells of any other is the table.


class Workbook:
    separator: str | None = None

    def __init__(self, file: IO[bytes], request: Request) -> None:
        try:
            content = _content(file, request)
            book = fastexcel.read_excel(content)
            loaded: dict[str, pl.DataFrame] = {}
            name = _choose(book, request, loaded)
            jobs: list[Callable[[], Any]] = [
                lambda: loaded[name] if name in loaded else _load(book, name, "string"),
                lambda: _load(fastexcel.read_excel(content), name, "float"),  # A reader a thread.
                lambda: merges_in(content, name),
            ]
            text, numbers, merges = run(call, jobs, thread_count(None))
            self._cells = _as_written(_with_clocks(book, name, text), numbers)
            self._merges = _by_key(merges, book, name)
            self.stored_numbers = _stored_numbers(book, name, self._cells)
        except _DAMAGE as error:
            file.seek(0)
            if file.read(len(OLD_EXCEL)) == OLD_EXCEL:
                raise request.error("unreadable_xls") from error
            raise damaged(request.path, error) from error
        self.head = _rows(self._cells.head(head_rows(request.header_row)))

    def frames(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        yield self._cells

    def unmerged(self, batch: pl.DataFrame, rows: pl.Series, top: int) -> pl.DataFrame:
        return batch.with_columns(
            self._cells[key].gather(first_rows(spans, rows, top) - 1).fill_null(batch[key])
            for key, spans in self._merges.items()
            if key in batch.columns
        )


def _by_key(merges: Merges, book: fastexcel.ExcelReader, name: str) -> dict[str, Spans]:
    """fastexcel leaves out the empty columns at a sheet's left."""
    if not merges:
        return {}
    columns = book.load_sheet(name, header_row=None, n_rows=1, dtypes="string").selected_columns
    return {str(c.index): merges[c.absolute_index] for c in columns if c.absolute_index in merges}


def _content(file: IO[bytes], request: Request) -> bytes:
    file.seek(0)
    if file.read(len(OLD_EXCEL)) != OLD_EXCEL:  # An xls sheet has too few cells to be too large.
        if is_open_document(file):
            return with_times_as_text(file, request)
        check_size(file, request)
    file.seek(0)
    return file.read()


def _rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in cells.iter_rows()]


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> pl.DataFrame:
    cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
    cells.columns = keys(cells.width)
    return cells


def _as_written(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """fastexcel's text rounds numbers to nine places, and gives every date a time and a day."""

    def column(index: int) -> pl.Series:
        cells, exact = text.to_series(index), numbers.to_series(index)
        if cells.str.contains(":", literal=True).any():
            cells = cells.str.replace(r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$", "$1")
        is_rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        return exact.cast(pl.String).zip_with(is_rounded, cells) if is_rounded.any() else cells

    return pl.DataFrame(run(column, range(text.width), thread_count(None)))


def _stored_numbers(book: fastexcel.ExcelReader, name: str, cells: pl.DataFrame) -> frozenset[str]:
    ambiguous = [
        column for column in cells.select(pl.all().str.contains(EITHER_WAY)) if column.any()
    ]
    if not ambiguous:
        return frozenset()
    truths = _load(book, name, "boolean")  # Read so, a number gives a value and text gives none.
    return frozenset(c.name for c in ambiguous if not truths[c.name].filter(c).null_count())


def _with_clocks(book: fastexcel.ExcelReader, name: str, text: pl.DataFrame) -> pl.DataFrame:
    """fastexcel spells a length of time as the date that long after 1900 or 1904 began.

    One in the first month is taken for a time. A later one is if its column's format is [h]:mm.
    """
    timed = [cells for cells in text if cells.str.contains(":", literal=True).any()]
    text = text.with_columns(cells.str.strip_prefix(_DAY_ZERO) for cells in timed)
    early = [text[cells.name].str.contains(_EARLY).fill_null(False) for cells in timed]
    if not (early := [marks for marks in early if marks.any()]):
        return text
    lengths = _load(book, name, "duration")
    is_later = [marks & (lengths[marks.name] >= _FIRST_MONTH) for marks in early]
    dated = _not_elapsed(book, name, {m.name: m.arg_true()[0] for m in is_later if m.any()})
    for marks in early:
        length = lengths[marks.name]
        is_clock = marks & (length < _FIRST_MONTH) if marks.name in dated else marks
        clocks = pl.when(is_clock).then(_clock(pl.lit(length)))
        text = text.with_columns(pl.coalesce(clocks, marks.name).alias(marks.name))
    return text


def _not_elapsed(book: fastexcel.ExcelReader, name: str, rows: dict[str, int]) -> set[str]:
    """Of one cell in each of some columns. Only the type that fastexcel infers shows a format."""

    def cells_in(row: int) -> list[fastexcel.ColumnInfo]:
        return book.load_sheet(
            name, header_row=None, skip_rows=row, n_rows=1,
            use_columns=lambda column: rows.get(str(column.index)) == row,
        ).selected_columns  # fmt: skip

    cells = (cell for row in set(rows.values()) for cell in cells_in(row))
    return {str(cell.index) for cell in cells if cell.dtype != "duration"}


def _clock(length: pl.Expr) -> pl.Expr:
    sign = pl.when(length < dt.timedelta()).then(pl.lit("-")).otherwise(pl.lit(""))
    hours = length.abs().dt.total_hours().cast(pl.String).str.zfill(2)
    rest = (pl.datetime(2000, 1, 1) + length.abs()).dt.to_string(":%M:%S%.f")
    return sign + hours + rest


def _choose(book: fastexcel.ExcelReader, request: Request, sheets: dict[str, pl.DataFrame]) -> str:
    """The sheet asked for, or else the only one that can be the table. Any read go in `sheets`."""
    names = book.sheet_names
    if request.sheet is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        known = {**by_number, **{folded(name): name for name in names}, **{n: n for n in names}}
        name = known.get(str(request.sheet), known.get(folded(str(request.sheet))))
        if name is None:
            raise request.error("no_sheet", sheet=request.sheet, sheets=_listed(names))
        return name
    if len(names) == 1:
        return names[0]
    sheets |= {name: _load(book, name, "string") for name in names}
    likely = [name for name, cells in sheets.items() if not cells.is_empty()]
    if not likely:
        raise request.error("empty")
    if len(likely) > 1:
        likely = [n for n in likely if book.load_sheet(n, n_rows=0).visible == "visible"] or likely
        likely = [name for name in likely if _has_columns(sheets[name], request)] or likely
        sizes = {name: sum(sheets[name].count().row(0)) for name in likely}
        likely = [name for name in likely if sizes[name] * _DOMINANT_SIZE >= max(sizes.values())]
        likely = [name for name in likely if min(sheets[name].shape) > 1] or likely
        if len(likely) > 1:
            raise request.error("which_sheet", sheets=_listed(likely), first=likely[0])
        request.note("files.chose_sheet", sheet=likely[0])
    return likely[0]


def _has_columns(cells: pl.DataFrame, request: Request) -> bool:
    wanted = set(map(folded, request.wanted))
    return any(wanted <= set(map(folded, row)) for row in _rows(cells.head(30)))


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (", …" if len(names) > 12 else "")
