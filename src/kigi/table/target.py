"""Targets, weights and groups: the columns that stand beside X."""

import warnings
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import narwhals as nw
import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.table.cells import Factors, Quantities, cells_of
from kigi.table.columns import encode_cells
from kigi.table.limits import MAX_CLASSES, MAX_TARGET, MAX_TARGETS
from kigi.table.names import missing_column, refuse_repeats, without_index
from kigi.table.schema import Column, is_blank, label_of


def unwrapped(values: Any, role: str = "y") -> Any:
    """A dict must hold columns, and one of a single column stands for that column."""
    if not isinstance(values, Mapping):
        return values
    columns = list(values.values())
    if not columns or any(isinstance(own, str) or not hasattr(own, "__len__") for own in columns):
        raise InputError("table.not_columns", role=role)
    return values if len(columns) > 1 else columns[0]


def one_column(values: Any, role: str, n_rows: int) -> Any:
    """`values` as a series or a flat array with one entry a row."""
    if values is None:
        raise InputError("table.no_target")
    if isinstance(values := unwrapped(values, role), Mapping):
        raise InputError("table.not_one_column", role=role, shape=(n_rows, len(values)))
    is_array = isinstance(values, np.ndarray)  # Narwhals is slow to say no.
    if not is_array and nw.dependencies.is_into_dataframe(values) and values.shape[1] == 1:
        frame = nw.from_native(values, eager_only=True)
        values = next(frame.iter_columns()).to_native()
    elif is_array or not nw.dependencies.is_into_series(values):
        is_list = isinstance(values, list | tuple)
        array = np.asarray(values, dtype=object if is_list and _has_text(values) else None)
        if array.ndim == 2 and array.shape[1] == 1 and role == "y":
            from sklearn.exceptions import DataConversionWarning  # Slow to import.

            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
            array = array[:, 0]
        if array.ndim != 1:
            raise InputError("table.not_one_column", role=role, shape=array.shape)
        values = array
    if len(values) != n_rows:
        raise InputError("table.lengths", role=role, found=len(values), expected=n_rows)
    return values


def several_columns(y: Any, names: Sequence[str] = ()) -> dict[str, Any]:
    """The columns of rows × targets, by name. It is empty for a `y` of one column.

    With the `names` of a fit, they come in that order. A frame's are then found by their names.
    """
    if isinstance(y, list | tuple) and y and np.ndim(y[0]) == 1:
        y = np.array(y, object if any(map(_has_text, y)) else None)
    if isinstance(y, Mapping) and isinstance(unwrapped(y), Mapping):
        y = {str(name): column for name, column in y.items()}
    shape: tuple[int, ...] = (0, len(y)) if isinstance(y, dict) else getattr(y, "shape", (0,))
    if len(shape) != 2 or shape[1] < 2:
        return {}
    if shape[1] > MAX_TARGETS:
        raise InputError("targets.too_many", found=shape[1], limit=MAX_TARGETS)
    own = getattr(y, "column_names", getattr(y, "columns", [None]))
    own = list(y if isinstance(y, dict) else own)
    if not all(isinstance(name, str) for name in own):
        if names and len(names) != shape[1]:
            raise InputError("targets.width", found=shape[1], expected=len(names))
        columns = (y.toarray() if hasattr(y, "toarray") else np.asarray(y)).T
        return dict(zip(names or unnamed_targets(shape[1]), columns, strict=True))
    refuse_repeats(own, own)
    if list(names) == unnamed_targets(len(own := without_index(own))):
        return {name: y[other] for name, other in zip(names, own, strict=True)}
    for name in set(names).difference(own):
        raise missing_column(name, own)
    return {name: y[name] for name in names or own} if len(own) > 1 else {}


def rows_in(y: Any) -> int:
    return len(next(iter(y.values())) if isinstance(y := unwrapped(y), Mapping) else y)


def unnamed_targets(count: int) -> list[str]:
    return [f"y{index}" for index in range(count)]


def are_unnamed(targets: Sequence[str]) -> bool:
    return list(targets) == unnamed_targets(len(targets))


def encode_targets(y: Any, n_rows: int, names: Sequence[str] = ()) -> Array:
    """Quantities as `encode_quantities` gives them, or rows × targets if a fit had `names`."""
    if not names:
        return encode_quantities(one_column(y, "y", n_rows), "y")
    if not (columns := several_columns(y, names)):
        if not len(one_column(y, "y", n_rows)):  # As on a worker that has no rows.
            return np.empty((0, len(names)))
        raise InputError("targets.width", found=1, expected=len(names))
    return np.column_stack(
        [encode_quantities(one_column(own, "y", n_rows), name) for name, own in columns.items()]
    )


def name_of(y: Any) -> str | None:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else None


def encode_quantities(values: Any, role: str) -> Array:
    """A fresh float64 array in which every value is finite."""
    name = name_of(values) or role
    floats = np.array(encode_cells(Column(name), cells_of(values, name)), np.float64)
    if not -MAX_TARGET <= floats.min(initial=0) <= floats.max(initial=0) <= MAX_TARGET:
        row = int(np.argmin(np.abs(floats) <= MAX_TARGET))
        key = "table.blank_target" if np.isnan(floats[row]) else "table.infinite_target"
        raise RowError(key, column=name, row=row, value=floats[row], limit=MAX_TARGET)
    return floats


def encode_weights(sample_weight: Any, n_rows: int) -> Array:
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(n_rows, sample_weight)
    weights = encode_quantities(one_column(sample_weight, "sample_weight", n_rows), "sample_weight")
    if weights.min(initial=0) < 0:
        row = int(np.argmax(weights < 0))
        raise RowError("table.negative_weight", row=row, value=weights[row])
    return weights


def encode_classes(y: Any) -> tuple[Array, Array]:
    """The sorted classes, in the type they came in, and each row's position among them."""
    name = name_of(y) or "y"
    cells = cells_of(y, name)
    if isinstance(cells, Factors):
        classes, codes = _classes_of_factors(cells, name)
    else:
        classes, codes = _classes_of_quantities(y, cells, name)
    if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        value = classes[classes != np.floor(classes)][0]
        raise InputError("table.continuous_classes", column=name, value=value)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            "table.too_many_classes", column=name, found=len(classes), limit=MAX_CLASSES
        )
    return classes, codes.astype(np.int32)


def _classes_of_quantities(y: Any, cells: Quantities, name: str) -> tuple[Array, Array]:
    if cells.kind not in ("number", "boolean"):
        raise InputError("table.class_type", column=name)
    if cells.values.dtype.kind == "f":
        encode_quantities(y, name)
    values = np.asarray(y)
    if values.dtype == object:
        values = np.array(values.tolist())
    if values.dtype.kind == "i" and values.min() >= 0 and values.max() < MAX_CLASSES:
        occurs = np.bincount(values) > 0  # Much quicker than sorting.
        return np.flatnonzero(occurs).astype(values.dtype), (np.cumsum(occurs) - 1)[values]
    classes = np.unique(values)
    return classes, np.searchsorted(classes, values)


def _classes_of_factors(cells: Factors, name: str) -> tuple[Array, Array]:
    occurs = np.zeros(len(cells.distinct), bool)
    occurs[cells.codes] = True
    blank = np.array([is_blank(value) for value in cells.distinct])
    if (occurs & blank).any():
        raise RowError("table.blank_target", column=name, row=int(np.argmax(blank[cells.codes])))
    labels = [cells.distinct[i] for i in np.flatnonzero(occurs)]
    is_text = all(isinstance(label, str) for label in labels)
    values = np.array(list(map(str, labels)), object) if is_text else np.array(labels)
    if not is_text and values.dtype.kind not in "fiub":
        raise InputError("table.class_type", column=name)
    classes, order = np.unique(values, return_inverse=True)
    position = np.zeros(len(occurs), np.int32)
    position[occurs] = order
    return classes, position[cells.codes]


def encode_groups(groups: Any, n_rows: int) -> Array:
    """A whole number for each row's group, which depends on its value alone, wherever it is read.

    Numbers and dates keep their order.
    """
    cells = cells_of(one_column(groups, "groups", n_rows), "groups")
    if isinstance(cells, Factors):
        labels = (b"" if is_blank(v) else ascii(label_of(v)).encode() for v in cells.distinct)
        digests = b"".join(blake2b(label, digest_size=8).digest() for label in labels)
        return np.frombuffer(digests, "<i8")[cells.codes]
    floats = np.where(np.isnan(cells.values), np.nan, cells.values.astype(np.float64) + 0.0)
    bits = floats.view(np.int64)
    numbers = np.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)
    if cells.values.dtype.kind in "iu":  # Floats cannot tell the longest identifiers apart.
        numbers = np.where(abs(floats) < 2**53, numbers, cells.values.astype(np.int64))
    return numbers


def _has_text(values: Any) -> bool:
    return any(isinstance(value, str) for value in values)
