"""A loss for each of several outputs, as one loss."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from typing import Self

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss, Quantile
from kigi.learn.boosting.targets import LossTargets


class VectorLoss(Loss):
    """The mean of its `parts`, each in its own unit."""

    def __init__(self, parts: Sequence[Loss]) -> None:
        self.parts, self.n_outputs, self.units = list(parts), len(parts), np.ones(len(parts))
        self.name, self.link = parts[0].name, parts[0].link

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), parts=list(map(copy, self.parts)))
        return twin

    @property
    def trees_per_round(self) -> int:
        return 1

    @property
    def has_unit_hessian(self) -> bool:
        return self.parts[0].has_unit_hessian

    def start(self, targets: LossTargets) -> Array:
        pairs = zip(self.parts, self._by_output(targets), strict=True)
        return np.concatenate([part.start(own) for part, own in pairs])

    def value(self, raw: Array, target: Array) -> Array:
        shares = self.values(raw, target) / self.units[:, np.newaxis]
        return reduce(np.add, shares) / self.n_outputs  # In one order, however the rows lie.

    def values(self, raw: Array, target: Array) -> Array:
        """Each output's own loss."""
        return self._of_each("value", raw, target)

    def gradient(self, raw: Array, target: Array) -> Array:
        return self._of_each("gradient", raw, target)

    def hessian(self, raw: Array, target: Array) -> Array:
        return self._of_each("hessian", raw, target)

    def before_round(self, raw: Array, targets: LossTargets) -> None:
        for part, scores, own in zip(self.parts, raw, self._by_output(targets), strict=True):
            part.before_round(scores[np.newaxis], own)

    def _of_each(self, method: str, raw: Array, target: Array) -> Array:
        found = [getattr(part, method)(*own) for part, *own in self._each(raw, target)]
        return (found[0] if len(found) == 1 else np.array(found)).reshape(raw.shape)

    def _by_output(self, targets: LossTargets) -> list[LossTargets]:
        return targets.by_target if targets.values.ndim > 1 else [targets] * self.n_outputs

    def _each(self, raw: Array, target: Array) -> Iterable[tuple[Loss, Array, Array]]:
        targets = target.T if target.ndim > 1 else [target] * self.n_outputs
        return zip(self.parts, raw[:, np.newaxis], targets, strict=True)


class SeveralQuantiles(VectorLoss):
    def __init__(self, levels: Sequence[float]) -> None:
        super().__init__([Quantile(level) for level in levels])
        self.levels, self.quantiles = np.array(levels, float), tuple(map(float, levels))

    def values(self, raw: Array, target: Array) -> Array:
        errors = target - raw
        return errors * (self.levels[:, np.newaxis] - (errors < 0))


class SeveralTargets(VectorLoss):
    """A target's unit is the loss of its best constant, so each counts alike."""

    def __init__(self, loss: Loss, targets: LossTargets) -> None:
        super().__init__([copy(loss) for _ in targets.by_target])
        flat = self.start(targets)[:, np.newaxis].repeat(len(targets.values), axis=1)
        units = np.array(targets.means(self.values(flat, targets.values)))
        self.units = np.where(units > 0, units, 1.0)

    def before_round(self, raw: Array, targets: LossTargets) -> None:
        if self.name == "huber":
            super().before_round(raw, targets)

    def _each(self, raw: Array, target: Array) -> Iterable[tuple[Loss, Array, Array]]:
        """Only Huber's loss differs between targets. Any other takes them all as one long one."""
        if self.name == "huber":
            return super()._each(raw, target)
        return [(self.parts[0], raw.reshape(1, -1), target.T.ravel())]
