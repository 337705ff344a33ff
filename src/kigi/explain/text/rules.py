"""A tree as text."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.conditions import MAX_LABELS, Conditions, PathLimits
from kigi.explain.text.formatting import once_each, rounded, rows_text
from kigi.explain.text.predictions import Predictions, class_phrase, differ, is_weighted
from kigi.explain.text.rates import rates_of
from kigi.kernels.predict.route import LEAF
from kigi.model.model import Model
from kigi.model.tree import Tree
from kigi.words import say

# Deeper levels continue in a new part, so that indentation stays in proportion to the tree.
_LEVELS_PER_PART = 24
_CLASSES_COUNTED = 5


def rules(
    model: Model,
    tree: Tree,
    lang: str = "en",
    max_depth: int | None = None,
    max_labels: int | None = MAX_LABELS,
    positive: Any = None,
) -> str:
    """One line a node. Levels below `max_depth` and labels past `max_labels` are only counted."""
    conditions = Conditions(model.schema, lang, max_labels)
    nodes = NodeLines(model, tree, lang, positive)
    body = "\n".join(outline(conditions, nodes, max_depth))
    rates = nodes.rates.note() if nodes.rates else ""
    notes = rates, nodes.shrinkage_note(), nodes.counts_note(), conditions.footnote(tree)
    return "\n\n".join(filter(None, [nodes.heading(), body, "\n".join(filter(None, notes))]))


class NodeLines:
    """Words what each node of a tree holds."""

    def __init__(self, model: Model, tree: Tree, lang: str, positive: Any = None) -> None:
        self.model, self.tree, self.lang = model, tree, lang
        self.predictions = Predictions(model, tree, lang)
        self.rates = rates_of(self.predictions, positive)

    def heading(self) -> str:
        """The tree's place in its model; empty where it is the whole model."""
        kind, trees = self.predictions.kind, self.model.trees
        if len(trees) == 1 and kind in ("shares", "quantity"):
            return ""
        key = f"rules.tree_{kind if kind in ('step', 'length') else 'averaged'}"
        score = self.predictions.score_name()
        if self.model.link == "logistic":  # Reports show this, to readers who know no log-odds.
            key, score = "rules.tree_raises", class_phrase(self.predictions.classes[1], self.lang)
        heading = say(key, self.lang, tree=trees.index(self.tree), count=len(trees), score=score)
        if self.model.linear is None:
            return heading
        return say("rules.with_linear", self.lang, heading=heading)

    def counts_note(self) -> str:
        """What is counted and what is weighted; empty where that is simply the table's rows."""
        model, tree = self.model, self.tree
        if model.curve is not None and model.curve.kind == "learning":
            return say("rules.note_held_out", self.lang)
        if self.predictions.kind not in ("shares", "quantity") or not is_weighted(tree):
            return ""
        if tree.class_rows is not None:
            return say("rules.note_counted", self.lang)
        if not self.predictions.by_weight:  # Then the learner made the weights.
            key = "rules.note_shared" if model.criterion == "gain_ratio" else "rules.note_drawn"
            return say(key, self.lang)
        return say("rules.note_weighted", self.lang)

    def shrinkage_note(self) -> str:
        if self.tree.observed is None:
            return ""
        return say(f"rules.note_shrunk_{self.predictions.kind}", self.lang)

    def means(self, nodes: Sequence[int]) -> list[str]:
        """Of each node's own rows, where its estimate was shrunk."""
        means = self.predictions.figures(self.tree.unshrunk.take(nodes, axis=0), named=False)
        return [say("rules.mean", self.lang, mean=" / ".join(own)) for own in means]

    def endings(self, nodes: Sequence[int], stops: Sequence[bool]) -> list[str]:
        """What follows each node's condition: its rows, and the prediction if the walk `stops`."""
        tree, ends = self.tree, np.array(stops, bool)
        values = tree.value.take(nodes, axis=0)
        held = values if tree.class_rows is None else tree.class_rows.take(nodes, axis=0)
        is_mixed = np.count_nonzero(held, axis=1) > 1
        contents = self.contents(nodes, ~ends | is_mixed | (tree.observed is not None))
        if self.rates:
            return [
                f" {'→' if stop else ''} {self.rates.text(node)}  [{text}]"
                for node, text, stop in zip(nodes, contents, stops, strict=True)
            ]
        predictions = iter(self.predictions.texts(values[ends]))
        return [
            f" → {next(predictions)}  [{text}]" if stop else f"  [{text}]"
            for text, stop in zip(contents, stops, strict=True)
        ]

    def contents(self, nodes: Sequence[int], with_counts: Array | bool = True) -> list[str]:
        tree, at, lang = self.tree, np.array(nodes), self.lang
        rows, weights, real = tree.counted_rows[at], tree.weight[at], tree.class_rows
        texts = size_texts(rows, weights if real is None else rows, lang)
        if self.predictions.kind == "shares":
            counted = np.flatnonzero(with_counts & (weights > 0))
            if real is None:
                counts = tree.unshrunk[at[counted]] * weights[counted, np.newaxis]
            else:
                counts = real[at[counted]]
            words = counts_texts(self.predictions.counted[tree.output :], counts, lang)
            are_weights = self.predictions.are_weights(rows, weights) & (real is None)
            for index, text in zip(counted.tolist(), words, strict=True):
                told = (
                    say("rules.weighted_counts", lang, counts=text) if are_weights[index] else text
                )
                texts[index] += f" | {told}"
        elif tree.observed is not None:
            texts = list(map(" | ".join, zip(texts, self.means(nodes), strict=True)))
        if real is None:
            return texts
        totals = once_each(
            lambda w: say("pictures.weight", lang, weight=rounded(w)), weights.tolist()
        )
        return list(map(" | ".join, zip(texts, totals, strict=True)))


def size_texts(rows: Array, weights: Array, lang: str) -> list[str]:
    sizes = once_each(lambda count: rows_text(count, lang), rows.tolist())
    differs = differ(rows, weights)
    if not differs.any():
        return sizes

    def weighed(entry: tuple[str, float, bool]) -> str:
        size, weight, is_told = entry
        return say("rules.weight", lang, rows=size, weight=rounded(weight)) if is_told else size

    return once_each(weighed, list(zip(sizes, weights.tolist(), differs.tolist(), strict=True)))


def counts_texts(
    names: list[str], weights: Array, lang: str, most: int = _CLASSES_COUNTED
) -> list[str]:
    """For each row, the classes that occur, in their order. Past `most`, the least are added up."""
    shown = weights > 1e-12 * weights.max(axis=1, keepdims=True)
    crowded, rests = np.flatnonzero(shown.sum(axis=1) > most), []
    if len(crowded):
        least = crowded[:, np.newaxis], np.argsort(-weights[crowded], kind="stable")[:, most - 1 :]
        shown[least], rests = False, weights[least].sum(axis=1).tolist()
    figures = zip(
        shown.nonzero()[1].tolist(), once_each(rounded, weights[shown].tolist()), strict=True
    )
    parts, ends = (
        [f"{names[k]}: {figure}" for k, figure in figures],
        shown.sum(axis=1).cumsum().tolist(),
    )
    texts = [", ".join(parts[start:stop]) for start, stop in zip([0, *ends], ends, strict=False)]
    for index, rest in zip(crowded.tolist(), rests, strict=True):
        texts[index] += ", " + say("rules.other_classes", lang, weight=rounded(rest))
    return texts


def outline(conditions: Conditions, nodes: NodeLines, max_depth: int | None = None) -> list[str]:
    shown, starts, stops, notes = zip(*_outlined(conditions, nodes.tree, max_depth), strict=True)
    return list(map("".join, zip(starts, nodes.endings(shown, stops), notes, strict=True)))


def _outlined(
    conditions: Conditions, tree: Tree, max_depth: int | None
) -> Iterator[tuple[int, str, bool, str]]:
    """Each line's node, how it starts, whether the walk stops there, and a closing note."""
    lang, lefts, n_parts = conditions.lang, tree.plain.left, 1
    parts = deque([(0, 0, say("rules.all_rows", lang), PathLimits(), "")])
    while parts:
        pending = [parts.popleft()]
        last_level = pending[0][1] + _LEVELS_PER_PART
        while pending:
            node, depth, start, limits, indent = pending.pop()
            if lefts[node] == LEAF:
                yield node, start, True, ""
            elif max_depth is not None and depth >= max_depth:
                note = say("rules.folded", lang, count=tree.leaves_below[node])
                yield node, start, True, f"  {note}"
            elif depth == last_level:
                n_parts += 1
                parts.append(
                    (node, depth, "\n" + say("rules.part", lang, part=n_parts), limits, "")
                )
                yield node, start, False, "  " + say("rules.see_part", lang, part=n_parts)
            else:
                fork, stem = "└─ ", "   "
                for child, condition, left in conditions.branches(tree, node, limits)[::-1]:
                    pending.append(
                        (child, depth + 1, f"{indent}{fork}{condition.text}", left, indent + stem)
                    )
                    fork, stem = "├─ ", "│  "
                yield node, start, False, ""
