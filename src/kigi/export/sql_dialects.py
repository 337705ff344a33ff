"""What differs between SQL engines: literals, limits, and how a raw column is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from kigi.export.languages import Syntax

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
_TEXT = "NULLIF(CAST({x} AS TEXT), '')"
# Labels are compared byte by byte, even in a column that is declared to ignore case.
_EXACT_TEXT = """NULLIF(CAST({x} AS TEXT) COLLATE "C", '')"""
_READERS = {
    "boolean": (
        "CASE WHEN lower(CAST({x} AS TEXT)) IN ('true', '1', '1.0') THEN 1.0"
        " WHEN lower(CAST({x} AS TEXT)) IN ('false', '0', '0.0') THEN 0.0 END"
    ),
}
# Text that ends in a zone. Any other is taken as UTC, whatever the zone of the session.
_ZONED = "'[T ][0-9:.]+ ?[-+A-Z]'"
# SQLite's own date functions stop at milliseconds and know only one spelling of a zone.
_SQLITE_ZONE = "replace(ltrim(substr({x}, 12), '0123456789:.'), ':', '')"
_SQLITE_INSTANT = f"""CAST((
      strftime('%s', substr({{x}}, 1, CASE substr({{x}}, 17, 1) WHEN ':' THEN 19 ELSE 16 END))
      - CAST(substr({_SQLITE_ZONE}, 1, 1) || '60' AS INTEGER)
      * (substr({_SQLITE_ZONE}, 2, 2) * 60
        + substr({_SQLITE_ZONE}, 4, 2))
    ) * 1000000 + CASE substr({{x}}, 20, 1)
      WHEN '.' THEN CAST(round(CAST(substr({{x}}, 20) AS REAL) * 1000000000) AS INTEGER) / 1000
      ELSE 0 END AS REAL)"""
# A cast to text would follow the session's DateStyle, but JSON is always ISO 8601.
_POSTGRESQL_ISO = "NULLIF(to_jsonb({x}) #>> ARRAY[]::text[], '')"
# PostgreSQL would round the digits past microseconds, which kigi drops.
_POSTGRESQL_MOMENT = f"regexp_replace({_POSTGRESQL_ISO}, '(?<=[.][0-9]{{{{6}}}})[0-9]+', '')"
_POSTGRESQL_INSTANT = f"""CAST(round(1000000 * CASE
      WHEN {_POSTGRESQL_ISO} ~ {_ZONED}
      THEN extract(epoch FROM CAST({_POSTGRESQL_MOMENT} AS timestamptz))
      ELSE extract(epoch FROM CAST({_POSTGRESQL_MOMENT} AS timestamp))
    END) AS float8)"""
# DuckDB wants the seconds before a zone.
_DUCKDB_MOMENT = f"regexp_replace({_TEXT}, '^(.{{{{13}}}}:..)([-+Z])', '\\1:00\\2')"
_DUCKDB_INSTANT = f"""CAST(CASE WHEN regexp_matches(CAST({{x}} AS TEXT), {_ZONED})
      THEN epoch_us(CAST({_DUCKDB_MOMENT} AS TIMESTAMPTZ))
      ELSE epoch_us(CAST({_TEXT} AS TIMESTAMP))
    END AS DOUBLE)"""


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    readers: dict[str, str]  # Templates of `x` that give a float or text, and NULL for a blank.
    greatest: str
    # Keeps the planner from pasting a step's expressions into every place that names them.
    fence: str
    max_columns: int
    identity: Callable[[str], bytes]  # Two column names are one if this is the same.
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
        is_exact = decimal == Decimal(value) and abs(digits) < 10**12
        return f"{decimal:f}" if is_exact else f"({digits}.0 / {10**places})"
    fraction, exponent = math.frexp(value)
    whole, rest = divmod(abs(exponent - 53), 62)
    factors = [f"{int(fraction * 2**53)}.0", 2**rest, *[2**62] * whole]
    return "(" + (" / " if exponent < 53 else " * ").join(map(str, factors)) + ")"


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


def _syntax(
    text: Callable[[str], str], number: Callable[[float], str], tests: dict[str, str] = _TESTS
) -> Syntax:
    return Syntax(text, number, ("FALSE", "TRUE"), "({} OR {})", tests)


DIALECTS = {
    "sqlite": Dialect(
        _syntax(_text, _sqlite_number),
        _READERS
        | {
            "text": _TEXT,  # Here the result of a function has no collation.
            "number": "CAST(NULLIF({x}, '') AS REAL)",
            "instant": _SQLITE_INSTANT,
            "duration": "round(NULLIF({x}, '') * 1000000.0)",
            "blank": "CAST(NULL AS REAL)",
        },
        greatest="max",
        fence="LIMIT -1 OFFSET 0",
        max_columns=2000,
        identity=lambda name: name.encode().lower(),
    ),
    "postgresql": Dialect(
        _syntax(_postgresql_text, _postgresql_number),
        _READERS
        | {
            "text": _EXACT_TEXT,
            "number": "NULLIF(CAST({x} AS float8), 'NaN')",
            "instant": _POSTGRESQL_INSTANT,
            "duration": "CAST(round(extract(epoch FROM {x}) * 1000000) AS float8)",
            "blank": "CAST(NULL AS float8)",
        },
        greatest="greatest",
        fence="OFFSET 0",
        max_columns=1600,
        identity=lambda name: name.encode()[:63].decode(errors="ignore").encode(),  # Whole letters.
    ),
    "duckdb": Dialect(
        _syntax(_text, _duckdb_number, _DUCKDB_TESTS),
        _READERS
        | {
            "text": _EXACT_TEXT,
            "number": "NULLIF(CAST({x} AS DOUBLE), 'NaN'::DOUBLE)",
            "instant": _DUCKDB_INSTANT,
            "duration": "CAST(epoch_us({x}) AS DOUBLE)",
            "blank": "CAST(NULL AS DOUBLE)",
        },
        greatest="greatest",
        fence="",
        max_columns=1_000_000,
        add=_duckdb_sum,
        terms_a_step=1_000_000,
        identity=lambda name: name.encode().lower(),
    ),
}
