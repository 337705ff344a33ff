"""Errors about the user's input. They read in English; the command can show them in Japanese."""

from collections.abc import Collection

from kigi.words import LANGUAGES, say


class KigiError(Exception):
    """Raised with a catalogue key and the values that fill it in."""

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(key)
        self.key, self.values = key, values

    def text(self, lang: str) -> str:
        return say(self.key, lang, **self.values)

    def __str__(self) -> str:
        return self.text("en")


class InputError(KigiError, ValueError):
    """A value that kigi cannot use."""


class InputTypeError(KigiError, TypeError):
    """A kind of object that kigi cannot use."""


class OutlierWarning(UserWarning):
    """A fit left out a few rows with absurd targets, or lowered a few absurd weights."""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        allowed = dict.fromkeys(LANGUAGES, " / ".join(choices))
        raise InputError("model.parameter", name=name, allowed=allowed, value=value)
