"""The odd rows of one table, and the causes of each."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.anomaly.reasons import Wording
from kigi.explain.shap.reasons import Anomaly, Reason
from kigi.kernels.runtime.threads import blocks
from kigi.model.anomaly.blame import MOST_REASONS, WORTH_TELLING, Blame, blames
from kigi.model.anomaly.detector import Detector, scored
from kigi.model.anomaly.series import Events
from kigi.table.encode import unseen_labels
from kigi.table.table import Table
from kigi.words import say

SHOWN_WHEN_NONE = 3
_CELLS_AT_ONCE = 1 << 18


class Cause(NamedTuple):
    reason: Reason
    source: Blame | tuple[Events, int]  # The latter is an event in time, by its place among them.


class Findings:
    def __init__(self, detector: Detector, X: Any, table: Table, threads: int) -> None:
        self.detector, self.X, self.table, self.threads = detector, X, table, threads
        self.outlier_score, self.events = scored(detector, table, threads)
        self.is_flagged = self.outlier_score > detector.cutoff

    def oddest(self, top: int | None) -> Array:
        """The flagged rows, or the `top` oddest."""
        rows = (
            np.flatnonzero(self.is_flagged) if top is None else np.arange(len(self.outlier_score))
        )
        return rows[np.argsort(-self.outlier_score[rows], kind="stable")][:top]

    def worth_showing(self, most: int) -> Array:
        """The oddest flagged rows, with one for each stuck run. If there are none, a few others."""
        rows = self.oddest(None)
        for events in self.events:
            if events.kind == "stuck":
                repeats = events.rows[events.size == self.detector.event_unit]
                is_only_that = (
                    self.outlier_score[repeats] <= self.detector.event_unit + self.detector.cutoff
                )
                rows = rows[~np.isin(rows, repeats[is_only_that])]
        return (rows if len(rows) else self.oddest(SHOWN_WHEN_NONE))[:most]

    def anomalies(self, top: int | None, lang: str) -> list[Anomaly]:
        return self.anomalies_at(self.oddest(top), lang)

    def anomalies_at(self, rows: Array, lang: str) -> list[Anomaly]:
        found = []
        for row, causes in zip(rows.tolist(), self.causes(rows, lang), strict=True):
            reasons = tuple(cause.reason for cause in causes)
            text = say("anomalies.between_reasons", lang).join(map(str, reasons))
            if not text and self.is_flagged[row]:
                text = say("anomalies.as_a_whole", lang)
            found.append(Anomaly(row, 0.0 - float(self.outlier_score[row]), reasons, text))
        return found

    def causes(self, rows: Array, lang: str) -> list[list[Cause]]:
        """For each row, the weightiest first."""
        wording, schema, found = Wording(self.detector, lang), self.table.schema, []
        in_time: dict[int, list[tuple[float, int, Any]]] = defaultdict(list)
        for events in self.events:
            for place in np.flatnonzero(np.isin(events.rows, rows)).tolist():
                entry = events.size[place], events.column, (events, place)
                in_time[events.rows[place]].append(entry)
        for span in blocks(len(rows), max(1, _CELLS_AT_ONCE // len(schema))):
            values, unseen = self.cells(some := rows[slice(*span)])
            for place, own in enumerate(blames(self.detector, Table(schema, values), self.threads)):
                weighed = [*in_time[some[place]], *((b.weight, b.column, b) for b in own)]
                found.append([
                    Cause(wording.of(source, values[place], unseen[place]), source)
                    for source in _worth_telling(weighed)
                ])  # fmt: skip
        return found

    def cells(self, rows: Array) -> tuple[Array, list[dict[int, Any]]]:
        """Some encoded rows, and for each its labels that training never saw, by column."""
        values, inputs = self.table.take(rows).dense().astype(np.float64), self.table.schema.inputs
        unseen: list[dict[int, Any]] = [{} for _ in rows]
        labels = unseen_labels(self.X, Table(inputs, values[:, : len(inputs)]), rows)
        for (place, column), label in labels.items():
            unseen[place][column] = label
        return values, unseen


def _worth_telling(weighed: list[tuple[float, int, Any]]) -> list[Any]:
    """From each one's weight, column and source. A column is named once."""
    by_column: dict[int, Any] = {}
    weighed = sorted(weighed, key=lambda entry: -entry[0])
    for weight, column, source in weighed:
        if weight >= WORTH_TELLING * weighed[0][0]:
            by_column.setdefault(column, source)
    return list(by_column.values())[:MOST_REASONS]
