"""Constraints that the user gives by column, as arrays over the encoded columns."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import combinations, product
from numbers import Integral
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.parameters import Allowed, named, one_of, whole
from kigi.learn.boosting.interactions import Interactions, membership
from kigi.learn.training import TrainingSet
from kigi.table.names import column_positions
from kigi.table.schema import Schema

_ALONE = "no_interactions"
_MOST_PAIRS = 100  # More grids would not be read.
_MOST_PAIRWISE = 2000  # Columns. Their pairs are listed.
INTERACTIONS = (
    one_of(None, "pairwise", _ALONE)
    | whole(0, _MOST_PAIRS)
    | Allowed(named("column_sets"), lambda v: _is_set(v))
)


def monotone_directions(constraints: Any, data: TrainingSet) -> Array | None:
    """Each column's direction: 1, -1 or 0."""
    if constraints is None:
        return None
    schema = data.table.schema
    directions = np.zeros(len(schema))
    for position, direction in _by_position(constraints, schema.inputs):
        column = schema.columns[position]
        if not isinstance(direction, int | float | np.number) or direction not in (-1, 0, 1):
            raise InputError("boost.monotone_value", column=column.name, value=direction)
        if direction and column.is_category:
            raise InputError("boost.monotone_category", column=column.name)
        directions[position] = direction
    if directions.any() and data.classes is not None and len(data.classes) > 2:
        raise InputError("boost.monotone_classes", count=len(data.classes))
    return directions


def _by_position(constraints: Any, schema: Schema) -> list[tuple[int, Any]]:
    if isinstance(constraints, Mapping):
        return [
            (column_positions([column], schema.names, "monotonic_cst").pop(), direction)
            for column, direction in constraints.items()
        ]
    pairs = list(enumerate(constraints))
    if len(pairs) != len(schema):
        raise InputError("boost.monotone_length", found=len(pairs), expected=len(schema))
    return pairs


def interactions_of(constraint: Any, schema: Schema) -> Interactions | None:
    if constraint is None:
        return None
    width = len(schema.inputs)
    if isinstance(constraint, Integral):
        return replace(_additive([], schema), pairs_to_choose=int(constraint))
    if isinstance(constraint, str) and constraint == "pairwise":
        if width > _MOST_PAIRWISE:
            raise InputError("additive.too_wide", count=width, limit=_MOST_PAIRWISE)
        return Interactions.of(list(combinations(range(width), min(2, width))), schema)
    sets = _column_sets([constraint] if isinstance(constraint, str) else constraint, schema.inputs)
    pairs = {tuple(sorted(own)) for own in sets if len(own) > 1}
    if len(pairs) <= _MOST_PAIRS and all(len(own) == 2 for own in pairs):
        return _additive(sorted(pairs), schema)
    return Interactions.of(sets, schema)


def _is_set(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _column_sets(items: Collection[Any], inputs: Schema) -> list[set[int]]:
    """As in scikit-learn, the columns that no set names are one more set, unless told otherwise."""
    sets, are_alone = [], False
    for item in items:
        if _is_set(item):
            sets.append(column_positions(item, inputs.names, "interaction_cst"))
        elif isinstance(item, str) and item == _ALONE:
            are_alone = True
        else:
            raise InputError("additive.not_a_set", value=item)
    rest = set(range(len(inputs))).difference(*sets)
    return sets + ([{column} for column in sorted(rest)] if are_alone else [rest])


def _additive(pairs: list[tuple[int, ...]], schema: Schema) -> Interactions:
    """A table has at most two axes, so here not even a date's weekday and hour meet unasked."""
    alone = [[column] for column in range(len(schema.inputs))]
    by_source = Interactions.of([*alone, *pairs], schema)
    parts = by_source.members.tocsr()[: len(alone)].tolil().rows
    sets = [[own] for own in np.flatnonzero(~by_source.is_barred).tolist()]
    sets += [list(own) for first, second in pairs for own in product(parts[first], parts[second])]
    return Interactions(membership(sets, len(schema)), is_additive=True)
