"""Segments as a workbook to hand round: the best first, with bars, and notes on a second sheet."""

import io
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import xlsxwriter
from rich.cells import cell_len

from kigi.explain.segments.table import Segments, frame_of
from kigi.explain.segments.text import estimate_heading, notes, overall
from kigi.explain.svg import colours
from kigi.io.write import CELL_LENGTH, Style, check_room, format_of, write_file, write_text
from kigi.table.atomic import PathLike, replacing
from kigi.words import say

_WIDEST, _LINE_HEIGHT, _TALLEST = 60, 16, 409
_HEADING = {"bold": True, "font_color": "#ffffff", "bg_color": colours.INK}
_CELL = {"valign": "vcenter", "text_wrap": True, "bottom": 1, "bottom_color": colours.LINE}


class _Column(NamedTuple):
    heading: str
    cells: list[Any]
    width: int = 12
    look: dict[str, Any] | None = None


def save_segments(parts: Sequence[Segments], path: PathLike) -> None:
    """A sheet for each target. Any other kind of table file gets the plain frame."""
    segments = parts[0]
    if format_of(path) != "xlsx":
        write_file([frame_of(parts)], path, Style())
        return
    check_room(path, [segments.frame.height])
    book = xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True})
    for number, part in enumerate(parts, 1):
        _fill_segments(book, part, f" {number}" * (len(parts) > 1))
    sheet = book.add_worksheet(say("segments.notes_sheet", segments.lang))
    sheet.set_column(0, 0, 2 * _WIDEST, book.add_format({"text_wrap": True}))
    own = [say(f"segments.note_{key}", segments.lang) for key in ("missing", "shaded")]
    for row, note in enumerate([*dict.fromkeys(chain(*map(notes, parts))), *own]):
        sheet.write_string(row, 0, note)
    book.close()
    with replacing(path) as file:
        file.write(packed.getvalue())


def _fill_segments(book: Any, segments: Segments, suffix: str) -> None:
    sheet = book.add_worksheet(say("segments.sheet", segments.lang) + suffix)
    columns, count = _columns(segments), segments.frame.height
    # A segment stands out if its whole interval lies above the figure of all rows.
    base = segments.tree.value[0, segments.position or 0] if overall(segments) else np.inf
    stands_out = (segments.frame["lower"] > base).fill_null(False).to_list()
    tint = {"bg_color": colours.tint(colours.ORANGE, 0.1)}
    for index, column in enumerate(columns.values()):
        looks = [book.add_format(_CELL | (column.look or {}) | more) for more in ({}, tint)]
        sheet.set_column(index, index, column.width)
        align = "left" if isinstance(column.cells[0], str) else "right"
        heading = book.add_format(_CELL | {"align": align} | (column.look or {}) | _HEADING)
        write_text(sheet, 0, index, column.heading, heading)
        for row, (cell, marked) in enumerate(zip(column.cells, stands_out, strict=True), 1):
            if isinstance(cell, str):
                text = cell if len(cell) <= CELL_LENGTH else cell[: CELL_LENGTH - 1] + "…"
                write_text(sheet, row, index, text, looks[marked])
            else:
                sheet.write(row, index, cell, looks[marked])
    sheet.set_row(0, 3 * _LINE_HEIGHT + 4)
    for row, conditions in enumerate(segments.conditions, 1):
        n_lines = sum(1 + cell_len(line) // _WIDEST for line in conditions)
        sheet.set_row(row, min(_TALLEST, max(n_lines, 3) * _LINE_HEIGHT + 6))
    bar = {"type": "data_bar", "bar_solid": True, "bar_color": colours.tint(colours.ORANGE, 0.6)}
    if segments.frame["lift"].null_count() < count:
        bar |= {"min_type": "num", "min_value": 0}
    estimates = list(columns).index("estimate")
    sheet.conditional_format(1, estimates, count, estimates, bar)
    sheet.freeze_panes(1, 0)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _columns(segments: Segments) -> dict[str, _Column]:
    frame, lang, is_rate = segments.frame, segments.lang, bool(segments.predictions.classes)
    figure, share = {"num_format": "0.0%" if is_rate else _decimals(segments)}, {"num_format": "0%"}
    whole, texts = {"num_format": "#,##0"}, list(map("\n".join, segments.conditions))
    widest = max(cell_len(line) for own in segments.conditions for line in own)
    label = None if segments.position is None else segments.predictions.counted[segments.position]

    def column(key: str, cells: pl.Series, look: Any = None, width: int = 12) -> _Column:
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
        return _Column(say(f"segments.{key}", lang, label=label), cells.to_list(), width, look)

    heading, rows = estimate_heading(segments), frame["rows"]
    if base := overall(segments):
        heading += "\n" + say("segments.overall", lang, base=base)
    columns = {
        "rank": _Column("#", list(range(1, len(texts) + 1)), 5, {"align": "center"}),
        "conditions": _Column(say("segments.conditions", lang), texts, min(widest, _WIDEST) + 6),
    }
    if is_rate and segments.position is None:
        columns["class"] = column("class", frame["class"], width=16)
    columns |= {
        "estimate": _Column(heading, frame["estimate"].to_list(), 28, figure | {"bold": True}),
        "lift": column("lift", frame["lift"], {"num_format": '0.0"×"', "bold": True}, 8),
        "lower": column("lower", frame["lower"], figure),
        "upper": column("upper", frame["upper"], figure),
        "rows": column("rows", rows, whole),
    }
    if segments.position is None:
        columns["observed"] = column("observed", frame["observed"], figure)
    else:
        found = (frame["observed"] * rows).round(6)
        columns["found"] = column("rows_of", found, whole)
        columns["rows_so_far"] = column("rows_so_far", rows.cum_sum() / rows.sum(), share)
        columns["found_so_far"] = column("found_so_far", found.cum_sum() / found.sum(), share)
    quiet = {"font_color": colours.MUTED, "font_size": 9, "indent": 1}
    return columns | {"also_missing": column("also_missing", frame["also_missing"], quiet, 36)}


def _decimals(segments: Segments) -> str:
    size = float(np.abs(segments.tree.value).max()) or 1.0
    places = segments.predictions.digits - 1 - int(np.floor(np.log10(size)))
    return "0.000E+00" if places > 12 else ("#,##0." + "0" * places).rstrip(".")
