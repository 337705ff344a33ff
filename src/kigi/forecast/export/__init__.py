"""A forecaster as one file of Python or JavaScript: its numbers, and the text of its own steps."""

import ast
import inspect
import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from kigi.errors import InputError
from kigi.export.languages import JAVASCRIPT, PYTHON, Syntax
from kigi.export.source import source_template
from kigi.forecast.export.javascript import translated
from kigi.forecast.export.tables import tables_of
from kigi.forecast.model import ForecastModel

_RUNTIME = "kigi.forecast.export.runtime."
_MODULES = (
    *(f"{_RUNTIME}{name}" for name in ("forecasting", "reading", "effects", "clock")),
    *(f"kigi.kernels.smoothing.{name}" for name in ("window", "shocks", "seasons", "trend")),
)
_LINE_WIDTH = 96


def forecaster_source(model: ForecastModel, target: str, lang: str) -> str:
    if target not in ("python", "javascript"):
        raise InputError("forecast.export_target", value=target)
    if model.style.kind == "elapsed":
        raise InputError("forecast.export_durations", column=model.roles.time)
    tables, is_python = tables_of(model, lang), target == "python"
    if is_python:
        nodes = _definitions(*_MODULES, f"{_RUNTIME}primitives")
        code = "\n\n".join(map(ast.unparse, nodes))
    else:
        code = translated(_definitions(*_MODULES))
    syntax, nothing = (PYTHON, ("None", "math.nan")) if is_python else (JAVASCRIPT, ("null", "NaN"))
    years = [group["holiday_year"] for group in tables["groups"] if group["holiday_year"]]
    return source_template("kigi.forecast.export", target).render(
        version=import_module("kigi").__version__,
        model=model,
        width=max(group["width"] for group in tables["groups"]),
        holiday_year=min(years, default=None),
        code=code,
        tables=_wrapped(_tokens(tables, syntax, nothing)),
        literal=lambda value: "".join(_tokens(value, syntax, nothing)),
    )


class _Bare(ast.NodeTransformer):
    """Without annotations, and without the decorators that compile kernels."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        for parameter in node.args.args:
            parameter.annotation = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: Any) -> ast.AST:
        return ast.copy_location(ast.Assign([node.target], node.value), node)


def _definitions(*modules: str) -> list[ast.stmt]:
    """The constants of the modules, and then their functions."""
    sources = (inspect.getsource(import_module(name)) for name in modules)
    nodes = [node for source in sources for node in _Bare().visit(ast.parse(source)).body]
    return [n for kind in (ast.Assign, ast.FunctionDef) for n in nodes if isinstance(n, kind)]


def _tokens(value: Any, syntax: Syntax, nothing: tuple[str, str]) -> Iterator[str]:
    if isinstance(value, dict):
        yield "{"
        for key, item in value.items():
            yield f"\n{syntax.text(key)}: "
            yield from _tokens(item, syntax, nothing)
            yield ","
        yield "}"
    elif isinstance(value, list | tuple):
        yield "["
        for index, item in enumerate(value):
            yield "," * bool(index)
            yield from _tokens(item, syntax, nothing)
        yield "]"
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        yield nothing[value is not None]
    else:
        yield syntax.literal(value)


def _wrapped(tokens: Iterator[str]) -> str:
    parts, width = [], 0
    for token in tokens:
        width = len(token) if token.startswith("\n") else width + len(token)
        is_full = token == "," and width > _LINE_WIDTH
        parts.append(",\n  " if is_full else token)
        width = 2 if is_full else width
    return "".join(parts).replace(",\n  \n", ",\n")
