"""The whole of a model of many trees: the SHAP summary, and the small tree that mimics it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.shap.score_names import output_name, probability_name
from kigi.explain.svg import colours
from kigi.explain.svg.folding import shown_nodes
from kigi.explain.svg.value_bars import ClassBars
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.formatting import percent, rounded
from kigi.explain.text.predictions import Predictions, class_names, class_phrase
from kigi.model.model import Model
from kigi.model.outputs import leading_output
from kigi.words import say

_COLUMNS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class ShapSummary:
    cells: Array  # Rows × the user's columns, encoded.
    values: Array  # Rows × the user's columns × outputs. For classes, in percentage points.


@dataclass(frozen=True, eq=False)
class Surrogate:
    model: Model
    fidelity: float  # R² against the large model's answers, or the share of classes that agree.
    n_judged: int


def class_colours(model: Model) -> dict[int, str]:
    """The colours of the tree's picture, which every chart uses. Further classes have none."""
    if model.trees and (own := Predictions(model, model.trees[0])).kind == "shares":
        return ClassBars(own).colours
    ranks = np.argsort(-np.resize(model.base, len(class_names(model))), kind="stable")
    return dict(zip(sorted(ranks[: len(colours.CLASSES)].tolist()), colours.CLASSES, strict=False))


def shap_section(
    model: Model, summary: ShapSummary, positive_index: int | None, lang: str
) -> dict[str, Any]:
    from kigi.explain.svg import shap_charts

    values, names, schema = summary.values, class_names(model), model.schema
    sizes = np.abs(values).mean(axis=0)
    order = np.argsort(-sizes.sum(axis=1), kind="stable")[: np.count_nonzero(sizes.any(axis=1))]
    shown = order[:_COLUMNS_SHOWN]
    labels, keys = [schema.names[index] for index in shown], []
    if len(names) > 2 and positive_index is None:
        own = class_colours(model)
        parts = {colour: sizes[shown, k] for k, colour in own.items()}
        keys = [(names[k], colour) for k, colour in own.items()]
        if rest := [k for k in range(len(names)) if k not in own]:
            parts[colours.OTHER] = sizes[shown][:, rest].sum(axis=1)
            keys.append((say("pictures.other_classes", lang, count=len(rest)), colours.OTHER))
        chart = shap_charts.stacked_bars(labels, parts, lang)
        score = probability_name(model, None, lang)
    else:
        position = positive_index or leading_output(model)
        is_ranked = [not schema.columns[index].is_category for index in shown]
        cells = np.where(is_ranked, summary.cells[:, shown], np.nan)
        chart = shap_charts.distributions(labels, values[:, shown, position], cells, lang)
        score = (probability_name if names else output_name)(model, position, lang)
    note = say(f"report.shap_{'classes' if keys else 'note'}", lang, score=score, count=len(values))
    if names:
        note += say("explain.between_sentences", lang) + say("report.shap_points", lang)
    return {"chart": chart, "note": note, "keys": keys, "left_out": len(order) - len(shown),
            "scale": colours.LOW_TO_HIGH, "grey": colours.LINE}  # fmt: skip


def middle_note(model: Model, lang: str) -> str:
    """To end a note on something that shows only one of several quantiles."""
    if not model.quantiles:
        return ""
    note = say("targets.note_middle", lang, level=model.quantiles[leading_output(model)])
    return say("explain.between_sentences", lang) + note


def surrogate_section(
    model: Model, surrogate: Surrogate, positive_index: int | None, lang: str
) -> dict[str, Any]:
    """The tree as an outline, which a phone and a printer can show whole."""
    small, tree = surrogate.model, surrogate.model.trees[0]
    names, own = class_names(model), class_colours(model)
    kind = (
        "classes"
        if small.classes is not None
        else "quantity"
        if positive_index is None
        else "share"
    )
    low, high = min(0, tree.value.min()), max(0, tree.value.max())
    lines = []
    for box in shown_nodes(tree, Conditions(small.schema, lang, 4, at_most="≤")):
        value, best = tree.value[box.node].max(), int(tree.value[box.node].argmax())
        ends = sorted((np.array([0, value]) - low) / (high - low) * 100)
        answer = rounded(value, 4) if kind == "quantity" else percent(value)
        colour = (
            own.get(best if positive_index is None else positive_index, colours.OTHER)
            if own
            else colours.BLUE
        )
        lines.append({
            "depth": box.depth,
            "condition": box.condition.text if box.condition else say("rules.all_rows", lang),
            "is_leaf": tree.left[box.node] < 0,
            "class": names[best] if kind == "classes" else "",
            "answer": answer,
            "rows": f"{tree.rows[box.node] / tree.rows[0]:.0%}",
            "bar": (float(ends[0]), float(ends[1] - ends[0]), colour),
        })  # fmt: skip
    label = "" if positive_index is None else class_phrase(names[positive_index], lang)
    return {
        "lines": lines,
        "note": say(f"report.surrogate_{kind}", lang, label=label) + middle_note(model, lang),
        "fidelity": say(
            f"report.fidelity_{'classes' if kind == 'classes' else 'variance'}", lang,
            share=f"{surrogate.fidelity:.0%}", count=surrogate.n_judged,
        ),
    }  # fmt: skip
