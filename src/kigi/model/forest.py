"""All the trees of a model, end to end in one set of arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen, starts_of
from kigi.kernels.predict.plain import PlainLayout, label_splits
from kigi.kernels.predict.route import LEAF, Splits
from kigi.kernels.runtime.threads import run
from kigi.model.tree import ARRAY_TYPES, Tree

# A forest's arrays that have one entry a tree.
INDEX_TYPES = {
    "nodes": np.int64,
    "labels": np.int64,
    "width": np.int64,
    "output": np.int64,
    "scale": np.float64,
}
# Each is nodes × outputs.
OPTIONAL_TYPES = {"class_rows": np.int32, "observed": np.float64, "variance": np.float64}


@dataclass(frozen=True, eq=False)
class Forest(Sequence[Tree]):
    """A sequence of trees, each of which is a view of these arrays. The model file holds them."""

    arrays: Mapping[str, Array]  # Each of `Tree`'s, flattened. Positions count within the tree.
    nodes: Array  # How many nodes each tree has,
    labels: Array  # how many `label_codes`,
    width: Array  # and how many values at a node.
    output: Array
    scale: Array
    class_rows: Array | None = None  # All nodes × classes.
    observed: Array | None = None  # This and the next are all nodes × outputs.
    variance: Array | None = None

    def __post_init__(self) -> None:
        arrays = {name: frozen(self.arrays[name], dtype) for name, dtype in ARRAY_TYPES.items()}
        index = {name: frozen(getattr(self, name), dtype) for name, dtype in INDEX_TYPES.items()}
        vars(self).update(index, arrays=arrays)

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        if isinstance(trees, Forest):
            return trees
        index = [
            (len(tree), len(tree.label_codes), tree.value.shape[1], tree.output, tree.scale)
            for tree in trees
        ]
        held = {name: [getattr(tree, name) for tree in trees] for name in OPTIONAL_TYPES}
        optional = {k: np.concatenate(own) for k, own in held.items() if own and own[0] is not None}
        parts = [{name: getattr(tree, name) for name in ARRAY_TYPES} for tree in trees]
        arrays = _concatenated(parts, ARRAY_TYPES)
        nodes, labels, width, output, scale = np.reshape(index, (-1, 5)).T
        return cls(arrays, nodes, labels, width, output, scale, **optional)

    @classmethod
    def of_nodes(
        cls, arrays: Mapping[str, Array], bounds: Array, labels: Array, scale: Any, output: Any = 0
    ) -> "Forest":
        """Trees whose nodes already lie end to end, each from one of `bounds` to the next.

        `labels` are those that go left, ascending, each as `node << 32 | code`. `scale` and
        `output` are one number, or one for each tree.
        """
        sizes, starts = np.diff(bounds), labels.searchsorted(bounds << 32)
        offsets = np.zeros(bounds[-1] + len(sizes), np.int32)
        if len(labels):
            before = starts_of(np.bincount(labels >> 32, minlength=bounds[-1]))
            offsets[:] = np.insert(before, bounds[1:], starts[1:]) - starts[:-1].repeat(sizes + 1)
        flat = {name: array.ravel() for name, array in arrays.items()}
        flat |= {"label_offsets": offsets, "label_codes": labels & 0xFFFFFFFF}
        alike = (np.full(len(sizes), each) for each in (arrays["value"].shape[1], output, scale))
        return cls(flat, sizes, np.diff(starts), *alike)

    @classmethod
    def joined(cls, forests: Sequence["Forest"], threads: int = 1) -> "Forest":
        arrays = _concatenated([forest.arrays for forest in forests], ARRAY_TYPES, threads)
        return cls(arrays, **_concatenated([vars(forest) for forest in forests], INDEX_TYPES))

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, tuple(getattr(self, item.name) for item in fields(self))

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: Any) -> Any:
        return self._views[index]

    def __iter__(self) -> Iterator[Tree]:
        return iter(self._views)

    @property
    def n_leaves(self) -> int:
        return (int(self.nodes.sum()) + len(self)) // 2

    @cached_property
    def roots(self) -> Array:
        return starts_of(self.nodes)

    def split_gains(self) -> tuple[Array, Array]:
        """Each split's column, and the fall in weight × impurity there."""
        feature, costs = self.arrays["feature"], self.arrays["weight"] * self.arrays["impurity"]
        inner = np.flatnonzero(feature != LEAF)
        left = (self.arrays["left"] + self.roots.repeat(self.nodes))[inner]
        return feature[inner], costs[inner] - costs[left] - costs[left + 1]

    def lengths(self) -> dict[str, Array]:
        """How much of each array each tree owns."""
        own = {"value": self.nodes * self.width, "label_offsets": self.nodes + 1}
        return dict.fromkeys(ARRAY_TYPES, self.nodes) | own | {"label_codes": self.labels}

    @cached_property
    def _views(self) -> tuple[Tree, ...]:
        parts: dict[str, Any] = {"scale": self.scale.tolist(), "output": self.output.tolist()}
        for name, lengths in self.lengths().items():
            array, bounds = self.arrays[name], [0, *lengths.cumsum().tolist()]
            parts[name] = [array[start:stop] for start, stop in pairwise(bounds)]
        widths = self.width.tolist()
        parts["value"] = [v.reshape(-1, n) for v, n in zip(parts["value"], widths, strict=True)]
        for name in OPTIONAL_TYPES:
            if (held := getattr(self, name)) is not None:
                parts[name] = np.split(frozen(held), self.roots[1:])
        trees = tuple(object.__new__(Tree) for _ in widths)  # The views need no converting.
        for tree, own in zip(trees, zip(*parts.values(), strict=True), strict=True):
            vars(tree).update(zip(parts, own, strict=True))
        return trees

    def layout(self, unseen_codes: Array) -> PlainLayout:
        """The trees as the kernels take them, with nodes and labels counted across trees."""
        arrays = dict(self.arrays)
        offsets = arrays["label_offsets"] + starts_of(self.labels).repeat(self.nodes + 1)
        repeated = (self.nodes + 1).cumsum()[:-1]  # Each tree begins where the last one ended.
        arrays["label_offsets"] = frozen(np.delete(offsets, repeated), np.int32)
        arrays["left"] = frozen(arrays["left"] + self.roots.repeat(self.nodes), np.int32)
        splits = Splits(*(arrays[name] for name in Splits._fields))
        return PlainLayout(
            splits=splits,
            unseen_codes=unseen_codes,
            label_splits=label_splits(splits, unseen_codes),
            values=arrays["value"],
            sizes=self.nodes,
            widths=self.width,
            outputs=self.output,
            scales=self.scale,
        )


def _concatenated(
    parts: Sequence[Mapping[str, Array]], types: Mapping[str, Any], threads: int = 1
) -> dict[str, Any]:
    def join(name: str) -> Array:
        own = (part[name] for part in parts)
        return np.concatenate([np.empty(0, types[name]), *own], axis=None)

    return dict(zip(types, run(join, list(types), threads), strict=True))
