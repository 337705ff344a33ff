"""The splits that each node of a report's tree could have made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.report.inspector import MAX_RIVALS
from kigi.explain.svg.folding import shown_nodes
from kigi.explain.text.conditions import Conditions
from kigi.explain.trace.nodes import TracedNode
from kigi.inspection.trace import recorded
from kigi.kernels.predict.route import LEAF
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion, Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree

_REFIT_BUDGET = 2e8  # Cells × trees: about two seconds of boosting.
_RIVAL_BUDGET = 100_000  # Columns × nodes. The smallest nodes past it go without.
_LEAST_ROWS = 5


def traced_rivals(
    estimator: Any, X: Any, y: Any, n_rows: int, lang: str, fit_params: Mapping[str, Any]
) -> dict[int, TracedNode] | None:
    """The grower's own records, if these rows give this very model again without a long wait."""
    model = estimator._model
    if y is None or not model.trees or model.criterion == "none":
        return None
    root_rows, n_trees = model.trees[0].rows[0], len(model.trees)
    if n_trees == 1 and model.criterion != "loss" and "bootstrap" not in vars(estimator):
        is_worth_trying = n_rows == root_rows
    else:
        is_quick = n_rows * len(model.schema) * n_trees <= _REFIT_BUDGET
        is_worth_trying = n_rows >= root_rows and is_quick
    if not is_worth_trying:
        return None
    try:
        recorder = recorded(estimator, X, y, fit_params, MAX_RIVALS)
    except ValueError:  # Other rows, or a model that was converted or has no seed.
        return None
    growth = recorder.trees or (recorder.rounds[0].growth if recorder.rounds else [])
    conditions, records = Conditions(model.schema, lang), growth[0].nodes if growth else []
    return {r.node: TracedNode(0, r, conditions) for r in records if r.node is not None}


def measured_rivals(model: Model, data: TrainingSet, lang: str) -> dict[int, TracedNode]:
    """What the CART grower makes of the rows of `data` that reach each split of the first tree."""
    tree, conditions = model.trees[0], Conditions(model.schema, lang)
    splits = [box.node for box in shown_nodes(tree, conditions) if tree.feature[box.node] != LEAF]
    splits = sorted(splits, key=lambda node: -tree.weight[node])
    first, last = _leaf_spans(tree)
    places = first[leaves_of(tree, data.table)]
    settings, rivals = CartSettings(_criterion(model), max_depth=1), {}
    for node in splits[: _RIVAL_BUDGET // len(model.schema) + 1]:
        rows = np.flatnonzero((first[node] <= places) & (places <= last[node]))
        if len(rows) >= _LEAST_ROWS:
            recorder = Recorder(most_rivals=MAX_RIVALS)
            fit_tree(data.take(rows), settings, Pruning(0), 1, recorder)
            rivals[node] = TracedNode(0, recorder.trees[0].nodes[0], conditions)
    return rivals


def _criterion(model: Model) -> Criterion:
    if model.classes is None:
        return "absolute_error" if model.criterion == "absolute_error" else "squared_error"
    return "entropy" if model.criterion in ("entropy", "gain_ratio") else "gini"


def _leaf_spans(tree: Tree) -> tuple[Array, Array]:
    """With leaves numbered from the left, the first and the last below each node."""
    counts, first, inner = tree.leaves_below, np.zeros(len(tree), np.int64), tree.inner
    for node, left in zip(inner.tolist(), tree.left[inner].tolist(), strict=True):
        first[left], first[left + 1] = first[node], first[node] + counts[left]
    return first, first + counts - 1
