"""Watch the CART grower and write down what it weighed, for the trace."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kigi.kernels.exact_grow import NO_SPLIT, OPEN, SMALL_GAIN, STOPS
from kigi.kernels.exact_scan import BLANKS_EITHER_SIDE, BLANKS_LAST_ONLY, scan_columns
from kigi.kernels.exact_sort import BLANK_RANK, RANK_SHIFT, ROW_MASK
from kigi.kernels.exact_state import CHOICE, TIE
from kigi.kernels.exact_sweep import NO_CUT
from kigi.kernels.jit import Array
from kigi.kernels.route import LEAF
from kigi.learn.cart.grow import Grower
from kigi.learn.cart.rows import Rows
from kigi.learn.cart.tree import threshold_between_rows
from kigi.learn.recording import curve_points, group_of, is_small_table, run_starts
from kigi.learn.training import TrainingSet
from kigi.model.records import Candidate, Cut, Group, NodeRecord, TreeRecord
from kigi.model.tree import Tree
from kigi.table.table import Table

_RIVAL_BUDGET = 20_000  # Columns × nodes. The nodes past it, the smallest, show only their winner.
_LARGEST_NODES = 600


def record_growth(
    data: TrainingSet, rows: Rows, grower: Grower, whole: Tree, kept: Array | None = None,
    alpha: float = 0.0, most_rivals: int | None = None,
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
    watcher = _Watcher(
        grower, rows.table, record, whole, set(watched.tolist()), int(least_for_rivals), most_rivals
    )
    grower.grow(watcher)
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
            removed = _splits_below(whole, node)
            each = float(gain[removed].mean())
            record.cuts.append(Cut(index, len(removed) + 1, each, record.alpha, "cost_complexity"))


def _splits_below(tree: Tree, node: int) -> Array:
    found, level = [], np.array([node])
    while len(level := level[tree.left[level] != LEAF]):
        found.append(level)
        level = np.concatenate([tree.left[level], tree.left[level] + 1])
    return np.concatenate(found)


class _Sweep(NamedTuple):
    """A node's cells in one arrangement."""

    cells: Array
    gains: Array  # By the number of cells on the left; negative where no cut is allowed.


def _unpooled(pooled: Array, pooled_gains: Array, cells: Array) -> _Sweep:
    """The sweep of some pooled cells, in terms of the sorted `cells` that were pooled."""
    changes = run_starts(pooled)
    firsts = np.searchsorted(cells, pooled[np.append(0, changes)] & ~ROW_MASK)
    edges = np.append(np.sort(firsts), len(cells))
    sizes = edges[np.searchsorted(edges, firsts, "right")] - firsts
    stops, gains = np.cumsum(sizes), np.full(len(cells), NO_CUT)
    gains[stops[:-1]] = pooled_gains[changes - 1]
    return _Sweep(cells[np.repeat(firsts + sizes - stops, sizes) + np.arange(len(cells))], gains)


class _Watcher:
    """The grower's numbers for nodes depend on the threads, so it follows them down `whole`."""

    def __init__(
        self, grower: Grower, table: Table, record: TreeRecord, whole: Tree,
        watched: set[int], least_for_rivals: int, most_rivals: int | None,
    ) -> None:  # fmt: skip
        self.grower, self.growth, self.table = grower, grower.growth, table
        self.record, self.whole, self.watched = record, whole, watched
        self._numbers, self._last_seen = {0: 0}, 0
        self.position: dict[int, int] = {}  # From a node of the whole tree to its record.
        self.seen: list[int] = []
        self.least_for_rivals, self.most_rivals = least_for_rivals, most_rivals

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
            rivals = self._leading(node, tried).tolist() if size >= self.least_for_rivals else []
            self._weigh(node, entry, sorted({winner, *rivals} - {LEAF}), winner)
        self.seen.append(node)
        self.position[self._in_whole(node)] = len(self.record.nodes)
        self.record.nodes.append(entry)

    def _scan(self, node: int, columns: Array, manner: int, choices: Array) -> None:
        grower = self.grower
        scan_columns(self.growth, node, columns, manner, grower.scratch, choices, grower.buckets)

    def _leading(self, node: int, tried: Array) -> Array:
        if self.most_rivals is None or len(tried) <= self.most_rivals:
            return tried
        choices = np.empty(len(tried), CHOICE)
        self._scan(node, tried, BLANKS_EITHER_SIDE, choices)
        return tried[np.argsort(-choices["score"], kind="stable")[: self.most_rivals]]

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
        cells, is_category = self._sorted_cells(node, feature), self.growth.n_labels[feature] > 0
        n_blanks = 0 if is_category else int((cells >> RANK_SHIFT == BLANK_RANK).sum())
        if cells[0] >> RANK_SHIFT == cells[-1] >> RANK_SHIFT:
            return []
        best, sweeps = self._sweeps(node, feature, cells, n_blanks)
        score, arranged = float(best["score"]), sweeps[best["form"]].cells
        if best["cut"] < 0:
            return []
        # The cut may be a bucket's edge, and so a rank that no row has.
        first_right = cells[np.searchsorted(cells, int(best["cut"]) << RANK_SHIFT)]
        cut = int(np.argmax(arranged >> RANK_SHIFT == first_right >> RANK_SHIFT))
        if is_category and self.growth.rules.branch_per_label:
            return [self._candidate(entry, feature, arranged, run_starts(arranged).tolist(), score)]
        leader = self._candidate(entry, feature, arranged, [cut], score)
        if not is_category and self.most_rivals is not None:  # Only a report draws the curve.
            # A threshold's gain is that of the better side for the blanks.
            gains = np.maximum(sweeps[0].gains, np.roll(sweeps[-1].gains, -n_blanks))
            gains = gains[: len(cells) - n_blanks] / entry.group.weight
            entry.curves[feature] = self._curve(feature, cells, gains)
        if not self.record.every_threshold or leader.held_out_gain is not None:
            return [leader]
        sweeps[best["form"]].gains[cut] = NO_CUT  # It is listed already.
        others = [
            self._candidate(entry, feature, sweep.cells, [other], sweep.gains[other])
            for sweep in sweeps
            for other in np.flatnonzero(sweep.gains >= 0).tolist()
        ]
        return [leader, *others]

    def _sorted_cells(self, node: int, feature: int) -> Array:
        here, buckets = self.growth.nodes[node], self.grower.buckets
        cells = self.growth.cells[:, here["start"] : here["stop"]]
        if self.growth.cross_fitting.columns[feature]:  # A scan puts its rare labels together.
            self._scan(node, np.array([feature]), BLANKS_LAST_ONLY, np.empty(1, CHOICE))
            return cells[min(feature, len(cells) - 2)].copy()
        if buckets is None:
            return cells[feature]
        rows = cells[-1]
        return np.sort(buckets.ranks[feature, rows].astype(np.int64) << RANK_SHIFT | rows)

    def _sweeps(
        self, node: int, feature: int, cells: Array, n_blanks: int
    ) -> tuple[Any, list[_Sweep]]:
        """The column's best choice, and its sweeps: with any blanks last, and then first."""
        scratch, choices, sweeps = self.grower.scratch, np.empty(1, CHOICE), []
        for manner in (BLANKS_LAST_ONLY, BLANKS_EITHER_SIDE) if n_blanks else (BLANKS_LAST_ONLY,):
            self._scan(node, np.array([feature]), manner, choices)
            if n_pooled := choices[0]["n_pooled"]:
                sweeps.append(_unpooled(scratch.arranged[:n_pooled], scratch.gains, cells))
            else:
                gains = np.append(NO_CUT, scratch.gains[: len(cells) - 1])
                sweeps.append(_Sweep(scratch.arranged[: len(cells)].copy(), gains))
        return choices[0], sweeps

    def _curve(self, feature: int, cells: Array, gains: Array) -> tuple[Array, Array]:
        cuts = np.flatnonzero(gains[1:] >= 0) + 1
        cuts = cuts[curve_points(gains[cuts])]
        return self._thresholds(feature, cells, cuts), gains[cuts]

    def _thresholds(self, feature: int, cells: Array, cuts: Array) -> Array:
        low, high = cells[cuts - 1] & ROW_MASK, cells[cuts] & ROW_MASK
        return threshold_between_rows(self.table, np.full(len(cuts), feature), low, high)

    def _candidate(
        self, entry: NodeRecord, feature: int, arranged: Array, cuts: list[int], score: float
    ) -> Candidate:
        parts, node = np.split(arranged, cuts), entry.group
        children = [group_of(self.growth.targets, part, len(node.value)) for part in parts]
        if len(sizes := self.growth.sizes):
            rows = (int(sizes[part & ROW_MASK].sum()) for part in parts)
            children = [replace(child, rows=n) for child, n in zip(children, rows, strict=True)]
        has_blanks = [bool((part >> RANK_SHIFT == BLANK_RANK).any()) for part in parts]
        gain = max(0.0, node.impurity - sum(c.weight * c.impurity for c in children) / node.weight)
        threshold, labels = None, []
        if self.growth.n_labels[feature]:
            first_is_heavier = 2 * children[0].weight > node.weight * (1 + TIE)
            if len(parts) == 2 and (has_blanks[0] if any(has_blanks) else first_is_heavier):
                parts, children, has_blanks = parts[::-1], children[::-1], has_blanks[::-1]
            for branch, part in enumerate(parts):
                codes = np.unique(self.table.values[part & ROW_MASK, feature])
                has_blanks[branch] = bool(np.isnan(codes[-1]))  # And not only rare labels.
                labels.append(tuple(codes[~np.isnan(codes)].astype(int).tolist()))
        else:
            threshold = float(self._thresholds(feature, arranged, np.array(cuts))[0])
        held_out = score / node.weight if self.growth.cross_fitting.columns[feature] else None
        return Candidate(
            feature, tuple(children), gain, threshold, tuple(labels),
            blanks=has_blanks.index(True) if any(has_blanks) else None,
            score=held_out, held_out_gain=held_out,
        )  # fmt: skip
