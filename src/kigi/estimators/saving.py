"""An estimator to and from the model file, alone or inside a pickle."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar, Self, cast

import numpy as np

from kigi.model.checks import check_model, require
from kigi.model.file import from_bytes, model_from, read_file, to_bytes, write_file
from kigi.model.model import Model
from kigi.table.atomic import PathLike

_SPLITTERS = "sklearn.model_selection"
_PICKLED_FILE = "_model_file"


class Saveable:
    """An estimator that has a model file. Its pickle holds the same file, beside its attributes."""

    _fitted_as: ClassVar[str]  # The attribute that the file stands for in a pickle.

    def __init_subclass__(cls, **options: Any) -> None:
        """A pickle names a class by its module, and only the public one is sure to stay."""
        super().__init_subclass__(**options)
        if cls.__module__.startswith("kigi.") and cls.__name__ in import_module("kigi").__all__:
            cls.__module__ = "kigi"

    def save(self, path: PathLike) -> None:
        """Write the model file, which `kigi.load` reads. An existing file is replaced whole."""
        write_file(path, estimator_document(self))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(cast(dict, super().__getstate__()))
        # A subclass that restores its own state might not unpack the file.
        if self._fitted_as in state and type(self).__setstate__ is Saveable.__setstate__:
            with suppress(TypeError, AttributeError):  # What no file can hold is pickled as it is.
                state[_PICKLED_FILE] = to_bytes(_document_of(self, parameters={}))
                del state[self._fitted_as]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if content := vars(self).pop(_PICKLED_FILE, None):
            setattr(self, self._fitted_as, self._unpickled(from_bytes(content)))

    def __copy__(self) -> Self:
        """Copies share what was fitted, which never changes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _file_parameters(self) -> dict[str, Any]:
        return self.get_params(False)  # type: ignore[attr-defined]

    def _contents(self) -> dict[str, Any]:
        """What the fit adds to the file's document."""
        raise NotImplementedError

    def _restore(self, document: Mapping[str, Any]) -> Self:
        """Become fitted from a file's document, which is checked."""
        raise NotImplementedError

    def _unpickled(self, document: Mapping[str, Any]) -> Any:
        """The value of `_fitted_as`. A pickle is trusted, so this need check nothing."""
        raise NotImplementedError


def load(path: PathLike) -> Any:
    """The estimator that `save` wrote. Opening a model file runs no code from it."""
    return read_file(path, estimator_from)


def estimator_document(estimator: Any) -> dict[str, Any]:
    known = inspect.signature(_public_class(estimator)).parameters
    given = estimator._file_parameters()
    return _document_of(estimator, {key: _plain(given[key]) for key in given if key in known})


def _document_of(estimator: Saveable, parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        "kigi": import_module("kigi").__version__,
        "estimator": _public_class(estimator).__name__,
        "parameters": parameters,
        **estimator._contents(),
    }


def _public_class(estimator: Saveable) -> type:
    """A user's subclass is saved as the kigi class that it extends."""
    return next(kind for kind in type(estimator).__mro__ if kind.__module__ == "kigi")


def estimator_from(document: Mapping[str, Any]) -> Any:
    kind: Any = getattr(import_module("kigi"), document["estimator"], None)
    require(isinstance(kind, type) and issubclass(kind, Saveable), "unknown estimator")
    parameters = {key: _restored(value) for key, value in document["parameters"].items()}
    estimator = kind(**parameters)
    try:
        estimator._check_parameters()
    except ValueError as error:
        raise ValueError(str(error)) from error
    return estimator._restore(document)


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
        words += [
            *map(habits.get, ("times", "time", "group")),
            *habits.get("header_units", {}).values(),
        ]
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
