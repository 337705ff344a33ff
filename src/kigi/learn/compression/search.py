"""Which splits stay. Each must gain its price, which is lowered until the trees are good enough."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.kernels.compression.backfit import Backfit, backfit
from kigi.kernels.runtime.threads import blocks, run

_FIRST_PRICE = 3e-4  # As a share of what is to be explained.
_STEEPEST_FALL, _MOST_PRICES = 0.25, 20
_ELASTICITY = 1.3  # The price goes about as one over this power of the leaves.
_SHARE_TRIED, _LEAST_TRIED = 0.25, 100  # Of the trees, at each price.
_REFITS = 3
_L2 = 20.0  # In rows.
# In splits. Finding a row's leaf, and ranking its value in a column, slow prediction much more.
_PRICE_OF_TREE, _PRICE_OF_COLUMN = 4.0, 10.0
_ROOM = "copies", "sums", "children", "best", "bounds"
_STEPS_PER_CALL = 1 << 25  # Trees × rows, after which Ctrl-C is heard.


class Search:
    """The first `n_rows` are fitted, and the others judge. `columns` has each split's."""

    def __init__(
        self, fit: Backfit, n_rows: int, columns: Array, random: np.random.RandomState, threads: int
    ) -> None:
        self.fit, self.n_rows, self.columns, self.random = fit, n_rows, columns, random
        self.shift = np.zeros(len(fit.weights))  # For the starting score.
        self._of_tree, self._of_column = _PRICE_OF_TREE, _PRICE_OF_COLUMN
        self._order, self._tried = random.permutation(len(fit.trees)), 0
        # No tree of one output touches another's residuals, so threads can share the outputs.
        count = min(threads, len(np.unique(fit.trees["output"])))
        self._own = [
            fit._replace(**{n: getattr(fit, n).copy() for n in _ROOM}) for _ in range(count)
        ]
        self._centre()
        self.price = _FIRST_PRICE * self._squares(slice(n_rows)).sum()

    @property
    def leaves(self) -> int:
        return int(self.fit.leaves.sum())

    def errors(self) -> Array:
        """On the judging rows, as outputs × rows."""
        return self._unweighted(slice(self.n_rows, None))

    def prices(self) -> Iterator[float]:
        """Settle the trees at each price in turn. The caller changes it with `aim_at`."""
        for _ in range(_MOST_PRICES):
            self._settle()
            yield self.price

    def aim_at(self, growth: float) -> None:
        """Set the price that should multiply the leaves by about so much."""
        self.price *= float(np.clip(growth**-_ELASTICITY, _STEEPEST_FALL, 1 / _STEEPEST_FALL))

    def fill(self, most_leaves: int) -> None:
        """End with nearly so many leaves, and never more."""
        self._of_tree, self._of_column, times_near = 1.0, 0.0, 0  # Only leaves count.
        for _ in self.prices():
            self.aim_at(growth := max(0.5, most_leaves) / max(0.5, self.leaves))
            if (times_near := times_near + (growth < 1.3)) > _REFITS:
                break
        while (excess := self.leaves / (most_leaves or 0.5)) > 1:
            self.price = max(self.price * (0.02 + min(excess, 2)), 1e-30)
            self._visit(np.flatnonzero(self.fit.leaves))

    def polish(self) -> None:
        """Refit the leaves that there are."""
        self.fit.prices[:], self.price = np.where(self.fit.is_kept, 0, np.inf), 0.0
        for _ in range(_REFITS):
            self._backfit(np.flatnonzero(self.fit.leaves))

    def _settle(self) -> None:
        n_trees = len(self._order)
        count = min(n_trees, max(_LEAST_TRIED, int(_SHARE_TRIED * n_trees)))
        self._visit(self._order.take(self._tried + np.arange(count), mode="wrap"))
        self._tried += count
        for _ in range(_REFITS):
            self._visit(np.flatnonzero(self.fit.leaves))

    def _visit(self, trees: Array) -> None:
        uses = np.bincount(self.columns, self.fit.is_kept)
        self.fit.prices[:] = (self.price * (1 + self._of_column / (1 + uses)))[self.columns]
        self._backfit(trees)

    def _backfit(self, trees: Array) -> None:
        trees, count = self.random.permutation(trees), len(self._own)

        def refit(some: Array, thread: int) -> None:
            own = some[self.fit.trees["output"][some] % count == thread]
            backfit(self._own[thread], own, self.n_rows, _L2, self._of_tree * self.price)

        steps = self.fit.slots.shape[1] * len(self.fit.sums)
        for start, stop in blocks(len(trees), 1 + _STEPS_PER_CALL // steps):
            run(partial(refit, trees[start:stop]), range(count), count)
        self._centre()

    def _centre(self) -> None:
        residuals, weights, fitted = self.fit.residuals, self.fit.weights, slice(self.n_rows)
        means = residuals[:, fitted].sum(axis=1) / weights[:, fitted].sum(axis=1)
        residuals -= weights * means[:, np.newaxis]
        self.shift += means

    def _unweighted(self, rows: slice) -> Array:
        return self.fit.residuals[:, rows] / self.fit.weights[:, rows]

    def _squares(self, rows: slice) -> Array:
        return self.fit.residuals[:, rows] * self._unweighted(rows)
