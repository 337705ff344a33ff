"""Arithmetic on two columns of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature, are_finite
from kigi.kernels.predict.pairs import OPERATORS, PAIR, append_pairs
from kigi.table.schema import Schema
from kigi.table.table import Matrix
from kigi.words import say


@dataclass(frozen=True)
class Pair(Feature):
    """`first + weight * second`, their product, or their ratio. What is not finite is a blank."""

    first: int
    second: int
    operator: Literal["sum", "product", "ratio"]
    weight: float = 1.0

    source_kinds = ("number",)

    @property
    def sources(self) -> tuple[int, ...]:
        return self.first, self.second

    def values(self, *cells: Any) -> Array:
        first, second = cells
        with np.errstate(all="ignore"):
            if self.operator == "sum":
                result = first + self.weight * second
            else:
                result = first * second if self.operator == "product" else first / second
        return np.where(np.isfinite(result), result, np.nan)

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        key, second = str(self.operator), names[self.second]
        if key == "sum":
            key = "difference" if self.weight < 0 else key
            size = float(f"{abs(self.weight):.3g}")  # Printed again, 1320 has no exponent.
            second = second if abs(self.weight) == 1 else f"{size:g} × {second}"
        return say(f"features.{key}", lang, first=names[self.first], second=second)

    def is_sound(self, inputs: Schema) -> bool:
        is_known = self.operator in OPERATORS
        is_number = isinstance(self.weight, int | float) and are_finite(self.weight)
        return super().is_sound(inputs) and is_known and is_number


class PairLayout(NamedTuple):
    """The pairs that end a schema. A booster may have hundreds, so a kernel works them out."""

    before: Schema  # All but them.
    entries: Array

    @classmethod
    def of(cls, before: Schema, pairs: Sequence[Pair]) -> "PairLayout":
        fields = [
            (own.first, own.second, OPERATORS.index(own.operator), own.weight) for own in pairs
        ]
        return cls(before, np.array(fields, PAIR))

    @classmethod
    def ending(cls, schema: Schema) -> "PairLayout | None":
        last: list[Any] = [*takewhile(lambda own: isinstance(own, Pair), schema.features[::-1])]
        if not last:
            return None
        columns, features = schema.columns[: -len(last)], schema.features[: -len(last)]
        return cls.of(replace(schema, columns=columns, features=features), last[::-1])

    def appended(self, rows: Matrix, n_rows: int) -> Array:
        """From rows under `before`, rows × all the columns."""
        columns = np.empty((len(self.before) + len(self.entries), n_rows))
        append_pairs(self.entries, *rows, columns)
        return columns.T
