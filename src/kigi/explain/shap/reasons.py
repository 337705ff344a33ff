"""Why rows are anomalies: the columns that shorten their paths, and what is usual in each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.explain.attribution import Explanation
from kigi.explain.text.formatting import digits_for, plain, value_text
from kigi.table.schema import Column, Schema
from kigi.words import say

_MOST_REASONS = 3
_WORTH_TELLING = 0.3  # Of the first reason's effect.


@dataclass(frozen=True)
class Reason:
    """One column of an odd row. `value` and `usual` are text, and `str()` is a phrase."""

    column: str
    value: str
    usual: str
    effect: float  # Negative. In an isolation forest, its SHAP value; else its part in the score.
    text: str
    given: tuple[str, ...] = ()  # The other columns that make the value odd.

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Anomaly:
    """One row, by its position in the table, with its score and the strongest reasons first."""

    row: int
    score: float
    reasons: tuple[Reason, ...]
    text: str

    def __str__(self) -> str:
        return self.text


def anomalies(
    explanation: Explanation,
    schema: Schema,
    rows: Array,
    scores: Array,
    usual: Sequence[Sequence[float]],
    lang: str,
) -> list[Anomaly]:
    """`explanation` and `scores` are those of `rows`, and `usual` has an entry for each column."""
    found = []
    for index, effects in enumerate(explanation.values):
        strongest = np.argsort(effects, kind="stable")[:_MOST_REASONS].tolist()
        reasons = tuple(
            _reason(explanation, index, column, schema, usual[column], lang)
            for column in strongest
            if effects[column] < min(0, _WORTH_TELLING * effects.min())
        )
        text = say("explain.between_clauses", lang).join(map(str, reasons))
        found.append(Anomaly(int(rows[index]), float(scores[index]), reasons, text))
    return found


def _reason(
    explanation: Explanation,
    row: int,
    index: int,
    schema: Schema,
    usual: Sequence[float],
    lang: str,
) -> Reason:
    column, encoded = schema.columns[index], explanation.encoded(row, index)
    value, typical = explanation.cell(row, index), _usual_text(column, usual, lang)
    is_usual = encoded in usual if column.is_category else usual[0] <= encoded <= usual[1]
    is_new = encoded == schema.unseen_codes[index] and column.is_category
    key = "in_combination" if is_usual else "new_label" if is_new else "unusual"
    text = say(f"anomalies.{key}", lang, column=plain(column.name), value=value, usual=typical)
    return Reason(column.name, value, typical, float(explanation.values[row, index]), text)


def _usual_text(column: Column, usual: Sequence[float], lang: str) -> str:
    if column.kind == "number" and np.isfinite(usual).all():
        digits = digits_for(np.divide(usual, 2))  # Halved, their difference cannot overflow.
        usual = [value if value % 1 == 0 else float(f"{value:.{digits}g}") for value in usual]
    texts = list(dict.fromkeys(value_text(column, value, lang) for value in usual))
    if len(texts) == 2 and not column.is_category and column.kind != "boolean":
        return say("anomalies.range", lang, low=texts[0], high=texts[1])
    return say("anomalies.between_labels", lang).join(texts)
