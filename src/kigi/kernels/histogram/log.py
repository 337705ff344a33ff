"""The splits that were weighed as a tree grew, in real units, for the trace."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.bins import BinMapper
from kigi.kernels.histogram.layout import BINS
from kigi.kernels.histogram.splits import Search
from kigi.kernels.histogram.tree import SPLIT, GrowingTree

_MOST_LOGGED = 200_000  # Nodes × features. In a larger tree, nodes show only their winner.


class Child(NamedTuple):
    rows: int
    hessian_share: float
    merit: float
    value: float


class LoggedSplit(NamedTuple):
    column: int
    threshold: float
    categories: Array | None  # Those that go left.
    missing_left: bool | None  # None if no value was missing.
    gain: float
    children: tuple[Child, Child]


def with_log(search: Search, n_nodes: int) -> Search:
    shape = n_nodes, len(search.column_of) * (n_nodes * len(search.column_of) <= _MOST_LOGGED)
    splits, left = np.zeros(shape, SPLIT), np.zeros((*shape, BINS), np.uint8)
    return search._replace(logged_splits=splits, logged_left=left)


class TreeLog:
    def __init__(self, tree: GrowingTree, search: Search, mapper: BinMapper) -> None:
        self._mapper, self.is_weighted = mapper, bool(tree.units["is_weighted"])
        size = tree.status["n_nodes"]
        self.rules, self._units, self._l2 = tree.rules, tree.units.copy(), float(tree.status["l2"])
        self._l1 = float(tree.status["l1"])
        self._nodes, self._splits = tree.nodes[:size].copy(), tree.splits[:size].copy()
        self._goes_left, self._search = tree.goes_left[:size].copy(), search

    @property
    def steps(self) -> Array:
        """Newton's step of each node."""
        return self._nodes["value"]

    def made(self, node: int) -> LoggedSplit:
        return self._in_real_units(node, self._splits[node], self._goes_left[node])

    def rivals(self, node: int) -> list[LoggedSplit]:
        """Each feature's best split, the best first."""
        splits, left = self._search.logged_splits[node], self._search.logged_left[node]
        found = splits[splits["mass"] > 0]
        found = found[np.lexsort((self._search.column_of[found["feature"]], -found["gain"]))]
        return [self._in_real_units(node, split, left[split["feature"]]) for split in found]

    def _in_real_units(self, node: int, split: Any, goes_left: Array) -> LoggedSplit:
        own, scale, limit = self._nodes[node], self._units["gradient_scale"], self.rules["max_step"]
        unit, one_row = self._units["hessian_scale"] / scale, 1 << int(self._units["count_shift"])

        def child(gradient: int, mass: int) -> Child:
            rows, hessian = divmod(int(mass), one_row)
            pull = gradient - min(max(gradient, -self._l1), self._l1)
            value = min(max(-pull / (hessian + self._l2), own["low"]), own["high"])
            merit = -value * (2 * pull + (hessian + self._l2) * value) * unit / scale
            step = min(max(value * unit, -limit), limit)
            return Child(rows, float(hessian / (own["mass"] % one_row)), float(merit), float(step))

        feature, cut, has_missing, missing_left, gradient, mass, gain = split.item()
        children = child(gradient, mass), child(own["gradient"] - gradient, own["mass"] - mass)
        mapper, features = self._mapper, np.array([feature])
        return LoggedSplit(
            int(mapper.column_of[feature]),
            float(mapper.thresholds(features, np.array([cut]))[0]),
            None if cut else mapper.left_categories(features, goes_left)[1],
            bool(missing_left) if has_missing else None,
            float(gain * unit / scale),
            children,
        )
