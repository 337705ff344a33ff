"""Long tables of constants, each in the form that its engine parses quickly and exactly.

A table is given as its columns, each all text, all integers or all floats.
"""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

from kigi.export.languages import Syntax

Columns = Sequence[Sequence[Any]]
_LOWEST_EXPONENT = -1074


def plain_table(columns: Columns, syntax: Syntax) -> str:
    rows = (",".join(map(syntax.literal, row)) for row in zip(*columns, strict=True))
    return "VALUES\n  " + ",\n  ".join(f"({row})" for row in rows)


def sqlite_table(columns: Columns, syntax: Syntax) -> str:
    """It takes quadratic time over many expressions, so a float is stored as two integers."""
    stored: list[Sequence[Any]] = []
    selected = []
    for column in columns:
        own = len(stored) + 1
        if isinstance(column[0], float):
            stored += zip(*map(_digits_and_exponent, column), strict=True)
            selected.append(f"column{own} * power(2, column{own + 1})")
        else:
            stored.append(column)
            selected.append(f"column{own}")
    return f"SELECT {', '.join(selected)} FROM ({plain_table(stored, syntax)})"


def duckdb_table(columns: Columns, syntax: Syntax) -> str:
    """It splits one text twenty times as fast as it parses the same values."""
    lists = []
    for column in columns:
        texts = list(map(str, column))
        taken = set("".join(texts))
        mark = next(
            own for own in map(chr, count(ord("|"))) if own not in taken and own.isprintable()
        )
        kind = "TEXT" if isinstance(column[0], str) else "DOUBLE"
        pieces = f"string_split({syntax.text(mark.join(texts))}, '{mark}')"
        lists.append(f"CAST(unnest({pieces}) AS {kind})")
    return "SELECT " + ",\n  ".join(lists)


def _digits_and_exponent(value: float) -> tuple[int, int]:
    exponent = max(math.frexp(value)[1] - 53, _LOWEST_EXPONENT)
    return int(math.ldexp(value, -exponent)), exponent
