"""One row's walk down a tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.conditions import Condition, Conditions, PathLimits
from kigi.explain.text.document import Block, Lines, Row, TextTable, as_text
from kigi.explain.text.features import asked_cell, worded
from kigi.explain.text.formatting import percent, plain, rounded
from kigi.explain.text.predictions import class_names, share_text, was_given_weights
from kigi.explain.text.rules import NodeLines
from kigi.features.encode import encode_row
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, side_at
from kigi.model.model import Model
from kigi.model.serving.predict import answers, linked, raw_scores
from kigi.model.threshold import reaches_threshold
from kigi.model.tree import Tree
from kigi.table.rows import row_values
from kigi.table.table import Table
from kigi.words import say


@dataclass(frozen=True)
class _Step:
    node: int
    depth: int = 0
    share: float = 1.0  # Below 1 once a blank has sent the row down several branches.
    feature: int = LEAF  # The column that was asked about on the way here.
    condition: Condition | None = None
    shared: bool = False


def path(model: Model, tree: Tree, row: Any, lang: str = "en") -> str:
    """Each comparison with the row's own value, and what the row gets at the end."""
    values, encoded = row_values(row, model.schema.inputs), encode_row(row, model.schema)
    steps = list(walk(Conditions(model.schema, lang), tree, encoded))
    nodes = NodeLines(model, tree, lang)
    heading = nodes.heading()
    leaves = [step for step in steps if tree.feature[step.node] == LEAF]
    ending = [say("rules.shared", lang, count=len(leaves))] if len(leaves) > 1 else []
    blend = np.array([step.share for step in leaves]) @ tree.value[[step.node for step in leaves]]
    key = "rules.tree_gives" if heading else "rules.prediction"
    ending.append(say(key, lang, prediction=nodes.predictions.text(blend)))
    if heading:
        raw = raw_scores(model, Table(model.schema, encoded[np.newaxis]))
        whole = whole_prediction(model, raw, nodes.predictions.digits, lang)
        ending.append(say("rules.model_gives", lang, prediction=whole))
    blocks: list[Block] = [Lines([heading])] if heading else []
    blocks += [_table(nodes, steps, values, encoded), Lines(ending)]
    return as_text([*blocks, Lines([note])] if (note := nodes.counts_note()) else blocks)


def walk(conditions: Conditions, tree: Tree, encoded: Array) -> Iterator[_Step]:
    pending = [(_Step(0), PathLimits())]
    while pending:
        step, limits = pending.pop()
        yield step
        feature = tree.feature[step.node]
        if feature == LEAF:
            continue
        wording = replace(conditions, always_blanks=bool(np.isnan(encoded[feature])))
        branches = wording.branches(tree, step.node, limits)
        unseen_code = conditions.schema.unseen_codes[feature]
        shares = _shares(tree, step.node, encoded[feature], unseen_code)
        for child, condition, left in reversed(branches):
            if part := shares.get(child):
                onward = _Step(
                    child, step.depth + 1, step.share * part, feature, condition, part < 1
                )
                pending.append((onward, left))


def _shares(tree: Tree, node: int, value: float, unseen_code: int) -> dict[int, float]:
    """The part of a row that each branch of one split gets."""
    shares, rest = {}, 1.0
    while True:
        side, left = side_at(tree.splits, node, value, unseen_code), int(tree.left[node])
        part = tree.left_share(node) if side == BOTH else float(side == LEFT)
        shares[left], rest, node = rest * part, rest * (1 - part), left + 1
        if not rest or not tree.chained[node]:
            return {**shares, node: rest}


def _table(
    nodes: NodeLines, steps: list[_Step], values: Sequence[Any], encoded: Array
) -> TextTable:
    lang, schema = nodes.lang, worded(nodes.model.schema, nodes.lang)
    is_shared = any(step.shared for step in steps)
    rows = []
    for step, contents in zip(steps, nodes.contents([s.node for s in steps]), strict=True):
        cell, branch = "", say("rules.all_rows", lang)
        if step.condition is not None:
            column, value = schema.columns[step.feature], encoded[step.feature]
            cell = ": ".join(asked_cell(schema, step.feature, values, encoded, lang))
            branch = step.condition.text
            if column.is_category and value == len(column.labels) and not step.shared:
                branch = say("rules.as_unseen", lang, condition=branch)
        if is_shared and nodes.tree.feature[step.node] == LEAF:
            branch += f" → {nodes.predictions.text(nodes.tree.value[step.node])}"
        share = [percent(step.share)] * is_shared
        rows.append(Row([str(step.depth or ""), cell, branch, *share, contents]))
    names = ["value", "branch", *["share"] * is_shared, "rows"]
    headings = ["#", *(say(f"rules.{name}_heading", lang) for name in names)]
    return TextTable(headings, "><<" + ">" * is_shared + "<", rows)


def whole_prediction(model: Model, raw: Array, digits: int, lang: str) -> str:
    """What the model answers for one row, from its 1 × outputs of raw scores."""
    output = linked(model, raw)[0]
    if model.task == "anomaly":
        key = "rules.anomaly" if answers(model, raw)[0] < 0 else "rules.ordinary"
        return say(key, lang, score=rounded(output[0]))
    if names := model.output_names:
        figures = (rounded(own, max(6, digits)) for own in output)
        return ", ".join(f"{plain(name)}: {own}" for name, own in zip(names, figures, strict=True))
    if model.task == "regression":
        return rounded(output[0], max(6, digits))
    chosen = output.argmax() if model.threshold is None else reaches_threshold(model, raw)[0]
    label = class_names(model)[int(chosen)]
    return share_text(label, output[int(chosen)], was_given_weights(model), lang)
