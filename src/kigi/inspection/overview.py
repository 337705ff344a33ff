"""What a model of many trees does as a whole: its SHAP values, and a small tree that mimics it."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.report.overview import ShapSummary, Surrogate
from kigi.explain.shap.probability import probability_parts
from kigi.explain.shap.values import shap_values
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.serving.predict import leaves_of
from kigi.table.table import Table

_MOST_SHAP_ROWS, _FEWEST_SHAP_ROWS = 1000, 30
_SHAP_STEPS, _SHAP_CELLS = 40_000_000, 1 << 22  # Rows × nodes, and rows × columns × outputs.
_SURROGATE_LEAVES, _SURROGATE_DEPTH, _FEWEST_SURROGATE_ROWS = 8, 4, 20


def shap_summary(model: Model, values: Array, threads: int) -> ShapSummary | None:
    """`values` are dense rows in random order. None if even a few would take too long."""
    steps, cells = int(model.trees.nodes @ model.trees.width), len(model.schema) * model.n_outputs
    most = min(_MOST_SHAP_ROWS, _SHAP_STEPS // max(1, steps), _SHAP_CELLS // cells)
    if most * 4 < _FEWEST_SHAP_ROWS:
        return None
    values = values[: max(most, _FEWEST_SHAP_ROWS)]
    shap, base = shap_values(model, Table(model.schema, values), threads)
    if model.classes is not None:
        bases, classes = np.tile(base, (len(shap), 1)), range(len(model.classes))
        shap = 100 * np.dstack([probability_parts(model, bases, shap, k)[1] for k in classes])
    return ShapSummary(values[:, : shap.shape[1]], shap) if shap.any() else None


def surrogate_of(model: Model, values: Array, rows: Array, scored: ScoredRows) -> Surrogate | None:
    """A tree grown on the model's answers for some rows, and judged on the others.

    `values` are those `rows` of `scored`, dense, in random order and without unseen labels.
    """
    assert scored.outputs is not None
    by_class = model.classes is not None and scored.positive_index is None
    target = (
        scored.predicted[rows] if by_class else scored.outputs[rows, scored.positive_index or 0]
    )
    target = scored.predicted[rows] if scored.quantiles else target
    if len(rows) < _FEWEST_SURROGATE_ROWS or not np.isfinite(target).all():
        return None
    table, cut = Table(model.schema, values), len(rows) * 3 // 4
    target = target.astype(np.int32 if by_class else np.float64)
    data = TrainingSet(table, target, None, model.classes if by_class else None)
    settings = CartSettings(
        "gini" if by_class else "squared_error",
        max_depth=_SURROGATE_DEPTH,
        max_leaf_nodes=_SURROGATE_LEAVES,
        min_samples_leaf=max(3, cut // 100),
    )
    copy = fit_tree(data.take(np.arange(cut)), settings, Pruning(0), 1).model
    tree, wanted = copy.trees[0], target[cut:]
    if tree.n_leaves < 2 or not np.ptp(wanted):
        return None
    found = tree.value[leaves_of(tree, table)[cut:]]
    if by_class:
        fidelity = np.mean(found.argmax(axis=1) == wanted)
    else:
        fidelity = 1 - np.mean(np.square(found[:, 0] - wanted)) / wanted.var()
    return Surrogate(replace(copy, target=model.target), max(0.0, float(fidelity)), len(wanted))
