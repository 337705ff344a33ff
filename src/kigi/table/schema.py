"""What a model knows about its columns, and the one rule that turns a raw value into a float."""

import datetime as dt
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from kigi.arrays import Array, frozen
from kigi.errors import InputError, InputTypeError
from kigi.table.blanks import BLANKS, Blanks
from kigi.table.dates.instants import (
    DAY,
    EPOCH,
    MICROSECOND,
    has_zone,
    instant_of,
    instants_of,
    span_of,
)

if TYPE_CHECKING:
    from kigi.features import Feature

Kind: TypeAlias = Literal[
    "number", "boolean", "date", "datetime", "duration", "text", "code", "words", "blank"
]

NUMBER_TYPES = (float, int, Real, Decimal, np.bool_)
TRUTH = {"true": 1.0, "false": 0.0}


def is_blank(value: Any) -> bool:
    """None, empty text, and every library's own NaN, NaT or NA."""
    if isinstance(value, str):
        return not value
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True
    except ValueError:  # Nor has an array, which is refused later, by name.
        return False


def is_blank_word(value: Any) -> bool:
    """Such as "?", which is a blank among numbers and dates."""
    return isinstance(value, str) and value.strip().lower() in BLANKS


def number_of(value: Any) -> float | None:
    if isinstance(value, (str, *NUMBER_TYPES)) and not isinstance(value, np.timedelta64):
        with suppress(ValueError, OverflowError):
            return float(value)
    return None


def label_of(value: Any) -> str:
    """How a value is spelled as a label: 3.0 and 3 are both "3"."""
    if isinstance(value, float | np.floating) and value.is_integer() and -(2**53) < value < 2**53:
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Column:
    """One column. Every kind is compared as a float, and a blank is always NaN.

    `boolean` is 0 or 1. `date`, `datetime` and `duration` are microseconds. `text` and `code`
    (numbers that name categories) are positions in the sorted `labels`, with `len(labels)` for a
    label never seen. A `blank` column held nothing in training, and so is never read. `words` is
    free text, which only features read.

    An `ordered` column has its labels in their declared order, and is split as a number is. A
    label outside that order is a blank.
    """

    name: str
    kind: Kind = "number"
    labels: tuple[Any, ...] = ()
    # Another library's own codes. Each rounds a fraction in its own way, so one is refused.
    bare_codes: bool = False
    zoned: bool = False  # Its times came with a zone, and so are counted in UTC.
    ordered: bool = False
    zone: dt.tzinfo | None = field(default=None, compare=False)  # If `zoned`. It is not saved.
    # Its order is a Polars Enum's, which a fit may find to mean nothing. This is not saved.
    is_enum: bool = field(default=False, compare=False)
    # A feature reads its clock, so times must be `zoned` as in training. `Schema.inputs` sets this.
    checks_zone: bool = field(default=False, compare=False)

    @property
    def has_labels(self) -> bool:
        return self.kind in ("text", "code")

    @property
    def is_category(self) -> bool:
        """Whether its splits ask about sets of labels."""
        return self.kind in ("text", "code") and not self.ordered

    @cached_property
    def _codes(self) -> dict[Any, float]:
        return {label: float(code) for code, label in enumerate(self.labels)}

    @cached_property
    def codes_by_number(self) -> dict[float, float]:
        """Other readers turn "007" into 7 and "True" into True when nothing else is beside them."""
        numbers = [TRUTH.get(label.lower(), number_of(label)) for label in self.labels]
        return {number: float(code) for code, number in enumerate(numbers) if number is not None}

    def encode(self, value: Any) -> float:
        if type(value) is str and value in self._codes and value:  # The commonest case, at once.
            return self._codes[value]
        if type(value) is int and self.kind == "number" and abs(value) < 2**63:
            return float(value)
        if self.kind in ("blank", "words") or is_blank(value):
            return math.nan
        encoded = self._encode_present(value)
        if encoded is None:
            if is_blank_word(value):
                return math.nan
            error = InputError if isinstance(value, (str, *NUMBER_TYPES)) else InputTypeError
            raise error(f"table.not_{self.kind}", column=self.name, value=value)
        return encoded

    def encode_all(self, values: list[Any]) -> list[float]:
        """`encode` of each, which is quicker where most are known labels or dates."""
        if self.kind in ("date", "datetime"):
            filled = [value for value in values if type(value) is str and value]
            instants = dict(zip(filled, instants_of(filled) or (), strict=False))
            for zoned in {has_zone(v, self.zoned) for v in instants} if self.checks_zone else ():
                self.check_zone(zoned)
            return [instants.get(value) or self.encode(value) for value in values]
        if self.kind != "text" or "" in self._codes:
            return list(map(self.encode, values))
        known = self._codes.get
        return [self.encode(v) if (code := known(v)) is None else code for v in values]

    def check_zone(self, zoned: bool) -> None:
        """A guess would shift hours and weekdays. Where training had no zone, UTC shifts none."""
        if self.checks_zone and zoned != self.zoned:
            raise InputError(f"table.zone_{'lost' if self.zoned else 'added'}", column=self.name)

    def _encode_present(self, value: Any) -> float | None:
        if self.kind in ("date", "datetime"):
            if (instant := instant_of(value)) is not None:
                self.check_zone(has_zone(value, self.zoned))
            return instant
        if self.kind == "duration":
            return span_of(value)
        unseen = math.nan if self.ordered else float(len(self.labels))
        if self.kind == "text":
            if isinstance(value, str) or label_of(value) in self._codes:
                return self._codes.get(label_of(value), unseen)
            number = number_of(value)
            if number is None:  # A UUID, say, is a label like any other.
                is_odd = isinstance(value, Collection | dt.date | np.datetime64 | int)
                return None if is_odd else unseen
            return self.codes_by_number.get(number, unseen) if self.codes_by_number else None
        number = number_of(value)
        if self.kind == "boolean":
            number = TRUTH.get(value.lower(), number) if isinstance(value, str) else number
            return number if number in (0, 1) else None
        if self.kind == "code" and number is not None:
            if self.bare_codes and number % 1 > 0:
                raise InputError("convert.fractional_code", column=self.name, value=value)
            return self._codes.get(number, unseen)
        return number

    def decode(self, encoded: float) -> Any:
        """The plain Python value behind a float: None for a blank or for a label never seen."""
        if math.isnan(encoded):
            return None
        if self.has_labels:
            return self.labels[int(encoded)] if 0 <= encoded < len(self.labels) else None
        if self.kind == "duration":
            return encoded * MICROSECOND
        if self.kind in ("date", "datetime"):
            moment = EPOCH + encoded * MICROSECOND
            return moment.date() if self.kind == "date" and encoded % DAY == 0 else moment
        return bool(encoded) if self.kind == "boolean" else float(encoded)


@dataclass(frozen=True)
class Schema:
    """The columns in training order. Unless `named`, they are x0, x1, … and match by position.

    `often_blank` holds the positions of columns whose blanks a reader must be told about.
    The last columns are those of any `features`, which are derived from the others.
    """

    columns: tuple[Column, ...]
    named: bool = True
    blanks: Blanks = field(default_factory=Blanks)
    often_blank: tuple[int, ...] = field(default=(), compare=False)
    underscored: bool = False  # LightGBM names a column "a b" as "a_b".
    rounds_integers: bool = False  # LightGBM reads an array of integers, not a frame, as float32.
    features: "tuple[Feature, ...]" = field(default=(), compare=False)

    def __len__(self) -> int:
        return len(self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, tuple(getattr(self, item.name) for item in fields(self))

    @property
    def inputs(self) -> "Schema":
        """The user's columns alone."""
        return self._inputs if self.features else self

    @cached_property
    def _inputs(self) -> "Schema":
        count = len(self) - len(self.features)
        often_blank = tuple(index for index in self.often_blank if index < count)
        columns = list(self.columns[:count])
        for index in {own.sources[0] for own in self.features if own.reads_clock}:
            columns[index] = replace(columns[index], checks_zone=True)
        return replace(self, columns=tuple(columns), often_blank=often_blank, features=())

    def feature_at(self, index: int) -> "Feature | None":
        """The feature that gives a column, or None for one of the user's own."""
        return self.features[index - len(self)] if index >= len(self.inputs) else None

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def with_blanks(self, values: Any) -> Any:
        """Encoded rows, with NaN for any number that stands in for a blank."""
        return self.blanks.marked(values, self.is_number) if self.blanks.stand_ins else values

    def as_read(self, X: Any) -> Any:
        """A table or a row, as float32 if it is an array of integers and the model rounds those."""
        if not self.rounds_integers:
            return X
        if isinstance(X, np.ndarray):
            return X.astype(np.float32) if X.dtype.kind in "iu" else X
        first = X
        while isinstance(first, list | tuple) and first:
            first = first[0]
        if isinstance(first, int | np.integer | np.ndarray):
            with suppress(ValueError):  # Ragged rows are refused later, by name.
                if (array := np.asarray(X)).dtype.kind in "iu":
                    return array.astype(np.float32)
        return X

    def respelled(self, given: list[str]) -> list[str]:
        """A table's names, with underscores for spaces where that finds an absent column."""
        absent = set(self.names).difference(given)
        return [own if (own := name.replace(" ", "_")) in absent else name for name in given]

    @cached_property
    def is_number(self) -> Array:
        return frozen(np.array([column.kind == "number" for column in self.columns]))

    @cached_property
    def all_numbers(self) -> bool:
        return bool(self.is_number.all())

    @cached_property
    def is_time(self) -> Array:
        return np.array([c.kind in ("date", "datetime", "duration") for c in self.columns])

    @cached_property
    def unseen_codes(self) -> Array:
        """For each column, the code of a label never seen, or -1 if it is not of categories."""
        codes = [len(column.labels) if column.is_category else -1 for column in self.columns]
        return frozen(np.array(codes, np.int64))
