"""Cost-complexity pruning: a split stays if it lowers impurity by more than alpha for each leaf."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.prune import renumber, weakest_links
from kigi.kernels.predict.route import LEAF
from kigi.model.tree import Tree


def reachable(left: Array, n_roots: int = 1) -> tuple[Array, Array, Array]:
    """The nodes that the roots reach, in `Tree`'s order, their left children in that order, and
    where each tree starts and the last stops."""
    order, new_left, pending = np.empty((3, len(left)), np.int32)
    bounds = np.empty(n_roots + 1, np.int64)
    renumber(np.array(left, np.int32), order, new_left, pending, bounds)
    return order[: bounds[-1]], new_left[: bounds[-1]].copy(), bounds


def cut_back(tree: Tree, splits: Array) -> tuple[Tree, Array]:
    """The tree with only the splits in this mask, and the old number of each of its nodes."""
    order, left, _ = reachable(np.where(splits, tree.left, LEAF))
    inner = left != LEAF
    n_labels = np.diff(tree.label_offsets)[order] * inner
    offsets = np.concatenate([[0], np.cumsum(n_labels)])
    labels = np.repeat(tree.label_offsets[order] - offsets[:-1], n_labels) + np.arange(offsets[-1])
    same = ("missing", "unseen", "chained", "rows", "weight", "impurity", "value")
    return Tree(
        feature=np.where(inner, tree.feature[order], LEAF),
        left=left,
        threshold=np.where(inner, tree.threshold[order], 0),
        label_offsets=offsets,
        label_codes=tree.label_codes[labels],
        **{name: getattr(tree, name)[order] for name in same},
    ), order


@dataclass(frozen=True)
class PruningPath:
    """The weakest links of a tree, in the order in which a rising alpha removes them."""

    node_alphas: Array  # For each node, the alpha from which it no longer splits.
    alphas: Array  # For each step; the first is the whole tree at alpha 0.
    impurities: Array
    leaves: Array


def pruning_path(tree: Tree) -> PruningPath:
    gain = tree.gain.clip(0) / tree.weight[0]
    splits, alphas = np.empty(len(tree), np.int32), np.empty(len(tree))
    weakest_links(tree.left, tree.chained, gain, splits, alphas, np.empty((len(tree), 3), np.int32))
    steps = np.flatnonzero(splits)
    steps = steps[np.argsort(alphas[steps])]
    is_leaf = tree.left == LEAF
    impurity = (tree.weight * tree.impurity)[is_leaf].sum() / tree.weight[0]
    return PruningPath(
        node_alphas=alphas,
        alphas=np.concatenate([[0], alphas[steps]]),
        impurities=np.cumsum(np.concatenate([[impurity], gain[steps]])),
        leaves=np.cumsum(np.concatenate([[tree.n_leaves], -splits[steps]])),
    )
