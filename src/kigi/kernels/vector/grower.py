"""A grower whose trees hold a value for every output in each node."""

from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram import grow
from kigi.kernels.histogram.bins import BinMapper, Bins
from kigi.kernels.histogram.finished import Grown, take_out
from kigi.kernels.histogram.grower import Grower, Problem
from kigi.kernels.vector.nodes import fill_inner_nodes, restore_order
from kigi.kernels.vector.sums import add_steps


class VectorGrower(Grower):
    """After `grow_tree`, `find_leaves` tells where each row went, and `add_values` ends the tree.

    The histogram kernels know of one score a row. They are given each node's number to add to it.
    """

    def __init__(
        self, mapper: BinMapper, bins: Bins, problem: Problem, rules: Any, *others: Any
    ) -> None:
        self._raw, self._held_out, self._rate = problem.raw, problem.held_out, float(rules["rate"])
        self._leaves, rules["rate"] = np.zeros((1, bins.n_rows)), 1.0
        scalar = problem._replace(raw=self._leaves, target=self._leaves[0], held_out=slice(0))
        super().__init__(mapper, bins, scalar, rules, *others)
        kept = self.state.finished.nodes.dtype
        self._fields = [name for name in kept.names or () if name != "value"]
        vector = ("value", np.float64, (len(self._raw),))
        self._kept = np.dtype([*((name, kept[name]) for name in self._fields), vector])

    @property
    def nodes(self) -> Array:
        return self.state.tree.nodes[: self.state.tree.status["n_nodes"]]

    @property
    def words(self) -> Array:
        """They are 0 for the rows that the tree did not grow on."""
        return self.state.gradients.words[-1]

    @property
    def key(self) -> int:
        return int(self.state.tree.status["key"])

    def find_leaves(self) -> Array:
        nodes, self._leaves[:] = self.nodes, 0
        nodes["value"] = np.arange(len(nodes))
        self._call(self.state, grow.UPDATE)
        self._take_out()
        return self._leaves[0]

    def add_values(self, values: Array) -> None:
        """`values` are outputs × nodes, and need be right only for the leaves."""
        tree, values = self.state.tree, np.ascontiguousarray(values)
        fill_inner_nodes(tree.nodes, values)
        if tree.rules["constrained"]:
            signs = tree.signs[tree.splits["feature"]]
            restore_order(tree.nodes, signs, np.empty((2, len(signs))), values)
        nodes = np.empty(values.shape[1], self._kept)
        nodes[self._fields], nodes["value"] = self._scalar.nodes[self._fields], values.T
        self._add(Grown(nodes, self._scalar.goes_left))

    def replay(self, grown: Grown, output: int) -> None:
        nodes = np.empty(len(grown.nodes), self.state.finished.nodes.dtype)
        nodes[self._fields], nodes["value"] = grown.nodes[self._fields], np.arange(len(nodes))
        self._leaves[:] = 0
        super().replay(Grown(nodes, grown.goes_left), 0)
        self._add(grown)

    def _add(self, grown: Grown) -> None:
        steps = np.ascontiguousarray(self._rate * grown.nodes["value"].T)
        add_steps(self._raw, self._leaves[0], steps)
        self.grown.append(grown)
        self._scores.append(self._raw[:, self._held_out].copy())

    def _take_out(self) -> None:
        self._scalar, _ = take_out(self.state.finished)
