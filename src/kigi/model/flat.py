"""Trees end to end, as a file holds them. They are checked and made all at once in this form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen
from kigi.model.tree import ARRAY_TYPES, Tree


@dataclass(frozen=True, eq=False)
class Flat:
    """`arrays` are `Tree`'s, contiguous and well typed. The next five have one entry a tree."""

    arrays: Mapping[str, Array]
    nodes: Array
    labels: Array
    width: Array
    output: Array
    scale: Array
    class_rows: Array | None = None  # All nodes × classes.

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Flat":
        arrays = {
            name: np.concatenate([np.empty(0, dtype), *(vars(t)[name] for t in trees)], axis=None)
            for name, dtype in ARRAY_TYPES.items()
        }
        counts = [(len(t.left), len(t.label_codes), t.value.shape[1], t.output) for t in trees]
        scale = np.array([tree.scale for tree in trees], np.float64)
        nodes, labels, width, output = np.array(counts, np.int64).reshape(-1, 4).T
        counted = [tree.class_rows for tree in trees if tree.class_rows is not None]
        class_rows = np.concatenate(counted) if counted else None
        return cls(arrays, nodes, labels, width, output, scale, class_rows)

    @cached_property
    def bounds(self) -> Array:
        """Where each tree starts, and then where the last one ends."""
        return np.concatenate([[0], self.nodes.cumsum()])

    def lengths(self) -> dict[str, Array]:
        """How much of each array each tree owns."""
        own = {"value": self.nodes * self.width, "label_offsets": self.nodes + 1}
        return dict.fromkeys(ARRAY_TYPES, self.nodes) | own | {"label_codes": self.labels}

    def trees(self) -> tuple[Tree, ...]:
        parts: dict[str, Any] = {"scale": self.scale.tolist(), "output": self.output.tolist()}
        for name, lengths in self.lengths().items():
            array, ends = frozen(self.arrays[name]), lengths.cumsum().tolist()
            parts[name] = [array[a:b] for a, b in zip([0, *ends], ends, strict=False)]
        widths = self.width.tolist()
        parts["value"] = [v.reshape(-1, n) for v, n in zip(parts["value"], widths, strict=True)]
        if self.class_rows is not None:
            parts["class_rows"] = np.split(frozen(self.class_rows), self.bounds[1:-1])
        rows = zip(*parts.values(), strict=True)
        return tuple(Tree.of_ready(dict(zip(parts, row, strict=True))) for row in rows)
