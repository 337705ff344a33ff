"""What the caller asked to have read, and how."""

import codecs
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

from kigi.errors import InputError
from kigi.io.names import folded
from kigi.table.atomic import PathLike
from kigi.table.dates.parse import ORDERS
from kigi.table.dates.readings import CLOCKS

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
CHOICES = {"decimal": ("point", "comma"), "dates": ORDERS, "times": CLOCKS}


def ignore(key: str, /, **values: object) -> None:
    pass


@dataclass
class Request:
    """The options of `read_table`, and what a command knows besides."""

    path: PathLike
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    dates: str | None = None
    blank: Sequence[str] = ()
    text: Sequence[str] = ()
    all_rows: bool = False
    times: str | None = None
    file: IO[bytes] | None = None  # The path's content, where that is already open.
    wanted: Sequence[str] = ()  # Columns known to be needed, which point to the header and sheet.
    only_wanted: bool = False  # Whether the other columns go unused.
    defers_errors: bool = False  # Whether a column of values and many words may be left as text.
    ignored: Sequence[str] = ()
    as_written: Sequence[str] = ()  # Like `text`, unless the file gives them a type.
    every_row: bool = False  # For output that must line up with the file; see `RowFilter`.
    empty_rows: bool = False  # Whether those between the first row and the last are data.
    dialect: Mapping[str, Any] = field(default_factory=dict)  # How the training file was written.
    header_units: dict[str, str] = field(default_factory=dict)  # `find_header` fills these in.
    # These hear a catalogue key and its values: of what is assumed, and of rows left out.
    note: Callable[..., None] = ignore
    warn: Callable[..., None] = ignore

    def __post_init__(self) -> None:
        self.blank = [word.strip() for word in _words(self.blank)]
        self.text = _words(self.text)
        self.all_rows = self.all_rows or bool(self.dialect.get("all_rows"))
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            is_mark = len(self.separator.encode()) == 1 and self.separator not in '"\r\n'
            self._require("separator", is_mark)
        if self.header_row is not None:
            self._require("header_row", isinstance(self.header_row, int) and self.header_row >= 0)
        for name, choices in CHOICES.items():
            self._require(name, getattr(self, name) in (None, *choices))
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, ValueError):
                self._require("encoding", False)

    def silenced(self) -> "Request":
        return replace(self, note=ignore, warn=ignore)

    def uses(self, name: str) -> bool:
        if self.only_wanted:
            return folded(name) in map(folded, self.wanted)
        return not self.ignored or folded(name) not in map(folded, self.ignored)

    def _require(self, name: str, holds: bool) -> None:
        if not holds:
            raise InputError(f"files.bad_{name}", value=getattr(self, name))

    def error(self, key: str, /, **values: object) -> InputError:
        return InputError(f"files.{key}", path=os.fspath(self.path), **values)


def _words(given: Any) -> list[str]:
    return [str(word) for word in ([given] if isinstance(given, str | int | float) else given)]
