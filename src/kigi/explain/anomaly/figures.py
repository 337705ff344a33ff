"""One small picture for each cause: the value, beside what other rows lead one to expect.

Positions are in per cent of the picture, which a template draws at any width.
"""

from functools import cache
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.anomaly.findings import Cause, Findings
from kigi.explain.anomaly.reasons import Wording
from kigi.explain.text.formatting import percent
from kigi.model.anomaly.blame import Blame
from kigi.model.anomaly.checks import USUAL_SPREADS, LabelCheck, NumberCheck, compressed
from kigi.model.anomaly.series import Events, series_of
from kigi.model.serving.predict import raw_scores
from kigi.words import say

_ROWS_SAMPLED, _DOTS, _NEIGHBOURS, _LABELS = 5_000, 120, 60, 4


class Figures:
    def __init__(self, findings: Findings, lang: str) -> None:
        self.findings, self.table, self.lang = findings, findings.table, lang
        self.spelling = Wording(findings.detector, lang).spelling
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~findings.is_flagged))
        self.sample = self.table.take(rows[:_ROWS_SAMPLED])
        self.raw = cache(lambda check: raw_scores(check.model, self.sample))
        if timeline := findings.detector.timeline:
            self.time, self.series = (
                timeline.time,
                series_of(self.table.values, timeline.time, timeline.by),
            )

    def of(self, cause: Cause, row: int) -> dict[str, Any] | None:
        if not isinstance(blame := cause.source, Blame):
            return self._in_time(*blame, row)
        check, column, value = blame.check, blame.column, float(self.table.cell(row, blame.column))
        if self.table.is_sparse:
            return None
        cells = self.sample.values[:, column].astype(np.float64)
        if isinstance(check, LabelCheck):
            chances = dict(zip(check.labels, check.chances(blame.raw)[0].tolist(), strict=False))  # type: ignore[arg-type]
            return self._bars(column, chances, value, cause, "like_labels")
        if check is not None and not isinstance(check, NumberCheck):
            keys = self.sample.values[:, check.given[0]]
            cells = cells[keys == self.table.cell(row, check.given[0])]
        if self.spelling(column).kind == "labels":
            labels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            shares = dict(zip(labels.tolist(), (counts / len(cells)).tolist(), strict=True))
            about = "all_labels" if check is None else "like_labels"
            return self._bars(column, shares, value, cause, about) if shares else None
        if not isinstance(check, NumberCheck):
            usual = self.findings.detector.usual[column].values
            return self._strip(cells[:_DOTS], usual, value, 0.0, cause, "all_rows")
        assert blame.raw is not None
        usual = tuple(check.expected(blame.raw, k * USUAL_SPREADS).item() for k in (-1, 1))
        apart = np.abs(check.center(self.raw(check)) - check.center(blame.raw))
        is_like = check.applies(self.sample.values) & (apart <= np.exp(blame.raw[0, 2]))
        return self._strip(cells[is_like][:_DOTS], usual, value, check.knee, cause, "like_rows")

    def _bars(
        self, column: int, shares: dict[float, float], value: float, cause: Cause, about: str
    ) -> dict[str, Any]:
        others = sorted(shares.keys() - {value}, key=lambda label: -shares[label])[:_LABELS]
        bars = [
            (self.spelling(column).text(k), shares[k], False) for k in others if shares[k] > 0.01
        ]
        bars.append((cause.reason.value, shares.get(value, 0.0), True))
        return {
            "kind": "bars",
            "bars": [(name, 100 * share, percent(share), own) for name, share, own in bars],
            "about": say(f"anomalies.{about}", self.lang),
        }

    def _strip(
        self, dots: Array, usual: tuple[float, ...], value: float, knee: float, cause: Cause,
        about: str,
    ) -> dict[str, Any] | None:  # fmt: skip
        if not np.isfinite([*usual, value]).all():
            return None
        dots = dots[np.isfinite(dots)]
        low, high, own, *xs = _placed(compressed(np.array([*usual, value, *dots]), knee))
        ys = np.random.default_rng(0).uniform(15, 85, len(xs)).tolist()
        return {
            "kind": "strip", "band": (low, high), "own": own, "dots": _path(xs, ys, "h0"),
            "usual": cause.reason.usual, "value": cause.reason.value,
            "about": say(f"anomalies.{about if xs else 'no_like_rows'}", self.lang),
        }  # fmt: skip

    def _in_time(self, events: Events, place: int, row: int) -> dict[str, Any] | None:
        (at,), values = np.flatnonzero(self.series.rows == row), self.table.values
        near = slice(max(0, at - _NEIGHBOURS), at + _NEIGHBOURS + 1)
        rows, column = (
            self.series.rows[near][self.series.ids[near] == self.series.ids[at]],
            events.column,
        )
        if events.kind == "gap":  # Any reading shows where rows are lacking.
            column = next((c.column for c in self.findings.detector.timeline.checks), column)  # type: ignore[union-attr]
        rows = rows[np.isfinite(values[rows, column]) | (rows == row)]
        times, cells = values[rows, self.time], values[rows, column].astype(np.float64)
        cells = np.where(np.isfinite(cells), cells, np.nanmedian(np.append(cells, 0)))
        usual = events.figures[place].tolist() if events.kind == "spike" else []
        xs, ys = _placed(times), [100 - y for y in _placed(np.append(cells, usual))]
        own = rows.tolist().index(row)
        return {
            "kind": "line", "band": ys[len(rows) :], "own": (xs[own], ys[own]),
            "dots": _path(xs, ys, "h0"), "line": "M" + _path(xs, ys, " ").replace("M", ""),
            "times": [self.spelling(self.time).text(float(times[k])) for k in (0, -1)],
            "ends": [self.spelling(column).text(float(v)) for v in (cells.min(), cells.max())],
            "about": say("anomalies.in_time", self.lang, column=self.spelling(column).name),
        }  # fmt: skip


def _placed(values: Array) -> list[float]:
    halves = values / 2  # Their difference cannot overflow.
    return (4 + 92 * ((halves - halves.min()) / (np.ptp(halves) or 1))).tolist()


def _path(xs: list[float], ys: list[float], ending: str) -> str:
    return "".join(f"M{x:.1f} {y:.0f}{ending}" for x, y in zip(xs, ys, strict=False))
