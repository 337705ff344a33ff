"""Find columns by name or by position, and say what is wrong when that fails."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from kigi.errors import InputError
from kigi.table.schema import Schema

# What pandas and Dask call an index with no name, when they store it in Arrow or Parquet.
_STORED_INDEX = re.compile(r"__(null_dask_index|index_level_\d+)__")


def without_index(names: list[str], needed: Container[str] = ()) -> list[str]:
    """`needed` keeps one that an older or a converted model has learned from."""
    if not _STORED_INDEX.search("".join(names)):  # Much quicker for a wide table.
        return names
    return [name for name in names if not _STORED_INDEX.fullmatch(name) or name in needed]


def missing_column(name: str, available: Sequence[str]) -> InputError:
    """The error for a column that is not there, with the nearest name if there is one."""
    folded = {other.casefold().strip(): other for other in available}
    nearest = get_close_matches(name.casefold().strip(), folded, 1, 0.5)
    if nearest:
        return InputError("table.missing_column_near", column=name, nearest=folded[nearest[0]])
    listed = ", ".join(map(repr, available[:12])) + (", …" if len(available) > 12 else "")
    return InputError("table.missing_column", column=name, available=listed)


def column_positions(chosen: Any, names: list[str], parameter: str) -> set[int]:
    """Columns given by name, by position or as a mask. "from_dtype" adds none to the declared."""
    if isinstance(chosen, str) and chosen == "from_dtype" and chosen not in names:
        return set()
    items = [] if chosen is None else [chosen] if isinstance(chosen, str) else list(chosen)
    if len(items) == len(names) and all(isinstance(item, bool | np.bool_) for item in items):
        return set(np.flatnonzero(items).tolist())
    positions = set()
    for item in items:
        if isinstance(item, str):
            if item not in names:
                raise missing_column(item, names)
            positions.add(names.index(item))
        elif (type(item) is int or isinstance(item, np.integer)) and 0 <= item < len(names):
            positions.add(int(item))
        else:
            raise InputError("table.not_a_position", parameter=parameter, value=item)
    return positions


def match_columns(
    names: list[str] | None, width: int, schema: Schema, owner: str
) -> list[int] | None:
    """Where each of the schema's columns is, or None if they are already in order."""
    if names is None or not schema.named or names == schema.names or _is_renamed(names, schema):
        if width != len(schema):
            raise InputError("table.width", found=width, owner=owner, expected=len(schema))
        return None
    names = schema.respelled(names) if schema.underscored else names
    refuse_repeats(names, schema.names)
    position = {name: index for index, name in enumerate(names)}
    for name in schema.names:
        if name not in position:
            spare = [other for other in names if other not in schema.names]
            raise missing_column(name, spare or names)
    return [position[name] for name in schema.names]


def _is_renamed(names: list[str], schema: Schema) -> bool:
    """A named tuple, as from pandas' `itertuples`, puts "_2" for a name such as "price (yen)"."""
    pairs = enumerate(zip(names, schema.names, strict=True))
    return len(names) == len(schema) and all(
        name == own or (name == f"_{index}" and own not in names) for index, (name, own) in pairs
    )


def refuse_repeats(names: list[str], needed: list[str]) -> None:
    counts = Counter(names)
    for name in needed:
        if counts[name] > 1:
            raise InputError("table.repeated_name", column=name)
