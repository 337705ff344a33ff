"""Gather the commands, run one, and turn whatever goes wrong into a line or two."""

import atexit
import gc
import inspect
import io
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextvars import copy_context
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

import kigi
from kigi.cli import commands
from kigi.cli.data import DataFile
from kigi.cli.flags import remember_flags
from kigi.cli.options import READING, DataPath, Language
from kigi.cli.output import chosen_language, discard_output, language, note, remark, result, tell
from kigi.cli.usage import translating_help, usage_error
from kigi.errors import InputError, KigiError
from kigi.words import LANGUAGES

_FIRST = ("fit", "predict", "show")
_OUTPUTS = ("out", "report", "save", "chart")
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(args: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if args is None:  # The process is ours. Leaving by an exception removes half-written files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # Imports make many objects and little garbage, so looking for it would be time lost.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    return copy_context().run(_run, list(sys.argv[1:] if args is None else args))


def _run(args: list[str]) -> int:
    chosen_language.set(_language_in(args))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: remark(str(message))
            status = _build().main(args or ["--help"], "kigi", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        discard_output(sys.stdout)
        return 1
    except BaseException as error:  # A panic in a compiled library is not an Exception.
        if isinstance(error, SystemExit) or os.environ.get("KIGI_TRACEBACK"):
            raise
        _print_error(error)
        return getattr(error, "exit_code", 1)


def _language_in(args: list[str]) -> str | None:
    """Help and usage errors are worded before the options are parsed, so look ahead."""
    words = [word for arg in args for word in arg.split("=", 1)]
    given = [word for flag, word in pairwise(words) if flag == "--lang"]
    return given[-1] if given and given[-1] in LANGUAGES else None


def _print_error(error: BaseException) -> None:
    try:
        sys.stdout.flush()
    except OSError:
        discard_output(sys.stdout)
    note("command.error", message=_describe(error))


def _describe(error: BaseException) -> str:
    match error:
        case KigiError():
            return error.text(language())
        case typer.TyperException():
            context = getattr(error, "ctx", None)
            name = context.command_path if context else "kigi"
            return tell("command.usage", message=usage_error(error), command=name)
        case FileNotFoundError(filename=str(path)):
            return tell("command.not_found", path=path)
        case OSError(strerror=str(reason)):
            path = error.filename or tell("command.standard_output")
            return tell("command.os_error", path=path, reason=reason)
        case MemoryError():
            return tell("command.out_of_memory")
    detail = str(error).strip().partition("\n")[0][:300]
    return tell("command.unexpected", kind=type(error).__name__, detail=detail)


def _build() -> Any:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    app.callback(help=tell("command.about"))(_root)
    found = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in dict.fromkeys([*(name for name in _FIRST if name in found), *found]):
        module = import_module(f"{commands.__name__}.{name}")
        summary = tell(module.HELP)
        short = summary.partition("\n")[0]
        app.command(name, help=summary, short_help=short)(_with_shared_options(module.command))
    group: Any = typer.main.get_command(app)
    for command in (group, *group.commands.values()):
        command.get_help = translating_help(command.get_help)
        for parameter in command.params:
            parameter.help = parameter.help and tell(parameter.help)
    return group


def _print_version(wanted: bool) -> None:
    if wanted:
        result(f"kigi {kigi.__version__}")
        raise typer.Exit


def _root(
    lang: Language = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="command.version")
    ] = False,
) -> None:
    """Only declares the options that may stand before the command's name."""


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--lang`, and give a `DataFile` parameter its path and its reading options."""
    own = inspect.signature(command).parameters.values()
    data = next((item.name for item in own if item.annotation is DataFile), None)
    shared = {"context": typer.Context, "lang": Language, **(READING if data else {})}

    def run(context: typer.Context, lang: str | None, **values: Any) -> None:
        remember_flags(context, shared)
        _check_outputs(values)
        if not data:
            return command(**values)
        from kigi.io.source import rereadable

        given = {name: value for name in READING if (value := values.pop(name)) is not None}
        with rereadable(values[data]) as file:
            table = DataFile(values[data], given, file)
            with table.naming_rows():
                return command(**values | {data: table})

    parameters = [item.replace(annotation=DataPath) if item.name == data else item for item in own]
    for name, annotation in shared.items():
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {item.name: item.annotation for item in parameters}
    return run


def _check_outputs(values: dict[str, Any]) -> None:
    """Before any work is done: no output may replace an input or another output."""
    paths = {name: value for name, value in values.items() if isinstance(value, Path)}
    for name in paths.keys() & _OUTPUTS:
        out = paths[name]
        if out.is_dir():
            raise InputError("command.out_is_folder", path=out)
        if not out.parent.is_dir():
            raise InputError("command.no_folder", path=out.parent)
        if any(_same_file(out, path) for other, path in paths.items() if other != name):
            raise InputError("command.out_is_input", path=out, option=name)


def _same_file(a: Path, b: Path) -> bool:
    if a.exists() and b.exists():
        return a.is_file() and a.samefile(b)
    return a.resolve() == b.resolve()
