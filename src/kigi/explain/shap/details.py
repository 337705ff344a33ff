"""What it is about a cell that counts: the weekday of a date, or some words of a text."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.features import feature_value_text, features_of
from kigi.explain.text.formatting import plain, rounded
from kigi.features import Contains, DaysBetween, LabelStatistic, TextLength, TextScore
from kigi.features.tokens import lowered
from kigi.features.words import is_content_word
from kigi.table.schema import Schema
from kigi.words import say

_MOST_DETAILS, _MOST_TOKENS, _TOKENS_COMPARED = 2, 3, 60
_WORTH_TELLING = 0.25  # Of the whole column's value, or of the leading token's.
_NEARLY_AS_MUCH = 0.5


@dataclass(frozen=True, eq=False)
class RowDetails:
    """One output of one row, over all that the trees read. `schema` is worded."""

    schema: Schema
    encoded: Array
    shap: Array
    label: str | None  # The class that is explained.
    rises: bool  # Whether the output rises with a lone text score. For the first of two it falls.
    lang: str

    def of(self, column: int, total: float, text: str | None, is_brief: bool) -> list[str]:
        """The features that do most to move the output as the whole column does."""
        features, sign, lang = features_of(self.schema, column), np.sign(total), self.lang
        amounts = {
            index: sign * self.shap[index] / len(feature.sources)
            for index, feature in features.items()
            if not np.isnan(self.encoded[index])
        }
        details, least = [], _WORTH_TELLING * abs(total)
        if text and (tokens := self._tokens(amounts, sign, text, least)):
            shown = tokens[: _MOST_TOKENS - is_brief]
            details.append(say("explain.for_words", lang, tokens=self._listed(shown)))
        for index in sorted(amounts, key=lambda index: -amounts[index]):
            feature = features[index]
            if amounts[index] < least or isinstance(feature, TextScore | LabelStatistic):
                continue
            if not isinstance(feature, Contains):
                details.append(self._value(index, column))
            elif not self.encoded[index]:
                details.append(say("explain.without", lang, token=self._listed([feature.token])))
        return details[: _MOST_DETAILS - is_brief]

    def _value(self, index: int, column: int) -> str:
        feature, lang = self.schema.feature_at(index), self.lang
        if isinstance(feature, DaysBetween):
            days, is_start = self.encoded[index], column == feature.start
            other = plain(self.schema.names[feature.end if is_start else feature.start])
            key = "features.days_before" if is_start == (days > 0) else "features.days_after"
            return say(key, lang, count=abs(days), days=rounded(abs(days), 3), column=other)
        value = feature_value_text(self.schema, index, self.encoded[index], lang)
        if part := "length" if isinstance(feature, TextLength) else getattr(feature, "part", None):
            return say(f"features.{part}_is", lang, value=value)
        return f"{plain(self.schema.names[index])} = {value}"

    def _listed(self, tokens: list[str]) -> str:
        quoted = (say("features.token", self.lang, token=plain(own.strip())) for own in tokens)
        return say("features.between_tokens", self.lang).join(quoted)

    def _tokens(self, amounts: dict[int, float], sign: float, text: str, least: float) -> list[str]:
        """A flag's amount is its token's. A score's is shared by the tokens that push its way."""
        credit: dict[str, float] = defaultdict(float)
        for index, amount in amounts.items():
            feature = self.schema.feature_at(index)
            if isinstance(feature, Contains) and self.encoded[index]:
                credit[feature.token] += amount
            elif isinstance(feature, TextScore) and amount > 0:
                held = feature.vocabulary.matches([lowered(text)]).tokens
                rises = self.rises if feature.of is None else feature.of == self.label
                pushes = (feature.weights[held] * (sign if rises else -sign)).clip(0)
                shares = amount * pushes / (pushes.sum() or 1)
                for own, share in zip(held.tolist(), shares.tolist(), strict=True):
                    credit[feature.vocabulary.tokens[own]] += share
        leading = sorted(credit, key=lambda token: -credit[token])[:_TOKENS_COMPARED]
        positive = {token: credit[token] for token in leading if credit[token] > 0}
        return _leading_tokens(positive, text) if sum(positive.values()) > least else []


def _leading_tokens(credit: dict[str, float], text: str) -> list[str]:
    """Tokens overlap, so each counts those inside it, and one stands for its part of the text."""
    content = lowered(text)
    totals = {token: sum(credit[own] for own in credit if own in token) for token in credit}
    starts = {token: content.find(lowered(token.strip())) for token in credit}

    def overlap(first: str, second: str) -> bool:
        first, second = sorted((first, second), key=starts.__getitem__)
        is_inside = first.strip() in second or second.strip() in first
        return is_inside or starts[second] < starts[first] + len(lowered(first.strip()))

    chosen, least = list[str](), _WORTH_TELLING * max(totals.values())
    while totals and len(chosen) < _MOST_TOKENS and (most := max(totals.values())) >= least:
        best = max(totals, key=totals.__getitem__)
        alike = [own for own in totals if overlap(own, best)]
        equals = [own for own in alike if totals[own] >= _NEARLY_AS_MUCH * most]
        chosen.append(max(equals, key=lambda own: (is_content_word(own), totals[own])))
        totals = {own: total for own, total in totals.items() if own not in alike}
    return chosen
