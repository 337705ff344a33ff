"""SHAP values as an array. `kernels.shap.tree_shap` has the mathematics."""

from itertools import starmap
from weakref import WeakKeyDictionary

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.features.feature import by_input
from kigi.features.offset import offsets_in
from kigi.kernels.runtime.threads import blocks
from kigi.kernels.shap.layout import TreeExplainer
from kigi.model.model import Model
from kigi.model.serving.predictor import predictor_of
from kigi.table.limits import MAX_SHAP_VALUES
from kigi.table.table import DENSE_CELLS_AT_ONCE, Table, matrix_of

_explainers: "WeakKeyDictionary[Model, TreeExplainer]" = WeakKeyDictionary()


def shap_values(model: Model, table: Table, threads: int = 1) -> tuple[Array, Array]:
    """Rows × the user's columns × outputs, and the base value of each output."""
    shape = (table.n_rows, len(model.schema.inputs), model.n_outputs)
    if (count := shape[0] * shape[1] * shape[2]) > MAX_SHAP_VALUES:
        rows = MAX_SHAP_VALUES // (shape[1] * shape[2])
        raise InputError("explain.too_many", count=count, limit=MAX_SHAP_VALUES, rows=rows)
    shap = np.zeros(shape)
    if model.schema.features:
        step = max(1, DENSE_CELLS_AT_ONCE // (len(model.schema) * model.n_outputs))
        for span in starmap(slice, blocks(table.n_rows, step)):
            part = with_each_feature(model, table.values[span], threads)
            shap[span] = by_input(model.schema, part, axis=1)
        return shap, explainer_of(model).base
    if not table.is_sparse:
        _add(model, table.values, shap, threads)
        return shap, explainer_of(model).base
    columns, model = predictor_of(model).narrowed
    for first, values in Table(model.schema, table.values[:, columns]).dense_parts():
        shap[first : first + len(values), columns] = with_each_feature(model, values, threads)
    return shap, explainer_of(model).base


def with_each_feature(model: Model, values: Array, threads: int = 1) -> Array:
    """Of dense rows: rows × all that the trees read × outputs."""
    shap = np.zeros((*values.shape, model.n_outputs))
    _add(model, values, shap, threads)
    return shap


def work_per_row(model: Model) -> int:
    """About what a row's SHAP values cost, in steps of a nanosecond or so."""
    return sum(work for _, work in explainer_of(model).groups)


def _add(model: Model, values: Array, shap: Array, threads: int) -> None:
    add_linear(model, values, shap)
    explainer_of(model).add(*matrix_of(values), shap, threads)


def add_linear(model: Model, values: Array, shap: Array) -> None:
    if (linear := model.linear) is not None:
        offsets = linear.offsets(values)
        for index, feature in enumerate(linear.features):
            shap[:, feature] += offsets[:, index, np.newaxis] * linear.coefficients[index]
        for index, offset in offsets_in(model.schema).items():
            shap[:, index] -= offset.mean


def explainer_of(model: Model) -> TreeExplainer:
    """Laying out the trees takes longer than explaining a row, so it is done once."""
    if (explainer := _explainers.get(model)) is None:
        base = model.base + sum(offset.mean for offset in offsets_in(model.schema).values())
        explainer = _explainers[model] = TreeExplainer(
            model.trees.layout(model.schema.unseen_codes), base
        )
    return explainer
