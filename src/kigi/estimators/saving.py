"""An estimator to and from the model file: its class, its parameters and its model."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from kigi.model.checks import check_model, require
from kigi.model.file import model_document, model_from, read_file, write_file
from kigi.model.model import Model
from kigi.table.atomic import PathLike

_SPLITTERS = "sklearn.model_selection"
_FORECASTER = "Forecaster"  # Its file holds forecasts in place of a model.


def save(estimator: Any, path: PathLike) -> None:
    write_file(path, estimator_document(estimator))


def load(path: PathLike) -> Any:
    """The estimator that `save` wrote. Opening a model file runs no code from it."""
    return read_file(path, estimator_from)


def estimator_document(estimator: Any) -> dict[str, Any]:
    package = import_module("kigi")
    # A user's subclass is saved as the kigi class that it extends.
    name = next(c.__name__ for c in type(estimator).__mro__ if c.__name__ in package.__all__)
    known = inspect.signature(getattr(package, name)).parameters
    parameters = {key: value for key, value in estimator.get_params(False).items() if key in known}
    header = {
        "kigi": package.__version__,
        "estimator": name,
        "parameters": {key: _plain(value) for key, value in parameters.items()},
    }
    if name == _FORECASTER:
        return {**header, "forecast": estimator._document()}
    fitted = {key: getattr(estimator, key) for key in estimator._saved if key in vars(estimator)}
    return {
        **header,
        "fitted": fitted,
        "file_habits": getattr(estimator, "file_habits_", None),
        "model": model_document(estimator._model),
    }


def estimator_from(document: Mapping[str, Any]) -> Any:
    package, name = import_module("kigi"), document["estimator"]
    has_trees = name in package.__all__ and hasattr(getattr(package, name), "_adopt")
    require(has_trees or name == _FORECASTER, "unknown estimator")
    parameters = {key: _restored(value) for key, value in document["parameters"].items()}
    estimator = getattr(package, name)(**parameters)
    try:
        estimator._check_parameters()
    except ValueError as error:
        raise ValueError(str(error)) from error
    if name == _FORECASTER:
        return estimator._restore(document["forecast"])
    for key, value in document["fitted"].items():
        require(key in estimator._saved, "unknown attribute")
        setattr(estimator, key, value)
    if habits := habits_from(document):
        estimator.file_habits_ = habits
    model = saved_model(document)
    is_classifier = hasattr(estimator, "predict_proba")
    require(is_classifier == (model.classes is not None), "the model does not suit its estimator")
    return estimator._adopt(model)


def saved_model(document: Mapping[str, Any]) -> Model:
    """Older files do not say whether the fit had weights, but `class_weight` gives it away."""
    check_model(model := model_from(document["model"]))
    if model.weighted is None and document["parameters"].get("class_weight") is not None:
        return replace(model, weighted=True)
    return model


def habits_from(document: Mapping[str, Any]) -> dict[str, Any]:
    """How the file that `kigi fit` read was written."""
    if habits := document.get("file_habits") or {}:
        words = [*habits["blank"], *(habits[key] for key in ("decimal", "dates", "separator"))]
        words += [habits.get("times"), *habits.get("header_units", {}).values()]
        require(all(isinstance(word, str | None) for word in words), "unknown file habits")
        units = habits.get("units", {}).values()
        require(all([*map(type, unit)] == [str, int, float] for unit in units), "unknown units")
    return habits


def _plain(value: Any) -> Any:
    """A parameter as JSON. What JSON cannot hold, such as a custom splitter, keeps its name."""
    if isinstance(value, str | int | float | np.generic | None):
        return value
    if isinstance(value, Mapping):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if type(value).__module__.startswith(_SPLITTERS):
        names = inspect.signature(type(value)).parameters
        settings = {**getattr(value, "cvargs", {}), **vars(value)}
        arguments = {name: _plain(settings[name]) for name in names if name in settings}
        return {"splitter": type(value).__name__, "arguments": arguments}
    if isinstance(value, np.random.RandomState):
        return None
    if hasattr(value, "__iter__") and not isinstance(value, Iterator):
        return [_plain(item) for item in value]
    return {"omitted": type(value).__name__}


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return [_restored(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return {key: _restored(item) for key, item in value["pairs"]}
    if "splitter" in value:
        splitter = getattr(import_module(_SPLITTERS), value["splitter"])
        require(hasattr(splitter, "get_n_splits"), "unknown splitter")
        return splitter(**{key: _restored(item) for key, item in value["arguments"].items()})
    return []  # No folds: the model predicts as ever, and a refit asks for `cv`.
