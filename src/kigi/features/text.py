"""What is read from free text: whether it holds a token, a score of all its tokens, its length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features.feature import Feature
from kigi.features.tokens import Matches, Vocabulary, lowered
from kigi.table.schema import Column, Schema
from kigi.words import say

SCORE_UNIT = 1024  # Weights are whole numbers of its parts, so any order of adding gives one sum.


@dataclass(frozen=True, eq=False)
class TextFeature(Feature):
    source: int

    source_kinds = ("words", "text")
    reads_text = True

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)


@dataclass(frozen=True, eq=False)
class Contains(TextFeature):
    token: str

    def values(self, *cells: Any) -> Array:
        (texts,), token = cells, self.token
        return texts.by_row(np.array([token in text for text in texts.in_lower_case], bool))

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        return say("features.contains", lang, column=names[self.source], token=self.token)

    def column(self, name: str) -> Column:
        return Column(name, "boolean")

    def is_sound(self, inputs: Schema) -> bool:
        return super().is_sound(inputs) and _are_tokens([self.token])


@dataclass(frozen=True, eq=False)
class TextLength(TextFeature):
    """In code points."""

    def values(self, *cells: Any) -> Array:
        return cells[0].by_row(cells[0].lengths)

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        return say("features.length", lang, column=names[self.source])


@dataclass(frozen=True, eq=False)
class TextScore(TextFeature):
    """`sum of the weights of the tokens held / sqrt(max(how many, 1)) / SCORE_UNIT`."""

    vocabulary: Vocabulary  # The scores of a column's classes share one.
    weights: Array  # Int32, for each token.
    of: str | None = None  # The class, where there is a score for each.

    def values(self, *cells: Any) -> Array:
        (texts,) = cells
        return texts.by_row(scores_of(texts.matches(self.vocabulary), self.weights))

    def name(self, names: Sequence[str], lang: str = "en") -> str:
        key = "features.wording" if self.of is None else "features.wording_for"
        return say(key, lang, column=names[self.source], of=self.of)

    def is_sound(self, inputs: Schema) -> bool:
        return (
            super().is_sound(inputs)
            and _are_tokens(self.vocabulary.tokens)
            and self.weights.shape == (len(self.vocabulary.tokens),)
            and self.weights.dtype == np.int32
            and isinstance(self.of, str | None)
        )


def scores_of(matches: Matches, weights: Array) -> Array:
    starts, counts = matches.starts[:-1], np.diff(matches.starts)
    sums = np.add.reduceat(np.append(weights[matches.tokens], np.int32(0)), starts, dtype=np.int64)
    return sums * (counts > 0) / np.sqrt(np.maximum(counts, 1)) / SCORE_UNIT


def _are_tokens(tokens: Sequence[Any]) -> bool:
    are_text = all(type(own) is str and own and lowered(own) == own.encode() for own in tokens)
    return are_text and len(set(tokens)) == len(tokens)
