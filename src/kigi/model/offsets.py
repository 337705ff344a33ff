"""Offsets in a model. One that is a column is an entry of the linear term, with a slope of 1, so
that everything that reads a model adds it. Any other is passed beside the table."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.features.feature import with_features
from kigi.features.offset import Offset, offsets_in
from kigi.model.forest import Forest
from kigi.model.model import LinearTerm, Model
from kigi.table.limits import MAX_TARGET
from kigi.table.schema import Column


def encode_offsets(offset: Any, n_rows: int, n_outputs: int) -> Array:
    """Rows × outputs. A lone number is every row's."""
    if isinstance(offset, str):
        raise InputError("losses.offset_name", column=offset)
    try:
        values = np.array(offset, np.float64)
    except (TypeError, ValueError):
        raise InputError("losses.offset_type") from None
    shape = (n_rows, n_outputs) if n_outputs > 1 else (n_rows,)
    if values.shape not in ((), shape, (n_rows, n_outputs)):
        raise InputError("losses.offset_shape", found=values.shape, shape=shape)
    values = values.reshape(n_rows, n_outputs) if values.ndim else np.full(shape, values)
    if len(wrong := np.argwhere(~(np.abs(values) <= MAX_TARGET))):
        raise RowError("losses.offset_value", row=int(wrong[0, 0]), value=values[*wrong[0]])
    return values.reshape(n_rows, n_outputs)


def with_offset_term(model: Model) -> Model:
    """Let the linear term add each `Offset` of the schema. Several outputs take them in turn."""
    old = model.linear
    new = [i for i in offsets_in(model.schema) if old is None or i not in old.features]
    if not new:
        return model
    ends, zeros = np.full(len(new), np.finfo(np.float64).max), np.zeros(len(new))
    slopes = np.resize(np.eye(model.n_outputs), (len(new), model.n_outputs))
    parts = vars(LinearTerm(np.array(new, np.int64), -ends, ends, zeros, slopes, zeros))
    if old is not None:
        olds = {name: own for name, own in vars(old).items() if own is not None}
        parts = {name: np.concatenate([own, parts[name]]) for name, own in olds.items()}
    return replace(model, linear=LinearTerm(**parts))


def linear_columns(model: Model) -> Array:
    """The columns and features whose slopes were learned."""
    features = np.empty(0, np.int64) if model.linear is None else model.linear.features
    return np.setdiff1d(features, list(offsets_in(model.schema)))


def offset_names(model: Model, stem: str = "offset") -> list[str]:
    """The columns that stand for an offset beside the table: one, or one for each output."""
    count = model.n_outputs if model.takes_offset else 0
    return [f"{stem}_{k}" if count > 1 else stem for k in range(count)]


def with_own_offset(model: Model, offset: Any = "offset") -> Model:
    """For where nothing comes beside a row: the offset is a last column of this name, or a number.

    Several outputs have a column each, numbered from 0.
    """
    if not model.takes_offset:
        return model
    names, schema, count = offset_names(model, str(offset)), model.schema, model.n_outputs
    model, inputs = replace(model, takes_offset=False), schema.inputs
    if not isinstance(offset, str):
        shift = encode_offsets(offset, 1, count)[0]
        additive = model.additive and replace(model.additive, base=model.additive.base + shift)
        return replace(model, base=model.base + shift, additive=additive)
    if taken := set(names).intersection(inputs.names):
        raise InputError("losses.offset_taken", column=min(taken))

    def moved(positions: Array) -> Array:
        """Features make way for the new columns and for their own features."""
        return np.where(positions >= len(inputs), positions + 2 * count, positions)

    def renumbered(trees: Forest) -> Forest:
        return replace(trees, arrays={**trees.arrays, "feature": moved(trees.arrays["feature"])})

    wider = replace(inputs, columns=(*inputs.columns, *map(Column, names)))
    added = [Offset(index, name) for index, name in enumerate(names, len(inputs))]
    wider = with_features(wider, [*added, *schema.features])
    often_blank = tuple(moved(np.array(schema.often_blank, np.intp)).tolist())
    model = replace(
        model,
        schema=replace(wider, often_blank=often_blank),
        trees=renumbered(model.trees),
        spread=model.spread and renumbered(model.spread),
        additive=model.additive and model.additive.renumbered(moved(np.arange(len(schema)))),
        linear=model.linear and replace(model.linear, features=moved(model.linear.features)),
    )
    return with_offset_term(model)
