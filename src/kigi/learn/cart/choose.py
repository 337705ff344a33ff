"""Choose a tree's size, and the strength of its shrinkage, by the loss on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.exact.prune import add_path_losses
from kigi.kernels.predict.route import LEAF
from kigi.learn.cart.prune import PruningPath, pruning_path
from kigi.learn.cart.shrink import estimates
from kigi.learn.training import TrainingSet
from kigi.model.model import Curve
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree

_CURVE_POINTS = 200
_MARGIN = 0.05  # On a large table the last few percent take most of the leaves.


@dataclass(frozen=True)
class HeldOutLoss:
    """One fold's loss as a step function of alpha."""

    alphas: Array
    # Before any step and after each, and for each strength: Σ weight × loss, and Σ weight × loss².
    sums: Array
    weight: float
    rows: int

    def at(self, alphas: Array) -> Array:
        return self.sums[np.searchsorted(self.alphas, alphas, side="right")]


class Choice(NamedTuple):
    alpha: float
    strength: float
    curve: Curve | None = None


def held_out_loss(
    tree: Tree,
    rows: TrainingSet,
    strengths: Sequence[float],
    unit: float | None,
    absolute: bool,
    threads: int,
    factors: Array,
) -> HeldOutLoss:
    """Brier score for classes; squared or `absolute` error for quantities.

    `factors` are empty, or as in `Targets`.
    """
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    leaves, target = (
        leaves_of(tree, rows.table, threads),
        np.column_stack([rows.target]).astype(float),
    )
    target = target * factors if len(factors) else target
    sums, parent = np.zeros((len(strengths), len(tree), 2)), tree.parent
    for strength, own in zip(strengths, sums, strict=True):
        value = estimates(tree, strength, unit)
        value = frozen(value * factors) if len(factors) else value
        purity = np.empty(0) if rows.classes is None else np.einsum("nc,nc->n", value, value)
        add_path_losses(leaves, parent, value, purity, target, weights, absolute, own)
    sums, node_alphas = sums.swapaxes(0, 1), pruning_path(tree).node_alphas
    inner = np.flatnonzero((tree.left != LEAF) & (sums[:, -1, 0] > 0))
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


def choose(
    path: PruningPath, folds: list[HeldOutLoss], strengths: Sequence[float], n_rows: int,
    metric: str,
) -> Choice:  # fmt: skip
    """The smallest tree whose loss is close to the lowest: within half a standard error, or within
    5% both of that loss and of its gain over a single leaf.

    Each size is judged under the strength that suits it.
    """
    # Steps whose alphas differ only by rounding are taken together.
    last = np.flatnonzero(np.append(path.alphas[1:] > path.alphas[:-1] * (1 + 1e-9), True))
    alphas, leaves = path.alphas[last], path.leaves[last]
    # A subtree is best over a range of alphas, and the folds are judged in the middle of it.
    middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)
    sums = np.add.reduce([fold.at(middles) for fold in folds])
    means = (sums / sum(fold.weight for fold in folds)).clip(0)
    suited = means[:, :, 0].argmin(axis=1)
    loss, square = means[np.arange(len(means)), suited].T
    judged = min(n_rows, sum(fold.rows for fold in folds))  # Repeated folds bring no new rows.
    error = np.sqrt((square - loss**2).clip(0) / judged)
    lowest, gain = loss.min(), loss[-1] - loss.min()
    margin = max(error[loss.argmin()] / 2, _MARGIN * min(lowest, gain), 1e-12 * loss[-1])
    chosen = int(np.flatnonzero(loss <= lowest + margin)[-1])
    alpha = middles[chosen] if chosen < len(last) - 1 else alphas[-1]
    curve = _curve(metric, leaves, loss, error, chosen)
    return Choice(float(alpha), strengths[suited[chosen]], curve)


def _curve(metric: str, leaves: Array, loss: Array, error: Array, chosen: int) -> Curve:
    """From the smallest tree up, thinned among the large ones, with the best and the chosen."""
    spaced = len(leaves) - np.geomspace(1, len(leaves), _CURVE_POINTS).round().astype(np.intp)
    shown = np.unique([*spaced, np.argmin(loss), chosen])[::-1]
    position = shown.tolist().index(chosen)
    return Curve("pruning", metric, leaves[shown], loss[shown], position, None, error[shown])
