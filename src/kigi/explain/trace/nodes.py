"""A grower's records in the user's own terms: what `trace.nodes` holds."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.conditions import Conditions, WordedSplit
from kigi.explain.trace.arithmetic import score_of
from kigi.model.records import Candidate, Cut, NodeRecord, Recorder, TreeRecord
from kigi.table.table import Table
from kigi.words import say

_ROWS_NAMED = 60  # The trace names rows and writes out their sums only on a table this small.


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The rows that a model was grown on, encoded."""

    table: Table
    target: Array
    weights: Array | None
    kept: Array | None  # If rows were left out, a mask of the caller's.
    offsets: Array | None = None  # Rows × outputs, from columns too.
    in_file: Array | None = None  # The number that a file gives each of the caller's rows.
    in_sheet: bool = False  # Whether those are a spreadsheet's, and not positions from 0.

    @cached_property
    def numbers(self) -> Array:
        """Their positions in the caller's table, or their numbers in its file."""
        own = np.arange(len(self.target)) if self.kept is None else np.flatnonzero(self.kept)
        return own if self.in_file is None else self.in_file[own]


@dataclass(frozen=True)
class TracedCandidate:
    """One split that was tried. The tuples have an entry for each branch."""

    feature: str
    rule: str  # The first branch's condition, or for a many-way split all its labels.
    gain: float
    impurities: tuple[float, ...]
    weights: tuple[float, ...]  # Each branch's share of the weight; they add up to 1.
    rows: tuple[int, ...]
    threshold: float | None
    branches: tuple[str, ...] = field(repr=False)
    split_information: float | None = field(repr=False)
    gain_ratio: float | None = field(repr=False)
    held_out_gain: float | None = field(repr=False)  # For many labels, in place of the gain.
    record: Candidate = field(repr=False)


@dataclass(eq=False)
class TracedNode:
    """One node as it was when the grower reached it."""

    number: int  # Its place in growing order.
    record: NodeRecord
    conditions: Conditions
    parent: "TracedNode | None" = None
    children: "list[TracedNode]" = field(default_factory=list)
    cut: Cut | None = None  # What pruning did here.
    members: Array | None = None  # Its rows, if a lone tree was grown on a small table.
    class_rows: Array | None = None  # How many rows of each class, if a lone tree had weights.

    def __post_init__(self) -> None:
        record, group = self.record, self.record.group
        self.rows, self.weight, self.impurity = group.rows, group.weight, group.impurity
        self.value = group.value  # Class shares, or the one quantity that the node would predict.
        self.depth = record.depth
        self.stop = record.stop  # Why growing stopped here, or None if the node was split.
        self.node = record.node  # As `apply` numbers it; None if pruning removed it.

    def __repr__(self) -> str:
        return f"<node {self.number}: {self.condition}>"

    @cached_property
    def candidates(self) -> list[TracedCandidate]:
        """Best first."""
        return self.leading(None)

    def leading(self, count: int | None) -> list[TracedCandidate]:
        """The best few. A wide table has thousands, which take time to word."""
        return [_traced(candidate, self.conditions) for candidate in self.record.candidates[:count]]

    @cached_property
    def winner(self) -> TracedCandidate | None:
        """The split that the grower made, which pruning may have undone."""
        return None if self.stop else _traced(self.record.candidates[0], self.conditions)

    @property
    def tied(self) -> TracedCandidate | None:
        """The runner-up, if it competed with the same figure as the winner."""
        if len(both := self.leading(2)) < 2 or both[1].record.ruled_out:
            return None
        best, next_best = (score_of(own.record) for own in both)
        return both[1] if math.isclose(best, next_best, abs_tol=1e-300) else None

    @property
    def condition(self) -> str:
        if self.parent is None or self.parent.winner is None:
            return say("rules.all_rows", self.conditions.lang)
        return self.parent.winner.branches[self.record.branch]


def first_tree_record(recorder: Recorder) -> TreeRecord:
    first_round = recorder.rounds[0].growth if recorder.rounds else []
    return next(iter(recorder.trees or first_round), TreeRecord())


def traced_nodes(record: TreeRecord, conditions: Conditions) -> list[TracedNode]:
    """The records, linked up."""
    nodes = [TracedNode(number, node, conditions) for number, node in enumerate(record.nodes)]
    for node in nodes[1:]:
        node.parent = nodes[node.record.parent or 0]
        node.parent.children.append(node)
    for cut in record.cuts:
        nodes[cut.record].cut = cut
    return nodes


def route_rows(root: TracedNode, training: TrainingRows, has_classes: bool) -> None:
    """Fill in `members` and `class_rows`. The model cannot, since it lacks what pruning changed."""
    table, is_small = training.table, training.table.n_rows <= _ROWS_NAMED
    hides_counts = has_classes and training.weights is not None
    pending = [(root, np.arange(table.n_rows))] if is_small or hides_counts else []
    while pending:
        node, rows = pending.pop()
        node.members = rows if is_small else None
        if hides_counts:
            node.class_rows = np.bincount(training.target[rows], minlength=len(node.value))
        if node.children:
            split = node.record.candidates[0]
            cells = table.values[:, split.feature : split.feature + 1][rows]
            values = (cells.toarray() if table.is_sparse else cells)[:, 0].astype(np.float64)
            pending += [(c, rows[_takes(split, c.record.branch, values)]) for c in node.children]


def _takes(split: Candidate, branch: int, values: Array) -> Array:
    if split.threshold is None:
        known = np.isin(values, split.labels[branch])
    else:
        known = (values > split.threshold) == branch
    return np.where(np.isnan(values), split.blanks in (None, branch), known)


def _traced(candidate: Candidate, conditions: Conditions) -> TracedCandidate:
    labels = list(map(sorted, candidate.labels))
    blanks, children = candidate.blanks, candidate.children
    worded = conditions.of(
        WordedSplit(candidate.feature, candidate.threshold or 0.0, labels, blanks, unseen=blanks)
    )
    rule, total = worded[0].text, sum(child.weight for child in children)
    if len(worded) > 2:
        shown = [condition.short for condition in worded[: conditions.max_labels]]
        rule = f"{worded[0].column}: {' / '.join(shown)}" + " / …" * (len(shown) < len(worded))
    return TracedCandidate(
        feature=conditions.schema.names[candidate.feature],
        rule=rule,
        gain=candidate.gain,
        impurities=tuple(child.impurity for child in children),
        weights=tuple(child.weight / total for child in children),
        rows=tuple(child.rows for child in children),
        threshold=candidate.threshold,
        branches=tuple(condition.text for condition in worded),
        split_information=candidate.split_information,
        gain_ratio=None if candidate.split_information is None else candidate.score,
        held_out_gain=candidate.held_out_gain,
        record=candidate,
    )
