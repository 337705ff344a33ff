"""A blamed cell, or an event in time, as a sentence."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from kigi.arrays import Array
from kigi.explain.anomaly.spelling import Spelling, spelling_of
from kigi.explain.shap.reasons import Reason
from kigi.explain.text.formatting import cell_text
from kigi.model.anomaly.blame import Blame
from kigi.model.anomaly.checks import USUAL_SPREADS, Check, LabelCheck, LookupCheck, NumberCheck
from kigi.model.anomaly.detector import Detector
from kigi.model.anomaly.series import Events
from kigi.table.dates.instants import DAY, HOUR, MINUTE
from kigi.words import check_language, say, topic

_UNITS = {"conditions.days": DAY, "anomalies.hours": HOUR, "anomalies.minutes": MINUTE}
_EXPORTED = {
    "anomalies": ("in_context", "alone", "condition", "and", "or", "range"),
    "conditions": ("blank", "unseen_label"),
}


class Wording:
    def __init__(self, detector: Detector, lang: str) -> None:
        check_language(lang)
        self.detector, self.schema, self.lang = detector, detector.schema, lang
        self.spelling = cache(partial(spelling_of, detector, lang=lang))

    def of(self, source: Blame | tuple[Events, int], row: Array, unseen: dict[int, Any]) -> Reason:
        """`unseen` has the row's labels that training never saw, by column."""
        if isinstance(source, Blame):
            return self._of_cell(source, row, unseen)
        return self._of_event(source[0], source[1], row)

    def _of_cell(self, blame: Blame, row: Array, unseen: dict[int, Any]) -> Reason:
        own, check = self.spelling(blame.column), blame.check
        value = self.cell(blame.column, row, unseen)
        if check is None:
            return self._reason("alone", blame.column, value, own.usual, blame.effect)
        assert blame.raw is not None
        given = self.conditions(check.given, row, unseen)
        key, usual = "in_context" if given else "alone", self.expected(check, blame.raw)
        return self._reason(key, blame.column, value, usual, blame.effect, check.given, given=given)

    def _of_event(self, events: Events, place: int, row: Array) -> Reason:
        own, (first, second) = self.spelling(events.column), events.figures[place].tolist()
        key, more = str(events.kind), {}
        if key == "spike":
            usual, more["given"] = own.range(first, second), self.conditions(events.given, row, {})
            key = "spike_in_context" if events.given else key
        elif key == "shift":
            width = abs(second - first) / 2
            usual, more["after"] = (own.text(own.rounded(v, width)) for v in (first, second))
        elif key == "stuck":
            usual, more["count"] = f"{second:,.0f}", f"{first:,.0f}"
        else:
            more["gap"], usual = (self._span(own, time) for time in (first, second))
        value, effect = own.text(float(row[events.column])), -float(events.size[place])
        return self._reason(key, events.column, value, usual, effect, events.given, **more)

    def expected(self, check: Check, raw: Array) -> str:
        own = self.spelling(check.column)
        if isinstance(check, LabelCheck | LookupCheck):
            return say("anomalies.or", self.lang).join(map(own.text, check.usual(raw)))
        assert isinstance(check, NumberCheck)
        return own.range(*(check.expected(raw, k * USUAL_SPREADS).item() for k in (-1, 1)))

    def conditions(self, columns: Sequence[int], row: Array, unseen: dict[int, Any]) -> str:
        word = partial(say, "anomalies.condition", self.lang)
        return say("anomalies.and", self.lang).join(
            word(column=self.spelling(k).name, value=self.cell(k, row, unseen)) for k in columns
        )

    def sources(self, columns: Sequence[int]) -> list[int]:
        """The user's own columns behind these."""
        found = (getattr(self.schema.feature_at(k), "sources", [k]) for k in columns)
        return list(dict.fromkeys(source for own in found for source in own))

    def for_export(self) -> dict[str, Any]:
        """All that exported code needs to word its reasons, as plain values."""
        columns = range(len(self.detector.usual))
        return {
            "phrases": {
                k: topic(name)[k][self.lang] for name in _EXPORTED for k in _EXPORTED[name]
            },
            "spellings": [vars(self.spelling(index)) for index in columns],
            "sources": [[self.schema.names[k] for k in self.sources([own])] for own in columns],
        }

    def cell(self, column: int, row: Array, unseen: dict[int, Any]) -> str:
        if column in unseen:
            return cell_text(self.schema.columns[column], unseen[column], self.lang)
        return self.spelling(column).text(float(row[column]))

    def _span(self, own: Spelling, time: float) -> str:
        if own.kind == "number":
            return own.text(time)
        parts = []
        for key, unit in _UNITS.items():
            count, time = divmod(time, unit)
            parts += [say(key, self.lang, count=int(count))] if count else []
        parts += [say("anomalies.seconds", self.lang, count=time / 1e6)] if time else []
        return " ".join(parts[:2])

    def _reason(
        self, key: str, column: int, value: str, usual: str, effect: float,
        context: Sequence[int] = (), **more: str,
    ) -> Reason:  # fmt: skip
        names, name = self.schema.names, self.spelling(column).name
        text = say(f"anomalies.{key}", self.lang, column=name, value=value, usual=usual, **more)
        *others, blamed = self.sources([column])  # Of two dates, the later.
        given = tuple(names[k] for k in self.sources([*others, *context]) if k != blamed)
        return Reason(names[blamed], value, usual, effect, text, given)
