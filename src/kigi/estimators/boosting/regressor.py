"""Boosted trees for regression."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.base import Boosting
from kigi.estimators.boosting.offsets import ROUTED
from kigi.estimators.boosting.outputs import LEVELS, is_several, quantiles_loss, targets_loss
from kigi.estimators.boosting.settings import CUSTOM_LOSS
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import COLUMN, NONE, check, number, one_of, whole
from kigi.estimators.supervised import Regressor
from kigi.learn.boosting.custom import CustomLoss, LossFunction
from kigi.learn.boosting.losses import REGRESSION_LOSSES, Loss, Tweedie, regression_loss
from kigi.learn.offsets import screened_target
from kigi.learn.screening import Screened, screen
from kigi.learn.training import TrainingSet
from kigi.model.serving.intervals import intervals
from kigi.table.target import unwrapped


class GradientBoostingRegressor(Regressor, Boosting):
    """Boosted trees for regression, grown leaf by leaf on binned columns.

    Args:
        loss: "squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie",
            "gamma", or a function `(y, raw) -> (gradient, hessian)`.
        power: Of "tweedie": 1 is Poisson, 2 is gamma, and those between suit amounts with many
            zeros. None is 1.5.
        quantile: The quantile to predict (0.5 if None), or for "huber" the share of the errors
            that count as squared (0.9 if None). With an ascending list of quantiles, `predict`
            gives rows × quantiles, which never cross.
        exposure_column: A column of X, such as years insured, to which the prediction is
            proportional. It needs "poisson", "tweedie" or "gamma".
        target_transform: "log" learns the logarithm of the target, and None the target itself.
            "auto" lets held-out rows choose, under `n_estimators="auto"` and squared error.
            Predictions are in the target's own units either way.

    The other parameters are those of `GradientBoostingClassifier`, but for `class_weight` and
    `threshold`.
    """

    _takes_several_targets = True
    __metadata_request__score: ClassVar = ROUTED

    loss: Annotated[str | LossFunction, one_of(*REGRESSION_LOSSES) | CUSTOM_LOSS] = "squared_error"
    power: Annotated[float | None, number(1, 3, "[]") | whole(0, 3) | NONE] = None
    quantile: Annotated[float | Sequence[float] | None, number(0, 1, "()") | LEVELS | NONE] = None
    exposure_column: Annotated[str | int | None, COLUMN] = None
    target_transform: Annotated[str | None, one_of("auto", "log", None)] = "auto"

    @property
    def target_transform_(self) -> str | None:
        """It is "log" if `predict_raw` gives the logarithm of `predict`, and otherwise None."""
        return "log" if self._model.link == "exp" else None

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², averaged over several targets. Several quantiles average `d2_pinball_score`."""
        from sklearn.metrics import r2_score

        if (predicted := self._scored(X, offset)) is None:
            return super().score(X, y, sample_weight)
        return float(r2_score(unwrapped(y), predicted, sample_weight=sample_weight))

    @by_partition
    def predict_interval(
        self, X: Any, coverage: float = 0.9, offset: Any = None
    ) -> tuple[Array, Array]:
        """The lower and the upper bounds, between which about `coverage` of new targets fall.

        They come from the errors on held-out rows, and are wider for rows like the noisy ones.
        """
        check("coverage", coverage, number(0, 1, "()"))
        predicted = self.predict(X, offset) if self._has(offset) else None
        return intervals(self._model, X, coverage, self._threads, type(self).__name__, predicted)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        if is_several(self.quantile):
            return quantiles_loss(self, data)
        loss = self._loss_of_one(data, given)
        return targets_loss(self, loss, data) if data.target_names else loss

    def _loss_of_one(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        if isinstance(self.loss, str) and self.loss != "custom":
            level: Any = None if is_several(self.quantile) else self.quantile
            loss = regression_loss(self.loss, level, self.power)
        elif self.power is None:
            loss = CustomLoss(self.loss)
        else:
            raise InputError("losses.power_alone")
        for rows in filter(None, (data, given)):
            for own in rows.by_target():
                loss.check(own.target, own.target_name or data.target_name or "y")
        return loss

    def _screen_targets(self, data: TrainingSet) -> Screened:
        loss = self._loss_of_one(data, None)
        has_heavy_tail = isinstance(loss, Tweedie) and loss.power > 1
        return screen(data, screened_target(data, loss), has_heavy_tail)
