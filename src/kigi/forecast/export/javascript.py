"""Translates the small part of Python that `runtime` and `kernels/smoothing` are written in."""

import ast
import re
from collections.abc import Iterable, Iterator

from kigi.export.languages import JAVASCRIPT

_OPERATORS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.And: "&&",
    ast.Or: "||", ast.Eq: "===", ast.NotEq: "!==", ast.Is: "===", ast.IsNot: "!==", ast.Lt: "<",
    ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.USub: "-", ast.Not: "!",
}  # fmt: skip
_NAMES = {
    "min": "Math.min", "max": "Math.max", "abs": "Math.abs", "str": "String", "math.nan": "NaN",
    "math.inf": "Infinity", "math.isnan": "Number.isNaN",
}  # fmt: skip
_BINDS_LOOSELY = (ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.UnaryOp)


def translated(definitions: Iterable[ast.stmt]) -> str:
    lines = []
    for node in definitions:
        if isinstance(node, ast.FunctionDef):
            lines += _function(node)
        else:
            lines += [f"const {line}" for line in _statement(node)]
    return "\n".join(lines)


def _function(node: ast.FunctionDef) -> list[str]:
    parameters, about = [item.arg for item in node.args.args], ast.get_docstring(node)
    names = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    local = [name for name in dict.fromkeys(n.id for n in names) if name not in parameters]
    return [
        "",
        *(f"// {line}".rstrip() for line in (about or "").splitlines()),
        f"function {node.name}({', '.join(parameters)}) {{",
        *([f"  let {', '.join(local)};"] if local else []),
        *_block(node.body[bool(about) :]),
        "}",
    ]


def _block(nodes: list[ast.stmt]) -> Iterator[str]:
    return (f"  {line}" for node in nodes for line in _statement(node))


def _statement(node: ast.stmt) -> list[str]:
    match node:
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if (
            _are_independent(targets, values)
        ):
            return [f"{_value(t)} = {_value(v)};" for t, v in zip(targets, values, strict=True)]
        case ast.Assign(targets=[target], value=value):
            return [f"{_value(target)} = {_value(value)};"]
        case ast.AugAssign(target=target, op=op, value=value):
            return [f"{_value(target)} {_OPERATORS[type(op)]}= {_value(value)};"]
        case ast.Expr(value=value):
            return [f"{_value(value)};"]
        case ast.Return(value=ast.expr() as value):
            return [f"return {_value(value)};"]
        case ast.Break() | ast.Continue():
            return [f"{ast.unparse(node)};"]
        case ast.While(test=test, body=body):
            return [f"while ({_value(test)}) {{", *_block(body), "}"]
        case ast.For(target=target, iter=items, body=body):
            return [f"for ({_loop(_value(target), items)}) {{", *_block(body), "}"]
        case ast.If(test=test, body=body, orelse=otherwise):
            rest = ["} else {", *_block(otherwise)] if otherwise else []
            return [f"if ({_value(test)}) {{", *_block(body), *rest, "}"]
    raise NotImplementedError(ast.unparse(node))


def _are_independent(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    """Whether assigning one by one does the same as assigning at once."""
    words = [set(re.findall(r"\w+", ast.unparse(node))) for node in values]
    written = [re.findall(r"\w+", ast.unparse(node))[0] for node in targets]
    return not any(name in later for i, name in enumerate(written) for later in words[i + 1 :])


def _loop(name: str, items: ast.expr) -> str:
    match items:
        case ast.Call(func=ast.Name(id="range"), args=arguments):
            bounds = [*map(_operand, arguments)]
            start, stop, step = ("0", *bounds, "1") if len(bounds) == 1 else (*bounds, "1")[:3]
            test = ">" if "-" in step else "<"
            return f"{name} = {start}; {name} {test} {stop}; {name} += {step}"
    return f"{name} of {_value(items)}"


def _operand(node: ast.expr) -> str:
    return f"({_value(node)})" if isinstance(node, _BINDS_LOOSELY) else _value(node)


def _value(node: ast.expr) -> str:
    match node:
        case ast.Constant(value=value):
            return "null" if value is None else JAVASCRIPT.literal(value)
        case ast.Name() | ast.Attribute(value=ast.Name(id="math")):
            return _NAMES.get(name := ast.unparse(node), name.replace("math.", "Math."))
        case ast.Attribute(value=value, attr="append"):
            return f"{_value(value)}.push"
        case ast.Subscript(value=value, slice=ast.Constant(value=str(key))):
            return f"{_value(value)}.{key}"
        case ast.Subscript(value=value, slice=index):
            return f"{_value(value)}[{_value(index)}]"
        case ast.Call(func=ast.Name(id="len"), args=[items]):
            return f"{_value(items)}.length"
        case ast.Call(func=function, args=arguments):
            return f"{_value(function)}({', '.join(map(_value, arguments))})"
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return f"[{', '.join(map(_value, items))}]"
        case ast.Starred(value=value):
            return f"...{_value(value)}"
        case ast.Dict(keys=keys, values=values):
            pairs = (f"{_value(k)}: {_value(v)}" for k, v in zip(keys, values, strict=True) if k)
            return f"{{ {', '.join(pairs)} }}"
        case ast.ListComp(elt=item, generators=[loop]):
            arrow = f"(({_value(loop.target)}) => "
            tests = "".join(f".filter{arrow}{_value(test)})" for test in loop.ifs)
            return f"{_value(loop.iter)}{tests}.map{arrow}{_value(item)})"
        case ast.BinOp(left=left, op=ast.FloorDiv(), right=right):
            return f"floor_divide({_value(left)}, {_value(right)})"
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            return f"modulo({_value(left)}, {_value(right)})"
        case ast.Compare(left=left, ops=[ast.In()], comparators=[items]):
            return f"{_value(items)}.includes({_value(left)})"
        case ast.BinOp(left=left, op=op, right=right):
            return f"{_operand(left)} {_OPERATORS[type(op)]} {_operand(right)}"
        case ast.Compare(left=left, ops=tests, comparators=others):
            sides = [*map(_operand, [left, *others])]
            pairs = (
                f"{sides[i]} {_OPERATORS[type(t)]} {sides[i + 1]}" for i, t in enumerate(tests)
            )
            return " && ".join(pairs)
        case ast.BoolOp(op=op, values=values):
            return f" {_OPERATORS[type(op)]} ".join(map(_operand, values))
        case ast.UnaryOp(op=op, operand=value):
            return f"{_OPERATORS[type(op)]}{_operand(value)}"
        case ast.IfExp(test=test, body=value, orelse=otherwise):
            return f"{_operand(test)} ? {_value(value)} : {_value(otherwise)}"
    raise NotImplementedError(ast.unparse(node))
