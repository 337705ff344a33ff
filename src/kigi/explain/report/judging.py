"""How well the model does, as the report's tiles and cards. The figures are an `Evaluation`'s."""

from typing import Any

import numpy as np

from kigi.explain.measures import sections
from kigi.explain.measures.evaluation import Evaluation
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.measures.wording import WordedMeasure, worded_measures
from kigi.explain.picture import Picture
from kigi.explain.svg import charts
from kigi.explain.text.document import Block, Heading, Lines, TextTable
from kigi.explain.text.formatting import percent, rows_text
from kigi.model.model import Model
from kigi.words import say

_TILES = 4


def score_group(model: Model, scored: ScoredRows, lang: str) -> dict[str, Any]:
    if model.task == "anomaly":
        flagged, name = scored.predicted < 0, say("report.flagged", lang)
        meaning = say("report.flagged_meaning", lang, share=percent(flagged.mean()))
        measures = [WordedMeasure("flagged", name, f"{flagged.sum():,}", "", "", meaning)]
    else:
        measures = worded_measures(scored, lang)
    count = _TILES + (len(measures) == _TILES + 1)
    return {
        "origin": scored.origin,
        "rows": rows_text(len(scored.predicted), lang),
        "tiles": measures[:count],
        "more": measures[count:],
        "weighted": scored.weights is not None,
    }


def spread_chart(model: Model, scored: ScoredRows, lang: str) -> Picture | None:
    if model.task == "anomaly" and scored.outputs is not None:
        cutoff, label = -np.exp2(-(model.cutoff or 0)), say("report.anomaly_score", lang)
        return charts.histogram_chart(scored.outputs[:, 0], cutoff, label, lang)
    if (
        scored.classes is None
        and scored.actual is not None
        and not (scored.quantiles or model.ndcg_at)
    ):
        return charts.residual_chart(scored.predicted, scored.actual, lang)
    return None


def error_cards(judged: Evaluation, segmented: Evaluation) -> list[dict[str, Any]]:
    """`segmented` is of rows whose columns are known, as those of a caller's validation are not."""
    scored, lang, cards = judged.scored, judged.lang, []
    if blocks := sections.calibration(scored, judged.calibration, lang):
        assert judged.calibration is not None
        are_shares = bool(scored.classes or scored.quantiles)
        chart = charts.calibration_chart(judged.calibration, are_shares, lang)
        note = Lines([say("report.calibration_note", lang)])
        told = blocks if scored.quantiles else blocks[:2]
        cards.append(_card("calibration", [*told, note], scored, chart))
    cards += [
        _card("thresholds", sections.thresholds(scored, judged.threshold, lang), scored),
        _card("lift", sections.lift(scored, judged.lift, lang), scored),
        _card("segments", sections.segments(segmented.scored, segmented.segments, lang),
              segmented.scored),
    ]  # fmt: skip
    return [card for card in cards if card]


def drift_card(given: Evaluation) -> dict[str, Any]:
    if given.shifts is None:
        return {}
    return _card("drift", sections.drift(given.scored, given.shifts, given.lang), given.scored)


def targets_card(model: Model, scored: ScoredRows, lang: str) -> dict[str, Any]:
    if scored.actual is None:
        return {}
    parts = dict(zip(model.targets, scored.by_target(model), strict=True))
    title = Heading(rows_text(len(scored.actual), lang))
    return _card("targets", [title, sections.targets_table(parts, lang)], scored)


def _card(
    name: str, blocks: list[Block], scored: ScoredRows, chart: Picture | None = None
) -> dict[str, Any]:
    if not blocks:
        return {}
    return {
        "name": name,
        "origin": scored.origin,
        "title": next(own.text for own in blocks if isinstance(own, Heading)),
        "parts": [
            (isinstance(own, TextTable), own) for own in blocks if not isinstance(own, Heading)
        ],
        "chart": chart,
    }
