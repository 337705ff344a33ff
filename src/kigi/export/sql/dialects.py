"""What differs between SQL engines: their literals and their limits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, reduce
from string import ascii_lowercase, ascii_uppercase

from kigi.export.languages import Syntax
from kigi.export.sql.inputs import DuckdbReader, PostgresqlReader, SqliteReader, SqlReader
from kigi.export.sql.tables import Columns, duckdb_table, plain_table, sqlite_table

_TESTS = {
    "blank": "{x} IS NULL",
    "any": "{x} IS NOT NULL",
    "<=": "{x} <= {y}",
    ">": "{x} > {y}",
    "in": "{x} IN ({y})",
    "not in": "{x} NOT IN ({y})",
}
# DuckDB turns each long IN into a join, which is slow to plan and may reorder the rows.
_DUCKDB_TESTS = _TESTS | {
    "in": "list_contains([{y}], {x})",
    "not in": "NOT list_contains([{y}], {x})",
}
_ARITHMETIC = {"sum": "{a} + {b}", "product": "{a} * {b}", "ratio": "{a} / {b}"}


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    reader: type[SqlReader]
    greatest: str
    # Keeps the planner from pasting a step's expressions into every place that names them.
    fence: str
    max_columns: int
    identity: Callable[[str], bytes]  # Two column names are one if this is the same.
    # Each {row} of a {table} as `owner`, with each `piece` of its {text} up to {size} long.
    pieces: str
    # Steps that put A to Z in lower case. `lower` would change other letters too.
    lowering: tuple[str, ...] = (f"translate({{}}, '{ascii_uppercase}', '{ascii_lowercase}')",)
    table: Callable[[Columns, Syntax], str] = plain_table
    # Joins may reorder the rows, and then a number for each puts them back.
    joins_keep_order: bool = False
    row_key: str = "row_number() OVER ()"
    # A number that may be read one float off, where that is quicker to compile.
    near_number: Callable[[float], str] | None = None
    decimal: Callable[[float], str] | None = None  # A number for people to read.
    position: str = "strpos"
    quotient: str = "({} / {})"  # Of whole numbers.
    arithmetic: Mapping[str, str] = field(default_factory=_ARITHMETIC.copy)
    add: Callable[[list[str]], str] = "\n    + ".join  # From left to right.
    terms_a_step: int = 200  # SQLite stops at expressions 1,000 deep.


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _postgresql_text(text: str) -> str:
    """In an E string a backslash means the same under every setting of the server."""
    return "E" + _text(text.replace("\\", "\\\\")) if "\\" in text else _text(text)


@lru_cache(maxsize=1024)  # Class shares repeat.
def _sqlite_number(value: float) -> str:
    """SQLite misreads some decimals by one float, but it reads integers and divides exactly."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    decimal = Decimal(repr(value + 0.0))
    places = -int(decimal.as_tuple().exponent)
    digits = int(decimal.scaleb(places))
    if abs(digits) < 2**53 and 0 < places <= 18:
        is_safe = _is_clear(decimal, value) and abs(digits) < 10**12
        return f"{decimal:f}" if is_safe else f"({digits}.0 / {10**places})"
    fraction, exponent = math.frexp(value)
    whole, rest = divmod(abs(exponent - 53), 62)
    factors = [f"{int(fraction * 2**53)}.0", 2**rest, *[2**62] * whole]
    return "(" + (" / " if exponent < 53 else " * ").join(map(str, factors)) + ")"


def _sqlite_decimal(value: float) -> str:
    """With an 18th digit where it takes one. A build without long floats may still be one off."""
    if value and not 1e-8 < abs(value) < 1e15:
        return _sqlite_number(value)
    shortest = Decimal(repr(value + 0.0))
    return f"{shortest:f}" if _is_clear(shortest, value) else f"{Decimal(f'{value:.17e}'):f}"


def _is_clear(decimal: Decimal, value: float) -> bool:
    """SQLite rounds twice, which goes wrong only for a decimal near the middle of two floats."""
    gap = abs(value - math.nextafter(value, 0))
    return abs(decimal - Decimal(value)) <= Decimal(0.49 * gap)


def _postgresql_number(value: float) -> str:
    return f"'{value!r}'::float8"


def _duckdb_number(value: float) -> str:
    """Without an exponent a literal is a DECIMAL, which may round differently."""
    if math.isinf(value):
        return f"'{value}'::DOUBLE"
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def _duckdb_sum(terms: list[str]) -> str:
    """DuckDB takes quadratic time to plan a chain of additions."""
    return "list_sum([" + ",\n    ".join(terms) + "])"


def _sqlite_lowering(capitals: str) -> str:
    """Its `lower` leaves other letters alone only where it was built without ICU."""
    return reduce(lambda text, c: f"replace({text}, '{c}', '{c.lower()}')", capitals, "{}")


def _postgresql_arithmetic() -> dict[str, str]:
    """It stops the query at an overflow or underflow, so each is foreseen on scaled operands."""

    def two(exponent: int) -> str:
        return _postgresql_number(2.0**exponent)

    return {
        "sum": f"""CASE WHEN abs({{a}}) < 1 OR abs({{b}}) < 1 THEN {{a}} + {{b}}
      WHEN abs({{a}} / 2 + {{b}} / 2) < {two(1023)} THEN {{a}} + {{b}} END""",
        "product": f"""CASE WHEN abs({{a}}) >= 1 AND abs({{b}}) >= 1
      THEN CASE WHEN abs({{a}} / {two(512)} * ({{b}} / {two(512)})) < 1 THEN {{a}} * {{b}} END
      WHEN abs({{a}}) >= 1 OR abs({{b}}) >= 1 OR {{b}} = 0 THEN {{a}} * {{b}}
      WHEN abs({{a}}) * {two(1000)} > {two(-75)} / abs({{b}}) THEN {{a}} * {{b}}
      ELSE {{a}} * 0 * {{b}} END""",
        "ratio": f"""CASE WHEN abs({{b}}) < 1
      THEN CASE WHEN abs({{a}}) < abs({{b}}) * {two(512)} * {two(512)} THEN {{a}} / {{b}} END
      WHEN abs({{a}}) >= 1 THEN {{a}} / {{b}}
      WHEN abs({{a}}) * {two(1000)} > abs({{b}}) * {two(-75)} THEN {{a}} / {{b}}
      ELSE {{a}} * 0 / {{b}} END""",
    }


def _syntax(
    text: Callable[[str], str], number: Callable[[float], str], tests: dict[str, str] = _TESTS
) -> Syntax:
    return Syntax(text, number, ("FALSE", "TRUE"), "({} OR {})", tests)


DIALECTS = {
    "sqlite": Dialect(
        _syntax(_text, _sqlite_number),
        SqliteReader,
        greatest="max",
        fence="LIMIT -1 OFFSET 0",
        max_columns=2000,
        pieces="""SELECT {row} AS owner, substr({text}, places.key + 1, {size}) AS piece
      FROM {table},
      json_each('[0' || replace(hex(zeroblob(length({text}) - 1)), '00', ',0') || ']') AS places
      LIMIT -1 OFFSET 0""",
        lowering=tuple(_sqlite_lowering(ascii_uppercase[i : i + 13]) for i in (0, 13)),
        table=sqlite_table,
        joins_keep_order=True,
        # With a window function, the depths of all steps would count toward one limit.
        row_key="randomblob(16)",
        near_number=repr,
        decimal=_sqlite_decimal,
        position="instr",
        identity=lambda name: name.encode().lower(),
    ),
    "postgresql": Dialect(
        _syntax(_postgresql_text, _postgresql_number),
        PostgresqlReader,
        greatest="greatest",
        fence="OFFSET 0",
        max_columns=1600,
        pieces="""SELECT {row} AS owner, substr({text}, places.place, {size}) AS piece
      FROM {table}, generate_series(1, length({text})) AS places (place) OFFSET 0""",
        arithmetic=_postgresql_arithmetic(),
        identity=lambda name: name.encode()[:63].decode(errors="ignore").encode(),  # Whole letters.
    ),
    "duckdb": Dialect(
        _syntax(_text, _duckdb_number, _DUCKDB_TESTS),
        DuckdbReader,
        greatest="greatest",
        fence="",
        max_columns=1_000_000,
        pieces="""SELECT {row} AS owner,
      substr({text}, unnest(generate_series(1, length({text}))), {size}) AS piece FROM {table}""",
        table=duckdb_table,
        quotient="({} // {})",
        add=_duckdb_sum,
        terms_a_step=1_000_000,
        identity=lambda name: name.encode().lower(),
    ),
}
