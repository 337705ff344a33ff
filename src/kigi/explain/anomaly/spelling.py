"""A detector's values and ranges as a clerk would write them. Exports spell them by these rules."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from kigi.explain.text.features import worded_column
from kigi.explain.text.formatting import plain, value_text
from kigi.model.anomaly.detector import Detector
from kigi.table.dates.instants import MINUTE, SECOND
from kigi.table.schema import Column
from kigi.words import say

_YEARS = 1800, 2200


@dataclass(frozen=True)
class Spelling:
    name: str
    kind: Literal["number", "duration", "date", "datetime", "labels"]
    labels: tuple[str, ...]  # By code.
    step: float
    is_grouped: bool  # By thousands, as a year is not.
    is_positive: bool
    column: Column
    lang: str
    usual: str = ""

    def text(self, value: float) -> str:
        if math.isnan(value):
            return say("conditions.blank", self.lang)
        if self.kind == "labels" and value < len(self.labels):
            return self.labels[int(value)]
        if self.kind == "number":
            return number_text(value, self.step, self.is_grouped)
        if self.kind == "duration":
            return duration_text(value)
        return value_text(self.column, value, self.lang)

    def rounded(self, value: float, width: float) -> float:
        """To about as many digits as tell the ends of a range of this width apart."""
        if self.is_positive:
            value = max(value, 0.0)
            width = min(width, 2 * value) or width
        unit = self.step
        if self.kind == "duration":
            unit = MINUTE if width > 4 * MINUTE or unit > SECOND else SECOND
        elif 0 < width < math.inf:
            unit = max(unit, 10.0 ** math.floor(math.log10(width / 4)))
        return math.floor(value / unit + 0.5) * unit if abs(value) < 1e15 * unit else value

    def range(self, low: float, high: float) -> str:
        first, last = (self.text(self.rounded(end, high - low)) for end in (low, high))
        return first if first == last else say("anomalies.range", self.lang, low=first, high=last)


def spelling_of(detector: Detector, index: int, lang: str) -> Spelling:
    schema, usual = detector.schema, detector.usual[index]
    column, feature = schema.columns[index], schema.feature_at(index)
    column = column if feature is None else worded_column(feature, schema.inputs.names, lang)
    count = 2 if column.kind == "boolean" else len(column.labels)
    labels = [value_text(column, code, lang) for code in range(count)]
    kind: Any = (
        column.kind if column.kind in ("number", "duration", "date", "datetime") else "labels"
    )
    low, high = (usual.values[0], usual.values[-1]) if usual.values else (0.0, 0.0)
    spelling = Spelling(
        plain(column.name), kind,
        tuple(labels), usual.step or 1.0, not _YEARS[0] <= low <= high <= _YEARS[1], low >= 0,
        column, lang,
    )  # fmt: skip
    texts = list(dict.fromkeys(map(spelling.text, usual.values)))
    if (kind == "labels" and not column.ordered) or len(texts) < 2:
        return replace(spelling, usual=say("anomalies.or", lang).join(texts))
    if kind in ("number", "duration"):
        # Finer than an expected range, so that it excludes what it should.
        texts = [spelling.text(spelling.rounded(end, (high - low) / 10)) for end in (low, high)]
    return replace(spelling, usual=say("anomalies.range", lang, low=texts[0], high=texts[1]))


def number_text(value: float, step: float, is_grouped: bool) -> str:
    """Seven digits, or as many more as the column has."""
    if value == 0 or not 1e-9 <= abs(value) < 1e15:
        return f"{value + 0.0:.7g}"
    digits = math.floor(math.log10(abs(value))) + 1
    places = max(0, 7 - digits, min(-round(math.log10(step)), 2))
    units = math.floor(abs(value) * 10**places + 0.5)
    whole, fraction = divmod(units, 10**places)
    text = f"{whole:{',' if is_grouped else ''}}.{fraction:0{places}}".rstrip("0").rstrip(".")
    return "-" * (value < 0) + text


def duration_text(microseconds: float) -> str:
    if not math.isfinite(microseconds):
        return str(microseconds)
    minutes, seconds = divmod(math.floor(abs(microseconds) / SECOND + 0.5), 60)
    text = f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    return "-" * (microseconds < 0) + text
