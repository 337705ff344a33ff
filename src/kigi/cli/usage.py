"""Typer's own words, which are English, in the user's language."""

import re
from collections.abc import Callable
from typing import Any

from kigi.cli.output import language, tell

_CHOICES = re.compile(r"(?:not one of|Choose from:)\s(.*?)\.?$", re.DOTALL)
# By catalogue key, what Typer says.
_USAGE_ERRORS = {
    "nearest_command": r"No such command (?P<name>'.*')\. Did you mean (?P<nearest>'[^']*')",
    "unknown_command": r"No such command (?P<name>'.*')",
    "no_command": r"Missing command",
    "extra_argument": r"Got unexpected extra argument\S* \((?P<words>.*)\)",
    "needs_value": r"Option '(?P<name>.*)' requires an argument",
    "takes_no_value": r"Option '(?P<name>.*)' does not take a value",
    "not_whole": r"Invalid value for '(?P<name>[^']*)'.* valid integer",
    "too_small": r"Invalid value for '(?P<name>[^']*)'.* greater than or equal to (?P<least>\d+)",
}
# A line may break between Japanese characters, but not inside a word or before closing punctuation.
_UNBREAKABLE = re.compile(r"[（「\[]*(?:[!-~]+|[ァ-ー]+|.)[、。）」\]]* *")
_HELP_WORDS = {
    "usage_heading": r"\AUsage(?=:)",
    "arguments_heading": r"^Arguments(?=:$)",
    "options_heading": r"^Options(?=:$)",
    "commands_heading": r"^Commands(?=:$)",
    "help_help": r"Show this message and exit\.",
    "required": r"required(?=\])",
    "default": r"(?<=\[)default(?=:)",
}


def translating_help(get_help: Callable[[Any], str]) -> Callable[[Any], str]:
    def translated(context: Any) -> str:
        is_wide = language() == "ja"
        if is_wide:  # Typer wraps by counting characters, and at spaces.
            width, context.terminal_width = context.make_formatter().width, 10_000
        text = get_help(context)
        for key, pattern in _HELP_WORDS.items():
            text = re.sub(pattern, tell(f"command.{key}"), text, flags=re.MULTILINE)
        return "\n".join(_wrapped(line, width) for line in text.split("\n")) if is_wide else text

    return translated


def _wrapped(line: str, width: int) -> str:
    """A line of help in `width` cells, which goes on under the start of its description."""
    from rich.cells import cell_len

    head = found[0] if (found := re.match(r"  \S.*?  +(?=[^ \[])| +", line)) else ""
    lines, indent = [head], " " * cell_len(head)
    for piece in _UNBREAKABLE.findall(line[len(head) :]):
        if cell_len(lines[-1] + piece.rstrip()) > width and cell_len(lines[-1]) > len(indent):
            lines.append(indent)
        lines[-1] += piece
    return "\n".join(map(str.rstrip, lines))


def usage_error(error: Any) -> str:
    """A usage error. One that is not known here keeps Typer's words."""
    kind, parameter = type(error).__name__, getattr(error, "param", None)
    if kind == "NoSuchOption":
        hints = [tell("command.nearest_option", name=name) for name in error.possibilities or ()]
        return tell("command.unknown_option", name=error.option_name) + "".join(hints[:1])
    if parameter is not None:
        name = parameter.opts[0] if parameter.opts[0].startswith("-") else parameter.metavar
        if listed := _CHOICES.search(error.format_message()):
            return tell("command.bad_choice", name=name, choices=" ".join(listed[1].split()))
        if kind == "MissingParameter":
            return tell("command.missing", name=name)
    for key, pattern in _USAGE_ERRORS.items():
        if found := re.match(pattern, error.format_message()):
            return tell(f"command.{key}", **found.groupdict())
    return tell("command.misuse", detail=error.format_message())
