"""Segments for a terminal, and the headings and notes that the workbook shares."""

from collections.abc import Callable

from kigi.explain.segments.table import COVERAGE, Segments
from kigi.explain.text.document import Lines, Row, TextTable, as_text
from kigi.explain.text.formatting import percent, plain, rounded
from kigi.explain.text.rates import lift_text
from kigi.explain.text.rules import NodeLines
from kigi.kernels.predict.route import BOTH
from kigi.words import say


def segments_text(segments: Segments) -> str:
    """A line for each condition, so that none runs off the screen."""
    figure, lang, rows = figure_text(segments), segments.lang, []
    names_class = bool(segments.predictions.classes) and segments.position is None
    listed = zip(segments.frame.iter_rows(named=True), segments.conditions, strict=True)
    for rank, (row, (first, *rest)) in enumerate(listed, 1):
        interval = ""
        if row["lower"] is not None:
            interval = say(
                "segments.span", lang, low=figure(row["lower"]), high=figure(row["upper"])
            )
        lift = "" if row["lift"] is None else lift_text(row["lift"])
        estimate = f"{row['class']} " * names_class if "class" in row else ""
        cells = [str(rank), estimate + figure(row["estimate"]), interval, lift, f"{row['rows']:,}"]
        rows += [Row([*cells, first]), *(Row([*[""] * len(cells), own]) for own in rest)]
    names = (say(f"segments.{key}", lang) for key in ("interval", "lift", "rows", "conditions"))
    table = TextTable(["#", estimate_heading(segments), *names], ">>>>><", rows)
    return as_text([table, Lines(notes(segments))])


def figure_text(segments: Segments) -> Callable[[float], str]:
    predictions = segments.predictions
    return percent if predictions.classes else lambda value: rounded(value, predictions.digits)


def estimate_heading(segments: Segments) -> str:
    if segments.position is not None:
        label = segments.predictions.counted[segments.position]
        return say("segments.rate", segments.lang, label=label)
    if segments.predictions.classes:
        return say("segments.likeliest", segments.lang)
    return say("segments.predicted", segments.lang, target=plain(segments.model.target or "y"))


def overall(segments: Segments) -> str | None:
    """The figure of all rows, where every segment is compared with the same one."""
    if segments.predictions.classes and segments.position is None:
        return None
    return figure_text(segments)(segments.tree.value[0, segments.position or 0])


def notes(segments: Segments) -> list[str]:
    lang, tree, base = segments.lang, segments.tree, overall(segments)
    lines = NodeLines(segments.model, tree, lang)
    lift = say("segments.note_overall" if base else "segments.note_classes", lang, base=base)
    shared = say("conditions.blanks_shared", lang, what=say("conditions.a_blank", lang))
    found = [
        lift,
        say("segments.note_interval", lang, coverage=percent(COVERAGE)),
        lines.shrinkage_note(),
        lines.counts_note(),
        shared * bool((tree.missing[tree.inner] == BOTH).any()),
    ]
    return list(filter(None, found))
