"""Results go to standard output and notes to standard error, in the user's language."""

import locale
import os
import re
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from kigi.words import say

chosen_language: ContextVar[str | None] = ContextVar("chosen_language", default=None)

# Control characters other than tab and line feed, and the marks that reverse the writing order.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def language() -> str:
    """What `--lang` says, or else the locale."""
    if chosen := chosen_language.get():
        return chosen
    names = [os.environ.get(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG")]
    name = next(filter(None, names), None) or locale.getlocale()[0] or ""
    return "ja" if name.lower().startswith("ja") else "en"


def tell(key: str, /, **values: object) -> str:
    return say(key, language(), **values)


def printable(text: str) -> str:
    """Text from a user's file must not drive the terminal."""
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], text)


def result(text: object = "") -> None:
    """Print something for a person to read."""
    print(printable(str(text)))


def note(key: str, /, **values: object) -> None:
    remark(tell(key, **values))


def remark(text: str) -> None:
    sys.stdout.flush()  # Keeps the order where both streams go to one place.
    try:
        print(printable(text), file=sys.stderr)
    except OSError:  # That nobody reads the notes is no reason to stop working.
        discard_output(sys.stderr)


def discard_output(stream: TextIO) -> None:
    """Otherwise Python tries a failed write again on its way out, and prints the error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write_output(content: str | bytes, out: Path | None) -> None:
    """Write a program's input exactly as it is, to `out` or else to standard output."""
    data = content.encode() if isinstance(content, str) else content
    if out is None:
        write_bytes(data)
        return
    from kigi.table.atomic import replacing

    with replacing(out) as file:
        file.write(data)
    note("command.wrote", path=out)


def save_and_note(product: Any, path: Path) -> None:
    product.save(path)
    note("command.wrote", path=path)


def write_bytes(data: bytes) -> None:
    if sys.stdout.isatty():
        sys.stdout.write(printable(data.decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
