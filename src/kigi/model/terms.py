"""An additive model as tables: a row's raw score is a base plus one entry of each."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.table.schema import Schema


@dataclass(frozen=True, eq=False)
class Axis:
    """One side of a table. Its last entry is for a missing value.

    Before that, numbers have a step up to each edge and one past them all. Categories have an entry
    for each label, and one for a label never seen.
    """

    feature: int
    edges: Array
    span: Array  # The ends of the training values, but for a few far ones.

    def size(self, schema: Schema) -> int:
        return max(len(self.edges), int(schema.unseen_codes[self.feature])) + 2

    def entries(self, values: Array, schema: Schema) -> Array:
        """The entry of each of a column's encoded values."""
        is_category = schema.columns[self.feature].is_category
        found = values if is_category else self.edges.searchsorted(values)
        return np.where(np.isnan(values), self.size(schema) - 1, found).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Term:
    """What one column, or one pair, adds."""

    axes: tuple[Axis, ...]
    points: Array  # The entries of each axis × outputs.
    shares: Array  # Of the training weight, in each entry.

    @property
    def importance(self) -> float:
        """How far it moves the average row, up or down."""
        return float((np.abs(self.points).sum(axis=-1) * self.shares).sum())


@dataclass(frozen=True, eq=False)
class Additive:
    base: Array
    terms: tuple[Term, ...]  # Single columns and then pairs, the most important first.
    is_merged: bool  # Whether the model's trees are one for each term, and no longer its rounds.

    def renumbered(self, positions: Array) -> "Additive":
        def moved(term: Term) -> Term:
            axes = (replace(own, feature=int(positions[own.feature])) for own in term.axes)
            return replace(term, axes=tuple(axes))

        return replace(self, terms=tuple(map(moved, self.terms)))

    def of_outputs(self, outputs: slice) -> "Additive":
        terms = tuple(replace(term, points=term.points[..., outputs]) for term in self.terms)
        return replace(self, base=self.base[outputs], terms=terms)

    def is_sound(self, schema: Schema, n_outputs: int) -> bool:
        def fits(term: Term) -> bool:
            if not 0 < len(term.axes) <= 2 or not all(_is_sound(own, schema) for own in term.axes):
                return False
            shape = tuple(axis.size(schema) for axis in term.axes)
            are_shares = term.shares.shape == shape and (np.abs(term.shares - 0.5) <= 0.5).all()
            is_finite = np.isfinite(term.points).all()
            return bool(are_shares and is_finite and term.points.shape == (*shape, n_outputs))

        has_base = self.base.shape == (n_outputs,) and np.isfinite(self.base).all()
        return bool(has_base) and all(map(fits, self.terms))

    def document(self) -> dict[str, Any]:
        """Plain lists, since a member of the file for each small array would outweigh it."""

        def listed(fields: list[tuple[str, Any]]) -> dict[str, Any]:
            return {k: own.tolist() if isinstance(own, np.ndarray) else own for k, own in fields}

        return asdict(self, dict_factory=listed)

    @classmethod
    def of_document(cls, document: Mapping[str, Any]) -> "Additive":
        def arrays(part: Mapping[str, Any], *names: str) -> list[Array]:
            return [np.array(part[name], np.float64) for name in names]

        terms = tuple(
            Term(
                tuple(Axis(own["feature"], *arrays(own, "edges", "span")) for own in term["axes"]),
                *arrays(term, "points", "shares"),
            )
            for term in document["terms"]
        )
        return cls(arrays(document, "base")[0], terms, bool(document["is_merged"]))


def _is_sound(axis: Axis, schema: Schema) -> bool:
    return bool(
        type(axis.feature) is int
        and 0 <= axis.feature < len(schema)
        and axis.edges.ndim == 1
        and axis.span.shape == (2,)
        and np.isfinite(np.append(axis.edges, axis.span)).all()
        and (axis.edges[:-1] < axis.edges[1:]).all()
        and not (len(axis.edges) and schema.columns[axis.feature].is_category)
    )
