"""Which series each row belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.model.forecast import Key, series_name
from kigi.table.cells import Factors, cells_of
from kigi.table.limits import MAX_SERIES
from kigi.table.schema import is_blank, label_of


def read_keys(columns: Sequence[Any], names: Sequence[str], rows: Array) -> tuple[list[Key], Array]:
    """The series in sorted order, and which one each of `rows` belongs to."""
    keys: list[Key] = [()]
    codes = np.zeros(len(rows), np.int64)
    for column, name in zip(columns, names, strict=True):
        distinct, own = _factorized(column, name)
        pairs, codes = renumbered(codes * len(distinct) + own[rows] % len(distinct))
        refuse_many_series(len(pairs))
        old, new = (part.tolist() for part in np.divmod(pairs, len(distinct)))
        keys = [(*keys[i], _plain(distinct[j])) for i, j in zip(old, new, strict=True)]
    ordered = sorted(set(keys), key=key_order)
    position = {key: index for index, key in enumerate(ordered)}
    return ordered, np.array([position[key] for key in keys], np.int64)[codes]


def renumbered(codes: Array) -> tuple[Array, Array]:
    """The distinct codes, and each code's place among them. Small ones need no sorting."""
    if len(codes) and codes.min() >= 0 and codes.max() <= 4 * len(codes):
        is_used = np.bincount(codes.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[codes]
    return np.unique(codes, return_inverse=True)


def refuse_many_series(found: int) -> None:
    if found > MAX_SERIES:
        raise InputError("forecast.too_many_series", found=found, limit=MAX_SERIES)


def key_order(key: Key) -> list[tuple[bool, bool, Any]]:
    return [(value is None, isinstance(value, str), value) for value in key]


def key_labels(key: Key) -> tuple[str, ...]:
    """What a series is recognised by in another table, where 7 may have become "7"."""
    return tuple("" if value is None else label_of(value) for value in key)


def series_note(by: Sequence[str], key: Key) -> str:
    return f" ({series_name(by, key)})" if by else ""


def _factorized(column: Any, name: str) -> tuple[list[Any], Array]:
    """Not through floats, which would merge long ids."""
    cells = cells_of(column, name)
    if isinstance(cells, Factors):
        return cells.distinct, cells.codes.astype(np.int64)
    if cells.values.dtype.kind in "iu":
        distinct, codes = renumbered(cells.values)
        return distinct.tolist(), codes
    found: dict[Any, int] = defaultdict(count().__next__)
    values = column.to_list() if hasattr(column, "to_list") else column
    codes = np.fromiter((found[None if is_blank(v) else v] for v in values), np.int64, len(cells))
    return list(found), codes


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if is_blank(value):
        return None
    return value if isinstance(value, str | int | float) else str(value)
