"""The parts of an evaluation, as blocks for a terminal or a page. One with nothing to say is []."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from kigi.explain.measures.findings import Shift, WeakSegment
from kigi.explain.measures.measures import Measure
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.measures.tables import by_threshold
from kigi.explain.measures.wording import WordedMeasure, positive_name, range_text, worded_measures
from kigi.explain.text.document import Block, Heading, Lines, Row, TextTable
from kigi.explain.text.formatting import digits_for, percent, plain, rounded
from kigi.words import say

_RECALLS_SHOWN = np.array([0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1])
_SHIFTS_SHOWN = 15


def _section(name: str, lang: str, *rest: Block, **values: object) -> list[Block]:
    about = Lines([say(f"measures.about_{name}", lang, **values)])
    return [Heading(say(f"measures.title_{name.partition('_')[0]}", lang)), about, *rest]


def _table(headings: str, align: str, rows: Sequence[Row], lang: str) -> TextTable:
    return TextTable([say(f"measures.head_{key}", lang) for key in headings.split()], align, rows)


def scores(scored: ScoredRows, measures: list[Measure], lang: str) -> list[Block]:
    count = len(scored.predicted)
    if not measures:
        return [Lines([say("measures.no_target", lang, count=count)])]
    lines = [say("measures.rows_scored", lang, count=count)]
    if label := positive_name(scored, lang):
        share = percent(float(scored.class_shares[scored.positive_index]))
        lines.append(say("measures.class_to_find", lang, label=label, share=share))
    if scored.origin == "training":
        lines.append(say("measures.training_rows", lang))
    table = measures_table(worded_measures(scored, lang, measures), lang)
    return [Heading(say("measures.title_scores", lang)), Lines(lines), table]


def measures_table(measures: Sequence[WordedMeasure], lang: str) -> TextTable:
    rows = [Row([own.name, own.value, own.interval, own.baseline, own.meaning]) for own in measures]
    return _table("measure value interval baseline meaning", "<>>><", rows, lang)


def thresholds(scored: ScoredRows, own: float | None, lang: str) -> list[Block]:
    """Thresholds that give well spread recalls, and the model's `own`."""
    if (every := by_threshold(scored)) is None or not len(every):
        return []
    nearest = np.abs(every["recall"].to_numpy()[::-1, np.newaxis] - _RECALLS_SHOWN).argmin(axis=0)
    shown = np.union1d(every["threshold"].to_numpy()[::-1][nearest], [] if own is None else [own])
    table = by_threshold(scored, shown)
    assert table is not None
    rows = [
        Row([rounded(at), f"{count:,}", percent(precision), percent(recall)], marked=at == own)
        for at, count, precision, recall, _ in table.iter_rows()
    ]
    parts: list[Block] = [_table("threshold flagged precision recall", ">>>>", rows, lang)]
    if any(row.marked for row in rows):
        parts.append(Lines([say("measures.own_threshold", lang)]))
    return _section("thresholds", lang, *parts, label=positive_name(scored, lang))


def lift(scored: ScoredRows, table: pl.DataFrame | None, lang: str) -> list[Block]:
    if table is None or not len(table):
        return []
    rows = [
        Row([percent(top), f"{count:,}", percent(precision), percent(recall), f"{times:.2f}"])
        for top, count, precision, recall, times in table.iter_rows()
    ]
    shown = _table("top rows precision recall lift", ">>>>>", rows, lang)
    return _section("lift", lang, shown, label=positive_name(scored, lang))


def calibration(scored: ScoredRows, table: pl.DataFrame | None, lang: str) -> list[Block]:
    if table is not None and scored.quantiles:
        return _levels(table, lang)
    if table is None or len(table) < 2:
        return []
    digits, label = digits_for(table["predicted"].to_numpy()), positive_name(scored, lang)
    spell = percent if scored.classes else lambda value: rounded(value, digits)
    rows = [
        Row([f"{count:,}", spell(said), spell(true), range_text(spell(low), spell(high), lang)])
        for count, said, true, low, high in table.iter_rows()
    ]
    kind = "quantity" if scored.classes is None else "class" if label else "classes"
    shown = _table("rows predicted actual interval", ">>>>", rows, lang)
    return _section(f"calibration_{kind}", lang, shown, label=label)


def _levels(table: pl.DataFrame, lang: str) -> list[Block]:
    rows = [
        Row(
            [
                str(level),
                percent(share),
                range_text(percent(low), percent(high), lang),
                rounded(loss),
            ]
        )
        for _, level, share, low, high, loss in table.iter_rows()
    ]
    shown = _table("quantile below interval pinball", ">>>>", rows, lang)
    return _section("calibration_quantiles", lang, shown)


def targets_table(parts: Mapping[str, ScoredRows], lang: str) -> TextTable:
    """A line for each target, with its leading measures."""
    rows = []
    for name, scored in parts.items():
        error, *rest = worded_measures(scored, lang)
        others = {own.key: own.value for own in rest}
        cells = [error.value, error.baseline, others["mean_absolute_error"], others.get("r2", "")]
        rows.append(Row([plain(name), *cells]))
    return _table("target rmse baseline error_quantity r2", "<>>>>", rows, lang)


def segments(scored: ScoredRows, found: Sequence[WeakSegment], lang: str) -> list[Block]:
    if not found:
        return []
    spell = percent if scored.classes else rounded

    def bias(amount: float | None) -> list[str]:
        if amount is None:
            return []
        return [f"{amount:+z.1%}" if scored.classes else rounded(amount, 3, signed=True)]

    rows = [Row([f"{s.rows:,}", spell(s.error), *bias(s.bias), s.conditions]) for s in found]
    kind, biased = "classes" if scored.classes else "quantity", len(bias(found[0].bias))
    headings = f"rows error_{kind} {'bias' * biased} conditions"
    shown = _table(headings, ">" * (2 + biased) + "<", rows, lang)
    return _section(f"segments_{kind}", lang, shown, overall=spell(found[0].overall))


def drift(scored: ScoredRows, shifts: Sequence[Shift] | None, lang: str) -> list[Block]:
    if not shifts:
        return _section("drift_unknown" if shifts is None else "drift_none", lang)
    spell = percent if scored.classes else lambda value: rounded(value, 3)
    rows = [
        Row([plain(shift.column), spell(shift.effect), shift.description])
        for shift in shifts[:_SHIFTS_SHOWN]
    ]
    if rest := len(shifts) - len(rows):
        rows.append(Row([say("pictures.other_columns", lang, count=rest), "", ""]))
    shown = _table("column effect change", "<><", rows, lang)
    kind = "classes" if scored.classes else "targets" if scored.predicted.ndim > 1 else "quantity"
    return _section(f"drift_{kind}", lang, shown, count=len(shifts))
