"""When a member of the default ensemble stops: it counts only gains that are worth their trees."""

import numpy as np

from kigi.learn.boosting.booster import Booster
from kigi.learn.boosting.losses import LogLoss
from kigi.learn.boosting.stopping import EarlyStopping, chance_gain

_WORTH_KEEPING = 3e-4  # A share of the best loss so far. Smaller gains only add trees.
# A gain that nobody would notice, beside a constant's loss. Classes that can be told apart would
# be told ever more surely, without end.
_NEGLIGIBLE, _NEGLIGIBLE_FOR_CLASSES = 1e-6, 3e-4
# Averaging evens out what members overfit, so each keeps this many times its own best rounds.
_OVERRUN = 1.4  # Classes gain nothing from it.


class MemberStopping(EarlyStopping):
    def __init__(self, booster: Booster) -> None:
        loss, held_out = booster.loss, booster.held_out
        has_classes = isinstance(loss, LogLoss)
        self._overrun = 1.0 if has_classes else _OVERRUN
        self._keeps_all = not loss.is_pointwise  # A fold's best NDCG says little of when to stop.
        self._negligible, self._ceiling = 0.0, np.inf
        if held_out.count:
            flat = booster.constant[:, np.newaxis].repeat(len(held_out.values), axis=1)
            [plain] = loss.mean_values(held_out.with_offsets(flat)[np.newaxis], held_out)
            self._negligible = plain * (_NEGLIGIBLE_FOR_CLASSES if has_classes else _NEGLIGIBLE)
            if chance := chance_gain(loss, held_out):
                self._ceiling = (1 - chance) * plain

    def loss_to_beat(self, losses: list[float], best: int) -> float:
        least_gain = max(self._negligible, _WORTH_KEEPING * losses[best])
        return min(self._ceiling, losses[best] - least_gain)

    def rounds_to_keep(self, best: int, done: int) -> int:
        return done if self._keeps_all else min(done, int((best + 1) * self._overrun))
