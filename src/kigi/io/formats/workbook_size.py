"""Refuse a workbook that is too large, before its reader finds out."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, TypeAlias

import polars as pl

from kigi.io.request import Request
from kigi.table.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_FILLED_CELL = r"""<(?:\w+:)?c\s(?:[^<>]*\s)?r\s*=\s*["']\w+["'](?:[^<>]*[^<>/])?>"""
_SHARED_TEXT = r"""t\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>\d+"""
_DIMENSION = re.compile(r'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')

# A sheet's last row and column with a value, and the bytes of shared text that it repeats.
Extent: TypeAlias = tuple[int, int, int]


def check_size(file: IO[bytes], request: Request) -> None:
    """The reader lays a sheet out in full, and aborts the process if that will not fit."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if not any(member.filename.lower().endswith("workbook.xml") for member in members):
            raise request.error("other_format")
        too_large = request.error("large_workbook", limit=MAX_WORKBOOK_BYTES >> 30)
        if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
            raise too_large
        shared = [m for m in members if m.filename.lower().endswith("sharedstrings.xml")]
        texts = re.split(rb"<(?:\w+:)?si\b", archive.read(shared[0])) if shared else [b""]
        claimed = re.search(rb"""uniqueCount\s*=\s*["'](\d{1,30})""", texts[0])
        if claimed and int(claimed[1]) > MAX_SHEET_CELLS:
            raise too_large
        lengths = pl.Series([*map(len, texts[1:]), 0])
        bounds = [_bounds(archive, member, lengths) for member in members]
        if _cells_in(bounds) <= MAX_SHEET_CELLS and _text_in(bounds) <= MAX_WORKBOOK_BYTES:
            return
        extents = [_extent(archive, member, lengths) for member in members]
    if _text_in(extents) > MAX_WORKBOOK_BYTES:
        raise too_large
    if _cells_in(extents) > MAX_SHEET_CELLS:
        rows, columns, _ = max(extents, key=lambda extent: extent[0] * extent[1])
        raise request.error("large_sheet", rows=rows, columns=columns, limit=MAX_SHEET_CELLS)


def _cells_in(extents: list[Extent]) -> int:
    return sum(rows * columns for rows, columns, _ in extents)


def _text_in(extents: list[Extent]) -> int:
    return sum(text_bytes for _, _, text_bytes in extents)


def _parts(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[pl.Series]:
    with archive.open(member) as stream:
        overlap = b""
        while part := stream.read(1 << 23):
            yield pl.Series([(overlap + part).decode(errors="ignore")])
            overlap = part[-500:]


def _bounds(archive: zipfile.ZipFile, member: zipfile.ZipInfo, lengths: pl.Series) -> Extent:
    """No less than `_extent`, and much quicker where a sheet is of the size that it declares."""
    with archive.open(member) as stream:
        declared = _DIMENSION.search(stream.read(4096).decode(errors="ignore"))
    if not declared:
        return _extent(archive, member, lengths)
    letters, digits = declared[1].lower(), declared[2]
    width, later = len(letters), chr(ord(letters[0]) + 1)
    beyond = [f"[a-z]{{{width + 1}}}", rf"[a-z]*\d{{{len(digits) + 1}}}"]
    beyond += [f"[{later}-z][a-z]{{{width - 1}}}"] if later <= "z" else []
    outside = rf"""\sr\s*=\s*["'](?i:{"|".join(beyond)})"""
    if any(xml.str.contains(outside).item() for xml in _parts(archive, member)):
        return _extent(archive, member, lengths)
    most_text = member.file_size // len('t="s"><v>0') * max(lengths.to_list())
    return 10 ** len(digits), column_number(letters[0].ljust(width, "z")), most_text


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo, lengths: pl.Series) -> Extent:
    rows = columns = text_bytes = 0
    for xml in _parts(archive, member):
        tags = xml.str.extract_all(_FILLED_CELL)[0]
        places = tags.str.extract_groups(r"""\sr\s*=\s*["']([A-Za-z]*)(\d*)""").struct.unnest()
        rows = max(rows, int(places["2"].cast(pl.Float64, strict=False).max() or 0))  # type: ignore[arg-type]
        columns = max([columns, *map(column_number, places["1"].unique())])
        used = xml.str.extract_all(_SHARED_TEXT)[0].str.extract(r"(\d{1,9})$").cast(pl.Int64)
        text_bytes += int(lengths.gather(used.clip(0, len(lengths) - 1)).sum())
    return rows, columns, text_bytes


def column_number(letters: str) -> int:
    return sum((ord(c) - 64) * 26**place for place, c in enumerate(letters.upper()[:-9:-1]))
