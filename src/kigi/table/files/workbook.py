"""One sheet of an xlsx workbook, as the text that its cells stand for."""

import zipfile
import zlib
from collections.abc import Iterator
from operator import call
from typing import IO

import fastexcel
import polars as pl

from kigi.kernels.threads import run, thread_count
from kigi.table.files.grid import NO_TYPES, Types, head_rows, keys
from kigi.table.files.names import folded
from kigi.table.files.numbers import EITHER_WAY
from kigi.table.files.request import Request
from kigi.table.files.workbook_size import check_size

_DAMAGE = (
    fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError,
    EOFError, OSError, RuntimeError, UnicodeError, OverflowError,
)  # fmt: skip
_CLOCK = r"^(?:1899-12-31|1900-01-(?<day>[0-3][0-9])) (?<hour>[0-2][0-9])(?<rest>:.+)$"
_DWARFS = 10  # A sheet with this many times the cells of any other is the table.


class Workbook:
    separator: str | None = None

    def __init__(self, file: IO[bytes], request: Request) -> None:
        try:
            check_size(file, request)
            file.seek(0)
            content = file.read()
            book = fastexcel.read_excel(content)
            loaded: dict[str, pl.DataFrame] = {}
            name = _choose(book, request, loaded)
            jobs = [
                lambda: loaded[name] if name in loaded else _load(book, name, "string"),
                lambda: _load(fastexcel.read_excel(content), name, "float"),  # A reader a thread.
            ]
            text, numbers = run(call, jobs, thread_count(None))
            self._cells = _as_written(text, numbers)
            self.stored_numbers = _stored_numbers(book, name, self._cells)
        except _DAMAGE as error:
            raise request.error("damaged", detail=str(error).partition("\n")[0][:100]) from error
        self.head = _rows(self._cells.head(head_rows(request.header_row)))

    def frames(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        yield self._cells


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
            if cells.str.contains(_CLOCK).any():
                cells = _clocks(cells).fill_null(cells).alias(cells.name)
            cells = cells.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
        is_rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        return exact.cast(pl.String).zip_with(is_rounded, cells) if is_rounded.any() else cells

    return pl.DataFrame(run(column, range(text.width), thread_count(None)))


def _stored_numbers(book: fastexcel.ExcelReader, name: str, cells: pl.DataFrame) -> frozenset[str]:
    doubtful = [
        column for column in cells.select(pl.all().str.contains(EITHER_WAY)) if column.any()
    ]
    if not doubtful:
        return frozenset()
    truths = _load(book, name, "boolean")  # Read so, a number gives a value and text gives none.
    return frozenset(c.name for c in doubtful if not truths[c.name].filter(c).null_count())


def _clocks(cells: pl.Series) -> pl.Series:
    """A time alone is counted from the last day of 1899, so that 36:00 falls on 1 January."""
    parts = cells.str.extract_groups(_CLOCK).struct.unnest()
    hours = pl.col("day").cast(pl.Int32).fill_null(0) * 24 + pl.col("hour").cast(pl.Int32)
    return parts.select(pl.concat_str(hours.cast(pl.String).str.zfill(2), "rest")).to_series()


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
        likely = [name for name in likely if sizes[name] * _DWARFS >= max(sizes.values())]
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
