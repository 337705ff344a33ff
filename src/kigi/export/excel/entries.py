"""Which entry of an additive model's table a row takes, as a spreadsheet works it out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kigi.export.excel.splits import ExcelTests, is_listable, number, spellings, text
from kigi.export.program import InputColumn
from kigi.model.terms import Axis
from kigi.table.dates.instants import SECOND


def array_constant(values: Sequence[Any]) -> str:
    return (
        "{" + ",".join(text(own) if isinstance(own, str) else number(own) for own in values) + "}"
    )


@dataclass(frozen=True)
class ExcelEntries:
    tests: ExcelTests
    # How a formula refers to some numbers or texts: it holds them, or a sheet does.
    listed: Callable[[Sequence[Any]], str] = array_constant

    def of(self, axis: Axis) -> str:
        """Counted from 1."""
        program, tests = self.tests.program, self.tests
        item, schema = program.columns[axis.feature], program.model.schema
        column, missing = item.column, axis.size(schema)
        if column.kind == "boolean":
            false, true = (1 + int(own) for own in axis.edges.searchsorted([0, 1]))
            otherwise = f"IF({tests.one_of(item, [0])},{false},{missing})"
            return f"IF({tests.one_of(item, [1])},{true},{otherwise})"
        if column.has_labels:
            found = self._by_label(replace(item, labels=column.labels), axis, missing)
        elif len(axis.edges):
            value, edges = tests.value(item), axis.edges
            if item.reader in ("instant", "duration"):  # As seconds, to the millisecond.
                origin = "-DATE(1970,1,1)" * (item.reader == "instant")
                value, edges = f"ROUND((N({value}){origin})*86400,3)", edges / SECOND
            found = f"1+SUMPRODUCT(--({value}>{self.listed(edges.tolist())}))"
        else:
            found = "1"
        return f"IF(AND({tests.present(item)}),{found},{missing})"

    def _by_label(self, item: InputColumn, axis: Axis, missing: int) -> str:
        """A label that matches none is new, and among ordered labels counts as missing."""
        codes, value = range(len(item.labels)), self.tests.value(item)
        other = missing - item.column.is_category
        entries = (
            list(codes) if item.column.is_category else axis.edges.searchsorted(codes).tolist()
        )
        if item.column.kind == "code":
            first = 1 if item.feature else 0  # A sheet counts months and weekdays from 1.
            form, keys = f"({value}={{}})", [(own + first, k) for k, own in enumerate(item.labels)]
        else:
            form, keys = f"EXACT({value},{{}})", spellings(item)
        steps = {key: other - 1 - entries[code] for key, code in keys}
        apart = [key for key in steps if self.listed is array_constant and not is_listable(key)]
        parts = [f"{form.format(text(key))}*{steps.pop(key)}" for key in apart]
        if steps:
            matches = form.format(self.listed(list(steps)))
            parts.append(f"SUMPRODUCT({matches}*{self.listed(list(steps.values()))})")
        return "-".join([str(other), *parts])
