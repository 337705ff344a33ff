"""Cells of an xlsx sheet that are merged down a column. Only the first of them stores the value."""

import io
import re
import zipfile
from typing import TypeAlias
from xml.etree.ElementTree import fromstring

import numpy as np
import polars as pl

from kigi.io.formats.workbook_size import column_number

_DOWN_A_COLUMN = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,7}):\1([0-9]{1,7})"')

Spans: TypeAlias = list[tuple[int, int]]  # First and last rows, from 1.
Merges: TypeAlias = dict[int, Spans]  # By column, from 0.


def merges_in(content: bytes, sheet: str) -> Merges:
    merges: Merges = {}
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return merges
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if (member := _member_of(archive, sheet)) is None:
            return merges
        with archive.open(member) as stream:
            overlap = b""
            while part := stream.read(1 << 20):
                for letters, first, last in _DOWN_A_COLUMN.findall(overlap + part):
                    spans = merges.setdefault(column_number(letters.decode()) - 1, [])
                    spans.append((int(first), int(last)))
                overlap = part[-50:]
    return merges


def _member_of(archive: zipfile.ZipFile, sheet: str) -> str | None:
    names = {name.lower(): name for name in archive.namelist()}
    parts = [names.get(name) for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")]
    if None in parts:
        return None
    book, relations = (fromstring(archive.read(str(part))) for part in parts)
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    own = (element for element in book.iterfind(".//{*}sheet") if element.get("name") == sheet)
    ids = (value for element in own for key, value in element.items() if key.endswith("}id"))
    target = targets.get(next(ids, None), "").lower()
    return names.get(target[1:] if target.startswith("/") else f"xl/{target}")


def first_rows(spans: Spans, rows: pl.Series, top: int) -> pl.Series:
    """The row at which each row's merged cell begins. Null if there is none below row `top`."""
    firsts, lasts = np.array([(0, 0), *sorted(span for span in spans if span[0] > top)]).T
    numbers = rows.fill_null(0).to_numpy()
    found = firsts.searchsorted(numbers, "right") - 1
    return pl.Series(np.where(numbers <= lasts[found], firsts[found], 0)).replace(0, None)
