"""Linear starts for several outputs, put together from those of one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss, Quantile
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.linear.start import LinearStarts, Start, blended
from kigi.learn.training import TrainingSet
from kigi.learn.vector.losses import SeveralQuantiles, VectorLoss


def starts_for(
    make: Callable[..., LinearStarts], data: TrainingSet, given: TrainingSet | None, loss: Loss
) -> LinearStarts:
    """`make(data, given, loss=)` gives the starts of a loss that has no vector leaves."""
    if isinstance(loss, SeveralQuantiles):
        return _QuantileStarts([make(data, given, loss=Quantile())])
    if not isinstance(loss, VectorLoss):
        return make(data, given, loss=loss)
    judges = given.by_target() if given else [None] * loss.n_outputs
    each = zip(data.by_target(), judges, loss.parts, strict=True)
    return _TargetStarts([make(rows, judge, loss=part) for rows, judge, part in each])


class _Stacked(Start):
    parts: list[Start | None]


class _TargetStarts(LinearStarts):
    """Each target has its own terms and penalty, or starts from a constant."""

    def __init__(self, parts: list[LinearStarts]) -> None:
        vars(self).update(vars(parts[0]))
        self._starts = parts
        for part in parts:  # Each keeps its own sample in memory.
            part.read_at_most(part.most_rows // len(parts))

    def fit(
        self, training: Array | slice, held_out: Array | slice, loss: Loss, share: float,
        is_required: bool, like: Start | None = None,
    ) -> Start | None:  # fmt: skip
        assert isinstance(loss, VectorLoss)
        starts, bases, terms = [], [], []
        for output, (part, own) in enumerate(zip(self._starts, loss.parts, strict=True)):
            earlier = like.parts[output] if isinstance(like, _Stacked) else None
            is_wanted, data = like is None or earlier is not None, part.data
            start = is_wanted and part.fit(training, held_out, own, share, is_required, earlier)
            starts.append(start or None)
            if not start:
                bases.append(own.start(LossTargets(data.target, data.weights, data.comm, training)))
                continue
            slopes = start.term.coefficients * (np.arange(loss.n_outputs) == output)
            gain = start.term.gain / (loss.units[output] * loss.n_outputs)
            terms.append((1.0, replace(start.term, coefficients=slopes, gain=gain)))
            bases.append(start.base)
        if (term := blended(terms)) is None:
            return None
        stacked = _Stacked(np.concatenate(bases), term, np.empty(0))
        stacked.parts = starts
        return stacked


class _QuantileStarts(_TargetStarts):
    """All quantiles take the median's slopes, and lie as far apart as its residuals do."""

    def fit(
        self, training: Array | slice, held_out: Array | slice, loss: Loss, share: float,
        is_required: bool, like: Start | None = None,
    ) -> Start | None:  # fmt: skip
        median = self._starts[0].fit(training, held_out, Quantile(), share, is_required, like)
        if median is None:
            return None
        data, slopes = self.data, median.term.coefficients.repeat(loss.n_outputs, axis=1)
        residuals = data.target - median.scores(data.table)[0]
        base = median.base + loss.start(LossTargets(residuals, data.weights, data.comm, training))
        return Start(base, replace(median.term, coefficients=slopes), median.penalty)
