"""A number looked up by category."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature, are_finite
from kigi.table.schema import Schema
from kigi.words import say


@dataclass(frozen=True, eq=False)
class LabelStatistic(Feature):
    """A target's mean, or a class's share, among the training rows of each category."""

    source: int
    means: Array  # By the category's code. The last is for one never seen.
    of: str  # The target's name, or the class.
    is_share: bool = False

    source_kinds = ("text", "code")

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)

    def values(self, *cells: Any) -> Array:
        (codes,) = cells
        return np.where(np.isnan(codes), np.nan, self.means[np.fmax(codes, 0).astype(np.intp)])

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        key = "features.usual_share" if self.is_share else "features.usual_value"
        return say(key, lang, column=names[self.source], of=self.of)

    def is_sound(self, inputs: Schema) -> bool:
        return (
            super().is_sound(inputs)
            and self.means.shape == (len(inputs.columns[self.source].labels) + 1,)
            and self.means.dtype == np.float64
            and are_finite(self.means)
            and isinstance(self.of, str)
        )
