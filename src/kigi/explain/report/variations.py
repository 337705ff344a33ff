"""How the report varies a column. Whatever is derived from that column is derived again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.features import features_of, worded_column
from kigi.features import CalendarPart, Contains, DaysBetween, TextScore
from kigi.features.calendar import Part
from kigi.features.encode import values_of
from kigi.features.tokens import Texts
from kigi.features.words import is_content_word
from kigi.model.model import Model
from kigi.table.dates.instants import DAY, HOUR, MINUTE
from kigi.table.schema import Column
from kigi.words import say

LARGEST_DRAWN = 1e150  # Beyond it a value is as good as infinite, and would overflow an axis.
_ALL_LABELS, _SOME_LABELS = 24, 12  # Of a column with more than the first, the second are drawn.
_GRID_POINTS, _FEW_VALUES = 41, 12
_LEAST_ROWS = 3  # A rarer value or label could point to one person, and is left out.
_TOKENS_TRIED = 12  # Of the flags, and of a score's words.
_STEPS: dict[Part, int] = {"weekday": DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}
_SHOWN_AS: dict[Part, Part] = {"month_day": "month", "days_to_month_end": "day"}
_CYCLES_FOR_A_TREND = 8
_ONE_DAY = np.timedelta64(1, "D")


class Variation(NamedTuple):
    """One chart's axis, and the rows as they would be at a point of it."""

    column: Column  # For display.
    grid: Array  # Encoded values. Among labels, NaN is the blank.
    rows_at: Callable[[float], Array]
    adds_words: bool = False  # If so, the first label stands for the texts as they are.


@dataclass(frozen=True, eq=False)
class Sample:
    """Dense encoded rows, with the text of the columns that are read for their words."""

    model: Model
    values: Array
    texts: Mapping[int, Texts]
    all_values: Array  # The larger sample that these rows are from, which has more of the labels.

    @cached_property
    def _uses(self) -> Array:
        return self.model.uses()

    def take(self, rows: slice) -> "Sample":
        texts = {index: own.take(rows) for index, own in self.texts.items()}
        return Sample(self.model, self.values[rows].astype(np.float64), texts, self.all_values)

    def shuffle_into(self, values: Array, column: int, order: Array) -> None:
        """Give each row of `values` another row's cell. The plain order puts all back."""
        values[:, column] = self.values[order, column]
        for index, feature in features_of(self.model.schema, column).items():
            is_lone = len(feature.sources) == 1
            values[:, index] = self.values[order, index] if is_lone else values_of(feature, values)

    def variations(self, index: int, lang: str) -> list[Variation]:
        """A date has one for each of its calendar parts, besides its own."""
        column, cells = self.model.schema.columns[index], self.values[:, index]
        if column.kind == "words":
            found = [self._with_words(index, lang)]
        elif column.kind in ("date", "datetime"):
            found = list(self._of_date(index, lang))
        elif column.has_labels or column.kind == "boolean":
            grid = _label_grid(self.all_values[:, index], self.model.schema.unseen_codes[index])
            found = [Variation(column, grid, partial(self._with_label, index))]
        else:
            found = [Variation(column, _grid(cells), partial(self._with, index))]
        return [own for own in found if len(own.grid) > 1]

    def _with(self, column: int, cells: Array | float, texts: Texts | None = None) -> Array:
        """The days between two dates stay as they are, as if the other date moved too."""
        values, uses = self.values.copy(), self._uses
        values[:, column] = cells
        for index, feature in features_of(self.model.schema, column).items():
            if uses[index] and not isinstance(feature, DaysBetween):
                is_text = feature.reads_text
                values[:, index] = feature.values(texts) if is_text else values_of(feature, values)
        return values

    def _with_label(self, column: int, code: float) -> Array:
        label = self.model.schema.columns[column].decode(code) or ""
        return self._with(column, code, Texts([label], np.zeros(len(self.values), np.intp)))

    def _with_words(self, column: int, lang: str) -> Variation:
        tokens, texts = _telling_tokens(self.model, column), self.texts[column]

        def rows_at(place: float) -> Array:
            added = f" {tokens[int(place) - 1]}" if place else ""
            return self._with(
                column, np.nan, Texts([t + added for t in texts.distinct], texts.codes)
            )

        name = say("report.word_added", lang, column=self.model.schema.names[column])
        labels = (say("report.as_written", lang), *(f"+ {token}" for token in tokens))
        return Variation(Column(name, "text", labels), np.arange(len(labels)) * 1.0, rows_at, True)

    def _of_date(self, column: int, lang: str) -> Iterator[Variation]:
        schema, uses, instants = self.model.schema, self._uses, self.values[:, column]
        parts: dict[Part, CalendarPart] = {}
        for index, feature in features_of(schema, column).items():
            if uses[index] and isinstance(feature, CalendarPart):
                part = _SHOWN_AS.get(feature.part, feature.part)
                parts[part] = replace(feature, part=part)
            elif uses[index] and feature.sources[-1] == column:
                shown = worded_column(feature, schema.names, lang)
                yield Variation(shown, _grid(self.values[:, index]), partial(self._only, index))
        for own in parts.values():
            shown, values = worded_column(own, schema.names, lang), own.values(instants)
            shown = shown if shown.is_category else Column(shown.name)
            yield Variation(
                shown, np.unique(values[~np.isnan(values)]), partial(self._at_part, own)
            )
        grid = _grid(instants)
        # Moved by whole weeks, a row keeps its weekday and hour, and the curve does not zigzag.
        span = np.ptp(grid) if len(grid) and parts else 0
        cycle = next((own for own in (7 * DAY, DAY, HOUR) if span > _CYCLES_FOR_A_TREND * own), 0)

        def rows_at(instant: float) -> Array:
            moved = instants + np.round((instant - instants) / cycle) * cycle if cycle else instant
            return self._with(column, moved)

        yield Variation(schema.columns[column], grid, rows_at)

    def _only(self, index: int, value: float) -> Array:
        values = self.values.copy()
        values[:, index] = value
        return values

    def _at_part(self, feature: CalendarPart, value: float) -> Array:
        """Each date is moved within its own day, week, month or year."""
        instants = self.values[:, feature.source]
        steps = np.nan_to_num(value - feature.values(instants)).astype(np.int64)
        if feature.part == "month":
            days = (feature.local(np.nan_to_num(instants, posinf=0, neginf=0)) // DAY).view("M8[D]")
            months = days.astype("M8[M]")
            moved = np.minimum(days - months + (months + steps), months + steps + 1 - _ONE_DAY)
            return self._with(feature.source, instants + (moved - days).astype(np.int64) * DAY)
        return self._with(feature.source, instants + steps * _STEPS[feature.part])


def _telling_tokens(model: Model, column: int) -> list[str]:
    """The flags that gain most, and the whole words that weigh most in a score."""
    features, gains = features_of(model.schema, column), model.gains()
    used = [features[own] for own in sorted(features, key=lambda own: -gains[own]) if gains[own]]
    tokens = [own.token for own in used if isinstance(own, Contains)][:_TOKENS_TRIED]
    if scores := [own for own in used if isinstance(own, TextScore)]:
        sizes = np.abs([own.weights for own in scores]).max(axis=0)
        heaviest = np.argsort(-sizes, kind="stable")[: 20 * _TOKENS_TRIED]
        pieces = (scores[0].vocabulary.tokens[own].strip() for own in heaviest)
        tokens += [own for own in pieces if is_content_word(own)][:_TOKENS_TRIED]
    return _without_pieces([token.strip() for token in tokens])


def _without_pieces(tokens: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for token in tokens:
        if not any(token in own or own in token for own in kept):
            kept.append(token)
    return kept


def _grid(cells: Array) -> Array:
    """Even steps over all but the tails, or the values themselves where they are few."""
    cells = cells[np.abs(cells) < LARGEST_DRAWN]
    values, counts = np.unique(cells, return_counts=True)
    if len(values) < 2 or (len(values) <= _FEW_VALUES and counts.min() >= _LEAST_ROWS):
        return values
    low, high = np.quantile(cells, [0.02, 0.98])
    if low == high:
        low, high = values[0], values[-1]
    return np.linspace(low, high, _GRID_POINTS)


def _label_grid(cells: Array, unseen_code: int) -> Array:
    codes, counts = np.unique(cells[cells != unseen_code], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[
        : _SOME_LABELS if unseen_code > _ALL_LABELS else None
    ]
    return np.sort(codes[commonest[counts[commonest] >= _LEAST_ROWS]])
