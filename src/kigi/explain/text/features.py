"""Derived features as people read them: their names, their values, and the cells they come from."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.formatting import cell_text, excerpt, plain, rounded, value_text
from kigi.features import CalendarPart, Contains, Feature, TextLength
from kigi.features.encode import text_of, texts_in
from kigi.features.feature import text_columns
from kigi.features.tokens import Texts
from kigi.table.dates.instants import MINUTE
from kigi.table.schema import Column, Schema
from kigi.words import say

_LEAP_YEAR = 2000


def worded(schema: Schema, lang: str) -> Schema:
    """Only for display: each feature is named in `lang`, and calendar parts have their labels."""
    if not schema.features:
        return schema
    inputs = schema.inputs
    derived = (worded_column(feature, inputs.names, lang) for feature in schema.features)
    return replace(schema, columns=(*inputs.columns, *derived))


def worded_column(feature: Feature, names: Sequence[str], lang: str) -> Column:
    column = feature.column(feature.name(names, lang))
    if isinstance(feature, CalendarPart) and (labels := _calendar_labels(feature.part, lang)):
        return Column(column.name, "text", labels, ordered=not column.is_category)
    return column


@cache
def _calendar_labels(part: str, lang: str) -> tuple[str, ...]:
    """By the part's value. One that no date has, such as 1140, reads as the last date before it."""
    if part in ("weekday", "month"):
        return tuple(say(f"features.{part}s", lang).split())
    if part == "hour":
        return tuple(say("features.an_hour", lang, hour=hour) for hour in range(24))
    if part != "month_day":
        return ()
    months, first = _calendar_labels("month", lang), dt.date(_LEAP_YEAR, 1, 1)
    days = [first + dt.timedelta(count) for count in range(366)]
    texts = [say("features.a_day", lang, month=months[day.month - 1], day=day.day) for day in days]
    values = [100 * day.month + day.day for day in days]
    places = np.searchsorted(values, range(values[-1] + 1), "right") - 1
    return tuple(texts[place] for place in places.clip(0))


def is_count(feature: Feature | None) -> bool:
    """Whether its values are whole numbers, so that "<= 6.5" is better said as "<= 6"."""
    return isinstance(feature, CalendarPart | TextLength)


def features_of(schema: Schema, source: int) -> dict[int, Feature]:
    """Those that read one of the user's columns, by their own positions."""
    derived = enumerate(schema.features, len(schema.inputs))
    return {index: feature for index, feature in derived if source in feature.sources}


def texts_by_column(X: Any, schema: Schema, rows: Array) -> dict[int, Texts]:
    """Some rows of each column that is read for its words."""
    indexes = text_columns(schema) if len(rows) else ()
    return {index: texts_in(X, schema.inputs, index).take(rows) for index in indexes}


def feature_value_text(schema: Schema, index: int, value: float, lang: str) -> str:
    """A feature's value in one row. `schema` is worded."""
    column = schema.columns[index]
    if column.kind == "number" and np.isfinite(value):
        return rounded(value, 6)
    return value_text(column, value, lang)


def local_time_text(schema: Schema, index: int, instant: float, lang: str) -> str | None:
    """A zoned cell by the clock that its hour and weekday are read from, if there is one."""
    column = schema.columns[index]
    if not (column.zoned and abs(instant) < 2**62):
        return None
    for feature in features_of(schema, index).values():
        if isinstance(feature, CalendarPart) and any(feature.offsets):
            local = feature.local(np.array([instant])).item()
            hours, minutes = divmod(round(abs(local - instant) / MINUTE), 60)
            offset = f"{'-' if local < instant else '+'}{hours:02}:{minutes:02}"
            return value_text(Column(column.name, "datetime"), local, lang) + offset
    return None


def asked_cell(
    schema: Schema, index: int, values: Sequence[Any], encoded: Array, lang: str
) -> tuple[str, str]:
    """The name and the value that a split on `index` looks at in a row. `schema` is worded."""
    feature = schema.feature_at(index)
    if feature is None:
        return plain(schema.names[index]), cell_text(schema.columns[index], values[index], lang)
    source, value = feature.sources[0], encoded[index]
    if isinstance(feature, Contains):
        return plain(schema.names[source]), excerpt(text_of(values[source]), lang, feature.token)
    text = feature_value_text(schema, index, value, lang)
    if isinstance(feature, CalendarPart) and not np.isnan(value):
        cell = local_time_text(schema, source, encoded[source], lang)
        cell = cell or value_text(schema.columns[source], encoded[source], lang)
        detail = say(f"features.{feature.part}_is", lang, value=text)
        text = say("features.with_detail", lang, cell=cell, detail=detail)
        return plain(schema.names[source]), text
    return plain(schema.names[index]), text
