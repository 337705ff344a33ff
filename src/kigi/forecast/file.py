"""A forecaster's model as plain values and arrays, and back. Its dataclasses are the format."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from kigi.forecast.checks import check_forecaster
from kigi.forecast.model import ForecastModel
from kigi.model.checks import check_model, require
from kigi.model.file import model_document, model_from
from kigi.model.model import Model


def forecaster_document(value: Any) -> Any:
    if isinstance(value, Model):
        return model_document(value)
    if is_dataclass(value):
        return {item.name: forecaster_document(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):  # As pairs, since a key may be any text.
        return [*value.items()]
    return [*map(forecaster_document, value)] if isinstance(value, tuple) else value


def forecaster_from(document: Mapping[str, Any]) -> ForecastModel:
    check_forecaster(model := _built(ForecastModel, document))
    return model


def _built(kind: Any, value: Any) -> Any:
    """A value of the type that its field declares, and of no other."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _built(_chosen(arguments, value), value)
    if kind is Model:
        check_model(model := model_from(value))
        return model
    if is_dataclass(kind):
        return kind(
            **{name: _built(own, value[name]) for name, own in get_type_hints(kind).items()}
        )  # type: ignore[operator]
    if origin is tuple:
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_built(own, item) for own, item in zip(kinds, value, strict=True))
    if origin is Mapping:
        return {_built(arguments[0], key): _built(arguments[1], item) for key, item in value}
    if isinstance(value, np.ndarray) or not isinstance(kind, type):
        if origin is Literal:
            require(value in arguments, "an unknown choice")
            return value
        require(not isinstance(kind, type) and isinstance(value, np.ndarray), "a misplaced array")
        return value.astype({"b": bool, "f": np.float64}.get(value.dtype.kind, np.int64))
    require(type(value) is kind or (kind, type(value)) == (float, int), "a value of the wrong type")
    return value


def _chosen(kinds: tuple[Any, ...], value: Any) -> Any:
    if type(value) in kinds:
        return type(value)
    kinds = tuple(kind for kind in kinds if kind is not NoneType)
    records = (k for k in kinds if is_dataclass(k) and {f.name for f in fields(k)} == set(value))
    return kinds[0] if len(kinds) == 1 else next(records)
