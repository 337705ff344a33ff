"""How an estimator declares its parameters, and what each may be."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, make_dataclass
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, ClassVar, dataclass_transform, get_args

import numpy as np
from sklearn.utils import check_random_state

from kigi.errors import InputError
from kigi.estimators.other_libraries.refusals import refusing_other_names
from kigi.learn.features.settings import FAMILIES
from kigi.words import LANGUAGES, say


@dataclass(frozen=True, eq=False)
class Allowed:
    """A set of values and its name in each language. Join sets with `|`."""

    name: Mapping[str, str]
    accepts: Callable[[Any], Any]

    def __or__(self, other: "Allowed") -> "Allowed":
        name = named("either", first=self.name, second=other.name)
        return Allowed(name, lambda v: self.accepts(v) or other.accepts(v))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class WithParameters:
    """A subclass declares each parameter once, as `name: Annotated[type, Allowed] = default`.

    It gets a dataclass's constructor, which stores its arguments untouched as scikit-learn
    requires. It is no dataclass itself: Dask would rebuild one from its fields, unfitted.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if _declared(cls) and "__init__" not in vars(cls):
            every = {
                name: own for base in cls.__mro__[::-1] for name, own in _declared(base).items()
            }
            cls._allowed = {name: allowed for name, (_, allowed) in every.items()}
            fields = [(name, kind, getattr(cls, name)) for name, (kind, _) in every.items()]
            written = make_dataclass(cls.__name__, fields, kw_only=True, eq=False, repr=False)
            cls.__init__ = refusing_other_names(written.__init__)  # type: ignore[method-assign, misc]

    def _check_parameters(self) -> None:
        for name, allowed in self._allowed.items():
            check(name, getattr(self, name), allowed)


def _declared(cls: type) -> dict[str, tuple[Any, ...]]:
    """The type and the `Allowed` of each parameter that this very class declares."""
    hints = {name: get_args(hint) for name, hint in get_annotations(cls).items()}
    return {
        name: parts for name, parts in hints.items() if parts and isinstance(parts[-1], Allowed)
    }


def named(key: str, **values: object) -> dict[str, str]:
    return {lang: say(f"allowed.{key}", lang, **values) for lang in LANGUAGES}


def one_of(*options: str | bool | None) -> Allowed:
    def accepts(value: Any) -> bool:
        return isinstance(value, str | bool | np.bool_ | None) and value in options

    return Allowed(
        {lang: word.join(map(repr, options)) for lang, word in named("or").items()}, accepts
    )


def whole(least: int, most: float = math.inf) -> Allowed:
    name = named("whole_between" if most < math.inf else "whole_from", least=least, most=most)
    return Allowed(name, lambda v: _is_number(v) and least <= v <= most and isinstance(v, Integral))


def number(low: float, high: float = math.inf, ends: str = "[)") -> Allowed:
    """A number in an interval, whose `ends` are written as in mathematics."""

    def accepts(value: Any) -> bool:
        closed = [end for end, mark in zip((low, high), ends, strict=True) if mark in "[]"]
        return _is_number(value) and (low < value < high or value in closed)

    return Allowed(named("number", interval=f"{ends[0]}{low:g}, {high:g}{ends[1]}"), accepts)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | Set) and len(value) > 0


NONE = one_of(None)
SHARE = Allowed(named("share"), lambda v: isinstance(v, float | np.floating) and 0 < v <= 1)
FOLDS = whole(2) | Allowed(
    named("folds"),
    lambda v: not isinstance(v, str) and (hasattr(v, "split") or isinstance(v, Iterable)),
)
THRESHOLD = number(0, 1, "(]") | NONE
BOOLEAN = one_of(True, False)
COLUMN = Allowed(named("column"), lambda v: isinstance(v, str) or whole(0).accepts(v)) | NONE
COLUMNS = Allowed(named("columns"), lambda v: isinstance(v, Iterable)) | NONE
ORDERS = (
    Allowed(named("orders"), lambda v: isinstance(v, Mapping) and all(map(_is_list, v.values())))
    | NONE
)
CLASS_WEIGHT = Allowed(named("dict"), lambda v: isinstance(v, Mapping)) | one_of("balanced", None)
DERIVE = one_of("auto", False) | Allowed(
    named("families"),
    lambda v: isinstance(v, list | tuple | set) and all(map(one_of(*FAMILIES).accepts, v)),
)
N_JOBS = Allowed(named("not_zero"), lambda v: isinstance(v, Integral) and v) | NONE
_GENERATOR = Allowed(named("random_state"), lambda v: isinstance(v, np.random.RandomState))
RANDOM_STATE = whole(0, 2**32 - 1) | _GENERATOR | NONE


def check(name: str, value: Any, allowed: Allowed) -> None:
    if not allowed.accepts(value):
        raise InputError("model.parameter", name=name, allowed=allowed.name, value=value)


def row_count(value: float, n_rows: int) -> int:
    """A count given either as itself or as a share of the rows."""
    return int(min(value, 2**62)) if isinstance(value, Integral) else math.ceil(value * n_rows)


def part_of(amount: float, total: int) -> int:
    """A count or a share, held between 1 and `total`."""
    return max(1, min(total, int(amount if isinstance(amount, Integral) else amount * total)))


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
