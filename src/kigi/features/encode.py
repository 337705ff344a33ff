"""The table that trees read: the user's columns, and then the features."""

from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature
from kigi.features.tokens import Texts
from kigi.table import encode as columns
from kigi.table import rows
from kigi.table.cells import Factors
from kigi.table.inputs import open_input
from kigi.table.names import match_columns
from kigi.table.schema import Schema, is_blank, label_of
from kigi.table.table import Table


def encode(
    X: Any, schema: Schema, owner: str = "the model", unused: Container[int] = (), threads: int = 1
) -> Table:
    """As `kigi.table.encode.encode`, with the features. `unused` ones are left as zeros."""
    table = columns.encode(X, schema.inputs, owner, unused, threads)
    if not schema.features:
        return table
    if not table.n_rows:
        return Table(schema, np.empty((0, len(schema))))
    texts = cache(lambda index: texts_in(X, schema.inputs, index))
    return Table(schema, with_feature_values(table.dense(), schema, texts, unused))


def encode_row(row: Any, schema: Schema, unused: Container[int] = ()) -> Array:
    """One row as float64, in an array of its own."""
    encoded = rows.encode_row(row, schema.inputs)
    if not schema.features:
        return encoded

    @cache
    def texts(index: int) -> Texts:
        return Texts([text_of(rows.row_values(row, schema.inputs)[index])], np.zeros(1, np.intp))

    return with_feature_values(encoded[np.newaxis], schema, texts, unused)[0]


def with_feature_values(
    inputs: Array, schema: Schema, texts: Callable[[int], Texts], unused: Container[int] = ()
) -> Array:
    """From the encoded columns, and the text in those that hold it, rows × all of `schema`."""
    values = np.zeros((len(inputs), len(schema)), order="F")
    values[:, : inputs.shape[1]] = inputs
    for index, feature in enumerate(schema.features, inputs.shape[1]):
        if index not in unused:
            values[:, index] = values_of(feature, values, texts)
    return values


def values_of(
    feature: Feature, inputs: Array, texts: Callable[[int], Texts] | None = None
) -> Array:
    if feature.reads_text:
        assert texts is not None
        return feature.values(*map(texts, feature.sources))
    return feature.values(*(np.asarray(inputs[:, own], np.float64) for own in feature.sources))


def texts_in(X: Any, inputs: Schema, index: int) -> Texts:
    source = open_input(X, inputs.blanks, inputs.names)
    positions = match_columns(source.names, source.shape[1], inputs, "the model")
    cells = source.cells(positions[index] if positions else index, inputs.names[index])
    distinct: Sequence[Any]
    if isinstance(cells, Factors):
        distinct, codes = cells.distinct, cells.codes
    else:  # Other readers take a few short texts, or blanks alone, for numbers.
        numbers, codes = np.unique(cells.values, return_inverse=True)
        distinct = numbers.tolist()
    return Texts(list(map(text_of, distinct)), codes)


def text_of(value: Any) -> str:
    return value if type(value) is str else "" if is_blank(value) else label_of(value)
