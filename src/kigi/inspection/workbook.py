"""An additive model as a workbook: rows are typed on one sheet, and look up points on another."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import Any

import xlsxwriter
from rich.cells import cell_len
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from kigi.errors import InputError
from kigi.explain.additive.tables import WordedTables
from kigi.export import program_of, writer
from kigi.export.excel.additive import added_offsets, answer, probability
from kigi.export.excel.entries import ExcelEntries
from kigi.export.excel.formula import row_of_cells
from kigi.export.excel.splits import ExcelTests, class_literal
from kigi.export.program import Program
from kigi.io.write import write_text
from kigi.model.model import Model
from kigi.table.limits import SHEET_COLUMNS

_READY_ROWS = 200  # The formulas may be filled further down.
_ROW = "\0"  # Stands for a row's number.
_HEADING = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "top"}
_INPUT, _ANSWER = "#fff8e1", "#dcecfb"


def workbook(model: Model, offset: Any = None, **options: Any) -> bytes:
    """It takes the options of a formula."""
    writer("excel", options)
    if model.additive is None:
        raise InputError("excel.not_additive")
    return _workbook(program_of(model, offset), **options)


def _workbook(
    program: Program, columns: Sequence[str] | None = None, header_row: int = 1,
    positive: Any = None, lang: str = "en",
) -> bytes:  # fmt: skip
    tests, checked = row_of_cells(program, columns, header_row, lang, _ROW)
    inputs = program.model.schema.inputs.names if columns is None else list(columns)
    return _Workbook(tests, lang, positive).written(inputs, header_row, checked)


class _Workbook:
    def __init__(self, tests: ExcelTests, lang: str, positive: Any) -> None:
        self.program, self.worded = tests.program, WordedTables(tests.program.model, lang, positive)
        self._tests, self._file = tests, io.BytesIO()
        self.book = xlsxwriter.Workbook(self._file, {"in_memory": True})
        self.rows, self.tables, self.lookup = (
            self.book.add_worksheet(self.worded.say(f"{name}_sheet"))
            for name in ("rows", "tables", "lookup")
        )
        self.heading, self._n_listed = self.book.add_format(_HEADING), 0
        self._entry = cache(ExcelEntries(tests, self._listed).of)

    def written(
        self, inputs: Sequence[str], header_row: int, checked: Callable[[str], str]
    ) -> bytes:
        """`inputs` head the first columns, and `checked` guards a formula against wrong cells."""
        worded, n_outputs = self.worded, self.program.model.n_outputs
        bases, lookups = self._write_tables()
        n_answers = len(self._answers([""] * n_outputs, ""))
        first = len(inputs) + n_answers  # The totals, and then each output's terms.
        n_terms, places = len(worded.terms), count(first + n_outputs)
        totals, terms = [], []
        for name, base, own in zip(worded.outputs or [""], bases, lookups, strict=True):
            cells = [_cell(next(places)) for _ in range(n_terms)]
            added = f"{base}+SUM({cells[0]}:{cells[-1]})" if cells else base
            totals.append((f"{worded.say('total')} {name}".strip(), added))
            terms += own
        cells = [_cell(first + output) for output in range(n_outputs)]
        answers = self._answers(cells, f"{cells[0]}:{cells[-1]}")
        columns = [*((name, checked(own)) for name, own in answers), *totals, *terms]
        if len(inputs) + len(columns) > SHEET_COLUMNS:
            raise InputError("excel.too_wide", count=len(inputs) + len(columns))
        self._write_rows(inputs, columns, n_answers, header_row)
        self.book.close()
        return self._file.getvalue()

    def _answers(self, totals: list[str], together: str) -> list[tuple[str, str]]:
        program, model, worded = self.program, self.program.model, self.worded
        if model.quantiles:
            totals = [f"SMALL({together},{rank + 1})" for rank in range(len(totals))]
        if model.output_names:
            return [
                (name, answer(program, own))
                for name, own in zip(worded.outputs, totals, strict=True)
            ]
        if len(totals) == 1:
            found = [
                (worded.say("prediction"), answer(program, f"{'-' * (worded.sign < 0)}{totals[0]}"))
            ]
            share = (
                worded.say("probability", label=worded.subject),
                probability(program, totals[0], 1),
            )
            return found + [share] * (model.link == "logistic")
        labels = ",".join(map(class_literal, program.classes))
        best = f"MATCH(MAX({together}),{together},0)"
        chosen = f"CHOOSE({best},{labels})" if len(totals) < 255 else f"INDEX({{{labels}}},{best})"
        return [(worded.say("prediction"), chosen)] + [
            (worded.say("probability", label=name), f"1/SUMPRODUCT(EXP({together}-{own}))")
            for name, own in zip(worded.outputs, totals, strict=True)
        ]

    def _write_tables(self) -> tuple[list[str], list[list[tuple[str, str]]]]:
        """For each output, where its base is, and each term's heading and formula."""
        worded, sheet, outputs = self.worded, self.tables, range(self.program.model.n_outputs)
        share, plain = self.book.add_format({"num_format": "0.0%"}), self.book.add_format()
        sheet.set_column(0, 0, 36)
        sheet.set_column(1, 255, 14)
        sentences = [*worded.introduction(), *worded.notes()]
        for row, sentence in enumerate(sentences):
            write_text(sheet, row, 0, sentence, plain)
        top = len(sentences) + 1
        write_text(sheet, top, 0, worded.say("start_row"), self.heading)
        sheet.write_row(top, 1, worded.base.tolist())
        bases = [
            _area(sheet, top, 1 + k, top, 1 + k)
            + added_offsets(self._tests, k).replace("+", "+-" if worded.sign < 0 else "+")
            for k in outputs
        ]
        lookups: list[list[tuple[str, str]]] = [[] for _ in outputs]
        for term in worded.terms:
            points, where = worded.points(term), ",".join(map(self._entry, term.axes))
            for index, (title, table) in enumerate(worded.tables(term)):
                cells = points[..., index] if len(term.axes) > 1 else points
                head, top = top + 2, top + 2 + len(cells)
                for column, heading in enumerate([title, *table.headings[1:]]):
                    write_text(sheet, head, column, heading, self.heading)
                for row, (own, figures) in enumerate(
                    zip(table.rows, cells.tolist(), strict=True), head + 1
                ):
                    write_text(sheet, row, 0, own.cells[0], plain)
                    sheet.write_row(row, 1, figures)
                if len(term.axes) > 1:
                    area = _area(sheet, head + 1, 1, top, cells.shape[1])
                    lookups[index].append((title, f"INDEX({area},{where})"))
                    continue
                sheet.write_column(head + 1, 1 + len(outputs), term.shares.tolist(), share)
                for k, name in enumerate(worded.outputs or [""]):
                    heading = worded.say("for_output", title=title, output=name) if name else title
                    lookups[k].append(
                        (heading, f"INDEX({_area(sheet, head + 1, 1 + k, top, 1 + k)},{where})")
                    )
        return bases, lookups

    def _listed(self, values: Sequence[Any]) -> str:
        column, self._n_listed = self._n_listed, self._n_listed + 1
        for row, value in enumerate(values):
            if isinstance(value, str):
                write_text(self.lookup, row, column, value, self.book.formats[0])
            else:
                self.lookup.write_number(row, column, value)
        return _area(self.lookup, 0, column, len(values) - 1, column)

    def _write_rows(
        self, inputs: Sequence[str], columns: list[tuple[str, str]], n_answers: int, header_row: int
    ) -> None:
        sheet, is_empty = self.rows, f"COUNTA({_cell(0)}:{_cell(len(inputs) - 1)})=0"
        names = [
            self.worded.say("points_of", title=name)
            if k >= n_answers + self.program.model.n_outputs
            else name
            for k, (name, _) in enumerate(columns)
        ]
        tints = [_INPUT] * len(inputs) + [_ANSWER] * n_answers + ["#ffffff"] * len(columns)
        for column, (name, tint) in enumerate(zip([*inputs, *names], tints, strict=False)):
            sheet.set_column(column, column, min(24, max(11, cell_len(name) + 2)))
            if header_row:
                look = self.book.add_format(_HEADING | {"bg_color": tint})
                write_text(sheet, header_row - 1, column, name, look)
        for row in range(header_row, header_row + _READY_ROWS):
            for column, (_, formula) in enumerate(columns, len(inputs)):
                own = f'=IF({is_empty},"",{formula})'.replace(_ROW, str(row + 1))
                sheet.write_formula(row, column, own, value="")
        sheet.freeze_panes(header_row, 0)


def _cell(column: int) -> str:
    return f"${xl_col_to_name(column)}{_ROW}"


def _area(sheet: Any, *corners: int) -> str:
    return f"'{sheet.name}'!{xl_range_abs(*corners)}"
