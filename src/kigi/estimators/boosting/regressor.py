"""Boosted trees for regression."""

from typing import Annotated, Any

from kigi.arrays import Array
from kigi.estimators.boosting.base import Boosting
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import (
    NONE,
    check,
    number,
    one_of,
)
from kigi.estimators.supervised import (
    Regressor,
)
from kigi.learn.boosting.losses import (
    REGRESSION_LOSSES,
    Loss,
    check_counts,
    regression_loss,
)
from kigi.learn.training import TrainingSet
from kigi.model.serving.intervals import intervals


class GradientBoostingRegressor(Regressor, Boosting):
    """Boosted trees for regression, grown leaf by leaf on binned columns.

    Args:
        loss: "squared_error", "absolute_error", "huber", "quantile" or "poisson".
        quantile: The quantile to predict (0.5 if None), or for "huber" the share of the errors
            that count as squared (0.9 if None).
        target_transform: "log" learns the logarithm of the target, and None the target itself.
            "auto" lets held-out rows choose, under `n_estimators="auto"` and squared error.
            Predictions are in the target's own units either way.

    The other parameters are those of `GradientBoostingClassifier`.
    """

    loss: Annotated[str, one_of(*REGRESSION_LOSSES)] = "squared_error"
    quantile: Annotated[float | None, number(0, 1, "()") | NONE] = None
    target_transform: Annotated[str | None, one_of("auto", "log", None)] = "auto"

    @property
    def target_transform_(self) -> str | None:
        """It is "log" if `predict_raw` gives the logarithm of `predict`, and otherwise None."""
        return "log" if self._model.link == "exp" else None

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Array, Array]:
        """The lower and the upper bounds, between which about `coverage` of new targets fall.

        They come from the errors on held-out rows, and are wider for rows like the noisy ones.
        """
        check("coverage", coverage, number(0, 1, "()"))
        return intervals(self._model, X, coverage, self._threads, type(self).__name__)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        if self.loss == "poisson":
            for rows in filter(None, (data, given)):
                check_counts(rows.target, data.target_name or "y")
        return regression_loss(self.loss, self.quantile)
