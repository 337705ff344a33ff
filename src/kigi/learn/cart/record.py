"""Watch the CART grower and write down what it weighed, for the trace."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.candidates import Arrangement, column_choices, column_cuts
from kigi.kernels.exact.gains import NO_CUT
from kigi.kernels.exact.grow import NO_SPLIT, OPEN, SMALL_GAIN, STOPS
from kigi.kernels.exact.scheduler import CartGrower
from kigi.kernels.exact.state import TIE
from kigi.kernels.predict.route import LEAF
from kigi.learn.cart.rows import DistinctRows
from kigi.learn.cart.tree import threshold_between_rows
from kigi.learn.recording import curve_points, group_of, is_small_table
from kigi.learn.training import TrainingSet
from kigi.model.levels import splits_by_level
from kigi.model.records import Candidate, Cut, Group, NodeRecord, TreeRecord
from kigi.model.tree import Tree
from kigi.table.table import Table

_RIVAL_BUDGET = 20_000  # Columns × nodes. The nodes past it, the smallest, show only their winner.
_LARGEST_NODES = 600


def record_growth(
    data: TrainingSet, rows: DistinctRows, grower: CartGrower, whole: Tree,
    kept: Array | None = None, alpha: float = 0.0, most_rivals: int | None = None,
) -> TreeRecord:  # fmt: skip
    """Grow `whole` once more, watching, now that it is known which nodes pruning `kept`."""
    kept = np.arange(len(whole)) if kept is None else kept
    n_columns = len(data.table.schema)
    is_small = is_small_table(data)
    watched = np.arange(len(whole)) if is_small else kept
    if most_rivals is not None:
        watched = kept[np.argsort(-whole.rows[kept], kind="stable")[:_LARGEST_NODES]]
        n_columns, is_small = most_rivals, False
    sizes = whole.rows[watched]
    least_for_rivals = np.sort(sizes)[-min(len(sizes), _RIVAL_BUDGET // n_columns + 1)]
    every_threshold = is_small and grower.buckets is None
    record = TreeRecord(every_threshold=every_threshold, grown_leaves=whole.n_leaves, alpha=alpha)
    factors = rows.targets.factors
    record.target_scales = tuple((1 / factors / np.sqrt(len(factors))).tolist())
    rivals = _Rivals(int(least_for_rivals), most_rivals)
    watcher = _CartWatcher(grower, rows.table, record, whole, set(watched.tolist()), rivals)
    grower.watch(watcher)
    for entry, node in zip(record.nodes, watcher.seen, strict=True):
        entry.stop = STOPS[grower.growth.nodes["stopped"][node]]
    _link(record, watcher.position, whole, kept)
    return record


def _link(record: TreeRecord, position: dict[int, int], whole: Tree, kept: Array) -> None:
    """Join the records to their parents and to the final tree, and list what pruning cut."""
    final = {node: number for number, node in enumerate(kept.tolist())}
    gain = whole.gain / whole.weight[0]
    for node, index in position.items():
        record.nodes[index].node = final.get(node)
        children = whole.branches(node)
        for branch, child in enumerate(children):
            if child in position:
                below = record.nodes[position[child]]
                below.parent, below.branch = index, branch
        if children and node in final and children[0] not in final:
            removed = np.concatenate(splits_by_level(whole.left, np.array([node])))
            each = float(gain[removed].mean())
            record.cuts.append(Cut(index, len(removed) + 1, each, record.alpha, "cost_complexity"))


class _Rivals(NamedTuple):
    """Which losing columns are written down."""

    least_rows: int  # Of the node.
    most: int | None  # None for all.


class _CartWatcher:
    """The grower's numbers for nodes depend on the threads, so it follows them down `whole`."""

    def __init__(
        self, grower: CartGrower, table: Table, record: TreeRecord, whole: Tree,
        watched: set[int], rivals: _Rivals,
    ) -> None:  # fmt: skip
        self.grower, self.growth, self.table = grower, grower.growth, table
        self.record, self.whole, self.watched = record, whole, watched
        self._numbers, self._last_seen = {0: 0}, 0
        self.position: dict[int, int] = {}  # From a node of the whole tree to its record.
        self.seen: list[int] = []
        self.rivals = rivals

    def _in_whole(self, node: int) -> int:
        left = int(self.growth.nodes["left"][self._last_seen])
        if left != LEAF:  # A node is split straight after it is seen, or never.
            same = int(self.whole.left[self._numbers[self._last_seen]])
            self._numbers.update({left: same, left + 1: same + 1})
        return self._numbers[node]

    def wants(self, node: int) -> bool:
        return self._in_whole(node) in self.watched

    def saw(self, node: int, tried: Array) -> None:
        here, is_wanted, self._last_seen = self.growth.nodes[node], self.wants(node), node
        if here["chained"] or not is_wanted:
            return
        size = int(here["rows"])
        value = tuple(self.growth.values[node].tolist())
        group = Group(size, float(here["weight"]), float(here["impurity"]), value)
        entry, winner = NodeRecord(group, int(here["depth"])), int(here["feature"])
        if here["stopped"] in (OPEN, SMALL_GAIN, NO_SPLIT):
            rivals = self._leading(node, tried).tolist() if size >= self.rivals.least_rows else []
            self._weigh(node, entry, sorted({winner, *rivals} - {LEAF}), winner)
        self.seen.append(node)
        self.position[self._in_whole(node)] = len(self.record.nodes)
        self.record.nodes.append(entry)

    def _leading(self, node: int, tried: Array) -> Array:
        if self.rivals.most is None or len(tried) <= self.rivals.most:
            return tried
        scores = column_choices(self.grower, node, tried)["score"]
        return tried[np.argsort(-scores, kind="stable")[: self.rivals.most]]

    def _weigh(self, node: int, entry: NodeRecord, columns: list[int], winner: int) -> None:
        """Fill in the candidates, best first. Among equals, the grower's own choice leads."""
        found = [self._candidates(node, entry, column) for column in columns]
        candidates = [candidate for of_column in found for candidate in of_column]
        tie = TIE * entry.group.impurity
        candidates.sort(key=lambda c: -round((c.gain if c.score is None else c.score) / tie))
        if winner != LEAF:
            chosen = found[columns.index(winner)][0]
            candidates = [chosen, *(other for other in candidates if other is not chosen)]
        entry.candidates = candidates

    def _candidates(self, node: int, entry: NodeRecord, feature: int) -> list[Candidate]:
        """The column's best split and then, on a small table, its others."""
        if (found := column_cuts(self.grower, node, feature)) is None:
            return []
        leader = self._candidate(entry.group, feature, found.best, found.cuts)
        if self.growth.cross_fitting.columns[feature]:
            held_out_gain = found.score / entry.group.weight
            return [replace(leader, score=held_out_gain, held_out_gain=held_out_gain)]
        if leader.labels and self.growth.rules.branch_per_label:
            return [leader]
        if not leader.labels and self.rivals.most is not None:  # Only a report draws the curve.
            entry.curves[feature] = self._curve(feature, found.arrangements, entry.group.weight)
        if not self.record.every_threshold:
            return [leader]
        found.best.gains[found.cuts] = NO_CUT  # It is listed already.
        others = [
            self._candidate(entry.group, feature, arrangement, [cut])
            for arrangement in found.arrangements
            for cut in np.flatnonzero(arrangement.gains >= 0).tolist()
        ]
        return [leader, *others]

    def _curve(
        self, feature: int, arrangements: list[Arrangement], weight: float
    ) -> tuple[Array, Array]:
        """A threshold's gain is that of the better side for the blanks."""
        rows, is_blank, gains = arrangements[0]
        gains = np.maximum(gains, np.roll(arrangements[-1].gains, -is_blank.sum()))
        gains = gains[~is_blank] / weight
        cuts = np.flatnonzero(gains[1:] >= 0) + 1
        cuts = cuts[curve_points(gains[cuts])]
        return self._thresholds(feature, rows, cuts), gains[cuts]

    def _thresholds(self, feature: int, rows: Array, cuts: Array) -> Array:
        features = np.full(len(cuts), feature)
        return threshold_between_rows(self.table, features, rows[cuts - 1], rows[cuts])

    def _candidate(
        self, node: Group, feature: int, arrangement: Arrangement, cuts: list[int]
    ) -> Candidate:
        growth, parts = self.growth, np.split(arrangement.rows, cuts)
        children = [group_of(growth.targets, part, len(node.value), growth.sizes) for part in parts]
        has_blanks = [bool(part.any()) for part in np.split(arrangement.is_blank, cuts)]
        gain = max(0.0, node.impurity - sum(c.weight * c.impurity for c in children) / node.weight)
        threshold, labels = None, []
        if growth.n_labels[feature]:
            first_is_heavier = 2 * children[0].weight > node.weight * (1 + TIE)
            if len(parts) == 2 and (has_blanks[0] if any(has_blanks) else first_is_heavier):
                parts, children = parts[::-1], children[::-1]
            codes = [np.unique(self.table.values[part, feature]) for part in parts]
            labels = [tuple(own[~np.isnan(own)].astype(int).tolist()) for own in codes]
            has_blanks = [bool(np.isnan(own[-1])) for own in codes]  # Not just rare labels.
        else:
            threshold = float(self._thresholds(feature, arrangement.rows, np.array(cuts))[0])
        blanks = has_blanks.index(True) if any(has_blanks) else None
        return Candidate(feature, tuple(children), gain, threshold, tuple(labels), blanks)
