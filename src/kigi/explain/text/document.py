"""Headings, lines and tables, written once and shown as plain text or as HTML."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from rich.cells import cell_len

from kigi.explain.picture import render

_WIDTH = 80
_WIDEST_COLUMN = 56  # A longer cell pushes its own row out of line rather than widen every row.
_BAR = 8
_GAP = "  "


@dataclass(frozen=True)
class Heading:
    text: str
    major: bool = False


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]
    fixed: bool = False  # Arithmetic or an outline, which needs a fixed-width font.


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    marked: bool = False
    bar: float | None = None  # From 0 to 1, drawn after the last cell.
    continues: bool = False  # It belongs with the row above.


@dataclass(frozen=True)
class TextTable:
    headings: Sequence[str]
    align: str  # "<" or ">" for each column.
    rows: Sequence[Row]
    groups: Sequence[tuple[str, int]] = ()  # Titles over the headings, and the columns each spans.

    @cached_property
    def widths(self) -> list[int]:
        columns = zip(self.headings, *(row.cells for row in self.rows), strict=True)
        return [min(_WIDEST_COLUMN, max(map(cell_len, column))) for column in columns]

    @property
    def width(self) -> int:
        return sum(width + len(_GAP) for width in self.widths)


Block: TypeAlias = Heading | Lines | TextTable


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines_of(block)) for block in blocks)


def as_html(blocks: Iterable[Block], lang: str) -> str:
    """A fragment that loads nothing, and in which the user's text stays text."""
    named = [(type(block).__name__, block) for block in blocks]
    return render("trace.html", blocks=named, lang=lang)


def _lines_of(block: Block) -> Iterable[str]:
    if isinstance(block, Heading):
        stroke = "━" if block.major else "─"
        return [f"{stroke * 2} {block.text} {stroke * (_WIDTH - 4 - cell_len(block.text))}"]
    if isinstance(block, Lines):
        return [_GAP * block.fixed + line for line in block.lines]
    return _table_lines(block)


def _table_lines(table: TextTable) -> Iterator[str]:
    widths = table.widths

    def line(cells: Sequence[str], margin: str = "  ") -> str:
        return margin + _GAP.join(map(padded, cells, widths, table.align))

    if table.groups:
        yield "  " + _GAP.join(_group_titles(table.groups, widths))
    yield line(table.headings)
    yield line(
        ["─" * width if text else "" for text, width in zip(table.headings, widths, strict=True)]
    )
    for row in table.rows:
        bar = "" if row.bar is None else " " + "█" * round(row.bar * _BAR)
        yield line(row.cells, "* " if row.marked and not row.continues else "  ") + bar


def _group_titles(groups: Sequence[tuple[str, int]], widths: list[int]) -> Iterator[str]:
    first = 0
    for title, span in groups:
        width = sum(widths[first : first + span]) + len(_GAP) * (span - 1)
        spare = width - cell_len(title) - 4
        first += span
        if title:
            yield f"┌{'─' * (spare // 2)} {title} {'─' * (spare - spare // 2)}┐"
        else:
            yield " " * width


def padded(text: str, width: int, align: str) -> str:
    """Full-width characters take two cells of a terminal."""
    padding = " " * (width - cell_len(text))
    return text + padding if align == "<" else padding + text
