"""A tree as flat arrays. Those of a model's tree are views of its `Forest`."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.predict.route import LEAF, Splits

ARRAY_TYPES = {
    "feature": np.int32,
    "left": np.int32,
    "threshold": np.float64,
    "missing": np.uint8,
    "unseen": np.uint8,
    "chained": np.bool_,
    "rows": np.int64,
    "weight": np.float64,
    "impurity": np.float64,
    "value": np.float64,
    "label_offsets": np.int32,
    "label_codes": np.int32,
}


@dataclass(frozen=True, eq=False)
class Tree:
    """One entry a node. Node 0 is the root, and children come after their parent, side by side.

    A number goes left when `x <= threshold`, so "is missing" is a threshold of infinity with
    blanks going right. A label goes left when it is among the node's `labels`, and every other
    label of the schema goes right. A many-way split is a chain of two-way ones down the right.
    """

    feature: Array  # LEAF, or a position in the schema.
    left: Array  # LEAF, or the left child; the right child is `left + 1`.
    threshold: Array  # 0 unless the node splits a number.
    missing: Array  # LEFT, RIGHT or BOTH: where a blank goes.
    unseen: Array  # The same for a label that is not in the schema.
    chained: Array  # True where the node only continues its parent's many-way split.
    rows: Array
    weight: Array
    impurity: Array  # For each unit of weight. In boosting only its differences have meaning.
    value: Array  # Nodes × outputs: what the node would add as a leaf, before `scale`.
    label_offsets: Array  # Node i owns label_codes[label_offsets[i] : label_offsets[i + 1]].
    label_codes: Array  # Ascending within each node.
    scale: float = 1.0
    output: int = 0  # The first of the model's outputs that `value` adds to.
    # Nodes × classes: the training table's rows that arrive, unweighted. Only after a weighted fit.
    class_rows: Array | None = None
    # If `value` was shrunk toward the ancestors': the shares or the mean of each node's own rows.
    observed: Array | None = None
    variance: Array | None = None  # In a lone tree of several targets: nodes × targets.

    def __post_init__(self) -> None:
        for name, dtype in ARRAY_TYPES.items():
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, item.name) for item in fields(self))

    def __len__(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return (len(self) + 1) // 2

    @cached_property
    def counted_rows(self) -> Array:
        """The rows to show at each node: those of the whole table, where the tree knows them."""
        return self.rows if self.class_rows is None else self.class_rows.sum(axis=1)

    @property
    def unshrunk(self) -> Array:
        """What each node's training rows alone would give as its value."""
        return self.value if self.observed is None else self.observed

    @cached_property
    def splits(self) -> Splits:
        return Splits(*(getattr(self, name) for name in Splits._fields))

    @cached_property
    def plain(self) -> SimpleNamespace:
        """The arrays as views that give Python's own numbers, which loops read far faster."""
        return SimpleNamespace(**{name: getattr(self, name).data for name in ARRAY_TYPES})

    @property
    def inner(self) -> Array:
        """The nodes that split."""
        return np.flatnonzero(self.feature != LEAF)

    @property
    def parent(self) -> Array:
        """Each node's parent, with -1 for the root."""
        inner, parent = self.inner, np.full(len(self), -1, np.int32)
        parent[self.left[inner]] = parent[self.left[inner] + 1] = inner
        return parent

    @property
    def depth(self) -> Array:
        """Each node's depth, in which a many-way split is one level."""
        return self._steps_from_root(~self.chained)

    @property
    def height(self) -> int:
        """The most two-way splits on a path, counting every link of a many-way split."""
        return int(self._steps_from_root(np.ones(len(self), bool)).max())

    def _steps_from_root(self, is_step: Array) -> Array:
        above, steps = np.maximum(self.parent, 0), is_step.astype(np.int64)
        steps[0] = 0
        while above.any():  # Each pass doubles the stretch of ancestors that is counted.
            steps, above = steps + steps[above], above[above]
        return steps

    @cached_property
    def leaves_below(self) -> Array:
        """How many leaves each node has under it, or 1 at a leaf."""
        counts, inner = [1] * len(self), self.inner[::-1]
        for node, left in zip(inner.tolist(), self.left[inner].tolist(), strict=True):
            counts[node] = counts[left] + counts[left + 1]
        return frozen(np.array(counts))

    @property
    def gain(self) -> Array:
        """The fall in weight × impurity at each two-way split, and 0 at leaves."""
        inner, cost, gain = self.inner, self.weight * self.impurity, np.zeros(len(self))
        gain[inner] = cost[inner] - cost[self.left[inner]] - cost[self.left[inner] + 1]
        return gain

    def left_share(self, node: int) -> float:
        """The part of a row that goes left where it goes both ways: that of the training weight."""
        left, right = self.weight[self.left[node] :][:2].tolist()
        return left / (left + right) if left + right > 0 else 0.5

    def labels(self, node: int) -> Array:
        """The codes of the labels that go left."""
        return self.label_codes[self.label_offsets[node] : self.label_offsets[node + 1]]

    def branches(self, node: int) -> list[int]:
        """A node's children as a person sees them, with a chain folded back into one split."""
        lefts, chained = self.plain.left, self.plain.chained
        if (left := lefts[node]) == LEAF:
            return []
        children = [left]
        while chained[left + 1]:
            children.append(left := lefts[left + 1])
        return [*children, left + 1]

    def walk(self) -> Iterator[int]:
        """The nodes that a person sees, depth first and left to right."""
        pending = [0]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(self.branches(node)))
