"""Errors about the user's input. They read in English; the command can show them in Japanese."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from kigi.words import LANGUAGES, say


class KigiError(Exception):
    """Raised with a catalogue key and the values that fill it in."""

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(key)
        self.key = key
        self.values: dict[str, Any] = values

    def text(self, lang: str) -> str:
        return say(self.key, lang, **self.values)

    def __str__(self) -> str:
        return self.text("en")


class InputError(KigiError, ValueError):
    """A value that kigi cannot use."""


class RowError(InputError):
    """A value that kigi cannot use, in the rows whose positions are `row` and `other_row`."""

    name_row: Callable[[int, str], str] | None = None  # Set by whoever knows the rows' file.

    def text(self, lang: str) -> str:
        name = self.name_row or row_name
        rows = {key: row for key, row in self.values.items() if key in ("row", "other_row")}
        names = {key: name(int(row), lang) for key, row in rows.items()}
        return say(self.key, lang, **self.values | names)


class InputTypeError(KigiError, TypeError):
    """A kind of object that kigi cannot use."""


class OutlierWarning(UserWarning):
    """A fit left out a few rows with absurd targets, or lowered a few absurd weights."""


@contextmanager
def numbering_rows(position: Callable[[int], Any]) -> Iterator[None]:
    """Make an error about one of some rows give that row's `position` among them all."""
    try:
        yield
    except KigiError as error:
        if isinstance(row := error.values.get("row"), int):
            error.values["row"] = int(position(row))
        raise


@contextmanager
def naming_rows(name: Callable[[int, str], str]) -> Iterator[None]:
    """Make an error about a row call it `name(row, lang)`, unless it has a name already."""
    try:
        yield
    except RowError as error:
        error.name_row = error.name_row or name
        raise


def row_name(position: int, lang: str, sheet_rows: Any = None) -> str:
    """The row that a spreadsheet shows, if that is known, and else the position from 0."""
    if sheet_rows is None:
        return say("table.row", lang, row=position)
    return say("table.sheet_row", lang, row=sheet_rows[position])


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        allowed = dict.fromkeys(LANGUAGES, " / ".join(choices))
        raise InputError("model.parameter", name=name, allowed=allowed, value=value)
