"""Arithmetic on two columns of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature, are_finite
from kigi.table.schema import Schema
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
            second = second if abs(self.weight) == 1 else f"{abs(self.weight):.3g} × {second}"
        return say(f"features.{key}", lang, first=names[self.first], second=second)

    def is_sound(self, inputs: Schema) -> bool:
        is_known = self.operator in ("sum", "product", "ratio")
        is_number = isinstance(self.weight, int | float) and are_finite(self.weight)
        return super().is_sound(inputs) and is_known and is_number
