"""C4.5: a branch for each category, splits chosen by gain ratio, and rows that can be shared.

`X` is as in `cart`. `rows[i, k]` is how much of row i, of class k, has reached a node: at the root
that is `np.eye(n_classes)[y]`, times any weights. `c45_pruning` prunes the grown tree.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

EPS = 1e-6  # Sums of fractions are inexact, so numbers closer than this count as equal.


def bits(counts: NDArray) -> float:
    """Weight × entropy, from the weight of each class."""
    counts = counts[counts > 1e-12]
    return -counts @ np.log2(counts / counts.sum())


class Split:
    """A question, and how well it splits `rows`. With no threshold, each category has a branch."""

    def __init__(self, X: NDArray, rows: NDArray, column: int, threshold: float | None = None):
        self.column, self.threshold = column, threshold
        counts = [part.sum(axis=0) for part in self.known_parts(X, rows).values()]
        self.sizes = np.sum(counts, axis=1)
        self.gain = (bits(np.sum(counts, axis=0)) - sum(map(bits, counts))) / rows.sum()
        # Gain alone would favour a column of serial numbers, whose every branch is pure. So it is
        # divided by the split information: the entropy of the branches' sizes, missing rows too.
        self.information = bits(np.append(self.sizes, rows.sum() - self.sizes.sum())) / rows.sum()

    def branch_of(self, X: NDArray) -> NDArray:
        """The category, or 0 up to the threshold and 1 above it. A missing value stays NaN."""
        x = X[..., self.column]
        return x if self.threshold is None else np.where(np.isnan(x), x, x > self.threshold)

    def known_parts(self, X: NDArray, rows: NDArray) -> dict[float, NDArray]:
        branches = self.branch_of(X)
        return {b: rows * (branches == b)[:, None] for b in values_among(rows, branches)}

    def divide(self, X: NDArray, rows: NDArray) -> dict[float, NDArray]:
        """A branch with 3/4 of the known rows also gets 3/4 of each row whose value is missing."""
        parts, missing = self.known_parts(X, rows), rows * np.isnan(X[:, [self.column]])
        known = sum(part.sum() for part in parts.values())
        return {branch: part + missing * part.sum() / known for branch, part in parts.items()}


@dataclass
class Node:
    counts: NDArray  # The weight of each class.
    split: Split | None = None
    children: dict[float, "Node"] = field(default_factory=dict)

    def predict_proba(self, row: NDArray) -> NDArray:
        if self.split is not None:
            branch = float(self.split.branch_of(row))
            if branch in self.children:
                return self.children[branch].predict_proba(row)
            if np.isnan(branch):  # Ask every branch, and trust each by its size.
                votes = [c.counts.sum() * c.predict_proba(row) for c in self.children.values()]
                return np.sum(votes, axis=0) / self.counts.sum()
        return self.counts / self.counts.sum()


def values_among(rows: NDArray, x: NDArray) -> NDArray:
    return np.unique(x[rows.any(axis=1) & ~np.isnan(x)])


def best_split(X: NDArray, rows: NDArray, column: int, is_text: bool, least: float) -> Split | None:
    """One column's candidate. At least two of its branches must weigh `least`."""
    x, values = X[:, column], values_among(rows, X[:, column])
    if is_text and len(values) > 1:
        split = Split(X, rows, column)
        return split if (split.sizes > least - EPS).sum() >= 2 else None
    # A threshold is a value from the table: the last one before the midpoint of two neighbours.
    cuts = [Split(X, rows, column, x[x <= (a + b) / 2].max()) for a, b in pairwise(values)]
    least = max(least, min(25, 0.1 * rows[~np.isnan(x)].sum() / rows.shape[1]))  # No slivers.
    cuts = [cut for cut in cuts if cut.sizes.min() > least - EPS]
    if not cuts:
        return None
    best = max(cuts, key=lambda cut: round(cut.gain / EPS))
    best.gain -= np.log2(len(cuts)) / rows.sum()  # The best of many tries owes something to luck.
    return best if best.gain > EPS else None


def grow(X: NDArray, rows: NDArray, categorical: Collection[int] = (), min_rows: float = 2) -> Node:
    """An unpruned C4.5 tree. `categorical` lists the columns that hold categories."""
    columns = range(X.shape[1])
    # A column of very many categories has a high gain by chance, so it does not set the bar.
    crowded = {c for c in categorical if len(values_among(rows, X[:, c])) >= 0.3 * rows.sum() - EPS}

    def subtree(rows: NDArray) -> Node:
        counts = rows.sum(axis=0)
        if counts.sum() < 2 * min_rows - EPS or counts.sum() - counts.max() < EPS:
            return Node(counts)  # Too small to split, or pure.
        splits = [s for c in columns if (s := best_split(X, rows, c, c in categorical, min_rows))]
        gains = [s.gain for s in splits if s.column not in crowded or len(crowded) == len(columns)]
        # A lopsided split can have a high ratio and gain little, so it must reach the mean gain.
        bar = np.mean(gains) - 1e-3 if gains else np.inf
        good = [s for s in splits if s.gain >= bar and s.gain / s.information > EPS]
        if not good:
            return Node(counts)
        best = max(good, key=lambda s: round(s.gain / s.information / EPS))
        return Node(counts, best, {b: subtree(part) for b, part in best.divide(X, rows).items()})

    return subtree(rows)


if __name__ == "__main__":
    X = np.array([[0.0, 0], [0, 0], [1, 0], [1, 0], [2, 1], [2, 1], [3, 1], [3, 1]])
    rows = np.eye(2)[[0, 0, 0, 0, 1, 1, 1, 1]]
    for split in (Split(X, rows, 0), Split(X, rows, 1)):
        ratio = split.gain / split.information
        print(f"x{split.column}: {len(split.sizes)} branches, gain {split.gain}, ratio {ratio}")
    tree = grow(X, rows, categorical=[0, 1])
    print("A row that lacks x1 goes both ways:", tree.predict_proba(np.array([0, np.nan])))
