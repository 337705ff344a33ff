"""The kigi estimator that can go on boosting a converted model."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from kigi.errors import InputError
from kigi.estimators.other_libraries.names import LOSSES, RANKING, key_of
from kigi.model.model import Model


def booster_like(model: Model, given: Mapping[str, Any]) -> Any:
    """An unfitted one, with the model's own loss unless `given` has another."""
    if model.objective is None:
        raise InputError("training.not_boosted")
    name, parameter = model.objective
    kind = "Regressor" if model.classes is None else "Classifier"
    loss, own = name if name in LOSSES else key_of(LOSSES, name), dict[str, Any]()
    if name in RANKING.split():
        kind = "Ranker"
    elif "loss" not in given:
        if loss is None:
            raise InputError("training.unknown_objective", objective=name)
        own["loss"] = loss
        if model.quantiles or parameter is not None:
            own["power" if loss == "tweedie" else "quantile"] = list(model.quantiles) or parameter
    booster = getattr(import_module("kigi"), f"GradientBoosting{kind}")(**own)
    return booster.set_params(**given)
