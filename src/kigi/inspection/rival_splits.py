"""The splits that each node of a report's tree could have made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.report.inspector import MAX_RIVALS
from kigi.explain.svg.folding import shown_nodes
from kigi.explain.text.conditions import Conditions
from kigi.explain.trace.nodes import TracedNode, first_tree_record
from kigi.inspection.interface import Inspected
from kigi.inspection.trace import refit_recording
from kigi.kernels.predict.route import LEAF
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.training import TrainingSet, target_scales
from kigi.model.model import Criterion, Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree
from kigi.table.target import rows_in

_REFIT_BUDGET = 2e8  # Cells × trees: about two seconds of boosting.
_RIVAL_BUDGET = 100_000  # Columns × nodes. The smallest nodes past it go without.
_LEAST_ROWS = 5
_USUAL_LEAVES = 20  # Of a tree before compression.


def traced_rivals(
    fitted: Inspected, X: Any, y: Any, lang: str, fit_params: Mapping[str, Any]
) -> dict[int, TracedNode]:
    """The grower's own records, if the training rows give the model again without a long wait."""
    model, recorder = fitted.model, Recorder(most_rivals=MAX_RIVALS)
    n_trees = len(model.trees)
    if model.grown_leaves:
        if fitted.estimator.get_params().get("max_total_leaves"):  # The first tree was pruned too.
            return {}
        n_trees = model.grown_leaves // _USUAL_LEAVES
    if n_trees > 1 and rows_in(y) * len(model.schema) * n_trees > _REFIT_BUDGET:
        return {}
    try:
        refit_recording(fitted, X, y, recorder, fit_params)
    except ValueError:  # The rows in another order, other options, or a model without a seed.
        return {}
    conditions, records = Conditions(model.schema, lang), first_tree_record(recorder).nodes
    return {r.node: TracedNode(0, r, conditions) for r in records if r.node is not None}


def measured_rivals(model: Model, data: TrainingSet, lang: str) -> dict[int, TracedNode]:
    """What the CART grower makes of the rows of `data` that reach each split of the first tree."""
    tree, conditions = model.trees[0], Conditions(model.schema, lang)
    splits = [box.node for box in shown_nodes(tree, conditions) if tree.feature[box.node] != LEAF]
    splits = sorted(splits, key=lambda node: -tree.weight[node])
    first, last = _leaf_spans(tree)
    places = first[leaves_of(tree, data.table)]
    settings, rivals = CartSettings(_criterion(model), max_depth=1, scale_targets=False), {}
    if data.target_names:  # By all the rows, and not by each node's own.
        data = replace(data, target=data.target / target_scales(data))
    for node in splits[: _RIVAL_BUDGET // len(model.schema) + 1]:
        rows = np.flatnonzero((first[node] <= places) & (places <= last[node]))
        if len(rows) >= _LEAST_ROWS:
            recorder = Recorder(most_rivals=MAX_RIVALS)
            fit_tree(data.take(rows), settings, Pruning(0), 1, recorder)
            rivals[node] = TracedNode(0, recorder.trees[0].nodes[0], conditions)
    return rivals


def _criterion(model: Model) -> Criterion:
    if model.task == "regression":
        return "absolute_error" if model.criterion == "absolute_error" else "squared_error"
    return "entropy" if model.criterion in ("entropy", "gain_ratio") else "gini"


def _leaf_spans(tree: Tree) -> tuple[Array, Array]:
    """With leaves numbered from the left, the first and the last below each node."""
    counts, first, inner = tree.leaves_below, np.zeros(len(tree), np.int64), tree.inner
    for node, left in zip(inner.tolist(), tree.left[inner].tolist(), strict=True):
        first[left], first[left + 1] = first[node], first[node] + counts[left]
    return first, first + counts - 1
