"""The story of one node: what it holds, what was tried there and what came of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.document import Block, Heading, Lines
from kigi.explain.text.formatting import rounded, rows_text
from kigi.explain.text.predictions import Predictions
from kigi.explain.text.rules import counts_texts, size_texts
from kigi.explain.trace import arithmetic
from kigi.explain.trace.arithmetic import NumberFormat
from kigi.explain.trace.candidates import CandidateTable, adjusted_gain
from kigi.explain.trace.nodes import TracedCandidate, TracedNode, TrainingRows
from kigi.words import say

_COLUMNS_SHOWN = 20
_THRESHOLDS_SHOWN = 200
_CLASSES_COUNTED = 12
_BRANCHES_SHOWN = 30


@dataclass
class NodeText:
    """Describes the nodes of one tree."""

    predictions: Predictions
    training: TrainingRows
    parameters: Mapping[str, Any]
    every_threshold: bool
    target_scales: Sequence[float] = ()

    def __post_init__(self) -> None:
        self.criterion, self.lang = self.predictions.model.criterion, self.predictions.lang

    def _say(self, key: str, **values: object) -> str:
        return say(f"trace.{key}", self.lang, **values)

    def describe(self, node: TracedNode, in_full: bool = False) -> Iterator[Block]:
        """Unless `in_full`, a long table of candidates shows only the best."""
        figures = self._figures(node)
        yield Heading(self._say("node", node=node.number, condition=node.condition))
        yield Lines(self._contents(node))
        if impurity := self._impurity(node, figures):
            yield Lines(impurity, fixed=True)
        if node.record.candidates:
            yield from self._candidates(node, figures, in_full)
        if node.winner is None:
            yield Lines(self._leaf(node))
        else:
            yield from self._split(node, node.winner, figures)

    def _figures(self, node: TracedNode) -> NumberFormat:
        best = abs(node.record.candidates[0].gain) if node.record.candidates else 0.0
        size = 1.0 if self.predictions.classes else node.impurity
        if self.criterion == "loss":
            return NumberFormat(abs(node.impurity) + best or 1.0)
        # A faint gain needs more decimals than the impurity that it is taken from.
        return NumberFormat(best * 10 if 1e-9 * size < best < 1e-3 * size else size)

    def _contents(self, node: TracedNode) -> list[str]:
        group, lang = node.record.group, self.lang
        (text,) = size_texts(np.array([group.rows]), np.array([group.weight]), lang)
        if self.predictions.kind == "shares":
            counts = self._counts(arithmetic.class_weights(group))
            if self._is_weighted(node):
                counts = say("rules.weighted_counts", lang, counts=counts)
            if node.class_rows is not None:
                weight = say("pictures.weight", lang, weight=rounded(group.weight))
                text = f"{rows_text(group.rows, lang)} | {self._counts(node.class_rows)} | {weight}"
            text += f" | {counts}"
        if node.parent is None:
            return [text]
        lines = [self._say("under", contents=text, parent=node.parent.number, depth=node.depth)]
        if node.members is not None:
            numbers = ", ".join(map(str, self.training.numbers[node.members]))
            key = "sheet_members" if self.training.in_sheet else "members"
            lines.append(self._say(key, count=len(node.members), numbers=numbers))
        return lines

    def _is_weighted(self, node: TracedNode) -> bool:
        return bool(self.predictions.are_weights(np.array(node.rows), np.array(node.weight)))

    def _counts(self, counts: Array) -> str:
        names = self.predictions.counted
        return counts_texts(names, counts[np.newaxis], self.lang, _CLASSES_COUNTED)[0]

    def _impurity(self, node: TracedNode, figures: NumberFormat) -> list[str]:
        group, training = node.record.group, self.training
        if self.criterion == "loss":
            return self._step(node, figures)
        if not group.impurity:
            return []
        if self.predictions.classes:
            return arithmetic.class_impurity(group, self.criterion, figures, self.lang)
        rows, digits = node.members, self.predictions.digits
        members = None
        if rows is not None:
            weights = np.ones(len(rows)) if training.weights is None else training.weights[rows]
            members = training.target[rows], weights
        if scales := self.target_scales:
            means = say("rules.mean", self.lang, mean=self._prediction(node))
            return [means, *arithmetic.targets_impurity(group, members, scales, figures, self.lang)]
        return arithmetic.regression_impurity(
            group, self.criterion, members, figures, digits, self.lang
        )

    def _step(self, node: TracedNode, figures: NumberFormat) -> list[str]:
        step, scale = rounded(node.value[0], self.predictions.digits), self.predictions.tree.scale
        if node.winner is None and not self._is_of_mixture(node):
            added = f"{rounded(scale)} × {arithmetic.bracketed(step)}", self._prediction(node)
            return arithmetic.equation(self._say("rate_times_step"), *added)
        return arithmetic.equation(self._say("merit"), figures(arithmetic.merit(node.record.group)))

    def _candidates(
        self, node: TracedNode, figures: NumberFormat, in_full: bool
    ) -> Iterator[Block]:
        most = _THRESHOLDS_SHOWN if self.every_threshold else _COLUMNS_SHOWN
        shown = node.leading(None if in_full else most)
        hidden = len(node.record.candidates) - len(shown)
        if self.every_threshold:  # In the order of trying, which shows the gain rise and fall.
            shown.sort(key=lambda c: (c.record.feature, c.threshold or 0.0))
        classes = self.predictions.counted if self.predictions.kind == "shares" else []
        digits = self.predictions.digits
        yield CandidateTable(node, self.criterion, classes, figures, digits, self.lang).table(shown)
        notes = [self._say("more_candidates", count=hidden, node=node.number)] if hidden else []
        if classes and self._is_weighted(node):
            notes.append(say("rules.note_table", self.lang))
        if node.record.mean_gain is not None:
            notes.append(self._say("mean_gain", gain=figures(node.record.mean_gain)))
        if adjusted := adjusted_gain(shown):
            notes.append(self._say(f"why_{adjusted}"))
        if notes:
            yield Lines(notes)

    def _split(
        self, node: TracedNode, winner: TracedCandidate, fig: NumberFormat
    ) -> Iterator[Block]:
        yield Lines([self._say("winner", rule=winner.rule), *self._tie(node, winner)])
        gain = arithmetic.boosting_gain if self.criterion == "loss" else arithmetic.gain
        yield Lines(gain(node.record.group, winner.record, fig, self.lang), fixed=True)
        children = sorted(node.children, key=lambda child: child.record.branch)
        lines = [
            self._say("leads_to", condition=child.condition, node=child.number)
            for child in children[:_BRANCHES_SHOWN]
        ]
        if len(children) > _BRANCHES_SHOWN:
            lines.append(self._say("more_branches", count=len(children) - _BRANCHES_SHOWN))
        if node.cut is not None:
            key = "later_raised" if node.cut.reason == "raised" else "later_pruned"
            lines.append(self._say(key, prediction=self._prediction(node)))
        elif node.node is None:
            lines.append(self._say("later_removed"))
        if lines:
            yield Lines(lines)

    def _tie(self, node: TracedNode, winner: TracedCandidate) -> list[str]:
        if (rival := node.tied) is None:
            return []
        key = "tie_in_column" if rival.feature == winner.feature else "tie_across_columns"
        return [self._say(key, rule=rival.rule)]

    def _leaf(self, node: TracedNode) -> list[str]:
        stop: str = node.stop or ""
        if stop == "pure" and self.predictions.kind != "shares":
            stop = "one_value"
        elif stop == "min_samples_split" and "min_samples_split" not in self.parameters:
            stop = "too_few_for_two"
        settings = {name: self.parameters.get(name) for name in (stop, "min_samples_leaf")}
        reason = self._say(f"stop_{stop}", **settings)
        lines = [self._say("leaf", prediction=self._prediction(node), reason=reason)]
        return lines + [self._say("later_removed")] * (node.node is None)

    def _prediction(self, node: TracedNode) -> str:
        if self._is_of_mixture(node):
            return self.predictions.text(self.predictions.tree.value[node.record.node])
        return self.predictions.text(np.array(node.value))

    def _is_of_mixture(self, node: TracedNode) -> bool:
        """A booster's tree with vector leaves grew on one number a row."""
        return len(node.value) < self.predictions.tree.value.shape[1]
