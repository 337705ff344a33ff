"""Write down, for the trace, what the kernel weighed as it grew a tree."""

from typing import Any

import numpy as np

from kigi.kernels.boost_state import BINS, SPLIT, Workspace
from kigi.kernels.jit import Array
from kigi.kernels.route import LEAF
from kigi.learn.boosting.binning import Lanes
from kigi.learn.boosting.shard import Shard
from kigi.model.records import Candidate, Group, NodeRecord, Stop, TreeRecord
from kigi.model.tree import Tree
from kigi.table.schema import Schema

_MOST_CANDIDATES = 200_000  # Nodes × lanes. In a larger tree, nodes show only their winner.


def grow_watched(shard: Shard, number: int, lanes: Lanes) -> tuple[Array, "Watched"]:
    """Grow a tree as ever, but with the kernel's log of every lane's best cut switched on."""
    plain = shard.workspace
    shape = len(plain.nodes), len(lanes)
    shape = shape if shape[0] * shape[1] <= _MOST_CANDIDATES else (0, 0)
    log, left = np.zeros(shape, SPLIT), np.zeros((*shape, BINS), np.uint8)
    shard.workspace = plain._replace(logged_splits=log, logged_left=left)
    try:
        return shard.grow(range(number, number + 1)), Watched(shard.workspace, lanes)
    finally:
        shard.workspace = plain


class Watched:
    """A copy of the workspace's account of the tree that it has just grown."""

    def __init__(self, workspace: Workspace, lanes: Lanes) -> None:
        size = workspace.step["n_nodes"]
        self.lanes, self.rules, self.step = lanes, workspace.rules, workspace.step.copy()
        self.nodes, self.splits = workspace.nodes[:size].copy(), workspace.splits[:size].copy()
        self.goes_left, self.is_weighted = workspace.goes_left[:size].copy(), len(workspace.weights)
        self.log, self.logged_left = workspace.logged_splits, workspace.logged_left

    def record(self, tree: Tree, schema: Schema) -> TreeRecord:
        """The nodes in growing order: those that were split as they were, and then the leaves."""
        record = TreeRecord(every_threshold=False, grown_leaves=tree.n_leaves)
        order = np.argsort(np.where(tree.left == LEAF, len(tree), tree.left), kind="stable")
        position, parent, depth = np.argsort(order), tree.parent, tree.depth
        for node in order.tolist():
            entry = NodeRecord(_group(tree, node), int(depth[node]), node=node)
            if node:
                entry.parent, entry.branch = int(position[parent[node]]), 1 - node % 2
            entry.candidates = self._candidates(tree, node, schema)
            if tree.left[node] == LEAF:
                entry.stop = self._reason(tree, entry)
            record.nodes.append(entry)
        return record

    def _reason(self, tree: Tree, entry: NodeRecord) -> Stop:
        if entry.depth >= self.rules["max_depth"] and entry.group.rows > 1:
            return "max_depth"
        if entry.group.rows < 2 * self.rules["min_rows"]:
            return "min_samples_leaf"
        if tree.n_leaves >= self.rules["max_leaves"]:
            return "max_leaf_nodes"
        return "no_gain" if entry.candidates else "no_split"

    def _candidates(self, tree: Tree, node: int, schema: Schema) -> list[Candidate]:
        """The split that was made, and then the best of each other column."""
        own, by_column = _group(tree, node), {}
        if tree.left[node] != LEAF:
            children = tuple(_group(tree, child) for child in tree.branches(node))
            made = self._candidate(own, children, self.splits[node], self.goes_left[node], schema)
            by_column[made.feature] = made
        log = self.log[node] if len(self.log) else np.empty(0, SPLIT)
        found = log[log["mass"] > 0]
        for split in found[np.lexsort((self.lanes.column_of[found["lane"]], -found["gain"]))]:
            children = self._children(node, own, split)
            rival = self._candidate(
                own, children, split, self.logged_left[node, split["lane"]], schema
            )
            by_column.setdefault(rival.feature, rival)
        return list(by_column.values())

    def _children(self, node: int, own: Group, split: Any) -> tuple[Group, ...]:
        """A rival's children, from its sums. With weights, theirs are shared out by hessian."""
        here, step, one_row = self.nodes[node], self.step, 1 << int(self.rules["count_shift"])
        limit, groups = self.rules["largest_step"], []
        rest = here["gradient"] - split["gradient"], here["mass"] - split["mass"]
        for gradient, mass in ((split["gradient"], split["mass"]), rest):
            rows, hessian = divmod(int(mass), one_row)
            weight = own.weight * hessian / (here["mass"] % one_row) if self.is_weighted else rows
            value = np.clip(-gradient / (hessian + step["l2"]), here["low"], here["high"])
            score = -value * (2 * gradient + (hessian + step["l2"]) * value)
            unit = step["hessian_scale"] / step["gradient_scale"]
            impurity = -score * unit / step["gradient_scale"] / weight
            shown = float(np.clip(value * unit, -limit, limit))
            groups.append(Group(rows, float(weight), float(impurity), (shown,)))
        return tuple(groups)

    def _candidate(
        self, own: Group, children: tuple[Group, ...], split: Any, left: Array, schema: Schema
    ) -> Candidate:
        lane, step = int(split["lane"]), self.step
        feature = int(self.lanes.column_of[lane])
        gain = own.impurity - sum(c.weight * c.impurity for c in children) / own.weight
        blanks = int(not split["blanks_left"]) if split["has_blanks"] else None
        if lane not in self.lanes.labels:
            threshold = self.lanes.thresholds(np.array([lane]), np.array([split["cut"]]))[0]
            return Candidate(feature, children, gain, float(threshold), blanks=blanks)
        chosen = self.lanes.labels_in(lane, left)
        others = np.setdiff1d(np.arange(schema.unseen_codes[feature]), chosen)
        unit = step["hessian_scale"] / step["gradient_scale"] / step["gradient_scale"]
        score = float(split["gain"] * unit / own.weight)
        labels = tuple(chosen.tolist()), tuple(others.tolist())
        is_charged = score < gain - 1e-9 * abs(gain)
        return Candidate(
            feature, children, gain, None, labels, blanks, score if is_charged else None
        )


def _group(tree: Tree, node: int) -> Group:
    sizes = int(tree.rows[node]), float(tree.weight[node])
    return Group(*sizes, float(tree.impurity[node]), (float(tree.value[node, 0]),))
