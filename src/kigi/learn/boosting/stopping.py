"""When a booster has had rounds enough."""

from kigi.arrays import Array
from kigi.learn.boosting.losses import LogLoss, Loss
from kigi.learn.boosting.targets import LossTargets

_TOLERANCE = 1e-7  # Of the first held-out loss. Without it an exact fit would never stop.
# A class is open to luck with at most this many held-out rows, and this share of them.
_HANDFUL, _RARE, _CHANCE_PER_ROW = 7, 0.02, 0.35


class EarlyStopping:
    """Keep the rounds up to the one with the lowest held-out loss."""

    def is_better(self, raw: Array, losses: list[float], done: int, best: int) -> bool:
        """Whether round `done`, which left the held-out rows these scores, beats round `best`."""
        return losses[done] < self.loss_to_beat(losses, best)

    def loss_to_beat(self, losses: list[float], best: int) -> float:
        return losses[best] - _TOLERANCE * losses[0]

    def rounds_to_keep(self, best: int, done: int) -> int:
        return best + 1


def chance_gain(loss: Loss, held_out: LossTargets) -> float:
    """The share of a constant's loss on these rows that chance alone may well save.

    A few rows of a rare class carry nearly all the loss, and some model will happen to suit them.
    """
    if not isinstance(loss, LogLoss):
        return 0.0
    counts = held_out.class_totals(loss.n_classes, is_weighted=False)
    rare = max(1, int(counts.sum() - counts.max()))
    return _CHANCE_PER_ROW / rare if rare <= min(_HANDFUL, _RARE * counts.sum()) else 0.0
