"""A model as source code or ONNX that takes raw rows and gives exactly kigi's answers."""

import inspect
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from kigi.errors import InputError, check_choice
from kigi.export.program import Program, lower
from kigi.model.model import Model
from kigi.model.offsets import with_own_offset

# Each target's module and function. They are imported on first use, as ONNX is optional.
TARGETS = {
    "python": ("source", "python_source"),
    "javascript": ("source", "javascript_source"),
    "c": ("source", "c_source"),
    "sql": ("sql.select", "sql_source"),
    "onnx": ("onnx", "onnx_bytes"),
    "excel": ("excel.formula", "excel_formula"),
}


def export(model: Model, target: str, offset: Any = None, **options: Any) -> str | bytes:
    """Source text, or bytes for "onnx". docs/embedding.md lists each target's options."""
    return writer(target, options)(program_of(model, offset), **options)


def program_of(model: Model, offset: Any = None) -> Program:
    if offset is not None and not model.takes_offset:
        raise InputError("losses.no_offset")
    return lower(with_own_offset(model, "offset" if offset is None else offset))


def writer(target: str, options: Iterable[str]) -> Callable[..., str | bytes]:
    """The function that writes a `Program` for a target that takes these options."""
    check_choice("target", target, TARGETS)
    module, function = TARGETS[target]
    write = getattr(import_module(f"kigi.export.{module}"), function)
    known = list(inspect.signature(write).parameters)[1:]
    for option in options:
        if option not in known:
            raise InputError("export.option", target=target, option=option, known=known)
    return write
