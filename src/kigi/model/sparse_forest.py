"""A forest of many classes. A leaf holds few of them, and other nodes follow from the leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.predict.plain import PlainLayout
from kigi.kernels.predict.route import LEAF
from kigi.kernels.predict.sparse_leaves import LeafEntries
from kigi.model.forest import INDEX_TYPES, Forest
from kigi.model.levels import splits_by_level
from kigi.model.tree import Tree

ENTRY_TYPES = LeafEntries(np.int16, np.int16, np.float64)  # type: ignore[arg-type]
ENTRIES = ("shares", "counts")


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseForest(Forest):
    """Its `value` array is empty. A tree's `value` and `class_rows` are worked out when read."""

    shares: LeafEntries  # In place of `value`,
    counts: LeafEntries | None = None  # and of `class_rows`.

    @classmethod
    def of_dense(cls, forest: Forest) -> "SparseForest":
        is_leaf, counts = forest.arrays["feature"] == LEAF, forest.class_rows
        return cls(
            **_own(forest, value=np.empty(0)),
            shares=_entries(forest.arrays["value"].reshape(len(is_leaf), -1), is_leaf),
            counts=None if counts is None else _entries(counts, is_leaf),
        )

    @classmethod
    def joined(cls, forests: Sequence[Any], threads: int = 1) -> "SparseForest":
        parts = {name: [getattr(own, name) for own in forests] for name in ENTRIES}
        entries: dict[str, Any] = {
            name: LeafEntries(*map(np.concatenate, zip(*own, strict=True)))
            for name, own in parts.items()
            if own[0] is not None
        }
        return cls(**_own(Forest.joined(forests, threads)), **entries)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ENTRIES:
            if (own := getattr(self, name)) is not None:
                vars(self)[name] = LeafEntries(*map(frozen, own, ENTRY_TYPES))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, ({item.name: getattr(self, item.name) for item in fields(self)},)

    def lengths(self) -> dict[str, Array]:
        return super().lengths() | {"value": np.zeros_like(self.nodes)}

    def layout(self, unseen_codes: Array) -> PlainLayout:
        values = np.concatenate([tree.value for tree in self], axis=None)
        return super().layout(unseen_codes)._replace(values=frozen(values))

    def leaf_layout(self, unseen_codes: Array) -> PlainLayout:
        """Trees that each give the number of a row's leaf, as an output of their own."""
        numbers, ones = np.arange(self.nodes.sum(), dtype=np.float64), np.ones_like(self.nodes)
        parts = {"values": numbers, "widths": ones, "outputs": ones.cumsum() - 1}
        parts = {name: frozen(part) for name, part in (parts | {"scales": 1.0 * ones}).items()}
        return super().layout(unseen_codes)._replace(**parts)

    @cached_property
    def _views(self) -> tuple[Tree, ...]:
        views, latest = super()._views, dict[str, Any]()
        for name in ENTRIES:
            parts: list[Any] = [None] * len(self)
            if (own := getattr(self, name)) is not None:
                ends = np.add.reduceat(own.counts, self.roots, dtype=np.int64).cumsum()[:-1]
                cuts = (self.roots[1:], ends, ends)
                parts = [*map(LeafEntries, *map(np.split, own, cuts))]
            for tree, part in zip(views, parts, strict=True):
                vars(tree)[name] = part
        for tree, width in zip(views, self.width.tolist(), strict=True):
            vars(tree).update(width=width, latest=latest)
            del vars(tree)["value"]
            object.__setattr__(tree, "__class__", _SparseTree)
        return views


@dataclass
class _WhenRead:
    """Unlike a property, it gives way to the array of a tree that `replace` has made."""

    compute: Callable[[Any], Any]

    def __get__(self, tree: Any, kind: Any = None) -> Any:
        return self if tree is None else self.compute(tree)


class _SparseTree(Tree):
    shares: LeafEntries
    counts: LeafEntries | None
    width: int
    latest: dict[str, Any]  # All the forest's trees share it, so only one is ever kept dense.

    value = _WhenRead(lambda own: own._dense("shares", own.shares, own.weight))
    class_rows = _WhenRead(lambda own: own.counts and own._dense("counts", own.counts, None))

    def _dense(self, name: str, entries: LeafEntries, weight: Array | None) -> Array:
        owner, dense = self.latest.get(name, (None, None))
        if owner is entries:
            return dense
        cells = np.arange(len(self)).repeat(entries.counts), entries.classes
        dense = np.zeros((len(self), self.width), np.int32 if weight is None else np.float64)
        totals = entries.amounts if weight is None else entries.amounts * weight[cells[0]]
        # Whole counts add up exactly, so classes that tie go on doing so.
        is_whole = np.isclose(totals, totals.round(), 1e-12, 0)
        dense[cells] = np.where(is_whole, totals.round(), totals)
        for nodes in reversed(splits_by_level(self.left, np.zeros(1, np.intp))):
            dense[nodes] = dense[self.left[nodes]] + dense[self.left[nodes] + 1]
        if weight is not None:
            dense /= np.where(weight, weight, 1)[:, np.newaxis]
            dense[cells] = entries.amounts
        self.latest[name] = entries, (dense := frozen(dense))
        return dense


def _own(forest: Forest, **arrays: Array) -> dict[str, Any]:
    index = {name: getattr(forest, name) for name in INDEX_TYPES}
    return {"arrays": {**forest.arrays, **arrays}, **index}


def _entries(dense: Array, is_leaf: Array) -> LeafEntries:
    places = np.flatnonzero((dense != 0) & is_leaf[:, np.newaxis])  # Quicker than in two axes.
    nodes = places // dense.shape[1]
    classes = places - nodes * dense.shape[1]
    return LeafEntries(np.bincount(nodes, minlength=len(dense)), classes, dense.take(places))


def _rebuilt(parts: dict[str, Any]) -> SparseForest:
    return SparseForest(**parts)
