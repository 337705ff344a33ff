"""Write a table a batch at a time, whole or not at all, and with its text kept as text."""

import codecs
import datetime as dt
import errno
import io
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl
from rich.cells import cell_len

from kigi.errors import InputError
from kigi.io.formats.grid import keys
from kigi.kernels.runtime.threads import in_background
from kigi.table.atomic import PathLike, replacing
from kigi.table.limits import SHEET_COLUMNS, SHEET_ROWS
from kigi.table.text.cleaning import FORMULA_SIGN

CELL_LENGTH = 32_767
_ROWS_MEASURED, _WIDEST_COLUMN = 500, 64
_FORMULA_START = rf"^\s*{FORMULA_SIGN}"
_HARMLESS = r"^\s*(?:[-－−]+|[-+－−＋][¥￥\\$€£]?[\d.,．，\s]+(?:[eE][-+]?\d+)?\s?[%％€円]?)\s*$"
_FORMATS = {".xlsx": "xlsx", ".tsv": "tsv", ".parquet": "parquet", ".pq": "parquet"}
_UNWRITTEN = (
    ".xls", ".xlsm", ".xlsb", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow",
    ".gz", ".bz2", ".xz", ".zst", ".zip", ".kigi",
)  # fmt: skip
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+(?:[eE][-+]?\d\d?)?)?", re.ASCII)
_PLAIN_DATE = re.compile(r"(?:19|2\d)\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d)?", re.ASCII)


class Style(NamedTuple):
    """How the input was written, so that the same spreadsheet opens the output."""

    separator: str = ","
    decimal_comma: bool = False
    is_text: frozenset[str] = frozenset()  # Columns of untyped cells, straight from a file.
    # In a workbook: a list to hand over has filters and a marked header, and shows shares as such.
    is_list: bool = False
    percentages: frozenset[str] = frozenset()


def format_of(path: PathLike | None) -> str:
    suffix = Path(path or "").suffix.lower()
    if suffix in _UNWRITTEN:
        raise InputError("files.cannot_write", path=os.fspath(path or ""))
    return _FORMATS.get(suffix, "csv")


def check_room(path: PathLike | None, heights: Iterable[int]) -> None:
    """Refuse more rows than a sheet holds before any work is spent on them."""
    if format_of(path) == "xlsx" and any(rows >= SHEET_ROWS for rows in accumulate(heights)):
        raise InputError("files.past_a_sheet", path=os.fspath(path or ""))


def write_file(frames: Iterable[pl.DataFrame], path: PathLike, style: Style) -> None:
    kind = format_of(path)
    with replacing(path) as file:
        if kind == "xlsx":
            _write_workbook(frames, file, path, style)
        elif kind == "parquet":
            _write_parquet(frames, file, path)
        else:
            file.write(codecs.BOM_UTF8)  # Without it, Excel reads the system's code page.
            file.writelines(
                csv_parts(frames, style._replace(separator="\t") if kind == "tsv" else style)
            )


def csv_parts(frames: Iterable[pl.DataFrame], style: Style) -> Iterator[bytes]:
    """Each frame is formatted while the next is made, which keeps no core idle."""
    job = None
    for frame in frames:
        part = job.result() if job else _csv(pl.DataFrame([frame.columns], orient="row"), style)
        job = in_background(_csv, frame, style)
        yield part
    if job:
        yield job.result()


def _csv(frame: pl.DataFrame, style: Style) -> bytes:
    frame = _keyed(map(_flat, frame))
    cell = pl.col(pl.String)  # Patterns are slow, so cells that open with a digit are spared them.
    cell = cell.filter((cell < "0") | (cell >= "="))
    found = frame.select(
        (~cell.filter(cell.str.contains(_FORMULA_START)).str.contains(_HARMLESS)).any()
    )
    frame = frame.with_columns(_escaped(column.name) for column in found if column[0])
    frame.write_csv(
        written := io.BytesIO(),
        include_header=False,
        separator=style.separator,
        decimal_comma=style.decimal_comma,
        datetime_format="%Y-%m-%d %H:%M:%S%.f",
        time_format="%H:%M:%S%.f",
    )
    return written.getvalue()


def _escaped(key: str) -> pl.Expr:
    """After an apostrophe, a spreadsheet takes a cell as text."""
    cell = pl.col(key)
    is_formula = cell.str.contains(_FORMULA_START) & ~cell.str.contains(_HARMLESS)
    return pl.when(is_formula).then("'" + cell).otherwise(cell).alias(key)


def _flat(column: pl.Series) -> pl.Series:
    """A column in a type that CSV and sheets can hold."""
    dtype, column = column.dtype, column.alias("")
    if dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if dtype == pl.Datetime and dtype.time_zone:  # type: ignore[attr-defined]
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")
    if dtype.is_nested() or dtype in (pl.Duration, pl.Binary, pl.Object):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(cells, dtype=pl.String)
    return column


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes], path: PathLike) -> None:
    """Polars cannot add to a Parquet file, so the batches wait on disk."""
    with tempfile.TemporaryDirectory() as folder:
        parts, names = [], []
        for index, frame in enumerate(frames):
            names, packed, part = frame.columns, io.BytesIO(), Path(folder, str(index))
            _keyed(frame).write_parquet(packed, compression="lz4")
            # A view held by a traceback would crash the garbage collector of Python 3.12.1.
            part.write_bytes(packed.getvalue())
            parts.append(pl.scan_parquet(part, glob=False))
        whole = pl.concat(parts, how="vertical_relaxed")
        try:
            whole.rename(dict(zip(keys(len(names)), names, strict=True))).sink_parquet(file)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise OSError(errno.EIO, str(error).partition("\n")[0], os.fspath(path)) from error


def _keyed(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(index): column for index, column in enumerate(columns)})


def _write_workbook(
    frames: Iterable[pl.DataFrame], file: IO[bytes], path: PathLike, style: Style
) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder, "book.xlsx")
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        try:
            _fill_sheet(book, frames, path, style)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
        file.write(packed.read_bytes())


def _fill_sheet(book: Any, frames: Iterable[pl.DataFrame], path: PathLike, style: Style) -> None:
    sheet, row = book.add_worksheet(), 0
    write, width = _cell_writer(book, sheet, path), 0
    for frame in frames:
        if max(row, 1) + frame.height > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise InputError("files.past_a_sheet", path=os.fspath(path))
        if row == 0:
            sheet.freeze_panes(1, 0)
            for index, name in enumerate(frame.columns):
                sheet.set_column(index, index, min(40, max(12, len(name.encode()) + 2)))
                write(0, index, name)
            if style.is_list:
                _lay_out_list(book, sheet, frame, style)
            row, width = 1, frame.width
        untyped = [name in style.is_text for name in frame.columns]
        for cells in zip(*(_flat(column).to_list() for column in frame), strict=True):
            for index, cell in enumerate(cells):
                if cell is not None:
                    write(row, index, _typed_cell(cell, style) if untyped[index] else cell)
            row += 1
    if style.is_list and width:
        sheet.autofilter(0, 0, row - 1, width - 1)


def _lay_out_list(book: Any, sheet: Any, frame: pl.DataFrame, style: Style) -> None:
    """Columns as wide as their first cells, and every printed page one sheet wide and headed."""
    sheet.set_row(0, None, book.add_format({"bold": True, "bg_color": "#DDEBF7", "bottom": 1}))
    share = book.add_format({"num_format": "0.0%"})
    for index, column in enumerate(frame.head(_ROWS_MEASURED)):
        cells = () if column.dtype.is_float() else map(str, column.alias("").drop_nulls())
        width = max([8, cell_len(column.name) + 3, *map(cell_len, cells)]) + 2
        look = share if column.name in style.percentages else None
        sheet.set_column(index, index, min(_WIDEST_COLUMN, width), look)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _cell_writer(book: Any, sheet: Any, path: PathLike) -> Callable[[int, int, Any], None]:
    """Each value goes by its type: left to itself, XlsxWriter makes formulas and links of text."""
    looks = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}
    formats = {kind: book.add_format({"num_format": look}) for kind, look in looks.items()}
    plain = book.add_format()

    def write(row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif type(value) in formats and getattr(value, "year", 1901) > 1900:
            sheet.write_datetime(row, column, value, formats[type(value)])
        elif _fits_a_number_cell(value):
            sheet.write_number(row, column, value)
        elif len(text := str(value)) > CELL_LENGTH:
            raise InputError("files.past_a_sheet", path=os.fspath(path))
        else:
            write_text(sheet, row, column, text, plain)

    return write


def write_text(sheet: Any, row: int, column: int, text: str, look: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # It would be copied in as XML.
        sheet.write_rich_string(row, column, text[:1], look, text[1:], look)
    else:
        sheet.write_string(row, column, text, look)


def _fits_a_number_cell(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**15
    return not isinstance(value, str | dt.date | dt.time) and math.isfinite(value)


def _typed_cell(cell: str, style: Style) -> Any:
    """A plain number or date as itself. Anything else, such as 0600001, stays as it was typed."""
    number = cell.translate({44: 46, 46: 44}) if style.decimal_comma else cell
    if _PLAIN_NUMBER.fullmatch(number):
        return float(number)
    if _PLAIN_DATE.fullmatch(cell):
        with suppress(ValueError):
            return (dt.datetime if " " in cell else dt.date).fromisoformat(cell)
    return cell
