"""Write down, for the trace, what was weighed as a tree grew."""

from dataclasses import replace

import numpy as np

from kigi.kernels.histogram.log import LoggedSplit, TreeLog
from kigi.kernels.predict.route import LEAF
from kigi.model.records import Candidate, Group, NodeRecord, Stop, TreeRecord
from kigi.model.tree import Tree
from kigi.table.schema import Schema


def tree_record(log: TreeLog, tree: Tree, schema: Schema) -> TreeRecord:
    """The nodes in growing order: those that were split as they were, and then the leaves."""
    if tree.value.shape[1] > 1:  # It grew on one mixture of its outputs.
        tree = replace(tree, value=log.steps[:, np.newaxis])
    record = TreeRecord(every_threshold=False, grown_leaves=tree.n_leaves)
    order = np.argsort(np.where(tree.left == LEAF, len(tree), tree.left), kind="stable")
    position, parent, depth = np.argsort(order), tree.parent, tree.depth
    for node in order.tolist():
        entry = NodeRecord(_group(tree, node), int(depth[node]), node=node)
        if node:
            entry.parent, entry.branch = int(position[parent[node]]), 1 - node % 2
        entry.candidates = _candidates(log, tree, node, schema)
        if tree.left[node] == LEAF:
            entry.stop = _reason(log, tree, entry)
        record.nodes.append(entry)
    return record


def _reason(log: TreeLog, tree: Tree, entry: NodeRecord) -> Stop:
    if entry.depth >= log.rules["max_depth"] and entry.group.rows > 1:
        return "max_depth"
    if entry.group.rows < 2 * log.rules["min_rows"]:
        return "min_samples_leaf"
    if tree.n_leaves >= log.rules["max_leaves"]:
        return "max_leaf_nodes"
    if log.rules["min_gain"] and entry.candidates and entry.candidates[0].gain > 0:
        return "min_split_gain"
    return "no_gain" if entry.candidates else "no_split"


def _candidates(log: TreeLog, tree: Tree, node: int, schema: Schema) -> list[Candidate]:
    """The split that was made, and then the best of each other column."""
    own, by_column = _group(tree, node), {}
    if tree.left[node] != LEAF:
        made, children = log.made(node), [_group(tree, child) for child in tree.branches(node)]
        by_column[made.column] = _candidate(made, own, children, schema)
    for rival in log.rivals(node):
        children = []
        for rows, hessian_share, merit, value in rival.children:
            weight = own.weight * hessian_share if log.is_weighted else float(rows)
            children.append(Group(rows, weight, -merit / weight, (value,)))
        by_column.setdefault(rival.column, _candidate(rival, own, children, schema))
    return list(by_column.values())


def _candidate(split: LoggedSplit, own: Group, children: list[Group], schema: Schema) -> Candidate:
    gain = own.impurity - sum(child.weight * child.impurity for child in children) / own.weight
    blanks = None if split.missing_left is None else int(not split.missing_left)
    if split.categories is None:
        return Candidate(split.column, tuple(children), gain, split.threshold, blanks=blanks)
    others = np.setdiff1d(np.arange(schema.unseen_codes[split.column]), split.categories)
    sides = tuple(split.categories.tolist()), tuple(others.tolist())
    score = split.gain / own.weight
    charged = score if score < gain - 1e-9 * abs(gain) else None
    return Candidate(split.column, tuple(children), gain, None, sides, blanks, charged)


def _group(tree: Tree, node: int) -> Group:
    sizes = int(tree.rows[node]), float(tree.weight[node])
    return Group(*sizes, float(tree.impurity[node]), (float(tree.value[node, 0]),))
