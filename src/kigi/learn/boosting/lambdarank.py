"""LambdaMART's loss, which asks only that each group's rows be in the right order."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.ranking.groups import RankedGroups
from kigi.learn.boosting.losses import LEAST_HESSIAN, Loss
from kigi.learn.boosting.targets import LossTargets

# Only pairs with a row this high count, so time grows with a group's size, not its square.
_TOP = 30


class LambdaRank(Loss):
    """Its value is 1 - NDCG, which belongs to a group and not to a row."""

    name, is_pointwise, max_step = "lambdarank", False, 20.0

    def __init__(self, ndcg_at: int) -> None:
        self.ndcg_at = ndcg_at

    def start(self, targets: LossTargets) -> Array:
        self._layouts: dict[LossTargets, RankedGroups] = {}
        self._training = targets
        return np.zeros(1)

    def start_beside_offsets(self, targets: LossTargets) -> Array:
        return self.start(targets)

    def derivatives(self, raw: Array, target: Array, threads: int = 1) -> tuple[Array, Array]:
        rows, top = self._training.rows, max(_TOP, self.ndcg_at + 3)
        both = self._layout(self._training).gradients(raw[0, rows], top, threads)
        if both.shape[1] < len(target):  # The other rows are held out.
            own, both = both, np.zeros((2, len(target)))
            both[0, rows], both[1, rows] = own
        return both[:1], both[1:]

    def gradient(self, raw: Array, target: Array) -> Array:
        return self.derivatives(raw, target)[0]

    def mean_values(self, scores: Array, targets: LossTargets) -> list[float]:
        if not (groups := self._layout(targets)):
            return [0.0] * len(scores)
        weights = None if targets.weights is None else groups.means(targets.weights)
        each = [groups.ndcg(raw[0], self.ndcg_at) for raw in scores]
        return list(1 - np.average(each, axis=1, weights=weights))

    def min_hessian(self, start: Array) -> float:
        return LEAST_HESSIAN

    def _layout(self, targets: LossTargets) -> RankedGroups:
        if targets not in self._layouts:
            assert targets.groups is not None
            self._layouts[targets] = RankedGroups(targets.groups, targets.values)
        return self._layouts[targets]
