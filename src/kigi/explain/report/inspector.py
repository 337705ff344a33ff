"""What the report's script needs to fold the tree, and to show a clicked node's rivals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.report.variations import LARGEST_DRAWN
from kigi.explain.svg.cards import figure
from kigi.explain.svg.drawing import Drawing, PlacedNode
from kigi.explain.text.formatting import percent, plain, rounded, value_text, without_midnight
from kigi.explain.text.rules import NodeLines
from kigi.explain.trace.arithmetic import score_of
from kigi.explain.trace.candidates import adjusted_gain
from kigi.explain.trace.nodes import TracedCandidate, TracedNode
from kigi.kernels.predict.route import LEAF
from kigi.model.records import Candidate
from kigi.table.dates.instants import DAY
from kigi.table.schema import Column
from kigi.words import say

MAX_RIVALS = 5
_STEPS = 200  # A curve's points are whole steps across and up, which are not the rows' values.
_NAMED_LABELS = 32  # A column of more labels may hold people's names, so its rivals name none.
_LONGEST_TEXT = 240


def inspected(
    drawing: Drawing, lines: NodeLines, rivals: Mapping[int, TracedNode], is_traced: bool
) -> list[Any]:
    """One entry for each node of the drawing."""
    return [
        _geometry(placed) | _details(placed, lines, rivals.get(placed.shown.node), is_traced)
        for placed in drawing.nodes
    ]


def _geometry(placed: PlacedNode) -> dict[str, Any]:
    box, edge = placed.card.box, placed.edge
    return {
        "parent": placed.shown.parent,
        "breadth": placed.breadth,
        "along": placed.along,
        "box": [box.width, box.height],
        "colour": placed.card.bar.colour if placed.card.bar else "",
        "offset": round(edge.offset, 2) if edge else 0,
        "stops": edge.stops if edge else [],
        "stripes": [stripe[:2] for stripe in edge.stripes] if edge else [],
    }


def _details(
    placed: PlacedNode, lines: NodeLines, traced: TracedNode | None, is_traced: bool
) -> dict[str, Any]:
    shown, lang = placed.shown, lines.lang
    if len(shown.nodes) > 1:
        return {"condition": placed.card.description, "facts": [], "size": 0, "rivals": []}
    condition = shown.condition.text if shown.condition else say("rules.all_rows", lang)
    rates, value = lines.rates, lines.tree.value[shown.node]
    answer = rates.text(shown.node) if rates else lines.predictions.text(value)
    facts = [answer, *lines.contents([shown.node])]
    if shown.folded:
        facts[0] += " " + say("pictures.folded", lang, count=shown.folded)
    if traced is not None and lines.tree.feature[shown.node] == LEAF:
        facts.append(say(f"report.stop_{traced.stop or 'pruned'}", lang))
    return {
        "condition": _clipped(condition),
        "facts": list(map(_clipped, facts)),
        "size": float(lines.tree.weight[shown.node]),
        "rivals": [],
    } | (_contest(traced, lines, shown.node, is_traced) if traced else {})


def _contest(traced: TracedNode, lines: NodeLines, node: int, is_traced: bool) -> dict[str, Any]:
    """The best split of each leading column, and always that of the column which the tree used.

    A bar is the figure that decided. Splits that were measured afresh decided nothing, so they are
    given as a share of the node's impurity, and only the tree's own figure is called its gain.
    """
    tree, lang, best = lines.tree, lines.lang, dict[int, Candidate]()
    for record in traced.record.candidates:
        best.setdefault(record.feature, record)
    used, features = int(tree.feature[node]), list(best)[:MAX_RIVALS]
    if used in best and used not in features:
        features[-1] = used

    def spell(gain: float) -> str:
        return figure(gain) if is_traced else percent(gain / (traced.impurity or 1))

    # Only these are worded, since a wide table has thousands.
    leading = replace(traced, record=replace(traced.record, candidates=[best[f] for f in features]))
    top, entries = max([0, *(score_of(best[f]) for f in features)]) or 1, []
    is_ratio = any(own.gain_ratio is not None for own in leading.candidates)
    gain_name = say(f"report.{'charged' if is_ratio else 'gain' if is_traced else 'removed'}", lang)
    for feature, candidate in zip(features, leading.candidates, strict=True):
        column, record = traced.conditions.schema.columns[feature], candidate.record
        score, notes = score_of(record), []
        if score != record.gain:
            notes.append(f"{gain_name} {spell(record.gain)}")
        if record.ruled_out not in (None, "other_cut"):
            notes.append(say(f"trace.{record.ruled_out}", lang))
        entry = {
            "rule": _rule(candidate, column, lang),
            "score": spell(score),
            "named": ""
            if is_ratio or not (key := adjusted_gain([candidate]))
            else say(f"trace.{key}", lang),
            "share": round(max(0, score) / top, 3),
            "used": feature == used,
            "out": record.ruled_out is not None,
            "note": " · ".join(notes),
        }
        if feature in traced.record.curves:
            mark = tree.threshold[node] if feature == used else candidate.threshold
            thresholds, gains = traced.record.curves[feature]
            peak = float(gains.max(initial=record.gain))
            if curve := _curve(column, thresholds, gains, peak, mark, lang):
                entry["curve"] = curve | {"top": spell(peak), "axis": gain_name}
        entries.append(entry)
    heading = "ratio" if is_ratio else "gain" if is_traced else "removed"
    why = _reasons(traced, leading.candidates, lang) if is_traced else []
    return {
        "rivals": entries,
        "heading": heading,
        "why": [own.replace("\n", " " * (lang == "en")) for own in why],
    }


def _reasons(traced: TracedNode, shown: list[TracedCandidate], lang: str) -> list[str]:
    """The trace's own sentences on why the winner won."""
    reasons = []
    if traced.record.mean_gain is not None:
        reasons.append(say("report.why_ratio", lang, gain=figure(traced.record.mean_gain)))
    if adjusted := adjusted_gain(shown):
        reasons.append(say(f"trace.why_{adjusted}", lang))
    if traced.winner is not None and (rival := traced.tied) is not None:
        key = "tie_in_column" if rival.feature == traced.winner.feature else "tie_across_columns"
        column = traced.conditions.schema.columns[rival.record.feature]
        reasons.append(say(f"trace.{key}", lang, rule=_rule(rival, column, lang)))
    return reasons


def _rule(candidate: TracedCandidate, column: Column, lang: str) -> str:
    if column.is_category and len(column.labels) > _NAMED_LABELS:
        count = sum(map(len, candidate.record.labels))
        return say("report.many_labels", lang, column=_clipped(plain(column.name)), count=count)
    return _clipped(candidate.rule.replace(" <= ", " ≤ "))


def _curve(
    column: Column, thresholds: Array, gains: Array, top: float, mark: float | None, lang: str
) -> dict[str, Any] | None:
    finite = np.abs(thresholds) < LARGEST_DRAWN
    thresholds, gains = thresholds[finite], gains[finite]
    marks = [] if mark is None or abs(mark) >= LARGEST_DRAWN else [mark]
    if len(np.unique(thresholds)) < 2 or top <= 0:
        return None
    low, high = min([thresholds.min(), *marks]), max([thresholds.max(), *marks])

    def steps(values: Any, low: float, high: float) -> list[int]:
        parts = np.subtract(values, low) / (high - low)
        return np.rint(parts * _STEPS).astype(int).tolist()

    return {
        "column": _clipped(plain(column.name)),
        "x": steps(thresholds, low, high),
        "y": steps(gains.clip(0), 0, top),
        "marks": steps(marks, low, high),
        "ends": [_end_text(column, end, high - low, lang) for end in (low, high)],
        "at": [_end_text(column, own, high - low, lang) for own in marks],
    }


def _end_text(column: Column, value: float, span: float, lang: str) -> str:
    if column.kind == "number":
        return rounded(value, min(15, 3 + int(np.log10(max(1, abs(value) / span)))))
    unit = DAY if span > 10 * DAY else 1e6 if span > 1e7 else 1
    return without_midnight(value_text(column, value // unit * unit, lang))


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
