"""One HTML page on a model, which loads nothing from outside and holds no rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from kigi import __version__
from kigi.explain.picture import Picture, render, save_text
from kigi.explain.report.effects import Dependence, Importances
from kigi.explain.report.inspector import inspected
from kigi.explain.report.scores import ScoredRows, anomaly_scores, confusion_of, scores_of
from kigi.explain.svg import charts, colours, shapes
from kigi.explain.svg.drawing import draw
from kigi.explain.svg.folding import MAX_LEAVES
from kigi.explain.svg.layout import GAP
from kigi.explain.text.conditions import class_names, was_given_weights
from kigi.explain.text.formatting import percent, plain, rows_text
from kigi.explain.text.rules import NodeLines
from kigi.explain.trace.nodes import TracedNode
from kigi.model.model import Model
from kigi.table.atomic import PathLike
from kigi.words import say, topic

_MOST_BYTES = 1_900_000
_MOST_CURVES = 5  # Classes in one chart of partial dependence.


@dataclass(frozen=True)
class Report:
    """`str()` is the page. It shows itself in notebooks."""

    html: str = field(repr=False)

    def __str__(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        return render("notebook_report.html", page=self.html)

    def save(self, path: PathLike) -> None:
        """Write the HTML file. An existing file is replaced whole."""
        save_text(self.html, path, "html", ".html", ".htm")


@dataclass(frozen=True, eq=False)
class ReportContents:
    """All that a report says."""

    model: Model
    estimator: str
    settings: Mapping[str, Any]
    scored: list[ScoredRows]  # The most telling first. The last is that of the rows given.
    importances: Importances
    dependences: list[Dependence]
    rivals: Mapping[int, TracedNode]  # By node of the first tree.
    is_traced: bool  # Whether the rivals are the grower's own, or measured on the rows given.
    n_outliers: int = 0  # Rows that the fit left out for their targets.


def write_report(contents: ReportContents, lang: str) -> Report:
    """A tree with long texts is folded further, until the page is small enough to send."""
    values, leaves = _page_values(contents, lang), MAX_LEAVES
    while True:
        page = render("report.html", tree=_tree(contents, lang, leaves), **values)
        size = len(page.encode())
        if size <= _MOST_BYTES or leaves <= 1:
            return Report(page)
        leaves = int(leaves * 0.9 * _MOST_BYTES / size)


def _page_values(contents: ReportContents, lang: str) -> dict[str, Any]:
    model, importances = contents.model, contents.importances
    has_effects = len(importances.features) > 0
    key = "report.title" if model.target else "report.title_unnamed"
    return {
        "t": partial(_word, lang),
        "lang": lang,
        "version": __version__,
        "percent": percent,
        "shapes": shapes,
        "title": say(key, lang, target=plain(model.target)),
        "summary": _summary(contents, lang),
        "contents": contents,
        "is_isolation": model.task == "anomaly",
        "groups": [_group(model, scored, lang) for scored in contents.scored],
        "confusion": confusion_of(contents.scored[0], lang),
        "spread": _spread_chart(model, contents.scored[0], lang),
        "curve": _curve(model, lang),
        "importance": charts.importance_chart(importances, model.schema, lang)
        if has_effects
        else None,
        "most_bars": charts.MAX_BARS,
        "dependence": _dependence(contents, lang) if contents.dependences else None,
    }


def _word(lang: str, name: str, **values: object) -> str:
    return say(f"report.{name}", lang, **values)


def _summary(contents: ReportContents, lang: str) -> list[str]:
    model = contents.model
    facts = [contents.estimator, _word(lang, "columns", count=len(model.schema.inputs))]
    if len(model.trees) != 1:
        facts.append(_word(lang, "trees", count=len(model.trees)))
    leaves = sum(int((tree.left < 0).sum()) for tree in model.trees)
    facts.append(_word(lang, "leaves", count=leaves))
    if contents.n_outliers:
        facts.append(_word(lang, "outliers", count=contents.n_outliers))
    return facts


def _group(model: Model, scored: ScoredRows, lang: str) -> dict[str, Any]:
    scores = (anomaly_scores if model.task == "anomaly" else scores_of)(scored, lang)
    return {
        "origin": scored.origin,
        "rows": rows_text(len(scored.predicted), lang),
        "scores": scores,
        "weighted": scored.weights is not None,
    }


def _spread_chart(model: Model, scored: ScoredRows, lang: str) -> Picture | None:
    if model.task == "anomaly" and scored.outputs is not None:
        cutoff = -np.exp2(-(model.cutoff or 0))
        return charts.histogram_chart(
            scored.outputs[:, 0], cutoff, _word(lang, "anomaly_score"), lang
        )
    if scored.classes is None and scored.actual is not None:
        return charts.residual_chart(scored.predicted, scored.actual, lang)
    return None


def _curve(model: Model, lang: str) -> dict[str, Any] | None:
    if (curve := model.curve) is None:
        return None
    name = f"metric_{curve.metric}"
    metric = _word(lang, name if name in topic("report") else "metric_loss")
    size = int(curve.size[curve.chosen])
    has_members = curve.kind == "learning" and size * model.n_outputs < len(model.trees)
    return {
        "kind": curve.kind,
        "note": "members_note" if has_members else f"{curve.kind}_note",
        "chart": charts.curve_chart(curve, metric, lang),
        "chosen": _word(lang, f"{curve.kind}_chosen", count=size),
        "has_training": curve.training is not None,
        "has_band": curve.standard_error is not None,
    }


def _tree(contents: ReportContents, lang: str, leaves: int) -> dict[str, Any] | None:
    model = contents.model
    if not model.trees:
        return None
    lines = NodeLines(model, model.trees[0], lang)
    drawing = draw(model, lines.tree, lang, {}, max_leaves=leaves)
    source = "traced" if contents.is_traced else "measured" if contents.rivals else "none"
    words = ("gain", "gain_ratio", "curve", "mark_used", "mark_best")
    used = "chosen" if contents.is_traced else "used"
    return {
        "drawing": drawing,
        "heading": lines.heading(),
        "source": "random" if model.task == "anomaly" else source,
        "data": {
            "nodes": inspected(drawing, lines, contents.rivals),
            "sideways": drawing.sideways,
            "gap": GAP,
            "words": {name: _word(lang, name) for name in words} | {"used": _word(lang, used)},
        },
    }


def _dependence(contents: ReportContents, lang: str) -> dict[str, Any]:
    """All charts share one scale, so that a weak column looks weak."""
    model, names = contents.model, class_names(contents.model)
    outputs = [0]
    if len(names) == 2:
        outputs = [1]
    elif names:
        swing = sum(np.ptp(item.averages, axis=0) for item in contents.dependences)
        outputs = sorted(np.argsort(-np.asarray(swing), kind="stable")[:_MOST_CURVES].tolist())
    # A class keeps its colour from the tree, unless it is among the later, paler ones.
    keeps_colour = len(names) <= _MOST_CURVES
    series = {k: colours.CLASSES[k if keeps_colour else i] for i, k in enumerate(outputs)}
    averages = np.concatenate([item.averages[:, outputs] for item in contents.dependences])
    limits, spell = charts.padded(averages), charts.percent_tick if names else None
    kind = "classes" if names else "isolation" if model.task == "anomaly" else "quantity"
    return {
        "kind": kind,
        "is_partial": not keeps_colour,
        "is_weighted": was_given_weights(model),
        "keys": [(names[k], colour) for k, colour in series.items() if names],
        "charts": [
            charts.dependence_chart(item, series, limits, spell, lang)
            for item in contents.dependences
        ],
    }
