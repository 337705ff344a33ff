"""One HTML page on a model, which loads nothing from outside and holds no rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup

from kigi import __version__
from kigi.explain.measures.evaluation import Evaluation
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.picture import render, save_text
from kigi.explain.report import judging
from kigi.explain.report.confusion import confusion_of
from kigi.explain.report.effects import Dependence, Importances
from kigi.explain.report.inspector import inspected
from kigi.explain.report.overview import (
    ShapSummary,
    Surrogate,
    class_colours,
    shap_section,
    surrogate_section,
)
from kigi.explain.svg import charts, colours, shapes
from kigi.explain.svg.drawing import draw
from kigi.explain.svg.folding import MAX_LEAVES
from kigi.explain.svg.layout import GAP
from kigi.explain.text.formatting import percent, plain
from kigi.explain.text.predictions import Predictions, class_names, listed, was_given_weights
from kigi.explain.text.rates import has_rates
from kigi.explain.text.rules import NodeLines
from kigi.explain.trace.nodes import TracedNode
from kigi.model.model import Model
from kigi.table.atomic import PathLike
from kigi.words import say, topic

_MOST_BYTES = 1_900_000
_MOST_CURVES = 7  # Classes in one chart of partial dependence.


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
    judged: Evaluation  # The most telling rows, for the errors.
    segmented: Evaluation  # The most telling rows whose columns are known, as for importance.
    given: Evaluation  # The rows given, for drift.
    importances: Importances
    dependences: list[Dependence]
    rivals: Mapping[int, TracedNode]  # By node of the first tree.
    is_traced: bool  # Whether the rivals are the grower's own, or measured on the rows given.
    n_outliers: int = 0  # Rows that the fit left out for their targets.
    positive: Any = None  # The class that the caller asked about.
    shap: ShapSummary | None = None
    surrogate: Surrogate | None = None


def write_report(
    model: Model, by_target: Sequence[ReportContents], scored: ScoredRows, lang: str
) -> Report:
    """A tree with long texts is folded further, until the page is small enough to send."""
    contents, leaves = replace(by_target[0], model=model), MAX_LEAVES
    parts = [_page_values(own, lang) for own in by_target]
    values = _around_targets(contents, parts, scored, lang) if model.targets else parts[0]
    while True:
        page = render("report.html", tree=_tree(contents, lang, leaves), **values)
        size = len(page.encode())
        if size <= _MOST_BYTES or leaves <= 1 or contents.model.additive:
            return Report(page)
        leaves = int(leaves * 0.9 * _MOST_BYTES / size)


def _around_targets(
    contents: ReportContents, parts: list[dict[str, Any]], scored: ScoredRows, lang: str
) -> dict[str, Any]:
    """What several targets share, with each one's own sections ready to set in."""
    model = contents.model
    own = [part | {"tag": f"-{number}", "drift": None} for number, part in enumerate(parts, 1)]
    shared = dict.fromkeys(("groups", "spread", "cards", "importance", "additive"), ())
    return parts[0] | shared | {
        "title": say("report.title", lang, target=listed(model.targets, lang)),
        "summary": _summary(contents, lang),
        "contents": contents,
        "curve": _curve(model, lang),
        "overview": judging.targets_card(model, scored, lang),
        "targets": [Markup(render("report_target.html", **part)) for part in own],
    }  # fmt: skip


def _page_values(contents: ReportContents, lang: str) -> dict[str, Any]:
    from kigi.explain.additive.picture import additive_section  # Its charts import this package.

    model, importances = contents.model, contents.importances
    has_effects = len(importances.features) > 0
    shap, surrogate, positive_index = (
        contents.shap,
        contents.surrogate,
        contents.given.scored.positive_index,
    )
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
        "tag": "",  # Ends every id, since each of several targets has the same sections.
        "overview": None,
        "targets": [],
        "is_isolation": model.task == "anomaly",
        "groups": [judging.score_group(model, scored, lang) for scored in contents.scored],
        "confusion": confusion_of(contents.judged.scored, lang),
        "spread": judging.spread_chart(model, contents.judged.scored, lang),
        "cards": []
        if model.task == "anomaly"
        else judging.error_cards(contents.judged, contents.segmented),
        "drift": judging.drift_card(contents.given),
        "shap": shap and shap_section(model, shap, positive_index, lang),
        "surrogate": surrogate and surrogate_section(model, surrogate, positive_index, lang),
        "additive": model.additive and additive_section(model, lang, contents.positive),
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
    if model.additive is not None:
        facts.append(say("additive.count", lang, count=len(model.additive.terms)))
    else:
        facts += [_word(lang, "trees", count=len(model.trees))] * (len(model.trees) != 1)
        facts.append(_word(lang, "leaves", count=int((model.trees.arrays["left"] < 0).sum())))
    if contents.n_outliers:
        facts.append(_word(lang, "outliers", count=contents.n_outliers))
    return facts


def _curve(model: Model, lang: str) -> dict[str, Any] | None:
    if (curve := model.curve) is None:
        return None
    name = f"metric_{curve.metric}"
    if model.targets:  # It is in no target's units.
        name, curve = "metric_loss", replace(curve, metric="loss")
    metric = _word(lang, name if name in topic("report") else "metric_loss")
    size = int(curve.size[curve.chosen])
    has_members = curve.kind == "learning" and size * model.n_outputs < model.trees.width.sum()
    has_members |= model.additive is not None and model.additive.is_merged
    note = "members_note" if has_members else f"{curve.kind}_note"
    return {
        "kind": curve.kind,
        "note": "compressed_note" if model.grown_leaves else note,
        "chart": charts.curve_chart(curve, metric, lang),
        "chosen": _word(lang, f"{curve.kind}_chosen", count=size),
        "has_training": curve.training is not None,
        "has_band": curve.standard_error is not None,
    }


def _tree(contents: ReportContents, lang: str, leaves: int) -> dict[str, Any] | None:
    model = contents.model
    if not model.trees or model.additive is not None:
        return None
    first = model.trees[0]
    positive = contents.positive if has_rates(Predictions(model, first)) else None
    lines = NodeLines(model, first, lang, positive)
    drawing = draw(model, lines.tree, lang, {}, max_leaves=leaves, positive=positive)
    source = "traced" if contents.is_traced else "measured" if contents.rivals else "none"
    words = ["curve", "mark_used", "mark_best", "best", "as_list", "as_picture", "print_cut"]
    words += ["rivals_by_gain", "rivals_by_ratio", "rivals_by_removed"]
    used = "chosen" if contents.is_traced else "used"
    return {
        "drawing": drawing,
        "heading": lines.heading(),
        "source": "random" if model.task == "anomaly" else source,
        "data": {
            "nodes": inspected(drawing, lines, contents.rivals, contents.is_traced),
            "sideways": drawing.sideways,
            "gap": GAP,
            "words": {name: _word(lang, name) for name in words} | {"used": _word(lang, used)},
        },
    }


def _dependence(contents: ReportContents, lang: str) -> dict[str, Any]:
    """All charts share one scale, so that a weak column looks weak."""
    model, names = contents.model, class_names(contents.model)
    own, positive_index, outputs = class_colours(model), contents.given.scored.positive_index, [0]
    if positive_index is not None:
        outputs = [positive_index]
    elif names:
        swing = np.sum([np.ptp(item.averages, axis=0) for item in contents.dependences], axis=0)
        outputs = sorted(sorted(own, key=lambda k: -swing[k])[:_MOST_CURVES])
    series = {k: own.get(k, colours.SLATE) if names else colours.BLUE for k in outputs}
    keys = [(names[k], colour) for k, colour in series.items() if names]
    if levels := model.quantiles:
        outputs = (
            np.unique(np.linspace(0, len(levels) - 1, _MOST_CURVES).round()).astype(int).tolist()
        )
        series = {k: colours.shade(colours.LOW_TO_HIGH, levels[k]) for k in outputs}
        keys = [(plain(model.output_names[k]), colour) for k, colour in series.items()]
    averages = np.concatenate([item.averages[:, outputs] for item in contents.dependences])
    limits, spell = charts.padded(averages), charts.percent_tick if names else None
    kind = "classes" if names else "isolation" if model.task == "anomaly" else "quantity"
    return {
        "kind": kind,
        "left_out": 0 if positive_index is not None or not names else len(names) - len(outputs),
        "is_weighted": was_given_weights(model),
        "keys": keys,
        "charts": [
            charts.dependence_chart(item, series, limits, spell, lang)
            for item in contents.dependences
        ],
    }
