"""Raw SQL columns to the floats and labels that trees compare.

A column may be stored as any type. Each value is read as kigi would read it, or stops the query.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from kigi.export.languages import Syntax
from kigi.export.program import InputColumn
from kigi.table.schema import label_of

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = "[0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
_ZONE = "(Z|[+-][0-9]{2}(:?[0-9]{2}){0,2})"  # The zones of the 19th century have seconds.
_ZONED = f"'^{_DAY}[T ]{_CLOCK}{_ZONE}$'"
_IN_UTC = f"'^{_DAY}[T ]{_CLOCK}(Z|[+-]00(:?00)?)$'"
_UNZONED = f"'^{_DAY}([T ]{_CLOCK})?$'"  # Taken as UTC, whatever the zone of the session.


def _case(branches: dict[str, str], otherwise: str, of: str = "") -> str:
    lines = [f"WHEN {test} THEN {result}" for test, result in branches.items()]
    return "\n      ".join([f"CASE {of}".rstrip(), *lines, f"ELSE {otherwise} END"])


@dataclass(frozen=True)
class SqlReader(ABC):
    """The expressions that read one column, `x`. Each gives NULL for a blank."""

    item: InputColumn
    x: str
    syntax: Syntax
    complaint: str
    hint: str = ""  # How a message about a bad value ends.

    def read(self) -> str:
        match self.item.reader:
            case "text":
                return self.label()
            case "boolean":
                return _case({"'1'": "1.0", "'0'": "0.0"}, self.refusal(self.digits), self.digits)
            case "instant":
                return self.instant()
            case "duration":
                return self.duration()
            case "blank":
                return "CAST(NULL AS float8)"
        number = self.number()
        if self.item.column.bare_codes:
            return _case({f"{number} <> round({number})": self.refusal()}, number)
        return number

    @property
    def text(self) -> str:
        return f"NULLIF(CAST({self.x} AS TEXT), '')"

    @property
    def digits(self) -> str:
        """A number or a boolean as text that does not depend on its type: 1.00 and true are 1."""
        text = f"lower({self.text})"
        trimmed = f"CASE WHEN {text} LIKE '%.%' THEN rtrim(rtrim({text}, '0'), '.') ELSE {text} END"
        return _case({"'true'": "'1'", "'false'": "'0'", "'nan'": "NULL"}, trimmed, text)

    def refusal(self, value: str = "") -> str:
        """A float that fails with a message, unless the value is blank."""
        message = self.syntax.text(f"{self.complaint}{self.item.name}: ")
        hint = f" || {self.syntax.text(self.hint)}" if self.hint else ""
        return self.failure(f"{message} || {value or self.text}{hint}")

    def label(self) -> str:
        """A number counts as the label that spells it, as 7 does for "007"."""
        labels, known = self.item.labels, set(self.item.labels)
        by_number = self.item.column.codes_by_number
        respelled = {
            self.syntax.text(label_of(number)): self.syntax.text(labels[int(code)])
            for number, code in by_number.items()
            if label_of(number) not in known
        }
        spelled = _case(respelled, self.digits, self.digits) if respelled else self.digits
        # A column of floats that holds nothing but NaN is blank.
        refusal = "CAST({} AS TEXT)".format(self.refusal(f"NULLIF(lower({self.text}), 'nan')"))
        return _case({self.is_numeric(): spelled if by_number else refusal}, self.text)

    def words(self) -> str:
        return _case({self.is_numeric(): self.digits}, self.text)

    @abstractmethod
    def failure(self, message: str) -> str: ...

    @abstractmethod
    def is_numeric(self) -> str:
        """Whether the value is stored as a number or a boolean."""

    @abstractmethod
    def number(self) -> str: ...

    @abstractmethod
    def instant(self) -> str: ...

    @abstractmethod
    def duration(self) -> str: ...


class SqliteReader(SqlReader):
    """SQLite lets any column hold anything, and its casts read whatever they cannot parse as 0."""

    def failure(self, message: str) -> str:
        """Only a trigger can raise an error, but a bad JSON path is quoted in one."""
        return f"json_extract('0', {message})"

    def is_numeric(self) -> str:
        return f"typeof({self.x}) IN ('integer', 'real')"

    def number(self) -> str:
        words = {"'nan'": "NULL", "'inf'": "9e999", "'-inf'": "-9e999"}
        other = _case(words, self.refusal(), f"replace(lower({self.x}), 'infinity', 'inf')")
        # This comparison reads text as a number only if the whole of it is one.
        return _case({f"CAST({self.x} AS NUMERIC) = {self.x}": f"CAST({self.x} AS REAL)"}, other)

    def instant(self) -> str:
        """SQLite's own date functions stop at milliseconds and know only one spelling of a zone."""
        x = self.x
        day, ending = f"substr({x}, 1, 10)", f"ltrim(substr({x}, 12), '0123456789:.')"
        zone = f"replace({ending}, ':', '')"
        is_iso = f"""date({day}, '+0 days') = {day} AND (length({x}) = 10
        OR substr({x}, 11) GLOB '[T ][0-9]*'
        AND time(substr({x}, 1, length({x}) - length({ending}))) IS NOT NULL
        AND ({ending} IN ('', 'Z') OR {zone} GLOB '[-+][0-2][0-9]'
          OR {zone} GLOB '[-+][0-2][0-9][0-5][0-9]'))"""
        if self.item.column.checks_zone:
            has_offset = f"{ending} GLOB '*[1-9]*'"
            is_iso += f" AND {ending} <> ''" if self.item.column.zoned else f" AND NOT {has_offset}"
        ticks = f"""CAST((
        strftime('%s', substr({x}, 1, CASE substr({x}, 17, 1) WHEN ':' THEN 19 ELSE 16 END))
        - CAST(substr({zone}, 1, 1) || '60' AS INTEGER)
        * (substr({zone}, 2, 2) * 60
          + substr({zone}, 4, 2))
      ) * 1000000 + CASE substr({x}, 20, 1)
        WHEN '.' THEN CAST(round(CAST(substr({x}, 20) AS REAL) * 1000000000) AS INTEGER) / 1000
        ELSE 0 END AS REAL)"""
        return _case({is_iso: ticks}, self.refusal())

    def duration(self) -> str:
        return f"round({self.number()} * 1000000.0)"


class TypedReader(SqlReader):
    """PostgreSQL and DuckDB, which refuse a bad number themselves but guess at a bad date."""

    @property
    def text(self) -> str:
        """Labels are compared byte by byte, even in a column that is declared to ignore case."""
        return f"""NULLIF(CAST({self.x} AS TEXT) COLLATE "C", '')"""

    def number(self) -> str:
        return f"NULLIF(CAST({self.x} AS float8), CAST('NaN' AS float8))"

    def duration(self) -> str:
        is_instant = f"{self.type_name()} ~ '^(date|timestamp).*'"
        return _case({is_instant: self.refusal()}, self.ticks(self.x))

    def _iso_instant(self, text: str, zoned: str, unzoned: str) -> str:
        branches = {f"{text} ~ {_ZONED}": zoned, f"{text} ~ {_UNZONED}": unzoned}
        if self.item.column.checks_zone and self.item.column.zoned:
            branches = {f"{text} ~ {_ZONED}": zoned}
        elif self.item.column.checks_zone:
            branches = {f"{text} ~ {_IN_UTC}": zoned, f"{text} ~ {_UNZONED}": unzoned}
        branches[f"{text} = 'infinity'"] = self.syntax.number(math.inf)
        branches[f"{text} = '-infinity'"] = self.syntax.number(-math.inf)
        return _case(branches, self.refusal())

    @abstractmethod
    def type_name(self) -> str: ...

    @abstractmethod
    def ticks(self, value: str) -> str:
        """Microseconds, from a time stamp or an interval."""


class PostgresqlReader(TypedReader):
    def failure(self, message: str) -> str:
        """Only a procedure can raise an error, but a failed cast quotes its text."""
        return f"CAST({message} AS float8)"

    def type_name(self) -> str:
        return f"CAST(pg_typeof({self.x}) AS TEXT)"

    def is_numeric(self) -> str:
        names = "'smallint', 'integer', 'bigint', 'numeric', 'real', 'double precision', 'boolean'"
        return f"{self.type_name()} IN ({names})"

    def instant(self) -> str:
        # A cast to text would follow the session's DateStyle, but JSON is always ISO 8601.
        text = f"(to_jsonb({self.x}) #>> ARRAY[]::text[])"
        # PostgreSQL would round the digits past microseconds, which kigi drops.
        moment = f"regexp_replace({text}, '(?<=[.][0-9]{{6}})[0-9]+', '')"
        zoned, unzoned = (
            self.ticks(f"CAST({moment} AS {kind})") for kind in ("timestamptz", "timestamp")
        )
        return self._iso_instant(text, zoned, unzoned)

    def ticks(self, value: str) -> str:
        return f"CAST(round(extract(epoch FROM {value}) * 1000000) AS float8)"


class DuckdbReader(TypedReader):
    def failure(self, message: str) -> str:
        return f"CAST(error({message}) AS DOUBLE)"

    def type_name(self) -> str:
        return f"lower(typeof({self.x}))"

    def is_numeric(self) -> str:
        names = "[a-z]*int|u?integer|decimal[(0-9,)]*|float|double|boolean"
        return f"{self.type_name()} ~ '^({names})$'"

    def instant(self) -> str:
        # DuckDB wants the seconds before a zone.
        moment = f"regexp_replace({self.text}, '^(.{{13}}:..)([-+Z])', '\\1:00\\2')"
        zoned = self.ticks(f"CAST({moment} AS TIMESTAMPTZ)")
        return self._iso_instant(self.text, zoned, self.ticks(f"CAST({self.text} AS TIMESTAMP)"))

    def ticks(self, value: str) -> str:
        return f"CAST(epoch_us({value}) AS DOUBLE)"
