"""What pruning removed, and why."""

from collections.abc import Iterator, Sequence

import numpy as np

from kigi.explain.text.document import Block, Heading, Lines, Row, TextTable
from kigi.explain.text.formatting import rounded
from kigi.explain.trace.arithmetic import NumberFormat
from kigi.explain.trace.nodes import TracedNode
from kigi.kernels.predict.route import LEAF
from kigi.model.model import Curve, Model
from kigi.model.records import TreeRecord
from kigi.words import say

_SIZES_SHOWN = 12


def describe_pruning(
    model: Model, record: TreeRecord, nodes: Sequence[TracedNode], lang: str
) -> Iterator[Block]:
    yield Heading(say("trace.pruning", lang), major=True)
    kept = int(np.count_nonzero(model.trees[0].rows[model.trees[0].feature == LEAF]))
    grown = say("trace.grown", lang, count=record.grown_leaves or kept)
    yield Lines([grown, say(f"trace.pruning_{record.pruning}", lang, alpha=rounded(record.alpha))])
    if record.pruning == "cv" and model.curve is not None:
        yield _sizes(model.curve, lang)
    if record.cuts:
        by_errors = model.criterion == "gain_ratio"
        key = {"errors": "by_errors", "collapsed": "by_training_errors"}.get(record.pruning)
        yield Lines([say(f"trace.{key or 'by_cost'}", lang, alpha=rounded(record.alpha))])
        yield _cuts(record, nodes, by_errors, lang)
        yield Lines([say("trace.kept", lang, count=kept)])
    elif record.pruning in ("cv", "fixed", "errors"):
        yield Lines([say("trace.nothing_cut", lang)])


def _sizes(curve: Curve, lang: str) -> TextTable:
    """The held-out loss at a spread of sizes, with the best and the chosen among them."""
    order, best = np.argsort(curve.size), int(np.argmin(curve.held_out))
    spread = order[np.geomspace(1, len(order), _SIZES_SHOWN).round().astype(int) - 1]
    shown = set(order if len(order) <= _SIZES_SHOWN else spread) | {best, curve.chosen}
    figures = NumberFormat(float(curve.held_out.max()))
    columns = {"held_out_loss": curve.held_out, "standard_error": curve.standard_error}
    arrays = {name: array for name, array in columns.items() if array is not None}
    rows = []
    for i in sorted(shown, key=lambda i: curve.size[i]):
        marks = ["lowest"] * int(i == best) + ["chosen"] * int(i == curve.chosen)
        note = ", ".join(say(f"trace.{mark}", lang) for mark in marks)
        cells = [f"{curve.size[i]:,.0f}", *(figures(array[i]) for array in arrays.values()), note]
        rows.append(Row(cells, i == curve.chosen))
    headings = [say(f"trace.{name}", lang) for name in ("leaves", *arrays)]
    return TextTable([*headings, ""], ">" * len(headings) + "<", rows)


def _cuts(record: TreeRecord, nodes: Sequence[TracedNode], by_errors: bool, lang: str) -> TextTable:
    figures, rows = NumberFormat(1.0 if by_errors else record.alpha), []
    for cut in record.cuts:
        cells = [str(cut.record), nodes[cut.record].condition, f"{cut.leaves:,}"]
        cells += [figures(cut.figure), figures(cut.limit)]
        rows.append(Row([*cells, say(f"trace.cut_{cut.reason}", lang)] if by_errors else cells))
    last = ("errors_after", "errors_before", "change") if by_errors else ("saving", "alpha")
    headings = [say(f"trace.{name}", lang) for name in ("number", "condition", "leaves", *last)]
    return TextTable(headings, "><>>>" + "<" * by_errors, rows)
