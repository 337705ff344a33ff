"""How far a compressed model may stray from the grown one, as a share of the loss on new rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr, rel_entr

from kigi.arrays import Array
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predict import linked

# Where the last of the gap takes very many leaves to close, more of it may stay.
_LEAST_SHARE, _SHARE_PER_LEAF, _MOST_SHARE = 0.002, 6e-7, 0.03
_MOST_PER_SIGNAL = 3.0  # A loss that is nearly all noise would hide the loss of the whole signal.
_MOST_PER_MEDIAN = 10.0  # Nor may a few huge errors excuse a worse fit of all other rows.
_ALLOWANCE_FOR_TRAINING_ROWS = 3.0  # The grown model has learned some of their noise.


def can_be_judged(model: Model, data: TrainingSet) -> bool:
    """Whether it is known what a change in the scores does to the loss."""
    is_own_loss = model.curve is not None and (
        model.classes is not None or model.curve.metric != "custom"
    )
    return is_own_loss and not (model.output_names or model.ndcg_at) and data.offsets is None


@dataclass(frozen=True, eq=False)
class Tolerance:
    model: Model  # For its link.
    loss: float  # In the units of `_gaps`.

    @classmethod
    def of(cls, model: Model, rows: TrainingSet, raw: Array) -> "Tolerance":
        """`raw` has the grown model's scores of the rows."""
        assert model.curve is not None
        own = cls(
            replace(model, trees=Forest.of([])), float(model.curve.held_out[model.curve.chosen])
        )
        predicted = linked(model, raw)
        if model.classes is not None:
            entropy = np.average(entr(predicted).sum(axis=1), weights=rows.weights)
            signal = entr(np.average(predicted, 0, rows.weights)).sum() - entropy
            return replace(own, loss=min(max(own.loss, entropy), _MOST_PER_SIGNAL * signal))
        mean = np.average(predicted, 0, rows.weights)
        flat = np.broadcast_to(np.log(mean) if model.link == "exp" else mean, raw.shape)
        signal = np.average(own._gaps(raw, flat), weights=rows.weights)
        errors = np.square(rows.target - predicted[:, 0])
        errors /= predicted[:, 0] if model.link == "exp" else 1
        if model.curve.metric == "squared_error":
            noise = own.loss
        elif model.curve.metric == "squared_error_of_log":
            noise = own.loss * mean.item()
        else:  # Errors on training rows are too small, which errs on the safe side.
            noise = np.average(errors, weights=rows.weights)
        most = _MOST_PER_MEDIAN**2 * np.median(errors)
        return replace(own, loss=min(noise, most, _MOST_PER_SIGNAL * signal))

    def gap(self, grown_raw: Array, raw: Array, weights: Array) -> float:
        return float(np.average(self._gaps(grown_raw, raw), weights=weights))

    def holds_on(self, data: TrainingSet, grown_raw: Array, raw: Array, leaves: int) -> bool:
        gap = data.comm.mean(self._gaps(grown_raw, raw), data.weights)
        return gap <= _ALLOWANCE_FOR_TRAINING_ROWS * self.allowed(leaves)

    def allowed(self, leaves: float) -> float:
        share = _LEAST_SHARE + _SHARE_PER_LEAF * leaves / math.sqrt(self.model.n_outputs)
        return max(self.loss, 1e-300) * min(share, _MOST_SHARE)

    def _gaps(self, grown_raw: Array, raw: Array) -> Array:
        """For each row, the rise in its expected loss if the grown model is right.

        That of a quantity is halved, since its loss is the root of the mean.
        """
        model = self.model
        if model.classes is not None:
            return rel_entr(linked(model, grown_raw), linked(model, raw).clip(1e-300)).sum(axis=1)
        halves = np.square(raw - grown_raw)[:, 0] / 2
        return halves * np.exp(grown_raw[:, 0]) if model.link == "exp" else halves
