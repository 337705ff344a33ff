"""An interaction constraint: the sets of columns that may meet on one path of a tree."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features import Feature
from kigi.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Interactions:
    members: Any  # A sparse mask of sets × the table's columns and features.
    is_additive: bool = False  # If so no set holds more than two, and the model is shown as tables.
    pairs_to_choose: int = 0

    @classmethod
    def of(cls, sets: Sequence[Collection[int]], schema: Schema) -> "Interactions":
        """From sets of the user's columns. A feature is in those that hold all of its sources."""
        return cls(membership(sets, len(schema.inputs))).with_features(schema.features)

    def with_features(self, features: Sequence[Feature]) -> "Interactions":
        if not features:
            return self
        return replace(self, members=sparse.hstack([self.members, self._of(features)], "csc"))

    def allowed(self, features: Sequence[Any]) -> list[Any]:
        """Those whose sources may meet."""
        counts = self._of(features).sum(axis=0) if features else ()
        return [feature for feature, count in zip(features, counts, strict=True) if count]

    @property
    def is_barred(self) -> Array:
        """For each column and feature, whether it is in no set."""
        return self.members.sum(axis=0) == 0

    def _of(self, features: Sequence[Feature]) -> Any:
        first, last = ([own.sources[end] for own in features] for end in (0, -1))
        return self.members[:, first].multiply(self.members[:, last]).tocsc()


def membership(sets: Sequence[Collection[int]], width: int) -> Any:
    columns = np.fromiter((column for own in sets for column in own), np.int64)
    starts = np.cumsum([0, *map(len, sets)])
    marks = np.ones(len(columns), bool)
    return sparse.csr_array((marks, columns, starts), (len(sets), width)).tocsc()
