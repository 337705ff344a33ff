"""What a fitted booster knows of its rounds: the predictions and the held-out scores after each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.fitted import Fitted
from kigi.model.serving.predictor import Finish
from kigi.model.serving.staged import round_ends, staged_scores
from kigi.table.inputs import is_dask


class Stages(Fitted):
    """What every fitted booster knows of its rounds."""

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model holds, those of all its boosters together."""
        return len(round_ends(self._model))

    @property
    def validation_loss_(self) -> Array:
        """The first booster's held-out loss after each round; empty if no rows were held out."""
        curve = self._model.curve
        return np.empty(0) if curve is None else curve.held_out

    @property
    def eval_scores_(self) -> Array:
        """Evaluation sets × rounds: the loss, or the score that `scoring` names."""
        if (curve := self._model.curve) is None:
            return np.empty((0, 0))
        return curve.held_out[np.newaxis] if curve.scores is None else curve.scores

    @property
    def validation_score_(self) -> Array:
        """The score that decided when to stop, after each round. A loss is negated."""
        curve = self._model.curve
        return self.eval_scores_[-1] if curve and curve.scoring else -self.validation_loss_

    def _staged(self, X: Any, finish: Finish) -> Iterator[Array]:
        if is_dask(X):
            raise InputError("training.staged_on_cluster")
        model = self._model
        if model.additive is not None and model.additive.is_merged:
            raise InputError("additive.no_rounds")
        return (finish(model, raw) for raw in staged_scores(model, self._encode(X), self._threads))
