"""An additive model's sum and its answer, as formulas."""

from typing import Any

from kigi.errors import InputError
from kigi.export.excel.entries import ExcelEntries, array_constant
from kigi.export.excel.splits import ExcelTests, class_literal, number
from kigi.export.program import Program
from kigi.features.offset import offsets_in
from kigi.model.classes import class_position


def additive_formula(tests: ExcelTests, positive: Any) -> str:
    """One formula that holds all the tables."""
    model, entries = tests.program.model, ExcelEntries(tests)
    assert model.additive is not None
    if model.n_outputs > 1:
        raise InputError("excel.needs_workbook")
    parts = [number(model.additive.base[0])]
    for term in model.additive.terms:
        rows = term.points.reshape(len(term.points), -1).tolist()
        table = "{" + ";".join(array_constant(row)[1:-1] for row in rows) + "}"
        parts.append(f"INDEX({table},{','.join(map(entries.of, term.axes))})")
    total = f"({'+'.join(parts)}{added_offsets(tests, 0)})"
    if positive is not None:
        return probability(tests.program, total, class_position(model, positive))
    return answer(tests.program, total)


def added_offsets(tests: ExcelTests, output: int) -> str:
    """A blank offset gives an error, and never counts as 0."""
    schema, linear, text = tests.program.model.schema, tests.program.model.linear, ""
    for index, offset in offsets_in(schema).items():
        if linear is not None and linear.coefficients[linear.features == index, output].any():
            cell = tests.cells[offset.source]
            text += f"+LN({cell})" if offset.is_exposure else f"+IF(ISNUMBER({cell}),{cell},NA())"
    return text


def answer(program: Program, total: str) -> str:
    """From the raw score of a model that has one for each answer."""
    model = program.model
    if model.classes is None:
        return f"EXP({total})" if model.link == "exp" else total
    if len(program.classes) == 1:
        return class_literal(program.classes[0])
    is_second = f"{total}>0" if model.threshold is None else program.second_class([total], number)
    first, second = map(class_literal, program.classes)
    return f"IF({is_second},{second},{first})"


def probability(program: Program, total: str, position: int) -> str:
    """Of one of two classes."""
    return "1" if len(program.classes) == 1 else f"1/(1+EXP({'-' * position}{total}))"
