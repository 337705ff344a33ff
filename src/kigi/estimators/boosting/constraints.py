"""Constraints that the user gives by column, as arrays over the encoded columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.learn.training import TrainingSet
from kigi.table.names import column_positions
from kigi.table.schema import Schema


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
