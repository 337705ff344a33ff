"""Early stopping for each target: a noisy one overfits long before a clean one is learned."""

from collections.abc import Callable
from dataclasses import replace
from statistics import geometric_mean
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.booster import Boosted
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.vector.booster import VectorBooster
from kigi.learn.vector.steps import TargetSteps
from kigi.model.forest import Forest

_LEAST_LOSS = 1e-12  # Of a constant's. One exact fit must not hide what the other targets gain.


class StoppingEachTarget(VectorBooster):
    """A target that has stopped takes no more steps, and later trees grow for the others.

    A round's held-out loss is the geometric mean of each target's least so far.
    """

    steps: TargetSteps

    def run(
        self, on_round: Callable[[int], Any], stopping: EarlyStopping, is_recorded: bool = False
    ) -> Boosted:
        count, settings = self.loss.n_outputs, self.settings
        self._done, self._best, self._least = 0, np.zeros(count, int), np.full(count, np.inf)
        self._best_raw = self.raw[:, self.held_out.rows].copy()
        self._ends = np.array(settings.target_rounds or [settings.rounds] * count)
        boosted = super().run(on_round, stopping, is_recorded)
        if not self.held_out.count:
            return boosted
        ends = np.minimum(self._ends, self._done)
        kept = np.minimum([*map(stopping.rounds_to_keep, self._best, ends)], boosted.rounds)
        return replace(
            boosted, held_out_raw=self._best_raw, target_rounds=tuple(kept.tolist()),
            trees=lambda share: _cut(boosted.trees(share), kept),
        )  # fmt: skip

    def _boost_some_rounds(self, first: int, end: int, is_recorded: bool) -> Array:
        self.steps.is_learning = first < self._ends
        return super()._boost_some_rounds(first, first + 1, is_recorded)

    def _held_out_losses(self, scores: Array) -> list[float]:
        (raw,), held_out, patience = scores, self.held_out, self.settings.patience
        if not held_out.count:
            return []
        losses = np.abs(held_out.means(self.loss.values(raw, held_out.values))) / self.loss.units
        better = losses < self._least
        self._best[better], self._least[better] = self._done, losses[better]
        self._best_raw[better], self._done = raw[better], self._done + 1
        self._ends = self._best + 1 + (patience or 0)
        return [geometric_mean((self._least + _LEAST_LOSS).tolist())]


def _cut(trees: Forest, rounds: Array) -> Forest:
    """Each target keeps the steps of its own number of rounds."""
    is_kept = (np.arange(len(trees))[:, np.newaxis] < rounds).repeat(trees.nodes, axis=0)
    values = np.where(is_kept.ravel(), trees.arrays["value"], 0.0)
    return replace(trees, arrays={**trees.arrays, "value": values})
