"""Predictions beside the truth, which is all that a measure needs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.ranking import Ranking, ranking_of
from kigi.model.model import Model
from kigi.model.outputs import leading_output

# What is known of the rows: held out by the caller's validation, or on the caller's word; the
# training rows, by the model's fingerprint; or nothing.
Origin: TypeAlias = Literal["validation", "held_out", "training", "unknown"]

RARE = 0.25  # Below this share, always naming another class already scores a high accuracy.


class Intervals(NamedTuple):
    level: float
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Classes are positions in `classes`: the model's, and then any that only these rows have."""

    origin: Origin
    actual: Array | None
    predicted: Array
    outputs: Array | None = None  # Rows × the model's class probabilities, or its one score.
    weights: Array | None = None
    classes: list[str] | None = None
    positive: int | None = None  # The class to find. None is the second of two, and none of more.
    baseline: Array | None = None  # Predictions without a model. None takes these rows' own best.
    intervals: Intervals | None = None
    groups: Array | None = None  # Whole numbers. Rows that share one are not independent.
    # If `outputs` and `baseline` are rows × quantiles, their levels. `predicted` is the middle one.
    quantiles: tuple[float, ...] = ()
    offsets: Array | None = None  # Rows × outputs, which the predictions include.
    ndcg_at: int | None = None  # If set, `predicted` only orders the rows of each of `groups`.

    def by_target(self, model: Model) -> list["ScoredRows"]:
        """From what `model` predicts, which may be rows × outputs, to what measures take."""
        if model.quantiles:
            middle, levels = self.predicted[:, leading_output(model)], model.quantiles
            return [replace(self, predicted=middle, outputs=self.predicted, quantiles=levels)]
        return [self._of_target(k) for k in range(len(model.targets))] or [self]

    def _of_target(self, k: int) -> "ScoredRows":
        actual, baseline = (
            None if own is None else own[:, k] for own in (self.actual, self.baseline)
        )
        outputs = self.predicted[:, [k]]
        return replace(
            self, actual=actual, predicted=outputs[:, 0], outputs=outputs, baseline=baseline
        )

    @cached_property
    def row_weights(self) -> Array:
        return np.ones(len(self.predicted)) if self.weights is None else self.weights

    @property
    def positive_index(self) -> int | None:
        """The class that precision, recall and the ranking are about."""
        if self.classes is None or self.positive is not None:
            return self.positive
        count = len(self.classes) if self.outputs is None else self.outputs.shape[1]
        return 1 if count == 2 else None

    @cached_property
    def class_shares(self) -> Array:
        assert self.actual is not None
        totals = np.bincount(self.actual, self.row_weights, len(self.classes or ()))
        return totals / totals.sum()

    @property
    def has_rare_class(self) -> bool:
        shares = self.class_shares
        if self.positive_index is not None:
            return bool(min(shares[self.positive_index], 1 - shares[self.positive_index]) < RARE)
        return bool(shares.max() > 1 - RARE)

    @cached_property
    def ranking(self) -> Ranking | None:
        """By the positive class's probability. None unless that class and another both occur."""
        if (
            self.actual is None
            or self.outputs is None
            or (positive_index := self.positive_index) is None
        ):
            return None
        if not 0 < self.class_shares[positive_index] < 1:
            return None
        return ranking_of(
            self.outputs[:, positive_index], self.actual == positive_index, self.row_weights
        )
