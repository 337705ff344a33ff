"""An open table file: its column names, and its rows a batch at a time."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import IO

import polars as pl

from kigi.io.formats.columnar import FEATHER, Columnar
from kigi.io.formats.folder import parquet_pieces
from kigi.io.formats.grid import NO_TYPES, ROW, CellGrid, Source, Types, keys
from kigi.io.formats.json_rows import JSON_START, JsonRows
from kigi.io.formats.unpacking import OLD_EXCEL, ZIP, unpacked
from kigi.io.layout.header import find_header
from kigi.io.layout.row_filter import RowFilter
from kigi.io.request import Request
from kigi.table.atomic import PathLike
from kigi.table.forks import check_polars
from kigi.table.limits import MAX_FILE_COLUMNS
from kigi.table.names import without_index
from kigi.table.text.cleaning import trimmed

_TYPED_CELLS_AT_ONCE = 1 << 22
_OTHER_FORMATS = (b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"FEA1", b"%PDF-")  # zstd is the first.


@contextmanager
def rereadable(path: PathLike) -> Iterator[IO[bytes] | None]:
    """The file, a copy of what a pipe gives, or None for a folder. "-" is standard input."""
    is_stdin = os.fspath(path) == "-"
    if not is_stdin and Path(path).expanduser().is_dir():
        yield None
        return
    with nullcontext(sys.stdin.buffer) if is_stdin else Path(path).expanduser().open("rb") as file:
        if file.seekable() and not is_stdin:
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy


@contextmanager
def opened(request: Request) -> Iterator[Source]:
    """Open by content, whatever the extension says."""
    check_polars()
    with nullcontext(request.file) if request.file else rereadable(request.path) as file:
        if file is None:
            yield parquet_pieces(Path(request.path), request.wanted)
        else:
            with unpacked(file, request) as content:
                yield _source_of(content, request)


def _source_of(file: IO[bytes], request: Request) -> Source:
    file.seek(0)
    start = file.read(256)
    if start.startswith(_OTHER_FORMATS):
        raise request.error("other_format")
    if start.startswith((b"PAR1\x15", FEATHER)) or start == b"PAR1":
        return _Typed(Columnar(file, request.path), request)
    if JSON_START.match(start):
        return _Typed(JsonRows(file, request), request)
    if start.startswith((ZIP, OLD_EXCEL)):
        from kigi.io.formats.workbook import Workbook

        return _Sheet(Workbook(file, request), request)
    from kigi.io.formats.delimited import Delimited

    return _Sheet(Delimited(file, request), request)


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, numbered if need be. It joins `taken`."""
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    name = next(other for other in numbered if other not in taken) if name in taken else name
    taken.add(name)
    return name


class _Sheet(Source):
    """The table within a grid of text."""

    is_typed = False

    def __init__(self, grid: CellGrid, request: Request) -> None:
        self._grid, self._request, self.separator = grid, request, grid.separator
        self.stored_numbers = grid.stored_numbers
        self._header = find_header(grid.head, request)
        given, taken = self._header.names, set(self._header.names)
        self.names = [name or unused_name(f"column_{i}", taken) for i, name in enumerate(given, 1)]
        self.unnamed = frozenset(str(index) for index, name in enumerate(given) if not name)

    def batches(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        request = self._request
        self._request = request.silenced()  # Say things once.
        for batch in RowFilter(lambda: self._body(plain), self._header.names, request).batches():
            yield self._grid.unmerged(batch, batch[ROW], self._header.rows)

    def _body(self, plain: Types) -> Iterator[pl.DataFrame]:
        done, columns = 0, keys(len(self.names))
        for frame in self._grid.frames(plain):
            numbered = frame.with_row_index(ROW, done + 1).slice(max(0, self._header.rows - done))
            done += frame.height
            if beyond := frame.columns[len(columns) :]:
                overflowing = numbered.filter(pl.any_horizontal(trimmed(pl.col(beyond)) != ""))
                if overflowing.height:
                    raise self._request.error("ragged", row=overflowing[ROW][0])
            yield numbered[[*columns, ROW]]


class _Typed(Source):
    def __init__(self, stored: Columnar | JsonRows, request: Request) -> None:
        self._stored = stored
        self.names = without_index(stored.names, request.wanted)
        if not self.names:
            raise request.error("empty")
        if len(self.names) > MAX_FILE_COLUMNS:
            raise request.error("too_wide", found=len(self.names), limit=MAX_FILE_COLUMNS)

    def parts(self) -> Iterator[pl.DataFrame]:
        size = 1 + _TYPED_CELLS_AT_ONCE // len(self.names)
        for start in count(0, size):
            yield (frame := pl.DataFrame(self._stored.read(self.names, start, size)))
            if frame.height < size:
                return
