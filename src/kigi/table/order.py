"""Columns whose categories have a declared order, and so are split by position."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from kigi.errors import InputError
from kigi.table.cells import Cells, Factors
from kigi.table.columns import infer_column, present_values
from kigi.table.names import column_positions
from kigi.table.schema import Column, is_blank, label_of, number_of

Orders: TypeAlias = Mapping[Any, Iterable[Any]]  # By a column's name or position, lowest first.


def orders_by_position(orders: Orders, names: list[str]) -> dict[int, list[Any]]:
    return {
        column_positions([key], names, "category_order").pop(): list(order)
        for key, order in orders.items()
    }


def ordered_column(name: str, cells: Cells, order: list[Any] | None) -> Column:
    """The column in the `order` given, or else in the one that its type declares, if any."""
    if order is not None:
        return _in_given_order(name, cells, order)
    column = infer_column(name, cells)
    if not (isinstance(cells, Factors) and cells.ordered and column.is_category):
        return column
    declared = [value for value in cells.distinct if not is_blank(value)]
    is_numeric = column.kind == "code" and all(map(_is_code, declared))
    labels = tuple(dict.fromkeys(map(float if is_numeric else label_of, declared)))
    return Column(
        name, "code" if is_numeric else "text", labels, ordered=True, is_enum=cells.is_enum
    )


def _in_given_order(name: str, cells: Cells, order: list[Any]) -> Column:
    values = present_values(name, cells)
    is_numeric = all(map(_is_code, order)) and not any(isinstance(v, str | bool) for v in values)
    labels = tuple(map(float if is_numeric else label_of, order))
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError("table.order_repeats", column=name, value=label_of(repeated[0]))
    if any(map(is_blank, order)):
        raise InputError("table.order_blank", column=name)
    known, listed = set(labels), ", ".join(map(label_of, labels))
    for value in values:
        if (number_of(value) if is_numeric else label_of(value)) not in known:
            raise InputError("table.not_in_order", column=name, value=label_of(value), order=listed)
    return Column(name, "code" if is_numeric else "text", labels, ordered=True)


def _is_code(value: Any) -> bool:
    return (number := number_of(value)) is not None and bool(np.isfinite(number))
