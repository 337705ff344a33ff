"""`--order COLUMN=LOW,…,HIGH` as an estimator's `category_order`."""

import csv
import re
from typing import Any

from kigi.cli.output import note
from kigi.errors import InputError


def declare_orders(estimator: Any, flags: list[str] | None, X: Any) -> None:
    """Names and categories are matched as loosely as a file's own are: Ｍ stands for M."""
    if not flags:
        return
    from kigi.io.names import positions_of

    orders = dict(estimator.category_order or {})
    for flag in flags:
        name, categories = parsed_order(flag)
        column = X[:, positions_of([name], X.columns)[0]]
        orders[column.name] = _as_spelled_in(column.alias(""), categories)
        note("fit.order", column=column.name, order=" < ".join(orders[column.name]))
    estimator.category_order = orders


def parsed_order(flag: str) -> tuple[str, list[str]]:
    name, *rest = re.split("[=＝]", flag, maxsplit=1)
    listed = " ".join("".join(rest).splitlines())
    mark = next((mark for mark in ",、，" if mark in listed), ",")
    categories = next(csv.reader([listed], delimiter=mark, skipinitialspace=True))
    if not name.strip() or len(categories) < 2:
        raise InputError("fit.not_an_order", value=flag)
    return name, [category.strip() for category in categories]


def _as_spelled_in(column: Any, categories: list[str]) -> list[str]:
    from kigi.io.cells.labels import KnownLabels

    if column.dtype.to_python() is not str:
        return categories
    labels = column.cast(str).drop_nulls().unique()
    known, exact = KnownLabels(labels), set(labels).intersection(categories)
    matches = (known.match(category) for category in categories)
    return [
        own if own in exact or match is None or match in exact else match
        for own, match in zip(categories, matches, strict=True)
    ]
