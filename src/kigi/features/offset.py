"""A column that is added to the raw score as it is, and from which nothing is learned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import RowError
from kigi.features.feature import Feature, are_finite
from kigi.table.schema import Schema


@dataclass(frozen=True)
class Offset(Feature):
    """The column, or the logarithm of an exposure. No prediction is right without it, so a blank
    is refused."""

    source: int
    of: str  # The column's name.
    is_exposure: bool = False
    mean: float = field(default=0.0, compare=False)  # In training. SHAP values start from it.

    source_kinds = ("number",)

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)

    @property
    def floor(self) -> float:
        """A cell must be above this, and finite."""
        return 0.0 if self.is_exposure else -np.inf

    def values(self, *cells: Any) -> Array:
        (given,) = cells
        if not (is_valid := (given > self.floor) & (given < np.inf)).all():
            key = "losses.bad_exposure" if self.is_exposure else "losses.bad_offset"
            value = given[row := int(is_valid.argmin())]
            key = "losses.blank_offset" if np.isnan(value) else key
            raise RowError(key, column=self.of, row=row, value=value)
        return np.log(given) if self.is_exposure else given

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        return f"{'log' if self.is_exposure else 'offset'}({names[self.source]})"

    def is_sound(self, inputs: Schema) -> bool:
        is_typed = isinstance(self.of, str) and isinstance(self.is_exposure, bool)
        is_number = isinstance(self.mean, float) and are_finite(self.mean)
        return super().is_sound(inputs) and is_typed and is_number


def offsets_in(schema: Schema) -> dict[int, Offset]:
    """By their positions."""
    derived = enumerate(schema.features, len(schema.inputs))
    return {index: own for index, own in derived if isinstance(own, Offset)}
