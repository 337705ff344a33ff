"""The flags that a command was given, so that one which would do nothing is refused by name."""

from collections.abc import Container
from contextvars import ContextVar
from typing import Any

from kigi.errors import InputError

_given: ContextVar[list[list[str]]] = ContextVar("given")  # Each flag's long spellings.


def remember_flags(context: Any, shared: Container[str]) -> None:
    """The `shared` parameters apply to any model, and so are left out."""
    given = [
        [flag for flag in own.opts if flag.startswith("--")]
        for own in context.command.params
        if own.name not in shared and context.get_parameter_source(own.name).name == "COMMANDLINE"
    ]
    _given.set([spellings for spellings in given if spellings])


def refuse_flags(key: str, *refused: str) -> None:
    """Raise the message `key` for the first of these that was given."""
    for spellings in _given.get():
        if spellings[0] in refused:
            raise InputError(key, option=" / ".join(spellings))


def refuse_flags_except(key: str, *taken: str) -> None:
    """A flag that the command gains later is then refused too, until it is made to work."""
    refuse_flags(key, *(flag for flag, *_ in _given.get() if flag not in taken))
