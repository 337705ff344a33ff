"""Nested IFs over one row's cells, in functions that Excel and LibreOffice have long had."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from kigi.errors import InputError
from kigi.export.excel.additive import additive_formula
from kigi.export.excel.splits import ExcelTests, class_literal, is_numeric, text
from kigi.export.program import InputColumn, Program
from kigi.export.sql.trees import merged
from kigi.model.classes import class_position
from kigi.model.serving.predict import answers, linked
from kigi.table.limits import SHEET_COLUMNS, SHEET_ROWS
from kigi.words import say

MAX_LENGTH, MAX_NESTING = 8192, 64
_LITERAL = re.compile(r'"[^"]*"')


def excel_formula(
    program: Program,
    columns: Sequence[str] | None = None,
    header_row: int = 1,
    positive: Any = None,
    lang: str = "en",
) -> str:
    """For the row under the headings, which are `columns` from A on, or else the model's own.

    It gives the prediction, or the probability of `positive`. Several targets have a formula each,
    parted by tabs, so that they are pasted side by side.
    """
    model = program.model
    is_alone = len(model.trees) == 1 and model.trees[0].value.shape[1] == model.n_outputs
    if not ((is_alone and model.linear is None) or model.additive) or model.schema.blanks.stand_ins:
        raise InputError("excel.not_one_tree")
    if program.blends:
        raise InputError("excel.blends")
    tests, checked = row_of_cells(program, columns, header_row, lang)
    if model.additive is not None:
        formula = f"={checked(additive_formula(tests, positive))}"
        if _length(formula) > MAX_LENGTH:
            raise InputError("excel.needs_workbook")
        return f"{formula}\n"
    formulas = [f"={checked(_branches(tests, own))}" for own in _leaves(program, positive)]
    for formula in formulas:
        _check_limits(formula, model.trees[0].n_leaves)
    return "\t".join(formulas) + "\n"


def row_of_cells(
    program: Program, columns: Sequence[str] | None, header_row: int, lang: str, row: str = ""
) -> tuple[ExcelTests, Callable[[str], str]]:
    """Tests of `row`, or of that under the headings, and what guards a formula from wrong cells."""
    if type(header_row) is not int or not 0 <= header_row < SHEET_ROWS:
        raise InputError("excel.header_row", value=header_row)
    program.refuse_unwritable("Excel")
    read = [item for item in program.inputs if item.used or item in program.texts]
    if zoned := [item.name for item in read if item.column.zoned]:
        raise InputError("excel.zoned", column=zoned[0])
    schema = program.model.schema
    letters = _letters(read, schema.inputs.names if columns is None else list(columns))
    cells = {index: f"${letter}{row or header_row + 1}" for index, letter in letters.items()}

    def checked(formula: str) -> str:
        if numbers := "&".join(f"T({cells[item.index]})" for item in read if is_numeric(item)):
            # Text without digits, such as NA, is a blank. With digits it must not pass for one.
            digits = f"SUMPRODUCT(--ISNUMBER(FIND({{0,1,2,3,4,5,6,7,8,9}},ASC({numbers}))))"
            formula = f"IF({digits},{text(say('excel.number_as_text', lang))},{formula})"
        if read and header_row and (schema.named or columns is not None):
            found = '&"|"&'.join(f"${letters[item.index]}${header_row}" for item in read)
            wanted = text("|".join(item.name for item in read))
            complaint = text(say("excel.other_headings", lang))
            formula = f"IF(EXACT({found},{wanted}),{formula},{complaint})"
        return formula

    return ExcelTests(program, cells), checked


def _letters(read: list[InputColumn], headings: list[str]) -> dict[int, str]:
    for item in read:
        if item.name not in headings[:SHEET_COLUMNS]:
            raise InputError("excel.no_column", column=item.name)
    return {item.index: xl_col_to_name(headings.index(item.name)) for item in read}


def _leaves(program: Program, positive: Any) -> list[list[str]]:
    """For each formula, each node's answer, as it is written."""
    model, tree = program.model, program.model.trees[0]
    raw = model.base + tree.scale * tree.value
    if positive is not None:
        position = class_position(model, positive)
        return [[f"{share:.15G}" for share in linked(model, raw)[:, position].tolist()]]
    if model.classes is None:
        return [[f"{value:.15G}" for value in own] for own in linked(model, raw).T.tolist()]
    return [list(map(class_literal, answers(model, raw).tolist()))]


def _branches(tests: ExcelTests, leaves: list[str]) -> str:
    tree = tests.program.model.trees[0]
    sizes, leaves = merged(tree, leaves)
    parts, pending = [], list[int | str]([0])
    while pending:
        if isinstance(item := pending.pop(), str):
            parts.append(item)
        elif sizes[item] == 1:
            parts.append(leaves[item])
        else:
            (test, side), left = tests.of(tree, item), int(tree.left[item])
            parts.append(f"IF({test},")
            pending += [")", left + 1 - side, ",", left + side]
    return "".join(parts)


def _length(formula: str) -> int:
    return len(formula.encode("utf-16-le")) // 2


def _check_limits(formula: str, n_leaves: int) -> None:
    if (length := _length(formula)) > MAX_LENGTH:
        leaves = max(2, int(0.8 * n_leaves * MAX_LENGTH / length))
        raise InputError("excel.too_long", found=length, limit=MAX_LENGTH, leaves=leaves)
    steps = ((mark == "(") - (mark == ")") for mark in _LITERAL.sub("", formula))
    if (nesting := max(accumulate(steps))) > MAX_NESTING:
        raise InputError("excel.too_deep", found=nesting, limit=MAX_NESTING)
