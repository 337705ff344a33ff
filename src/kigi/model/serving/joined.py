"""All the trees of a model as one run of nodes, from which the fast engines are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, RIGHT, Splits
from kigi.model.tree import Tree
from kigi.table.schema import Schema


def starts_of(sizes: Any) -> Array:
    """Where each run begins, when runs of these sizes are laid end to end."""
    sizes = np.asarray(sizes, np.int64)
    return np.cumsum(sizes) - sizes


def records(dtype: np.dtype, count: int, **fields: Any) -> Array:
    array = np.zeros(count, dtype)
    for name, values in fields.items():
        array[name] = values
    return array


@dataclass(frozen=True, eq=False)
class Joined:
    """`Tree`'s arrays end to end, each joined when first asked for. There is at least one tree."""

    trees: Sequence[Tree]
    schema: Schema

    def field(self, name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in self.trees])

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(tree.feature) for tree in self.trees])

    @cached_property
    def roots(self) -> Array:
        return starts_of(self.sizes)

    @cached_property
    def widths(self) -> Array:
        return np.array([tree.value.shape[1] for tree in self.trees])

    @cached_property
    def outputs(self) -> Array:
        return np.array([tree.output for tree in self.trees])

    @cached_property
    def feature(self) -> Array:
        return self.field("feature")

    @cached_property
    def is_inner(self) -> Array:
        return self.feature != LEAF

    @cached_property
    def left(self) -> Array:
        """Each split's left child, counted along the whole run. It means nothing at a leaf."""
        return self.field("left") + np.repeat(self.roots, self.sizes)

    @cached_property
    def label_splits(self) -> Array:
        return np.flatnonzero(self.is_inner & (self.schema.unseen_codes >= 0)[self.feature])

    @cached_property
    def label_counts(self) -> Array:
        """For each of `label_splits`, its column's labels, plus one for a label never seen."""
        return self.schema.unseen_codes[self.feature[self.label_splits]] + 1

    @cached_property
    def blends(self) -> bool:
        """Whether some value would go both ways."""
        blank = self.is_inner & (self.field("missing") == BOTH)
        return bool(blank.any() or (self.field("unseen")[self.label_splits] == BOTH).any())

    @cached_property
    def labels_listed(self) -> Array:
        """How many labels go left at each node."""
        return np.concatenate([np.diff(tree.label_offsets) for tree in self.trees])

    def splits(self) -> Splits:
        """What the routing rule needs, with nodes and labels counted along the whole run."""
        own = {"left": self.left, "label_offsets": np.append(0, self.labels_listed.cumsum())}
        return Splits(*(own[name] if name in own else self.field(name) for name in Splits._fields))

    def scaled_values(self) -> Array:
        values = np.concatenate([tree.value for tree in self.trees], axis=None)
        values *= np.repeat([tree.scale for tree in self.trees], self.sizes * self.widths)
        return values

    def label_sides(self) -> Array:
        """The side of every code at each of `label_splits`, end to end."""
        starts = starts_of(self.label_counts)
        sides = np.full(self.label_counts.sum(), RIGHT, np.uint8)
        if len(sides):
            listed = self.labels_listed[self.label_splits]
            sides[np.repeat(starts, listed) + self.field("label_codes")] = LEFT
            sides[starts + self.label_counts - 1] = self.field("unseen")[self.label_splits]
        return sides

    def tables_fit(self) -> bool:
        """Whether `label_sides` is in proportion. A million labels at every split would not be."""
        held = len(self.feature) + sum(len(tree.label_codes) for tree in self.trees)
        return bool(self.label_counts.sum() <= 2**27 + 32 * held)
