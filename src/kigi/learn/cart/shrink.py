"""Hierarchical shrinkage: a node's estimate is pulled toward its ancestors', the more so the fewer
rows bear it out."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.exact.prune import shrink_values
from kigi.model.model import Criterion
from kigi.model.tree import Tree

_STRENGTHS = (0.25, 1.0, 4.0, 16.0)


def strengths_for(criterion: Criterion) -> tuple[float, ...]:
    """Those worth trying. A few rows never prove a class certain, so shares always shrink."""
    if criterion == "absolute_error":  # A node's median is no average of its children's.
        return (0.0,)
    return (0.0, *_STRENGTHS) if criterion == "squared_error" else _STRENGTHS


def weight_per_row(weights: Array | None) -> float | None:
    """Whole weights count rows, in units of their common divisor. Others say nothing of rows."""
    if weights is None or weights.max() >= 2**53 or (weights % 1).any():
        return None
    return float(np.gcd.reduce(weights.astype(np.int64)))


def estimates(tree: Tree, strength: float, unit: float | None) -> Array:
    if not strength:
        return tree.value
    rows = tree.rows.astype(np.float64) if unit is None else tree.weight / unit
    shrunk, room = np.empty(tree.value.shape), np.empty(len(tree))
    shrink_values(tree.left, rows, tree.weight, tree.value, float(strength), shrunk, room)
    return frozen(shrunk)


def shrink(tree: Tree, strength: float, unit: float | None) -> Tree:
    if not strength or len(tree) == 1:
        return tree
    return replace(tree, value=estimates(tree, strength, unit), observed=tree.value)
