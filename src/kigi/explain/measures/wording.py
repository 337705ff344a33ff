"""The measures as text."""

from collections.abc import Callable
from typing import NamedTuple

from kigi.explain.measures.measures import Measure, measures_of
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.text.formatting import percent, rounded
from kigi.explain.text.predictions import class_phrase
from kigi.words import say

_SHARES = {"accuracy", "balanced_accuracy", "precision", "recall", "coverage"}
_IN_UNITS = {"root_mean_squared_error", "mean_absolute_error", "mean_pinball_loss", "bias"}


class WordedMeasure(NamedTuple):
    key: str  # As in `Evaluation.metrics`.
    name: str
    value: str
    interval: str  # This and the baseline may be empty.
    baseline: str
    meaning: str


def worded_measures(
    scored: ScoredRows, lang: str, measures: list[Measure] | None = None
) -> list[WordedMeasure]:
    label = positive_name(scored, lang)
    measures = measures_of(scored) if measures is None else measures
    return [_worded(measure, label, scored.ndcg_at, lang) for measure in measures]


def positive_name(scored: ScoredRows, lang: str) -> str:
    if scored.classes is None or scored.positive_index is None:
        return ""
    return class_phrase(scored.classes[scored.positive_index], lang)


def range_text(low: str, high: str, lang: str) -> str:
    return say("measures.range", lang, low=low, high=high)


def _worded(measure: Measure, label: str, places: int | None, lang: str) -> WordedMeasure:
    key, spell = measure.name, _spelling(measure.name)
    ends = list(map(spell, measure.interval or ()))
    return WordedMeasure(
        key,
        say(f"measures.{key}", lang, places=places),
        spell(measure.value),
        range_text(ends[0], ends[1], lang) if ends else "",
        "" if measure.baseline is None else spell(measure.baseline),
        say(f"measures.{key}_meaning", lang, label=label, places=places),
    )


def _spelling(name: str) -> Callable[[float], str]:
    if name in _SHARES:
        return percent
    if name in _IN_UNITS:
        return lambda value: rounded(value, 3, True) if name == "bias" else rounded(value)
    return lambda value: f"{value:z.2f}" if name == "lift" else f"{value:z.3f}"
