"""Watch the C4.5 grower and write down what it weighed, for the trace."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.c45.grow import NO_GAIN, SPLIT, STOPS, C45Growth
from kigi.kernels.c45.prune import REASONS
from kigi.kernels.c45.scan import NO_SPLIT, VERDICTS, C45Inputs, C45Scratch, score_column
from kigi.kernels.c45.scheduler import Job
from kigi.kernels.exact.gains import ENTROPY, Targets
from kigi.kernels.exact.sort import rows_of_cells, run_starts
from kigi.kernels.predict.route import LEAF
from kigi.learn.c45.tree import Thresholds
from kigi.learn.impurity import entropy
from kigi.learn.recording import curve_points, group_of, is_small_table
from kigi.learn.training import TrainingSet
from kigi.model.records import Candidate, Cut, Group, NodeRecord, TreeRecord

_RIVAL_BUDGET = 2_000  # A node under (columns ÷ this) of the rows shows only its winner.


class C45Watcher:
    def __init__(self, data: TrainingSet, inputs: C45Inputs, thresholds: Thresholds) -> None:
        self.table, self.inputs, self.thresholds = thresholds.table, inputs, thresholds
        self._classes = inputs.class_of.astype(np.float64)
        self.is_small = is_small_table(data)
        self.least_for_rivals = data.n_rows * min(1, len(data.table.schema) / _RIVAL_BUDGET)
        self.records: dict[int, NodeRecord] = {}  # By grown node; `parent` too is a grown node.
        self._places: dict[int, tuple[int, int]] = {}  # A coming node's parent and branch.

    def saw(self, growth: C45Growth, job: Job, scratch: C45Scratch) -> None:
        node = int(job.task["node"])
        here, group = growth.nodes[node], self._group(rows_of_cells(job.cells(-1)), scratch)
        entry = self.records[node] = NodeRecord(group, 0, stop=STOPS[here["stopped"]])
        if node:
            entry.parent, entry.branch = self._places.pop(node)
            entry.depth = self.records[entry.parent].depth + 1
        if here["stopped"] not in (SPLIT, NO_GAIN):
            return
        choices, winner = scratch.choices.copy(), int(here["feature"])
        has_rivals = self.is_small or group.rows >= self.least_for_rivals
        for feature in np.flatnonzero(choices["verdict"] != NO_SPLIT).tolist():
            if has_rivals or feature == winner:
                self._weigh(entry, growth, feature, job.cells(feature), choices[feature], scratch)
        entry.candidates.sort(key=lambda c: _rank(c, winner))
        entry.mean_gain = None if math.isnan(here["mean_gain"]) else float(here["mean_gain"])
        if entry.mean_gain is None and not (choices["verdict"] == VERDICTS.index("no_gain")).any():
            entry.stop = "no_split"
        for branch in range(0 if winner == LEAF else choices["branches"][winner]):
            self._places[int(here["child"]) + branch] = node, branch

    def _weigh(
        self, entry: NodeRecord, growth: C45Growth, feature: int, known: Array, choice: Any,
        scratch: C45Scratch,
    ) -> None:  # fmt: skip
        """Add the column's best split and, on a small table, its other cuts."""
        node, verdict = entry.group, VERDICTS[choice["verdict"]]
        rows, steps = rows_of_cells(known), run_starts(known)
        if growth.is_category[feature]:
            parts = np.split(rows, steps)
            found = self._candidate(node, feature, parts, choice["training_gain"], scratch)
            codes = (np.unique(self.table.values[part, feature]) for part in parts)
            labels = tuple(tuple(own.astype(int).tolist()) for own in codes)
            if self.inputs.cross_fitting.columns[feature] and verdict != "small_branches":
                gain = float(choice["gain"])
                found = replace(found, held_out_gain=gain, score=gain / choice["information"])
            entry.candidates.append(replace(found, labels=labels, ruled_out=verdict))
            return
        gains = np.empty(len(known))
        score_column(self.inputs, scratch, known, False, feature, gains)
        if verdict == "no_gain":  # The grower did not look for the best of such cuts.
            choice = scratch.choices[feature]
        cuts = steps[(choice["first_cut"] <= steps) & (steps <= choice["last_cut"])]
        gains = (gains[cuts] - math.log2(len(cuts))) / node.weight
        best = int(np.searchsorted(cuts, choice["cut"]))
        shown = np.arange(len(cuts)) if self.is_small else np.union1d(curve_points(gains), [best])
        sides = rows[cuts[shown] - 1], rows[cuts[shown]]
        thresholds = self.thresholds.between(np.full(len(shown), feature), *sides)
        entry.curves[feature] = thresholds, gains[shown]
        for k, threshold in zip(shown.tolist(), thresholds.tolist(), strict=True):
            if self.is_small or k == best:
                found = self._candidate(node, feature, np.split(rows, [cuts[k]]), gains[k], scratch)
                why: Any = verdict if k == best else "other_cut"
                found = replace(found, threshold=threshold, cuts=len(cuts), ruled_out=why)
                entry.candidates.append(found)

    def _candidate(
        self, node: Group, feature: int, parts: list[Array], gain: float, scratch: C45Scratch
    ) -> Candidate:
        children = tuple(self._group(part, scratch) for part in parts)
        weights = [child.weight for child in children]
        information = entropy([*weights, max(0.0, node.weight - sum(weights))])
        gain = float(gain)
        return Candidate(
            feature, children, gain, score=gain / information, split_information=information
        )

    def _group(self, rows: Array, scratch: C45Scratch) -> Group:
        inputs = self.inputs
        targets = Targets(ENTROPY, self._classes, inputs.class_of, scratch.weight, np.empty(0))
        return group_of(targets, rows, inputs.n_classes, inputs.copies)

    def finish(self, origins: Array, cuts: Array, pruned: bool) -> TreeRecord:
        """`origins` holds the grown node behind each node of the final tree."""
        leaves = sum(entry.stop is not None for entry in self.records.values())
        record = TreeRecord([], [], self.is_small, leaves, "errors" if pruned else "collapsed")
        above_kept: set[int | None] = {None}
        for number, origin in enumerate(origins.tolist()):
            if origin != LEAF:
                self.records[origin].node, parent = number, self.records[origin].parent
                while parent is not None and parent not in above_kept:
                    above_kept.add(parent)
                    parent = self.records[parent].parent
        position: dict[int | None, int] = {}
        for node, entry in self.records.items():
            if self.is_small or entry.parent in above_kept:
                position[node] = len(record.nodes)
                record.nodes.append(replace(entry, parent=position.get(entry.parent)))
                after, before, n_leaves, reason = cuts[node].tolist()
                if reason:
                    record.cuts.append(
                        Cut(position[node], n_leaves, after, before, REASONS[reason])
                    )
        return record


def _rank(candidate: Candidate, winner: int) -> tuple[bool, bool, float]:
    """The winner, then those in the running by gain ratio, then the rest by gain."""
    competes = candidate.ruled_out is None
    score = candidate.score or 0.0 if competes else candidate.gain
    return not (competes and candidate.feature == winner), not competes, -round(score, 9)
