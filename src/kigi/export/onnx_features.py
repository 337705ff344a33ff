"""Features in ONNX, whose few operators on text can find a token but not count or score."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kigi.errors import InputError
from kigi.export.features import Clock, Whole, calendar_part, clock_of
from kigi.export.onnx_graph import DOUBLE, INTEGER, Graph
from kigi.export.onnx_inputs import checked
from kigi.export.program import InputColumn, Program
from kigi.features import CalendarPart, Contains, DaysBetween, LabelStatistic, Offset, Pair
from kigi.table.dates.instants import DAY, MINUTE

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "//": "Div", "%": "Mod"}


@dataclass
class FeatureNodes:
    graph: Graph
    program: Program
    columns: dict[int, str]  # As `read_input` gives them.
    _minutes: dict[Clock, str] = field(default_factory=dict)

    def value(self, item: InputColumn) -> str:
        apply, columns = self.graph.apply, self.columns
        match feature := item.feature:
            case CalendarPart():
                minutes = Whole(self._local_minutes(clock_of(feature)), self._step)
                part = apply("Cast", calendar_part(minutes, feature.part).value, to=DOUBLE)
                blank = len(item.labels) + 1.0 if item.labels else np.nan
                return apply("Where", apply("IsNaN", columns[feature.source]), blank, part)
            case DaysBetween():
                gap = apply("Sub", columns[feature.end], columns[feature.start])
                return apply("Div", gap, float(DAY))
            case Pair():
                first, second = (columns[index] for index in feature.sources)
                if feature.operator == "sum":
                    second = apply("Mul", second, float(feature.weight))
                operator = {"sum": "Add", "product": "Mul", "ratio": "Div"}[feature.operator]
                result = apply(operator, first, second)
                return apply("Where", apply("Less", apply("Abs", result), np.inf), result, np.nan)
            case Offset():
                cell = columns[feature.source]
                valid = apply(
                    "And", apply("Greater", cell, feature.floor), apply("Less", cell, np.inf)
                )
                complaint = f"{feature.of!r} should be finite and above {feature.floor}"
                cell = checked(self.graph, cell, valid, complaint)
                return apply("Log", cell) if feature.is_exposure else cell
            case LabelStatistic():
                codes = columns[feature.source]
                codes = apply("Where", apply("IsNaN", codes), -1.0, codes)
                means = np.append(feature.means, np.nan)
                return apply("Gather", means, apply("Cast", codes, to=INTEGER))
            case Contains():
                text = self.program.inputs[feature.source].name
                found = apply("RegexFullMatch", text, pattern=_holding(feature.token))
                is_blank = apply("Equal", text, [""])
                return apply("Where", is_blank, np.nan, apply("Cast", found, to=DOUBLE))
        raise InputError("export.onnx_feature", feature=item.name)

    def _step(self, operator: str, first: Any, second: Any) -> str:
        return self.graph.apply(_OPERATORS[operator], first, second)

    def _local_minutes(self, clock: Clock) -> str:
        if clock not in self._minutes:
            apply, instants = self.graph.apply, self.columns[clock.source]
            instants = apply("Where", apply("IsNaN", instants), 0.0, instants)
            offset: Any = clock.offsets[0]
            if clock.changes:
                changes = np.array(clock.changes, np.float64)
                passed = apply("GreaterOrEqual", apply("Unsqueeze", instants, [1]), changes)
                count = apply("ReduceSum", apply("Cast", passed, to=INTEGER), [1], keepdims=0)
                offset = apply("Gather", clock.offsets, count)
            local = apply("Add", apply("Cast", instants, to=INTEGER), offset)
            self._minutes[clock] = apply("Div", local, MINUTE)
        return self._minutes[clock]


def _holding(token: str) -> str:
    """A pattern's own way to ignore case would take in more than A to Z."""
    marks = (f"[{c}{c.upper()}]" if "a" <= c <= "z" else f"\\x{{{ord(c):x}}}" for c in token)
    return f"(?s).*{''.join(marks)}.*"
