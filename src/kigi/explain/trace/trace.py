"""How a model was grown, as data to inspect and as a text to read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from kigi.errors import InputError
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.document import Block, Heading, Lines, as_html, as_text
from kigi.explain.text.formatting import plain, rounded
from kigi.explain.text.predictions import Predictions, is_weighted
from kigi.explain.text.rules import rules
from kigi.explain.trace.node_text import NodeText
from kigi.explain.trace.nodes import (
    TracedNode,
    TrainingRows,
    first_tree_record,
    route_rows,
    traced_nodes,
)
from kigi.explain.trace.pruning import describe_pruning
from kigi.explain.trace.rounds import RoundsText, TracedRound, traced_rounds
from kigi.explain.trace.shrinkage import describe_shrinkage
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.words import say

_MOST_NOTEBOOK_NODES = 100
_MANY_CANDIDATES = 500


class Passage:
    """Part of a trace: `str()` is its text, and a notebook shows it as a page."""

    def __init__(self, blocks: Sequence[Block], lang: str) -> None:
        self._blocks, self.lang = blocks, lang

    def _describe(self, most_nodes: int | None = None) -> Iterator[Block]:
        return iter(self._blocks)

    def __str__(self) -> str:
        return as_text(self._describe())

    def __repr__(self) -> str:
        return as_text(self._describe(_MOST_NOTEBOOK_NODES))

    def _repr_html_(self) -> str:
        return as_html(self._describe(_MOST_NOTEBOOK_NODES), self.lang)


class Trace(Passage):
    """`nodes` are those of the first tree, in growing order; `rounds` are boosting's."""

    def __init__(
        self,
        model: Model,
        recorder: Recorder,
        training: TrainingRows,
        parameters: Mapping[str, Any],
        lang: str,
    ) -> None:
        super().__init__((), lang)
        self._model, self._recorder, self._training = model, recorder, training
        self._parameters, self._is_forest = parameters, "bootstrap" in parameters
        self._record = first_tree_record(recorder)

    def _number_as_in_file(self, positions: Any, sheet_rows: Any) -> None:
        """`positions` are those of the traced rows in a file, which may have `sheet_rows`."""
        numbers = np.asarray(positions if sheet_rows is None else sheet_rows[positions])
        self._training = replace(self._training, in_file=numbers, in_sheet=sheet_rows is not None)

    @cached_property
    def _node_text(self) -> NodeText:
        predictions = Predictions(self._model, self._model.trees[0], self.lang)
        every_threshold, scales = self._record.every_threshold, self._record.target_scales
        return NodeText(predictions, self._training, self._parameters, every_threshold, scales)

    @cached_property
    def nodes(self) -> list[TracedNode]:
        nodes = traced_nodes(self._record, Conditions(self._model.schema, self.lang))
        if not (self._is_forest or self._recorder.loss_name):
            route_rows(nodes[0], self._training, self._model.task == "classification")
        return nodes

    @cached_property
    def rounds(self) -> list[TracedRound]:
        return traced_rounds(self._model, self._recorder, self.lang)

    def node(self, number: int) -> Passage:
        """The story of one node alone, with every candidate that was recorded."""
        if not isinstance(number, int | np.integer) or not 0 <= number < len(self.nodes):
            raise InputError("trace.no_such_node", node=number, count=len(self.nodes))
        return Passage(list(self._node_text.describe(self.nodes[number], in_full=True)), self.lang)

    def round(self, number: int) -> Passage:
        """One round of boosting, counting from 1: its residuals, its trees and its loss."""
        if not self.rounds:
            raise InputError("rounds.not_boosted")
        if not isinstance(number, int | np.integer) or not 1 <= number <= len(self.rounds):
            raise InputError("rounds.no_such_round", number=number, count=len(self.rounds))
        return Passage(list(self._rounds_text.describe_round(number - 1)), self.lang)

    @cached_property
    def _rounds_text(self) -> RoundsText:
        return RoundsText(self._model, self._recorder, self.rounds, self._training, self.lang)

    def _describe(self, most_nodes: int | None = None) -> Iterator[Block]:
        model, lang = self._model, self.lang
        if self._recorder.loss_name:
            yield from self._rounds_text.describe(self._describe_nodes(most_nodes))
            return
        yield Heading(say("trace.title", lang), major=True)
        yield Lines(self._introduction())
        yield from self._describe_nodes(most_nodes)
        if not self._is_forest:
            yield from describe_pruning(model, self._record, self.nodes, lang)
            yield from describe_shrinkage(model, self._record, self.nodes[:most_nodes], lang)
        yield Heading(say("trace.result", lang), major=True)
        depth = None if most_nodes is None or len(self.nodes) <= most_nodes else 5
        yield Lines(rules(model, model.trees[0], lang, depth).split("\n"), fixed=True)

    def _introduction(self) -> list[str]:
        model, record = self._model, self._record
        keys = ["one_of_a_forest"] * self._is_forest + [f"about_{model.criterion}"]
        keys.append("about_ratio" if model.criterion == "gain_ratio" else "about_gain")
        if self._parameters.get("splitter") == "median":
            keys.append("about_median")
        else:
            keys.append("every_threshold" if record.every_threshold else "best_of_each")
        if not record.every_threshold and len(self.nodes) * len(model.schema) > _MANY_CANDIDATES:
            keys.append("winners_only")
        if any(not (node.stop or node.children) for node in self.nodes):
            keys.append("pruned_left_out")
        if self.nodes[0].members is not None and not self._training.in_sheet:
            keys.append("rows_from_zero")
        lines = [say(f"trace.{key}", self.lang, count=len(model.trees)) for key in keys]
        if scales := record.target_scales:
            named = zip(model.targets, scales, strict=True)
            listed = ", ".join(f"{plain(name)}: {rounded(scale, 6)}" for name, scale in named)
            key = "about_mean" if np.allclose(scales, 1) else "about_scaled"
            lines.insert(1 + self._is_forest, say(f"targets.{key}", self.lang, scales=listed))
        if self._parameters.get("bootstrap"):
            lines.insert(1, say("rules.note_drawn", self.lang))
        return lines + [say("rules.note_traced", self.lang)] * is_weighted(model.trees[0])

    def _describe_nodes(self, most: int | None) -> Iterator[Block]:
        for node in self.nodes[:most]:
            yield from self._node_text.describe(node)
        if most is not None and len(self.nodes) > most:
            yield Lines([say("trace.more_nodes", self.lang, count=len(self.nodes) - most)])
