"""Python, JavaScript and C: one emitter, and a template for each language."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from kigi.errors import InputError, check_choice
from kigi.export.branches import INDENTED, Branches, braced, is_small
from kigi.export.intervals import Bounds, with_bounds
from kigi.export.languages import JAVASCRIPT, PYTHON, C, Syntax
from kigi.export.program import InputColumn, Program
from kigi.export.ranges import usual_ranges
from kigi.export.source_features import FeatureCode
from kigi.export.tables import tables_of
from kigi.features.text import SCORE_UNIT
from kigi.table.blanks import BLANKS
from kigi.words import say

LAYOUTS = ("auto", "tables")
_LANGUAGES = {
    "python": (PYTHON, INDENTED),
    "javascript": (JAVASCRIPT, braced("  ", "const")),
    "c": (C, braced("    ", "const double")),
}
_LINE_WIDTH = 96
# Keywords of C and C++, and lower-case macros that compilers and common headers define.
_C_RESERVED = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t
    char8_t class co_await co_return co_yield compl complex concept const const_cast consteval
    constexpr constinit continue decltype default delete do double dynamic_cast else enum errno
    explicit export extern false far float for friend goto i386 if imaginary inline int interface
    linux long math_errhandling mips mutable namespace near new noexcept noreturn not not_eq
    nullptr operator or or_eq pascal private protected public register reinterpret_cast requires
    restrict return short signed sizeof small static static_assert static_cast stderr stdin stdout
    struct sun switch template this thread_local throw true try typedef typeid typename typeof
    typeof_unqual union unix unsigned using virtual void volatile wchar_t while xor xor_eq
"""


def python_source(
    program: Program, layout: str = "auto", lang: str = "en", interval: Any = "auto"
) -> str:
    program, bounds = with_bounds(program, interval)
    return _render("python", program, _by_name(PYTHON), layout, lang, bounds)


def javascript_source(
    program: Program, layout: str = "auto", lang: str = "en", interval: Any = "auto"
) -> str:
    program, bounds = with_bounds(program, interval)
    return _render(
        "javascript",
        program,
        _by_name(JAVASCRIPT),
        layout,
        lang,
        bounds,
        ranges=usual_ranges(program),
    )


def c_source(
    program: Program, layout: str = "auto", prefix: str = "kigi", interval: Any = "auto"
) -> str:
    program, bounds = with_bounds(program, interval)
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
        raise InputError("export.prefix", prefix=prefix)
    program.refuse_unwritable("C")
    fields = c_fields(program.model.schema.inputs.names)
    fields += [f"column_{item.index}" for item in program.columns[len(fields) :]]
    names: dict[str, Any] = {"fields": fields, "p": prefix, "P": prefix.upper()}
    return _render(
        "c", program, lambda item: f"x.{fields[item.index]}", layout, "en", bounds, **names
    )


def c_fields(names: list[str]) -> list[str]:
    """Each column's member in the C struct: its name in lower case, or else `column_<position>`."""
    reserved = set(_C_RESERVED.split())
    gaps = re.compile(r"[\W_]+")
    plain = [gaps.sub("_", name.lower()).strip("_") for name in names]
    plain = [f"{name}_" if name in reserved else name for name in plain]
    counts, usable = Counter(plain), re.compile(r"(?!column_\d+$)[a-z][a-z0-9_]*")
    return [
        name if counts[name] == 1 and usable.fullmatch(name) else f"column_{index}"
        for index, name in enumerate(plain)
    ]


def _by_name(syntax: Syntax) -> Callable[[InputColumn], str]:
    return lambda item: f"x[{syntax.text(item.name)}]"


def _render(
    language: str, program: Program, value_of: Callable[[InputColumn], str], layout: str,
    lang: str = "en", bounds: Bounds | None = None, **names: Any,
) -> str:  # fmt: skip
    check_choice("layout", layout, LAYOUTS)
    syntax, statements = _LANGUAGES[language]
    model = program.model
    readable = (layout == "auto" and is_small(program)) or not model.trees
    tables = None if readable else tables_of(program)
    slots = {item.index: i for i, item in enumerate(tables.inputs if tables else ())}

    def held(item: InputColumn) -> str:
        return f"x[{slots[item.index]}]" if tables else value_of(item)

    def listed(values: Iterable[Any]) -> str:
        return _wrapped(map(syntax.literal, values), statements.indent)

    return source_template("kigi.export", language).render(
        version=import_module("kigi").__version__,
        program=program,
        model=model,
        bounds=bounds,
        readers={item.reader for item in program.inputs},
        checks_zone=any(item.column.checks_zone for item in program.inputs),
        stand_ins=[*map(syntax.number, model.schema.blanks.stand_ins or ())],
        blank_words=sorted(BLANKS),
        tables=tables,
        features=FeatureCode(program, language, syntax, statements, held, names.get("p", "")),
        score_unit=SCORE_UNIT,
        branches=Branches(program, syntax, statements, value_of).lines() if readable else None,
        value_of=held,
        literal=syntax.literal,
        nested=syntax.nested,
        quoted=list(map(syntax.text, model.schema.names)),
        listed=listed,
        message=lambda key: syntax.text(say(f"export.{key}", lang)),
        **names,
    )


def _wrapped(items: Iterable[str], indent: str) -> str:
    """Items with commas between them, filled into lines."""
    lines, line = [], indent
    for item in items:
        if len(line) + len(item) > _LINE_WIDTH and line != indent:
            lines.append(line)
            line = indent
        line += item + ","
    return "\n".join([*lines, line])


@cache
def source_template(package: str, language: str) -> Template:
    # Nothing is escaped here, because user text enters only as a literal of the language.
    environment = Environment(
        loader=PackageLoader(package),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{language}.jinja")
