"""Gradient boosting: add up small trees, each of which corrects the sum of those before it.

`X` is as in `cart`. `Y` has one column for regression or for yes and no, and otherwise a column of
0s and 1s for each class. The trees add up to a raw score for each cell of `Y`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kigi.textbook.cart import Node, Split, every_split


@dataclass
class Settings:
    loss: str = "squared_error"  # Or "poisson", "binary" or "multiclass".
    rounds: int = 100
    learning_rate: float = 0.1
    max_leaves: int = 31
    min_rows: int = 1
    l2: float = 0.0  # The ridge penalty, which pulls leaves of few rows towards 0.


@dataclass
class Tree:
    root: Node
    gains: list[float]  # In the order of splitting.

    def predict(self, X: NDArray) -> NDArray:
        return np.array([self.root.predict(row) for row in X])


def start(loss: str, Y: NDArray, weights: NDArray) -> NDArray:
    """The best raw score before any question is asked: the one that predicts the mean."""
    mean = np.average(Y, axis=0, weights=weights)
    if loss == "squared_error":
        return mean
    return np.log(mean / (1 - mean) if loss == "binary" else mean)


def derivatives(loss: str, raw: NDArray, Y: NDArray) -> tuple[NDArray, NDArray]:
    """The loss's slope (gradient) as each raw score rises, and that slope's slope (hessian).

    The gradient is always prediction - target. Losses differ in how a score becomes a prediction.
    """
    if loss == "squared_error":
        return raw - Y, np.ones_like(raw)
    if loss == "poisson":  # The score is the logarithm of a count.
        return np.exp(raw) - Y, np.exp(raw)
    if loss == "binary":  # The score is the logarithm of the odds.
        chance = 1 / (1 + np.exp(-raw))
        return chance - Y, chance * (1 - chance)
    chances, k = np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True), Y.shape[1]
    # All k classes move at once, so each takes a somewhat shorter step.
    return chances - Y, k / (k - 1) * chances * (1 - chances)


def grow(X: NDArray, gradients: NDArray, hessians: NDArray, settings: Settings) -> Tree:
    """Split whichever leaf gains most, until there are enough leaves.

    Let G and H be the sums of a leaf's gradients and hessians, with `l2` added to H. Adding v to
    its scores changes the loss by about G·v + H·v²/2. That is lowest at v = -G/H, where the loss
    has fallen by half of G²/H. For squared error, -G/H is just the mean residual.
    """

    def value(rows: NDArray) -> float:
        return -gradients[rows].sum() / (hessians[rows].sum() + settings.l2)

    def score(rows: NDArray) -> float:
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + settings.l2)

    def best_split(rows: NDArray) -> tuple[float, Split | None]:
        best_gain, best = 0.0, None
        for split in every_split(X[rows], min_rows=settings.min_rows):
            left = split.goes_left(X[rows])
            gain = score(rows[left]) + score(rows[~left]) - score(rows)
            if gain > best_gain + 1e-9:  # Of equal gains, the first wins.
                best_gain, best = gain, split
        return best_gain, best

    rows = np.arange(len(X))
    tree = Tree(Node(value(rows)), gains=[])
    leaves = [(*best_split(rows), tree.root, rows)]
    while len(leaves) < settings.max_leaves:
        gain, split, node, rows = leaves.pop(np.argmax([gain for gain, *_ in leaves]))
        if split is None:  # Even the best leaf has nothing to gain.
            break
        left = split.goes_left(X[rows])
        sides = rows[left], rows[~left]
        node.split, node.children = split, tuple(Node(value(side)) for side in sides)
        tree.gains.append(gain)
        for child, side in zip(node.children, sides, strict=True):
            leaves.append((*best_split(side), child, side))
    return tree


def boost(X: NDArray, Y: NDArray, weights: NDArray, settings: Settings) -> tuple[list, NDArray]:
    """The trees, one a round for each column of `Y`, and the raw scores that they add up to."""
    trees, raw = [], np.tile(start(settings.loss, Y, weights), (len(X), 1))
    for _ in range(settings.rounds):
        gradients, hessians = derivatives(settings.loss, raw, Y)
        for k in range(Y.shape[1]):
            tree = grow(X, weights * gradients[:, k], weights * hessians[:, k], settings)
            # A short step leaves room for later trees to correct this one's mistakes.
            raw[:, k] += settings.learning_rate * tree.predict(X)
            trees.append(tree)
    return trees, raw


if __name__ == "__main__":
    X = np.array([[2.0, 3], [10, 15], [4, 5], [8, 9], [3, 4]])
    Y = np.array([[0.0], [1], [0], [1], [0]])
    print("Targets:   ", Y[:, 0])
    for rounds in (0, 1, 2, 10, 100):
        _, raw = boost(X, Y, np.ones(5), Settings(rounds=rounds))
        print(f"{rounds:3} rounds:", raw[:, 0].round(4))
