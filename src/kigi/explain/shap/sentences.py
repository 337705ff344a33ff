"""One row's SHAP values in words, and as a waterfall of text."""

import math
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.explain.shap.waterfall import largest_parts
from kigi.explain.text.document import Row, TextTable
from kigi.explain.text.formatting import digits_for, percent, rounded
from kigi.words import say

CLAUSES_PER_SENTENCE = 3
_BAR_CELLS = 24
_MOST_DECIMALS = 4


@dataclass(frozen=True)
class RowExplanation:
    """One output of one row. `parts` are each column's cell and amount, largest first."""

    prediction: str
    score: str
    base: float
    result: float
    parts: list[tuple[str, float]]
    leading: list[tuple[str, float]]  # The first of them, with room for more of a long text.
    is_logarithm: bool
    position: int  # Of the class or target.
    decimals: int | None  # Only of a probability, which is then in percent.

    @property
    def digits(self) -> int:
        return digits_for(np.cumsum([self.base, *(part for _, part in self.parts)]))

    def total(self, value: float) -> str:
        if self.decimals is None:
            return rounded(value, self.digits)
        return f"{round(value, self.decimals) + 0.0:.{self.decimals}f}%"

    def step(self, value: float) -> str:
        if self.decimals is None:
            return rounded(value, 3, signed=True)
        return f"{value:+.{self.decimals}f}"


def in_percent(base: float, parts: Array) -> tuple[float, Array, int]:
    """A probability and its changes, rounded so that they still add up, and their decimals."""
    base, parts = 100 * base, 100 * parts
    largest = np.abs(parts).max(initial=0) or base or 1
    decimals = min(_MOST_DECIMALS, max(1, 1 - math.floor(math.log10(largest))))
    scale = 10**decimals
    start, end = round(base * scale), round((base + parts.sum()) * scale)
    units = np.rint(parts * scale)
    excess = int(units.sum()) - (end - start)
    # The parts that rounding moved furthest give it back.
    furthest = np.argsort(np.sign(excess) * (parts * scale - units) + (parts == 0), kind="stable")
    units[furthest[: abs(excess)]] -= np.sign(excess)
    return start / scale, units / scale, decimals


def sentences(explained: RowExplanation, lang: str) -> list[str]:
    base, result = (_total_text(explained, own) for own in (explained.base, explained.result))
    opening = say("explain.prediction", lang, prediction=explained.prediction)
    if not explained.parts:
        return [opening, say("explain.unmoved", lang, score=explained.score, base=base)]
    clauses = [
        say(
            f"explain.{'raises' if part > 0 else 'lowers'}",
            lang,
            cell=cell,
            by=_amount_text(explained, part, lang),
        )
        for cell, part in explained.leading
    ]
    moved = "moved"
    if explained.decimals is not None:
        moved, others = "probability_moved", explained.parts[len(explained.leading) :]
        if rest := round(sum(part for _, part in others), explained.decimals):
            key = "explain.rest_raises" if rest > 0 else "explain.rest_lowers"
            clauses.append(say(key, lang, by=_amount_text(explained, rest, lang)))
    return [
        opening,
        say(f"explain.{moved}", lang, score=explained.score, base=base, result=result),
        say("explain.because", lang, clauses=say("explain.between_clauses", lang).join(clauses)),
    ]


def _total_text(explained: RowExplanation, value: float) -> str:
    """A probability reads as the prediction does, which is 100% only when it is exactly that."""
    return percent(value / 100) if explained.decimals == 1 else explained.total(value)


def _amount_text(explained: RowExplanation, part: float, lang: str) -> str:
    """A step in a logarithm is easier to picture as a factor."""
    if explained.decimals is not None:
        return say("explain.points", lang, amount=explained.step(part)[1:])
    amount = rounded(abs(part), 3)
    if not explained.is_logarithm:
        return say("explain.amount", lang, amount=amount)
    with np.errstate(over="ignore"):
        return say("explain.with_factor", lang, amount=amount, factor=rounded(np.exp(part), 3))


def text_waterfall(explained: RowExplanation, lang: str) -> TextTable:
    parts = largest_parts(explained.parts, lang)
    ends = np.cumsum([explained.base, *(part for _, part in parts)])
    at = np.rint((ends - ends.min()) / (np.ptp(ends) or 1) * _BAR_CELLS).astype(int).tolist()

    def total(key: str, value: float, cell: int) -> Row:
        return Row([say(key, lang), "", explained.total(value), " " * cell + "|"])

    rows = [total("explain.base", explained.base, at[0])]
    for (label, part), start, stop, end in zip(parts, at, at[1:], ends[1:], strict=False):
        bar = " " * min(start, stop) + ("+" if part > 0 else "-") * (abs(stop - start) + 1)
        rows.append(Row([label, explained.step(part), explained.total(end), bar]))
    rows.append(total("explain.result", explained.result, at[-1]))
    headings = [say(f"explain.{name}_heading", lang) for name in ("value", "effect", "total")]
    return TextTable([*headings, ""], "<>><", rows)
