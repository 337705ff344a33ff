"""Trees written out node by node."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.tree import ARRAY_TYPES, Tree


@dataclass
class Node:
    """One node for `build_tree`; the fields are those of `Tree`."""

    value: Sequence[float]
    rows: int
    weight: float
    impurity: float = 0.0
    feature: int = LEAF
    left: int = LEAF
    threshold: float = 0.0
    labels: Sequence[int] = field(default_factory=tuple)
    missing: int = LEFT
    unseen: int = RIGHT
    chained: bool = False


def build_tree(nodes: Sequence[Node], scale: float = 1.0, output: int = 0) -> Tree:
    """A tree from nodes made one by one, already in `Tree`'s order."""
    arrays = {
        name: [getattr(node, name) for node in nodes]
        for name in ARRAY_TYPES
        if not name.startswith("label_")
    }
    arrays["label_offsets"] = np.cumsum([0, *(len(node.labels) for node in nodes)])
    arrays["label_codes"] = [code for node in nodes for code in sorted(node.labels)]
    return Tree(**arrays, scale=scale, output=output)
