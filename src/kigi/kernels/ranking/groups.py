"""Rows laid out group by group, for the kernels that rank them."""

from itertools import pairwise

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.ranking import lambdas
from kigi.kernels.runtime.jit import aligned_zeros
from kigi.kernels.runtime.lanes import WIDTH
from kigi.kernels.runtime.threads import run

MOST_RELEVANT = 30  # A row's gain is 2 ** relevance - 1.
_ROWS_PER_TASK = 1 << 13


class RankedGroups:
    """Only groups whose rows differ in relevance are kept: the others have no wrong order."""

    def __init__(self, groups: Array, relevance: Array) -> None:
        rows = np.argsort(groups, kind="stable")
        ordered, self.gains = groups[rows], np.exp2(relevance) - 1
        firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1])[: len(rows)])
        lowest, highest = (own.reduceat(relevance[rows], firsts) for own in (np.fmin, np.fmax))
        sizes, varies = np.diff(firsts, append=len(rows)), lowest < highest
        self.rows, self.sizes = rows[varies.repeat(sizes)], sizes[varies]
        self.starts = np.append(0, self.sizes.cumsum())
        self._discounts = 1 / np.log2(np.arange(self.sizes.max(initial=0)) + 2.0)
        self._ranked = self.rows.copy()
        self._ideals: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, values: Array) -> Array:
        """Each group's mean of a number for each row."""
        return np.add.reduceat(values[self.rows], self.starts[:-1]) / self.sizes

    def ndcg(self, scores: Array, places: int) -> Array:
        """Each group's, over its first `places`."""
        return self._dcg(scores, places) / self._ideal(places)

    def gradients(self, scores: Array, top: int, threads: int) -> Array:
        """The gradients and the hessians × rows."""
        scores, ideals = frozen(scores, np.float64), self._ideal(top)
        derivatives = np.zeros((2, len(scores)))
        ends = np.append(np.arange(0, len(self.rows), _ROWS_PER_TASK), len(self.rows))

        def work(span: tuple[int, int]) -> None:
            starts = self.starts[span[0] : span[1] + 1]
            self._rank(starts, scores)
            width = (np.diff(starts).max() // WIDTH + 1) * 2 * WIDTH  # Room for whole lanes.
            lambdas.lambda_gradients(
                starts, self._ranked, scores, self.gains, self._discounts, ideals[span[0] :], top,
                aligned_zeros((7, width + WIDTH), np.float32), derivatives,
            )  # fmt: skip

        run(work, list(pairwise(np.unique(self.starts.searchsorted(ends)).tolist())), threads)
        return derivatives

    def _ideal(self, places: int) -> Array:
        if places not in self._ideals:
            self._ideals[places] = self._dcg(self.gains, places)
        return self._ideals[places]

    def _dcg(self, scores: Array, places: int) -> Array:
        scores, totals = frozen(scores, np.float64), np.empty(len(self))
        self._rank(self.starts, scores)
        discounts = self._discounts[:places]
        lambdas.discounted_gains(self.starts, self._ranked, scores, self.gains, discounts, totals)
        return totals

    def _rank(self, starts: Array, scores: Array) -> None:
        room = np.empty(lambdas.MOST_INSERTED)
        lambdas.rank_small_groups(starts, scores, room, self._ranked)
        for group in np.flatnonzero(np.diff(starts) > lambdas.MOST_INSERTED).tolist():
            span = slice(*starts[group : group + 2])
            rows = self.rows[span]
            self._ranked[span] = rows[np.argsort(-scores[rows], kind="stable")]
