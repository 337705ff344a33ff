"""Boosting, round by round."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.document import Block, Heading, Lines, Row, TextTable
from kigi.explain.text.formatting import percent, plain, rounded
from kigi.explain.text.predictions import class_names, class_phrase
from kigi.explain.text.rules import NodeLines, outline
from kigi.explain.trace.arithmetic import NumberFormat
from kigi.explain.trace.nodes import TracedNode, TrainingRows, traced_nodes
from kigi.features.offset import offsets_in
from kigi.model.model import Model
from kigi.model.offsets import linear_columns
from kigi.model.records import Recorder
from kigi.model.serving.predict import leaves_of, linked, raw_scores
from kigi.table.table import Table
from kigi.words import say

_ROUNDS_TOLD = 3
_ROUNDS_LISTED = 24
_ROWS_SHOWN = 12
_OUTPUTS_SHOWN, _TERMS_SHOWN = 6, 12


@dataclass(frozen=True, eq=False)
class TracedRound:
    """One round of boosting."""

    trees: list[int]  # As `rules` and `plot` number them, unless the model was compressed.
    residuals: Array  # Of the first training rows, before the round.
    loss: float  # On the training rows, after the round.
    held_out_loss: float | None
    member: int  # Which booster, where several are averaged.
    nodes: list[TracedNode] = field(repr=False)  # Of its first tree, in the first rounds only.


def traced_rounds(model: Model, recorder: Recorder, lang: str) -> list[TracedRound]:
    conditions = Conditions(model.schema, lang)
    return [
        TracedRound(
            trees=record.trees,
            residuals=record.residuals[:, 0] if model.n_outputs == 1 else record.residuals,
            loss=record.loss,
            held_out_loss=record.held_out_loss,
            member=record.member,
            nodes=traced_nodes(record.growth[0], conditions) if record.growth else [],
        )
        for record in recorder.rounds
    ]


@dataclass(frozen=True)
class RoundsText:
    """Describes a boosted model's rounds, which it counts from 1."""

    model: Model
    recorder: Recorder
    rounds: Sequence[TracedRound]
    training: TrainingRows
    lang: str

    def _say(self, key: str, **values: object) -> str:
        return say(f"rounds.{key}", self.lang, **values)

    @cached_property
    def _members(self) -> int:
        return len({entry.member for entry in self.rounds})

    @cached_property
    def _outputs(self) -> list[str]:
        return class_names(self.model) or list(map(plain, self.model.output_names))

    @property
    def _is_logarithm(self) -> bool:
        return self.recorder.log_shift is not None

    @cached_property
    def _as_boosted(self) -> Model:
        """The model as its rounds saw it."""
        if self.recorder.log_shift is None:
            return self.model
        return replace(self.model, link="identity", base=self.model.base - self.recorder.log_shift)

    def describe(self, first_growth: Iterable[Block]) -> Iterator[Block]:
        yield Heading(self._say("title"), major=True)
        yield Lines(self._introduction())
        if self._members > 1:
            yield self._member_table()
        yield Lines(self._start())
        for index in range(min(len(self.rounds), _ROUNDS_TOLD)):
            yield from self.describe_round(index, () if index else first_growth)
        yield Heading(self._say("all_rounds"), major=True)
        yield self._losses()
        yield Lines(self._ending())

    def describe_round(self, index: int, growth: Iterable[Block] = ()) -> Iterator[Block]:
        entry, model = self.rounds[index], self.model
        yield Heading(self._say("round", number=index + 1), major=True)
        if self._members > 1:
            yield Lines([self._say("of_member", number=entry.member + 1)])
        yield self._residuals(index)
        if growth:
            label = (class_names(model) or [""])[0]
            first = self._say("first_of_class" if model.n_outputs > 1 else "first", label=label)
            if model.n_outputs > 1 and (mixture := self.recorder.rounds[index].mixture) is not None:
                first = self._say("first_mixture", mixture=self._spelled(mixture))
            lines, members = [first, self._say("about_growth")], self.recorder.members
            if self.recorder.l1:
                lines.append(say("training.about_l1", self.lang, amount=rounded(self.recorder.l1)))
            if members and members[0].column_share < 1:
                lines.append(
                    self._say("about_some_columns", share=percent(members[0].column_share))
                )
            if members and members[0].random_cuts:
                lines.append(self._say("about_random_cuts"))
            yield Lines(lines)
            yield from growth
            yield Heading(self._say("result", number=index + 1))
        for number in entry.trees[:_OUTPUTS_SHOWN]:
            nodes = NodeLines(model, model.trees[number], self.lang)
            yield Lines([self._say("tree", tree=number, score=nodes.predictions.score_name())])
            yield Lines(
                "\n".join(outline(Conditions(model.schema, self.lang), nodes)).split("\n"),
                fixed=True,
            )
        more = len(entry.trees) - _OUTPUTS_SHOWN
        lines = [self._say("more_trees", count=more)] if more > 0 else []
        yield Lines([*lines, self._say("loss_after", loss=rounded(entry.loss))])

    def _spelled(self, mixture: Array) -> str:
        used = np.flatnonzero(mixture)
        terms = [f"{rounded(mixture[own])} × [{self._outputs[own]}]" for own in used[:_TERMS_SHOWN]]
        return " + ".join(terms + ["…"] * (len(used) > len(terms))).replace("+ -", "- ")

    def _introduction(self) -> list[str]:
        loss = self.recorder.loss_name
        lines = [self._say("about"), self._say(f"about_{loss}")]
        lines += [self._say("about_logarithm")] * self._is_logarithm
        if self.model.n_outputs > 1 and self.model.output_names:
            lines.append(self._say("about_quantiles" if self.model.quantiles else "about_targets"))
        if self.model.link == "logistic":
            label = class_phrase(class_names(self.model)[1], self.lang)
            lines.append(self._say("about_two_classes", label=label))
        if self.model.targets and np.isnan(self.rounds[0].residuals).any():
            lines.append(self._say("about_groups"))
        if self._members > 1:
            lines.append(self._say("about_members", count=self._members))
        if (used := int(self.model.trees[0].rows[0])) < self.training.table.n_rows:
            lines.append(self._say("about_rows", used=used, count=self.training.table.n_rows))
        return lines

    def _member_table(self) -> TextTable:
        rows = [
            Row([
                str(number), f"{own.rounds:,}", rounded(own.learning_rate), f"{own.max_leaves:,}",
                percent(own.column_share), self._say("drawn" if own.random_cuts else "searched"),
                percent(own.linear_share),
            ])
            for number, own in enumerate(self.recorder.members, 1)
        ]  # fmt: skip
        keys = "member", "n_rounds", "rate", "most_leaves", "columns", "cuts", "linear_share"
        return TextTable([self._say(key) for key in keys], ">>>>><>", rows)

    def _start(self) -> list[str]:
        model, lines = self._as_boosted, []
        values = [rounded(value, 6) for value in model.base]
        if model.n_outputs > 1:
            values = [f"{n}: {value}" for n, value in zip(self._outputs, values, strict=True)]
        key = model.link if model.link != "identity" else self.recorder.loss_name
        n_lines, has_offsets = len(linear_columns(model)), self.training.offsets is not None
        key = "custom" if has_offsets or self.recorder.loss_name == "custom" else key
        if n_lines or self._members > 1:
            key = "members" if self._members > 1 else "intercept"
        if key == "members" and self.recorder.loss_name == "squared_error":
            key = "members_shifted"
        what = self._say(
            f"start_{key}", label=class_phrase((class_names(model) or [""])[-1], self.lang)
        )
        lines.append(self._say("start", value=", ".join(values), what=what))
        lines += [self._say("start_offset")] * has_offsets
        if n_lines:
            key = "start_linear_members" if self._members > 1 else "start_linear"
            lines.append(self._say(key, count=n_lines))
        if self.recorder.starting_loss is not None:
            key = "first_starting_loss" if self._members > 1 else "starting_loss"
            lines.append(self._say(key, loss=rounded(self.recorder.starting_loss)))
        return lines

    def _residuals(self, index: int) -> TextTable:
        """The first rows: what is predicted so far, what is left, and what this round adds."""
        model, training, entry = self.model, self.training, self.rounds[index]
        count, names = min(_ROWS_SHOWN, len(entry.residuals)), class_names(model)
        table, targets = training.table.take(np.arange(count)), training.target[:count]
        targets = np.log(targets) if self._is_logarithm else targets
        heading = self._say("sheet_row" if training.in_sheet else "row")
        columns = {heading: [str(number) for number in training.numbers[:count]]}
        if not model.targets:
            shown = [names[y] if names else rounded(y, 6) for y in targets.tolist()]
            columns[self._say("target")] = shown
        if model.n_outputs > 1:
            residuals, served = entry.residuals[:count], ~np.isnan(entry.residuals[0])
            for own in np.flatnonzero(served)[:_OUTPUTS_SHOWN]:
                name = self._say("residual_of", label=self._outputs[own])
                columns[name] = _aligned(residuals[:, own])
            if (mixture := self.recorder.rounds[index].mixture) is not None:
                columns[self._say("mixture")] = _aligned(residuals[:, served] @ mixture[served])
        else:
            tree = model.trees[entry.trees[0]]
            if self._members == 1:
                columns.update(self._so_far(table, entry.trees[0]))
            columns[self._say("residual")] = _aligned(entry.residuals[:count])
            columns[self._say("adds")] = _aligned(
                tree.value[leaves_of(tree, table), 0] * tree.scale
            )
        rows = [Row(cells) for cells in zip(*columns.values(), strict=True)]
        if count < training.table.n_rows:
            rows.append(Row(["…", *[""] * (len(columns) - 1)]))
        return TextTable(list(columns), ">" * len(columns), rows)

    def _so_far(self, table: Table, n_trees: int) -> dict[str, list[str]]:
        model = replace(self._as_boosted, trees=self.model.trees[:n_trees])
        raw = raw_scores(model, table)
        if (offsets := self.training.offsets) is not None:
            already_added = table.dense()[:, [*offsets_in(model.schema)]].sum(axis=1, keepdims=True)
            raw += offsets[: len(raw)] - already_added
        predicted = linked(model, raw)[:, -1]
        if model.link == "identity":
            return {self._say("predicted"): _aligned(predicted)}
        name = self._say("predicted")
        if model.task == "classification":
            name = self._say("probability", label=class_names(model)[-1])
        return {self._say("score"): _aligned(raw[:, 0]), name: _aligned(predicted)}

    def _losses(self) -> TextTable:
        count = len(self.rounds)
        spaced = np.linspace(0, count - 1, min(count, _ROUNDS_LISTED // 2)).round().astype(int)
        shown = np.union1d(spaced, np.arange(count if count <= _ROUNDS_LISTED else 10)).tolist()
        entries = [self.rounds[index] for index in shown]
        leaves = [sum(self.model.trees[t].n_leaves for t in entry.trees) for entry in entries]
        columns = {
            "round_number": [f"{index + 1:,}" for index in shown],
            "member": [str(entry.member + 1) for entry in entries] * (self._members > 1),
            "leaves": [f"{n:,}" for n in leaves],
            "training_loss": [rounded(entry.loss) for entry in entries],
            "held_out_loss": [
                rounded(entry.held_out_loss) for entry in entries if entry.held_out_loss is not None
            ],
        }
        columns = {key: cells for key, cells in columns.items() if len(cells) == len(shown)}
        worst = max((entry.loss for entry in entries), default=0) or 1.0
        rows = [
            Row(cells, bar=max(0.0, entry.loss / worst))
            for entry, cells in zip(entries, zip(*columns.values(), strict=True), strict=True)
        ]
        return TextTable([self._say(key) for key in columns], ">" * len(columns), rows)

    def _ending(self) -> list[str]:
        curve, lines = self.model.curve, []
        if curve is not None and curve.scoring is not None:
            key = "training.members_stopped" if self._members > 1 else "training.stopped"
            if self._members > 1 or curve.chosen + 1 < len(curve.size):
                lines.append(say(key, self.lang, scoring=curve.scoring, best=len(self.rounds)))
        elif self._members > 1:
            lines += [self._say("members_stopped")] * (curve is not None)
        elif curve is not None and curve.chosen + 1 < len(curve.size):
            lines.append(self._say("stopped", best=int(curve.size[curve.chosen])))
        compressed = self.recorder.compressed
        key = "rounds.kept" if compressed is None else "size.rounds_grown"
        lines.append(say(key, self.lang, count=len(self.rounds)))
        if shift := self.recorder.log_shift:
            lines.append(self._say("log_shift", shift=rounded(shift)))
            if count := len(self.model.trees) - len(self.rounds):
                lines.append(self._say("log_trees", count=count))
        if compressed is not None:
            leaves = {"before": self.model.trees.n_leaves, "after": compressed.trees.n_leaves}
            lines.append(say("size.compressed", self.lang, **leaves))
        if self.recorder.before_merging is not None:
            lines.append(say("additive.merged", self.lang))
        return lines


def _aligned(numbers: Array) -> list[str]:
    return list(map(NumberFormat(float(np.abs(numbers).max())), numbers.tolist()))
