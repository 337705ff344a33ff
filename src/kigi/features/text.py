"""What is read from free text: whether it holds a token, a score of all its tokens, its length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array, frozen
from kigi.features.feature import Feature
from kigi.features.tokens import Matches, Vocabulary, lowered
from kigi.kernels.text.linear import add_weights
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
        matches, each = texts.matches(self.vocabulary), np.arange(len(texts.distinct))
        return texts.by_row(text_scores(matches, self.weights[np.newaxis], each, 0 * each))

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


def text_scores(matches: Matches, weights: Array, texts: Array, models: Array) -> Array:
    """The score of each of `texts`, by its own one of the `models`, which are rows of `weights`."""
    sums = np.empty(len(texts), np.int64)
    add_weights(*matches, texts, models.astype(np.intp, copy=False), frozen(weights), sums)
    return sums / np.sqrt(np.diff(matches.starts).clip(1))[texts] / SCORE_UNIT


def _are_tokens(tokens: Sequence[Any]) -> bool:
    are_text = all(type(own) is str and own and lowered(own) == own.encode() for own in tokens)
    return are_text and len(set(tokens)) == len(tokens)
