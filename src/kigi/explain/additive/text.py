"""An additive model as text: all of its tables, or one row's entries and their sum."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.additive.tables import WordedTables
from kigi.explain.text.document import Block, Heading, Lines, Row, TextTable, as_text
from kigi.explain.text.features import asked_cell
from kigi.explain.text.formatting import plain, rounded
from kigi.explain.text.predictions import class_names, share_text
from kigi.features.encode import encode_row
from kigi.model.model import Model
from kigi.model.serving.predict import linked
from kigi.model.terms import Term
from kigi.table.rows import row_values

_WIDEST = 96
_BAR = 12  # Characters on either side, for the largest points of any column.


def additive_rules(model: Model, lang: str, positive: Any = None) -> str:
    worded = WordedTables(model, lang, positive)
    reach = max((np.abs(own.points).max() for own in worded.terms if len(own.axes) == 1), default=1)
    blocks: list[Block] = [Lines(worded.introduction())]
    for term in worded.terms:
        for title, table in worded.tables(term):
            has_bars = len(term.axes) == 1 and model.n_outputs == 1
            bars = worded.points(term)[:, 0] / reach
            blocks += [Heading(title), *([_with_bars(table, bars)] if has_bars else _parts(table))]
    notes = worded.notes()
    return as_text([*blocks, *[Lines(notes)] * bool(notes)])


def _parts(table: TextTable) -> list[TextTable]:
    """A wide grid goes on below itself, since a terminal would break each of its lines."""
    count = len(table.headings) - 1
    most = max(1, (_WIDEST - table.widths[0]) // (max(table.widths[1:]) + 2))
    parts = []
    for own in np.array_split(np.arange(1, count + 1), -(-count // most)):
        kept = [0, *own.tolist()]
        rows = [Row([row.cells[k] for k in kept]) for row in table.rows]
        groups = table.groups and [("", 1), (table.groups[1][0], len(own))]
        headings = [table.headings[k] for k in kept]
        parts.append(TextTable(headings, table.align[: len(kept)], rows, groups))
    return parts


def _with_bars(table: TextTable, sizes: Array) -> TextTable:
    lengths = np.rint(sizes * _BAR).astype(int).tolist()
    left = max(0, -min(lengths))
    bars = [("-" * -own).rjust(left) + "|" + "+" * own for own in lengths]
    rows = [Row([*row.cells, bar]) for row, bar in zip(table.rows, bars, strict=True)]
    return replace(table, headings=[*table.headings, ""], align=table.align + "<", rows=rows)


def entry_of(term: Term, encoded: Array, model: Model) -> tuple[int, ...]:
    return tuple(int(axis.entries(encoded[axis.feature], model.schema)) for axis in term.axes)


def additive_path(model: Model, row: Any, lang: str) -> str:
    worded, total = WordedTables(model, lang), 0.0
    values, encoded = row_values(row, model.schema.inputs), encode_row(row, model.schema)
    rows = [Row([worded.say("start_row"), "", *map(worded.total, worded.base.tolist())])]
    for term in worded.terms:
        points = term.points[entry_of(term, encoded, model)]
        cells = (asked_cell(worded.schema, own.feature, values, encoded, lang) for own in term.axes)
        shown = ", ".join(text for _, text in cells)
        rows.append(Row([worded.title(term), shown, *map(worded.figure, points.tolist())]))
        total += points
    if (linear := model.linear) is not None:  # It holds only offsets.
        for index, slopes in zip(linear.features, linear.coefficients, strict=True):
            name, points = plain(worded.schema.names[index]), encoded[index] * slopes
            rows.append(Row([name, "", *(rounded(own, 7, True) for own in points.tolist())]))
            total += points
    raw = worded.base + total
    rows.append(Row([worded.say("total"), "", *map(worded.total, raw.tolist())]))
    headings = [
        worded.say("table"),
        worded.say("value"),
        *(worded.outputs or [worded.say("points")]),
    ]
    table = TextTable(headings, "<<" + ">" * model.n_outputs, rows)
    return as_text([table, Lines([worded.say("answer", value=_answer(model, raw, lang))])])


def _answer(model: Model, raw: Array, lang: str) -> str:
    outputs = linked(model, raw[np.newaxis].copy())[0].tolist()
    if model.classes is None:
        return ", ".join(rounded(own, 7) for own in outputs)
    shares = sorted(zip(class_names(model), outputs, strict=True), key=lambda own: -own[1])
    return ", ".join(share_text(name, share, False, lang) for name, share in shares[:5])
