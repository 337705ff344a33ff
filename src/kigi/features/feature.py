"""What every operation has, and how features stand in a schema: after the user's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from kigi.arrays import Array
from kigi.table.schema import Column, Kind, Schema


class Feature:
    """One float a row, worked out from one or two of the user's columns. A blank gives NaN."""

    source_kinds: ClassVar[tuple[Kind, ...]]
    reads_text: ClassVar[bool] = False  # If so it is given `Texts`, and otherwise float64 arrays.
    reads_clock: ClassVar[bool] = False  # Whether its value depends on its column's time zone.

    @property
    def sources(self) -> tuple[int, ...]:
        """The positions of the columns that it reads."""
        raise NotImplementedError

    def values(self, *cells: Any) -> Array:
        raise NotImplementedError

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        """How it reads, given the names of the user's columns."""
        raise NotImplementedError

    def column(self, name: str) -> Column:
        """How trees see it."""
        return Column(name)

    def is_sound(self, inputs: Schema) -> bool:
        """Whether one that was read from a file can be worked out."""
        return all(
            type(source) is int
            and 0 <= source < len(inputs)
            and inputs.columns[source].kind in self.source_kinds
            for source in self.sources
        )


def with_features(schema: Schema, features: Sequence[Feature]) -> Schema:
    if not features:
        return schema
    added = tuple(feature.column(feature.name(schema.names)) for feature in features)
    return replace(schema, columns=schema.columns + added, features=(*schema.features, *features))


def text_columns(schema: Schema) -> set[int]:
    """The user's columns that are read for their words."""
    free = {index for index, column in enumerate(schema.columns) if column.kind == "words"}
    return free.union(*(feature.sources for feature in schema.features if feature.reads_text))


def by_input(schema: Schema, amounts: Array, axis: int = 0) -> Array:
    """From an amount for all that trees read, one for each of the user's columns.

    A feature's amount goes to its column, or half to each of two.
    """
    if not schema.features:
        return amounts
    amounts = np.moveaxis(amounts, axis, 0)
    totals = amounts[: len(schema.inputs)].astype(np.float64)
    for feature, amount in zip(schema.features, amounts[len(totals) :], strict=True):
        for source in feature.sources:
            totals[source] += amount / len(feature.sources)
    return np.ascontiguousarray(np.moveaxis(totals, 0, axis))


def are_finite(numbers: Any) -> bool:
    return bool(np.isfinite(np.array(numbers, np.float64)).all())
