"""A booster with vector leaves: each round adds one tree, which serves every output."""

from typing import Any

from kigi.kernels.vector.grower import VectorGrower
from kigi.learn.boosting.booster import Booster
from kigi.learn.boosting.losses import Loss
from kigi.learn.vector.losses import SeveralQuantiles, VectorLoss
from kigi.learn.vector.steps import QuantileSteps, TargetSteps


class VectorBooster(Booster):
    _grower_type = VectorGrower
    grower: VectorGrower
    loss: VectorLoss

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        kind = QuantileSteps if isinstance(self.loss, SeveralQuantiles) else TargetSteps
        self.steps = kind(self.data, self.training, self.loss, self.settings)

    def boost_one_round(self, number: int, n_logged: int = 0) -> None:
        (tree,), grower, raw = self._trees_of(number, number + 1), self.grower, self.raw
        self.loss.before_round(raw, self.training)
        grower.grow_tree(tree, 0.0, self.steps.projection(raw, tree), is_logged=tree < n_logged)
        grower.add_values(self.steps.values(raw, grower, grower.find_leaves()))

    def _record_round(self, number: int) -> None:
        super()._record_round(number)
        self.records[-1].mixture = self.steps.mixture


def booster_type(loss: Loss) -> type[Booster]:
    return VectorBooster if isinstance(loss, VectorLoss) else Booster
