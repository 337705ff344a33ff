"""Readers of other libraries' models. Files run no code, and only a .cbm needs its library."""

import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from kigi.errors import InputError, InputTypeError, KigiError
from kigi.importers import catboost, lightgbm, scikit_learn, ubjson, xgboost
from kigi.model.model import Model

MAX_FILE_BYTES = 1 << 30
_READERS = {"catboost": catboost, "lightgbm": lightgbm, "xgboost": xgboost, "sklearn": scikit_learn}
_DAMAGE = (
    ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError,
    struct.error,
)  # fmt: skip


def read_model(source: Any, X: Any = None, missing: Any = None) -> tuple[str, Model]:
    """The name of the library that made `source`, and its model."""
    library, model = _read(source, X)
    if missing is None:
        return library, model
    if library != xgboost.LIBRARY or not isinstance(missing, Real):
        raise InputError("convert.bad_missing")
    return library, xgboost.with_missing(model, missing)


def _read(source: Any, X: Any) -> tuple[str, Model]:
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fspath(source), X)
    name = type(source).__name__
    for ancestor in type(source).__mro__:
        if reader := _READERS.get(_package(ancestor)):
            _refuse_own_predictions(type(source))
            with _reporting_damage(name):
                return reader.LIBRARY, reader.from_object(source, X)
    raise InputTypeError("convert.unknown_object", kind=name)


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _refuse_own_predictions(kind: type) -> None:
    """A subclass that replaces a way of predicting may give answers that its trees do not."""
    for method in ("predict", "predict_proba", "decision_function", "score_samples"):
        owner = next((ancestor for ancestor in kind.__mro__ if method in vars(ancestor)), None)
        if owner and _package(owner) not in _READERS:
            raise InputError("convert.own_predictions", kind=kind.__name__, package=_package(owner))


def _read_file(path: str, X: Any) -> tuple[str, Model]:
    with Path(path).open("rb") as file:
        start = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not start.startswith((b"tree", b"{", b"CBM1")):
            raise InputError("convert.unknown_file", path=path)
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise InputError("convert.too_large", path=path, limit=MAX_FILE_BYTES >> 30)
        content = start + file.read()
    with _reporting_damage(path):
        if start.startswith(b"tree"):
            return lightgbm.LIBRARY, lightgbm.from_text(content.decode(), X)
        if start.startswith(b"CBM1"):
            return catboost.LIBRARY, catboost.from_binary(path, content)
        is_text = content[1:].lstrip().startswith((b'"', b"}"))
        document = json.loads(content) if is_text else ubjson.loads(content)
        if "features_info" in document:
            return catboost.LIBRARY, catboost.from_document(document)
        return xgboost.LIBRARY, xgboost.from_document(document, X)


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # What is not finite is caught when the model is checked.
            yield
    except KigiError:
        raise
    except _DAMAGE as error:
        detail = f"{type(error).__name__}: {error}".partition("\n")[0][:120]
        raise InputError("convert.damaged", source=source, detail=detail) from error
