"""CART: try every yes-or-no question, keep the best, and do the same on each side.

`X` is a table of floats, where a category is a whole number and a missing value is NaN. `y` holds
each row's class or numeric target, and `weights` how much each row counts.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray


@dataclass
class Split:
    """A question about one column: is it at most `threshold`, or is it one of `categories`?"""

    column: int
    threshold: float = np.inf
    missing_goes_left: bool = False
    categories: tuple[float, ...] | None = None

    def goes_left(self, X: NDArray) -> NDArray:
        x = X[..., self.column]
        yes = x <= self.threshold if self.categories is None else np.isin(x, self.categories)
        return np.where(np.isnan(x), self.missing_goes_left, yes)


@dataclass
class Node:
    value: float  # What it predicts while it is a leaf.
    split: Split | None = None
    children: tuple["Node", ...] = ()  # Left, then right.

    def predict(self, row: NDArray) -> float:
        if self.split is None:
            return self.value
        left, right = self.children
        return (left if self.split.goes_left(row) else right).predict(row)


def best_guess(y: NDArray, weights: NDArray, criterion: str) -> float:
    """The one answer that suits these rows best: their mean, median or commonest class."""
    if criterion == "squared_error":
        return float(np.average(y, weights=weights))
    if criterion == "absolute_error":
        return float(min(np.unique(y), key=lambda guess: weights @ abs(y - guess)))
    return int(np.bincount(y, weights).argmax())


def cost(y: NDArray, weights: NDArray, criterion: str) -> float:
    """Weight × impurity: 0 if the rows all agree, and larger the more they are mixed."""
    if criterion in ("squared_error", "absolute_error"):
        errors = y - best_guess(y, weights, criterion)
        return weights @ (errors**2 if criterion == "squared_error" else abs(errors))
    shares = np.array([weights[y == label].sum() for label in np.unique(y)]) / weights.sum()
    gini = 1 - shares @ shares  # The chance that two rows drawn at random differ in class.
    entropy = -shares @ np.log2(shares)  # The bits that it takes to tell a row's class.
    return weights.sum() * (gini if criterion == "gini" else entropy)


def every_split(X: NDArray, categorical: Container[int] = (), min_rows: int = 1) -> Iterator[Split]:
    """Every question that leaves at least `min_rows` rows on each side."""
    for column, x in enumerate(X.T):
        values = np.unique(x[~np.isnan(x)]).tolist()
        # No rule says where a missing value belongs, so each question is tried both ways.
        sides = (False, True) if np.isnan(x).any() else (False,)
        if column in categorical:
            sizes = range(1, len(values) + 1)
            subsets = [subset for size in sizes for subset in combinations(values, size)]
            splits = [Split(column, np.inf, side, subset) for subset in subsets for side in sides]
        else:
            # All cuts between two neighbours part the rows alike, so 2, 3, 4, 8 needs only 2.5,
            # 3.5 and 6. A last cut, at infinity, parts the known values from the missing ones.
            cuts = [(low + high) / 2 for low, high in pairwise([*values, np.inf])]
            splits = [Split(column, cut, side) for cut in cuts for side in sides]
        yield from (s for s in splits if min_rows <= s.goes_left(X).sum() <= len(X) - min_rows)


def gain(left: NDArray, y: NDArray, weights: NDArray, criterion: str) -> float:
    """How far the cost falls when the rows marked in `left` are parted from the others."""
    after = sum(cost(y[side], weights[side], criterion) for side in (left, ~left))
    return cost(y, weights, criterion) - after


def grow(
    X: NDArray,
    y: NDArray,
    weights: NDArray,
    criterion: str = "gini",
    categorical: Container[int] = (),
    min_rows: int = 1,
) -> Node:
    """An unpruned CART tree. It is greedy: it takes the best split now, and never looks ahead."""
    node = Node(best_guess(y, weights, criterion))
    splits = list(every_split(X, categorical, min_rows))
    if len(set(y)) == 1 or not splits:  # Nothing is left to learn, or to ask.
        return node
    # Rounding lets equal gains tie, and the first of them wins.
    node.split = max(splits, key=lambda s: round(gain(s.goes_left(X), y, weights, criterion), 9))
    left = node.split.goes_left(X)
    node.children = tuple(
        grow(X[side], y[side], weights[side], criterion, categorical, min_rows)
        for side in (left, ~left)
    )
    return node


if __name__ == "__main__":
    X = np.array([[2.0, 3], [10, 15], [4, 5], [8, 9], [3, 4]])
    y, weights = np.array([0, 1, 0, 1, 0]), np.ones(5)
    print(f"Five rows of classes {y} have an entropy of {cost(y, weights, 'entropy') / 5:.4f}.")
    for split in every_split(X):
        bits = gain(split.goes_left(X), y, weights, "entropy") / 5
        print(f"  x{split.column} <= {split.threshold:<4g} gains {bits:.4f}")
    tree = grow(X, y, weights, "entropy")
    print("The tree predicts", [tree.predict(row) for row in X])
