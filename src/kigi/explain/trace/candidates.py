"""The table of the splits that were tried at a node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kigi.explain.text.document import Row, TextTable
from kigi.explain.text.formatting import rounded
from kigi.explain.trace.arithmetic import NumberFormat, class_weights, fraction, merit, score_of
from kigi.explain.trace.nodes import TracedCandidate, TracedNode
from kigi.model.records import Group
from kigi.words import say

_CLASSES_SHOWN = 6
_BRANCHES_SHOWN = 12
_WIDEST = 100


def adjusted_gain(shown: Sequence[TracedCandidate]) -> str:
    """The catalogue's name for what any of these competed with in place of its gain."""
    if any(c.held_out_gain is not None for c in shown):
        return "held_out_gain"
    is_charged = any(c.gain_ratio is None and score_of(c.record) != c.gain for c in shown)
    return "charged_gain" if is_charged else ""


@dataclass(frozen=True)
class CandidateTable:
    """A line for each split or, where that is too wide or any is many-way, for each branch."""

    node: TracedNode
    criterion: str
    classes: Sequence[str]  # Empty unless the nodes hold class shares.
    figures: NumberFormat
    digits: int  # Of a mean, a median or a step.
    lang: str

    def table(self, shown: Sequence[TracedCandidate]) -> TextTable:
        branch, scores = self._branch_headings(), self._score_headings(shown)
        score_align = "".join(">" if heading else "<" for heading in scores)
        if all(map(self._is_a_question, shown)):
            rows = [self._side_by_side(candidate, len(scores)) for candidate in shown]
            groups = [("", 1), (self._say("yes"), len(branch)), (self._say("no"), len(branch))]
            headings = [self._say("candidate"), *branch, *branch, *scores]
            table = TextTable(headings, "<" + ">" * 2 * len(branch) + score_align, rows, groups)
            if table.width <= _WIDEST:
                return table
        rows = [row for candidate in shown for row in self._stacked(candidate, len(scores))]
        headings = [self._say("candidate"), *branch, *scores]
        return TextTable(headings, "<" + ">" * len(branch) + score_align, rows)

    def _say(self, key: str, **values: object) -> str:
        return say(f"trace.{key}", self.lang, **values)

    def _is_a_question(self, candidate: TracedCandidate) -> bool:
        """Whether it reads well under "yes" and "no", which "x = false" does not."""
        column = self.node.conditions.schema.columns[candidate.record.feature]
        return len(candidate.branches) == 2 and column.kind != "boolean"

    def _side_by_side(self, candidate: TracedCandidate, n_scores: int) -> Row:
        branches = [cell for index in (0, 1) for cell in self._branch_cells(candidate, index)]
        return self._first_row(candidate, [candidate.rule, *branches], n_scores)

    def _stacked(self, candidate: TracedCandidate, n_scores: int) -> Iterator[Row]:
        cells = [candidate.branches[0], *self._branch_cells(candidate, 0)]
        first = self._first_row(candidate, cells, n_scores)
        yield first
        for index, branch in enumerate(candidate.branches[1:_BRANCHES_SHOWN], 1):
            cells = [f"  {branch}", *self._branch_cells(candidate, index), *[""] * n_scores]
            yield Row(cells, first.marked, continues=True)
        if (more := len(candidate.branches) - _BRANCHES_SHOWN) > 0:
            cells = [f"  {self._say('more_branches', count=more)}", *[""] * (len(first.cells) - 1)]
            yield Row(cells, first.marked, continues=True)

    def _first_row(self, candidate: TracedCandidate, cells: list[str], n_scores: int) -> Row:
        record, winner = candidate.record, self.node.winner
        won = winner is not None and record is winner.record
        decided = score_of(record) if self.criterion == "loss" else record.held_out_gain
        scores = [self.figures(record.gain), "" if decided is None else self.figures(decided)]
        if record.split_information is not None:
            why = self._say(record.ruled_out) if record.ruled_out else ""
            ratio = [self.figures(record.split_information), self.figures(record.score or 0), why]
            return Row([*cells, *scores[: n_scores - len(ratio)], *ratio], won)
        competing, most = score_of(record), score_of(self.node.record.candidates[0])
        bar = min(1.0, max(0.0, competing / most)) if most > 1e-11 * self.figures.size else 0.0
        return Row([*cells, *scores[:n_scores]], won, bar)

    def _score_headings(self, shown: Sequence[TracedCandidate]) -> list[str]:
        headings = [self._say(key) for key in ("gain", adjusted_gain(shown)) if key]
        if self.criterion == "gain_ratio":
            headings += [self._say("split_info"), self._say("ratio"), ""]
        return headings

    def _shown_classes(self) -> list[int]:
        """Those that the node holds, or none if they are too many for a line."""
        present = [k for k, share in enumerate(self.node.value) if share > 0]
        return present if self.classes and len(present) <= _CLASSES_SHOWN else []

    def _branch_headings(self) -> list[str]:
        if self.criterion == "loss":
            return [self._say("rows"), self._say("step"), self._say("merit")]
        if self.classes:
            contents = [self.classes[k] for k in self._shown_classes()]
        elif len(self.node.value) > 1:  # Several targets' means would not fit.
            contents = []
        else:
            contents = [self._say("mean" if self.criterion == "squared_error" else "median")]
        return [*contents, self._say("weight"), self._say(self.criterion)]

    def _branch_cells(self, candidate: TracedCandidate, index: int) -> list[str]:
        children = candidate.record.children
        child = children[index]
        if self.criterion == "loss":
            step = rounded(child.value[0], self.digits, signed=True)
            return [f"{child.rows:,}", step, self.figures(merit(child))]
        weight = fraction(child.weight, sum(sibling.weight for sibling in children))
        return [*self._contents(child), weight, self.figures(child.impurity)]

    def _contents(self, child: Group) -> list[str]:
        if not self.classes:
            return [rounded(child.value[0], self.digits)] * (len(child.value) == 1)
        counts = class_weights(child)
        counts[counts < 1e-12 * child.weight] = 0
        return [rounded(counts[k]) for k in self._shown_classes()]
