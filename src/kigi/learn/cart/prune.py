"""Cost-complexity pruning: a split stays if it lowers impurity by more than alpha for each leaf."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.prune import add_path_losses, renumber, weakest_links
from kigi.kernels.predict.route import LEAF
from kigi.learn.training import TrainingSet
from kigi.model.model import Curve
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree

_CURVE_POINTS = 200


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


@dataclass(frozen=True)
class HeldOutLoss:
    """One fold's loss as a step function of alpha."""

    alphas: Array
    sums: Array  # Before any step and after each: Σ weight × loss, and Σ weight × loss².
    weight: float
    rows: int

    def at(self, alphas: Array) -> Array:
        return self.sums[np.searchsorted(self.alphas, alphas, side="right")]


def held_out_loss(tree: Tree, rows: TrainingSet, absolute: bool, threads: int) -> HeldOutLoss:
    """Brier score for classes; squared or `absolute` error for quantities."""
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    purity = np.empty(0) if rows.classes is None else np.einsum("nc,nc->n", tree.value, tree.value)
    sums = np.zeros((len(tree), 2))
    leaves, target = leaves_of(tree, rows.table, threads), rows.target.astype(np.float64)
    add_path_losses(leaves, tree.parent, tree.value, purity, target, weights, absolute, sums)
    node_alphas = pruning_path(tree).node_alphas
    inner = np.flatnonzero((tree.left != LEAF) & (sums[:, 0] > 0))
    inner = inner[np.argsort(node_alphas[inner])]
    left = tree.left[inner]
    changes = sums[inner] - sums[left] - sums[left + 1]
    unpruned = sums[0] - changes.sum(axis=0)
    steps = np.cumsum(np.concatenate([[unpruned], changes]), axis=0)
    return HeldOutLoss(node_alphas[inner], steps, float(weights.sum()), rows.n_rows)


def within_reach(path: PruningPath, folds: list[HeldOutLoss]) -> PruningPath:
    """The path without the steps far past any of the folds', which never saw the cause of those."""
    reach = 4 * max(fold.alphas.max(initial=0) for fold in folds)
    steps = slice(np.searchsorted(path.alphas, reach, "right"))
    return PruningPath(
        path.node_alphas, path.alphas[steps], path.impurities[steps], path.leaves[steps]
    )


def choose_alpha(path: PruningPath, folds: list[HeldOutLoss], metric: str) -> tuple[float, Curve]:
    """The smallest tree whose loss is within a quarter of a standard error of the best."""
    # Steps whose alphas differ only by rounding are taken together.
    last = np.flatnonzero(np.append(path.alphas[1:] > path.alphas[:-1] * (1 + 1e-9), True))
    alphas = path.alphas[last]
    # A subtree is best over a range of alphas, and the folds are judged in the middle of it.
    middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    sums = np.sum([fold.at(middles) for fold in folds], axis=0)
    loss, square = (sums / sum(fold.weight for fold in folds)).clip(0).T
    error = np.sqrt((square - loss**2).clip(0) / sum(fold.rows for fold in folds))
    best = np.argmin(loss)
    chosen = np.flatnonzero(loss <= loss[best] + error[best] / 4 + 1e-12 * loss[-1])[-1]
    alpha = middles[chosen] if chosen < len(last) - 1 else alphas[-1]
    return float(alpha), _curve(metric, path.leaves[last], loss, error, int(chosen))


def _curve(metric: str, leaves: Array, loss: Array, error: Array, chosen: int) -> Curve:
    """From the smallest tree up, thinned among the large ones, with the best and the chosen."""
    spaced = len(leaves) - np.geomspace(1, len(leaves), _CURVE_POINTS).round().astype(np.intp)
    shown = np.unique([*spaced, np.argmin(loss), chosen])[::-1]
    position = shown.tolist().index(chosen)
    return Curve("pruning", metric, leaves[shown], loss[shown], position, None, error[shown])
