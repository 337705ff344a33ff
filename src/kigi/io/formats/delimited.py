"""CSV and its relatives. Polars splits regular text, and Python's csv module the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import IO

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.io.formats.decoding import as_utf8, encoding_of
from kigi.io.formats.grid import NO_TYPES, Types, head_rows, keys
from kigi.io.request import Request
from kigi.kernels.runtime.threads import in_background
from kigi.table.limits import MAX_FILE_COLUMNS, MAX_LINE_BYTES

BLOCK_BYTES = 8 << 20
_CELLS_AT_ONCE = 1 << 20
_CACHED_BYTES = 1 << 17
_HEAD_BYTES = 1 << 20
_LONGEST_QUOTE = 10_000  # Lines by which a block may grow, so as not to end inside quotes.
_SEPARATORS = "\t;,|"  # A tie goes to the first: a comma is the likeliest to be part of a cell.
_DECLARATION = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_MARKUP = re.compile(r'[\s\[]*\{\s*"|\s*<(?:!doctype|html|table|\?xml)', re.IGNORECASE)


class Delimited:
    def __init__(self, file: IO[bytes], request: Request) -> None:
        self._file, self._request = file, request
        self._encoding = request.encoding or encoding_of(file, request)
        with self._stream() as stream:
            lines = list(islice(_enough(self._lines(stream)), head_rows(request.header_row)))
        if _MARKUP.match("".join(lines[:3])):
            raise request.error("not_a_table")
        self.stored_numbers: frozenset[str] = frozenset()
        self.separator = request.separator or _separator_of(lines)
        with self._stream() as stream:
            self.head = list(islice(self._records(self._lines(stream), 0), len(lines)))
        self._width = max([1, *map(len, self.head)])
        if self._width > MAX_FILE_COLUMNS:
            raise request.error("too_wide", found=self._width, limit=MAX_FILE_COLUMNS)
        self._schema = dict.fromkeys(keys(self._width), pl.String)
        # Each block opens with these, or Polars might take its start for a compression mark.
        self._names = self.separator.join(self._schema).encode() + b"\n"

    def frames(self, plain: Types = NO_TYPES) -> Iterator[pl.DataFrame]:
        with self._stream() as stream:
            # Two blocks are split at once, so that reading and checking keep no core idle.
            blocks, done = self._blocks(stream), 0
            jobs = (
                (block, in_background(self._split, block, {} if is_last else dict(plain)))
                for block, is_last in blocks
            )
            for (block, job), following in pairwise(chain(jobs, [(b"", None)])):
                frame = job.result() if job else None
                if frame is None:
                    rest = chain([block, following[0]], (block for block, _ in blocks))
                    parts = (io.BytesIO(part[len(self._names) :]) for part in rest)
                    yield from self._frames_by_csv_module(
                        chain.from_iterable(map(self._lines, parts)), done
                    )
                    return
                done += frame.height
                yield frame

    def unmerged(self, batch: pl.DataFrame, rows: pl.Series, top: int) -> pl.DataFrame:
        return batch

    def _blocks(self, stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Each block and whether it is the last, which is long enough to tell totals by."""
        block, is_first = self._block(stream, BLOCK_BYTES // 8 + 1), True
        while len(following := self._block(stream, BLOCK_BYTES)) >= BLOCK_BYTES:
            yield block, False
            block, is_first = following, False
        block += following[len(self._names) :]
        # The last comes as text, which is slower, so it is cut short unless it is the whole table.
        cut = block.rfind(b"\n", 0, -self._scaled(BLOCK_BYTES // 8)) + 1
        if not is_first and cut > len(block) // 2 and not block.count(b'"', cut) % 2:
            yield block[:cut], False
            block = self._names + block[cut:]
        yield block, True

    def _scaled(self, size: int) -> int:
        """A wide table takes more at once, as each column has a fixed cost."""
        return size * min(16, 1 + self._width // 250)

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes]]:
        try:
            yield as_utf8(self._file, self._encoding)
        except UnicodeError:
            raise self._request.error("undecodable", encoding=self._encoding) from None

    def _line(self, stream: IO[bytes]) -> bytes:
        line = stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise self._request.error("long_line", limit=MAX_LINE_BYTES >> 20)
        return line

    def _lines(self, stream: IO[bytes]) -> Iterator[str]:
        for line in iter(partial(self._line, stream), b""):
            yield from map(bytes.decode, line.replace(b"\r\r\n", b"\n").splitlines(True))

    def _block(self, stream: IO[bytes], size: int) -> bytes:
        """Some whole rows."""
        pieces = [stream.read(self._scaled(size)), self._line(stream)]
        quotes = sum(map(_count_quotes, pieces))
        while quotes % 2 and pieces[-1] and len(pieces) < _LONGEST_QUOTE:
            pieces.append(self._line(stream))
            quotes += pieces[-1].count(b'"')
        return b"".join([self._names, *pieces]) if pieces[0] else b""

    def _split(self, block: bytes, plain: Types) -> pl.DataFrame | None:
        """None where Polars would refuse the text, or take padded quotes for part of a cell."""
        padded = b'"' in block and _has_padded_quotes(block, self.separator)
        if padded or self.separator == " ":
            return None
        if pl.Int64 in plain.values() and _has_leading_zeros(block, self.separator):
            plain = {key: dtype for key, dtype in plain.items() if dtype != pl.Int64}
        for types in (plain, {}) if plain else ({},):
            with suppress(pl.exceptions.PolarsError):
                schema: Types = {**self._schema, **types}
                return pl.read_csv(block, separator=self.separator, schema=schema)
        return None

    def _records(self, lines: Iterable[str], done: int) -> Iterator[list[str]]:
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        try:
            for record in _reader(remembered(), self.separator):
                if len(taken) > 1:  # A quote left open must not swallow the rows below it.
                    unpadded = (re.sub(r'" +', '"', line) for line in taken)
                    list(_reader(unpadded, self.separator, strict=True))
                taken.clear()
                done += 1
                yield record
        except csv.Error:
            key = "open_quote" if len(taken) > 1 else "long_cell"
            raise self._request.error(key, row=done + 1, limit=csv.field_size_limit()) from None

    def _frames_by_csv_module(self, lines: Iterable[str], done: int) -> Iterator[pl.DataFrame]:
        records, width = self._records(lines, done), self._width
        while rows := list(islice(records, 1 + _CELLS_AT_ONCE // width)):
            for row in rows:
                done += 1
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise self._request.error("ragged", row=done)
                    row[:] = (row + [""] * width)[:width]
            columns = dict(zip(self._schema, zip(*rows, strict=True), strict=True))
            yield pl.DataFrame(columns, self._schema).select(pl.all().replace("", None))


def _triples(block: bytes) -> Iterator[tuple[Array, Array, Array]]:
    """Each byte with the two after it, in parts that stay in the cache.

    NumPy searches these several times faster than the methods of `bytes`, and frees the GIL.
    """
    data = np.frombuffer(block, np.uint8)
    for start in range(0, len(data), _CACHED_BYTES):
        part = data[start : start + _CACHED_BYTES + 2]
        yield part[:-2], part[1:-1], part[2:]


def _count_quotes(piece: bytes) -> int:
    if b'"' not in piece:
        return 0
    found = sum(int(np.count_nonzero(a == ord('"'))) for a, _, _ in _triples(piece))
    return found + piece[-2:].count(b'"')


def _has_padded_quotes(block: bytes, separator: str) -> bool:
    return any(
        ((a == ord(separator)) & (b == ord(" ")) & (c == ord('"'))).any()
        for a, b, c in _triples(block)
    )


def _has_leading_zeros(block: bytes, separator: str) -> bool:
    """Whether any cell opens as 007 does."""
    for a, b, c in _triples(block):
        opens = (a == ord(separator)) | (a == ord("\n")) | (a == ord('"'))
        if (opens & (b == ord("0")) & (c - ord("0") < 10)).any():
            return True
    return False


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _enough(lines: Iterable[str]) -> Iterator[str]:
    """Fewer lines will do where they are very long."""
    size = 0
    for count, line in enumerate(lines):
        if size > _HEAD_BYTES and count > 20:
            return
        size += len(line)
        yield line


def _separator_of(lines: list[str]) -> str:
    """The mark that splits the most rows, and the most of them alike."""
    if lines and (declared := _DECLARATION.fullmatch(lines[0])):
        return declared[1]

    def score(separator: str) -> float:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in _reader(lines, separator) if "".join(row).strip())
        n_rows, n_whole = widths.total(), widths.pop(1, 0)
        if n_whole >= 0.75 * n_rows:
            return 0
        return (widths.total() + max(widths.values())) / n_rows

    scores = {mark: score(mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","
