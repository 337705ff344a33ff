"""Features to and from the plain values of a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from kigi.features.calendar import CalendarPart, DaysBetween
from kigi.features.feature import Feature, with_features
from kigi.features.labels import LabelStatistic
from kigi.features.offset import Offset
from kigi.features.pairs import Pair
from kigi.features.text import Contains, TextLength, TextScore
from kigi.features.tokens import Vocabulary
from kigi.table.schema import Schema

_OPERATIONS: dict[str, Any] = {
    "calendar_part": CalendarPart,
    "days_between": DaysBetween,
    "contains": Contains,
    "text_length": TextLength,
    "text_score": TextScore,
    "label_statistic": LabelStatistic,
    "pair": Pair,
    "offset": Offset,
}
_NAMES = {operation: name for name, operation in _OPERATIONS.items()}


def features_document(features: Sequence[Any]) -> dict[str, Any]:
    vocabularies: dict[Vocabulary, int] = {}

    def entry(feature: Any) -> dict[str, Any]:
        own = {field.name: getattr(feature, field.name) for field in fields(feature)}
        if "vocabulary" in own:
            own["vocabulary"] = vocabularies.setdefault(own["vocabulary"], len(vocabularies))
        return {"operation": _NAMES[type(feature)], **own}

    entries = list(map(entry, features))
    return {"features": entries, "vocabularies": [own.tokens for own in vocabularies]}


def with_saved_features(inputs: Schema, document: Mapping[str, Any]) -> Schema:
    vocabularies = [Vocabulary(tuple(tokens)) for tokens in document.get("vocabularies", ())]

    def feature(operation: str, **own: Any) -> Feature:
        own = {key: tuple(value) if type(value) is list else value for key, value in own.items()}
        if "vocabulary" in own:
            own["vocabulary"] = vocabularies[own["vocabulary"]]
        if not (made := _OPERATIONS[operation](**own)).is_sound(inputs):
            raise ValueError(f"a bad feature: {operation}")
        return made

    return with_features(inputs, [feature(**entry) for entry in document.get("features", ())])
