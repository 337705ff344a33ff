"""A model as an ONNX graph: an input a column, the TreeEnsemble operator, and the link."""

import json
from collections import defaultdict
from importlib import import_module
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.export.onnx_features import FeatureNodes
from kigi.export.onnx_graph import DOUBLE, INTEGER, ML, STRING, Graph, as_tensor
from kigi.export.onnx_inputs import read_input
from kigi.export.program import Program
from kigi.kernels.predict.route import LEAF, LEFT
from kigi.model.threshold import raw_threshold
from kigi.model.tree import Tree

_AT_MOST, _AMONG = 0, 6  # TreeEnsemble's BRANCH_LEQ and BRANCH_MEMBER.
# onnxruntime before 1.29 takes a root for a leaf if its children have the same number, though
# splits and leaves are numbered apart. So the list of leaves starts with unused ones, which keeps
# a leaf's number above that of its sibling split, and a lone leaf is written twice.
_UNUSED_LEAVES = 2


def onnx_bytes(program: Program) -> bytes:
    if program.blends:
        raise InputError("export.onnx_blends")
    program.refuse_unwritable("ONNX")
    model, graph = program.model, Graph(program.model.schema.inputs.names)
    for item in program.inputs:
        if not item.name:
            raise InputError("export.nameless", target="ONNX", position=item.index)
        graph.add_input(
            item.name, STRING if item.reader in ("text", "words", "instant") else DOUBLE
        )
    values = {item.index: read_input(graph, item) for item in program.inputs if item.used}
    features = FeatureNodes(graph, program, values)
    values |= {item.index: features.value(item) for item in program.derived}
    columns = {index: graph.apply("Unsqueeze", value, [1]) for index, value in values.items()}
    shape = graph.apply("Concat", graph.apply("Shape", program.inputs[0].name), [1], axis=0)
    zeros = graph.apply("Expand", 0.0, shape)
    raw = graph.apply("Add", zeros, model.base)
    for slope in program.slopes:
        x = columns[slope.input.index]
        offset = graph.apply("Sub", graph.apply("Clip", x, slope.low, slope.high), slope.center)
        offset = graph.apply("Where", graph.apply("IsNaN", x), 0.0, offset)
        raw = graph.apply("Add", raw, graph.apply("Mul", offset, slope.coefficients))
    if model.trees:
        rows = graph.apply("Concat", *(columns.values() or [zeros]), axis=1)
        raw = _add_trees(graph, program, rows, raw)
    _add_outputs(graph, program, raw, zeros)
    metadata = {"classes": json.dumps(program.classes)} if program.classes else {}
    metadata |= {"outputs": json.dumps(model.output_names)} if model.output_names else {}
    return graph.serialized(import_module("kigi").__version__, metadata)


def _add_trees(graph: Graph, program: Program, rows: str, raw: str) -> str:
    """The operator sums in any order, which suits boosting but can break a forest's exact ties.

    For those, and for leaves of several values, it only finds the leaves, which are then added in
    kigi's order.
    """
    model, trees = program.model, program.model.trees
    values = [tree.value[_leaves(tree)] * tree.scale for tree in trees]
    counts = list(map(len, values))
    if not program.may_tie and all(part.shape[1] == 1 for part in values):
        outputs = np.repeat([tree.output for tree in trees], counts)
        sums = _ensemble(graph, program, rows, np.vstack(values)[:, 0], outputs, model.n_outputs)
        return graph.apply("Add", raw, sums)
    owners = np.repeat(np.arange(len(trees)), counts)
    leaves = _ensemble(graph, program, rows, np.arange(float(len(owners))), owners, len(trees))
    table = np.vstack([
        np.pad(part, ((0, 0), (tree.output, model.n_outputs - tree.output - part.shape[1])))
        for tree, part in zip(trees, values, strict=True)
    ])  # fmt: skip
    terms = graph.apply("Gather", table, graph.apply("Cast", leaves, to=INTEGER))
    terms = graph.apply("Concat", graph.apply("Unsqueeze", raw, [1]), terms, axis=1)
    return graph.apply("Gather", graph.apply("CumSum", terms, 1), -1, axis=1)


def _leaves(tree: Tree) -> Array:
    return np.flatnonzero(tree.feature == LEAF) if len(tree) > 1 else np.array([0, 0])


def _ensemble(
    graph: Graph, program: Program, rows: str, weights: Array, targets: Array, n_targets: int
) -> str:
    slots = {item.index: slot for slot, item in enumerate(program.used)}
    lists: defaultdict[str, list[Any]] = defaultdict(list)
    first_leaf = _UNUSED_LEAVES
    for tree in program.model.trees:
        _append_tree(lists, program, tree, slots, first_leaf)
        first_leaf += len(_leaves(tree))
    attributes: dict[str, Any] = dict(lists)
    attributes["nodes_modes"] = np.array(lists["nodes_modes"], np.uint8)
    for name in lists.keys() & {"nodes_splits", "membership_values"}:
        attributes[name] = np.array(lists[name], np.float64)
    weights, targets = (np.pad(array, (_UNUSED_LEAVES, 0)) for array in (weights, targets))
    return graph.apply(
        "TreeEnsemble", rows, domain=ML, n_targets=n_targets,
        leaf_weights=weights, leaf_targetids=targets.tolist(), **attributes,
    )  # fmt: skip


def _append_tree(
    lists: dict[str, list[Any]], program: Program, tree: Tree, slots: dict, first_leaf: int
) -> None:
    """The operator needs a split in every tree, so a lone leaf is on both sides of one."""
    first_split, is_leaf = len(lists["nodes_modes"]), tree.feature == LEAF
    number = np.where(is_leaf, first_leaf + is_leaf.cumsum(), first_split + (~is_leaf).cumsum()) - 1
    splits = tree.inner if len(tree) > 1 else np.array([0])
    left = tree.left[splits]
    lists["tree_roots"].append(first_split)
    for side, children, copy in (("true", left.clip(0), 0), ("false", left + 1, len(tree) == 1)):
        lists[f"nodes_{side}nodeids"] += (number[children] + copy).tolist()
        lists[f"nodes_{side}leafs"] += is_leaf[children].astype(int).tolist()
    lists["nodes_splits"] += tree.threshold[splits].tolist()
    for node, feature in zip(splits.tolist(), tree.feature[splits].tolist(), strict=True):
        unseen = program.model.schema.unseen_codes[feature] if feature != LEAF else -1
        blank_left = tree.missing[node] == LEFT
        lists["nodes_featureids"].append(slots.get(feature, 0))
        lists["nodes_modes"].append(_AT_MOST if unseen < 0 else _AMONG)
        lists["nodes_missing_value_tracks_true"].append(int(blank_left and unseen < 0))
        if unseen >= 0:
            codes = tree.labels(node).tolist()
            codes += [unseen] * int(tree.unseen[node] == LEFT) + [unseen + 1] * int(blank_left)
            # A set may not be empty, so it then holds a code that nothing has.
            lists["membership_values"] += [*(codes or [unseen + 2]), np.nan]


def _add_outputs(graph: Graph, program: Program, raw: str, zeros: str) -> None:
    model = program.model
    first = graph.apply("Gather", raw, 0, axis=1)
    if model.classes is not None:
        # Log-odds are a softmax in which the first class always scores 0.
        scores = graph.apply("Concat", zeros, raw, axis=1) if model.link == "logistic" else raw
        best = graph.apply("ArgMax", scores, axis=1, keepdims=0)
        if model.threshold is not None:
            score = graph.apply("Gather", scores, 1, axis=1)
            score = graph.apply("Sub", score, first) if model.link == "softmax" else score
            best = graph.apply("Where", graph.apply("Less", score, raw_threshold(model)), 0, 1)
        classes = as_tensor(model.classes)
        graph.add_output("prediction", graph.apply("Gather", classes, best), classes.dtype)
        shares = scores if model.link == "identity" else graph.apply("Softmax", scores, axis=1)
        graph.add_output("probabilities", shares, np.float64, len(classes))
    elif model.cutoff is not None:
        is_anomaly = graph.apply("Less", first, float(model.cutoff))
        graph.add_output("prediction", graph.apply("Where", is_anomaly, -1, 1), np.int64)
        score = graph.apply("Neg", graph.apply("Pow", 2.0, graph.apply("Neg", first)))
        graph.add_output("score", score, np.float64)
    else:
        width = [model.n_outputs] if model.output_names else []
        if model.quantiles:
            raw = graph.apply("TopK", raw, width, outputs=2, largest=0)
        quantity = raw if width else first
        quantity = graph.apply("Exp", quantity) if model.link == "exp" else quantity
        graph.add_output("prediction", quantity, np.float64, *width)
