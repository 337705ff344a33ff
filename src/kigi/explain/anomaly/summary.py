"""What a detector checks each column against, and what it expected of one row."""

from collections.abc import Sequence

import numpy as np

from kigi.explain.anomaly.findings import Findings
from kigi.explain.anomaly.reasons import Wording
from kigi.explain.text.document import Block, Lines, Row, TextTable, as_text
from kigi.model.anomaly.detector import Detector
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table
from kigi.words import say


def summary(detector: Detector, lang: str) -> str:
    headings = _headings(("column", "usual", "checked"), lang)
    table = TextTable(headings, "<<<", list(map(Row, checked_columns(detector, lang))))
    cutoff = say("anomalies.cutoff", lang, cutoff=f"{-detector.cutoff:.1f}")
    return as_text([table, Lines([cutoff])])


def checked_columns(detector: Detector, lang: str) -> list[list[str]]:
    """Each column's name, what is usual in it, and what else it is judged by."""
    wording, timeline, lines = Wording(detector, lang), detector.timeline, []
    given: dict[int, dict[int, None]] = {}
    for check in detector.checks:
        given.setdefault(check.column, {}).update(dict.fromkeys(check.given))
    in_time = {timeline.time, *(check.column for check in timeline.checks)} if timeline else set()
    for index, column in enumerate(detector.schema.columns[: len(detector.usual)]):
        if index < len(detector.schema.inputs) or index in given:
            context = [wording.spelling(other).name for other in given.get(index, ())]
            context += [say("anomalies.neighbours", lang)] * (index in in_time)
            if column.kind == "blank":
                context = [say("anomalies.not_read", lang)]
            own = wording.spelling(index)
            lines.append([own.name, own.usual, say("anomalies.comma", lang).join(context)])
    return lines


def row_text(findings: Findings, row: int, lang: str) -> str:
    """The verdict and the reasons, and then each checked cell beside what was expected."""
    (anomaly,), detector = findings.anomalies_at(np.array([row]), lang), findings.detector
    key = "anomalies.is_anomaly" if findings.is_flagged[row] else "anomalies.is_ordinary"
    verdict = say(key, lang, score=f"{anomaly.score:.1f}", cutoff=f"{-detector.cutoff:.1f}")
    reasons = [*map(str, anomaly.reasons)] or [anomaly.text] * bool(anomaly.text)
    wording, schema = Wording(detector, lang), detector.schema
    (values, (unseen,)), lines = findings.cells(np.array([row])), []
    for check in sorted(detector.checks, key=lambda own: own.column):
        if check.applies(values)[0]:
            expected = wording.expected(check, raw_scores(check.model, Table(schema, values)))
            given = wording.conditions(check.given, values[0], unseen)
            value = wording.cell(check.column, values[0], unseen)
            lines.append(Row([wording.spelling(check.column).name, value, expected, given]))
    blocks: list[Block] = [Lines([verdict, *(f"  {reason}" for reason in reasons)], fixed=True)]
    if lines:
        headings = _headings(("column", "value", "expected", "given"), lang)
        blocks.append(TextTable(headings, "<<<<", lines))
    return as_text(blocks)


def _headings(names: Sequence[str], lang: str) -> list[str]:
    return [say(f"anomalies.{name}_heading", lang) for name in names]
