"""What it is about a cell that counts: the weekday of a date, or some words of a text."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from kigi.explain.text.features import feature_value_text, features_of, worded
from kigi.explain.text.formatting import plain, rounded
from kigi.features import Contains, DaysBetween, LabelStatistic, TextLength, TextScore
from kigi.features.tokens import Texts, lowered
from kigi.features.words import is_content_word
from kigi.table.schema import Schema
from kigi.words import say

_MOST_DETAILS, _MOST_TOKENS, _TOKENS_COMPARED = 2, 3, 60
_WORTH_TELLING = 0.25  # Of the whole column's value, or of the leading token's.
_NEARLY_AS_MUCH = 0.5


class ExplainedRow(NamedTuple):
    """One output of one row, over all that the trees read."""

    position: int
    encoded: Sequence[float]
    shap: Sequence[float]
    label: str | None  # The class that is explained.
    rises: bool  # Whether the output rises with a lone text score. For the first of two it falls.


class Details:
    """Of the rows of one table, whose columns of free text are `texts`."""

    def __init__(self, schema: Schema, texts: Mapping[int, Texts], lang: str) -> None:
        self.schema, self.texts, self.lang = worded(schema, lang), texts, lang
        # A list with reasons asks about every row, and most answers recur.
        self._features = cache(partial(features_of, self.schema))
        self._value_text, self._tokens_text = cache(self._value), cache(self._listed)

    def of(self, row: ExplainedRow, column: int, total: float, is_brief: bool) -> list[str]:
        """The features that do most to move the output as the whole column does."""
        features, sign = self._features(column), math.copysign(bool(total), total)
        amounts = {
            index: sign * row.shap[index] / len(feature.sources)
            for index, feature in features.items()
            if not math.isnan(row.encoded[index])
        }
        details, least, count = [], _WORTH_TELLING * abs(total), _MOST_DETAILS - is_brief
        texts = self.texts.get(column)
        if texts and (text := texts.distinct[texts.codes[row.position]]):
            credit = self._credit(row, column, amounts, sign)
            if sum(credit.values()) > least:
                tokens = _leading_tokens(credit, text, _MOST_TOKENS - is_brief)
                details.append(self._tokens_text("explain.for_words", *tokens))
        for index in sorted(amounts, key=amounts.__getitem__, reverse=True):
            if amounts[index] < least or len(details) == count:
                break
            if isinstance(feature := features[index], Contains):
                if not row.encoded[index]:
                    details.append(self._tokens_text("explain.without", feature.token))
            elif not isinstance(feature, TextScore | LabelStatistic):
                details.append(self._value_text(index, column, row.encoded[index]))
        return details

    def _value(self, index: int, column: int, encoded: float) -> str:
        feature, lang = self.schema.feature_at(index), self.lang
        if isinstance(feature, DaysBetween):
            days, is_start = encoded, column == feature.start
            other = plain(self.schema.names[feature.end if is_start else feature.start])
            key = "features.days_before" if is_start == (days > 0) else "features.days_after"
            return say(key, lang, count=abs(days), days=rounded(abs(days), 3), column=other)
        value = feature_value_text(self.schema, index, encoded, lang)
        if part := "length" if isinstance(feature, TextLength) else getattr(feature, "part", None):
            return say(f"features.{part}_is", lang, value=value)
        return f"{plain(self.schema.names[index])} = {value}"

    def _listed(self, key: str, *tokens: str) -> str:
        quoted = (say("features.token", self.lang, token=plain(own.strip())) for own in tokens)
        listed = say("features.between_tokens", self.lang).join(quoted)
        return say(key, self.lang, token=listed, tokens=listed)

    def _credit(
        self, row: ExplainedRow, column: int, amounts: dict[int, float], sign: float
    ) -> dict[str, float]:
        """A flag's amount is its token's. A score's is shared by the tokens that push its way."""
        features, texts = self._features(column), self.texts[column]
        credit, code = defaultdict[str, float](float), texts.codes[row.position]
        for index, amount in amounts.items():
            feature = features[index]
            if isinstance(feature, Contains) and row.encoded[index]:
                credit[feature.token] += amount
            elif isinstance(feature, TextScore) and amount > 0:
                starts, found = texts.matches(feature.vocabulary)
                held, tokens = found[starts[code] : starts[code + 1]], feature.vocabulary.tokens
                rises = row.rises if feature.of is None else feature.of == row.label
                pushes = feature.weights[held] * (sign if rises else -sign)
                held, pushes = held[pushes > 0], pushes[pushes > 0]
                shares = amount * pushes / pushes.sum()
                for own, share in zip(held.tolist(), shares.tolist(), strict=True):
                    credit[tokens[own]] += share
        leading = sorted(credit, key=credit.__getitem__, reverse=True)[:_TOKENS_COMPARED]
        return {token: credit[token] for token in leading if credit[token] > 0}


_is_content_word = lru_cache(1 << 15)(is_content_word)


def _leading_tokens(credit: dict[str, float], text: str, count: int) -> list[str]:
    """Tokens overlap, so each counts those inside it, and one stands for its part of the text."""
    content, credits = lowered(text), list(credit.items())
    totals = {token: sum([part for own, part in credits if own in token]) for token in credit}
    chosen, least = list[str](), _WORTH_TELLING * max(totals.values())
    totals = {token: total for token, total in totals.items() if total >= _NEARLY_AS_MUCH * least}
    spans = {}
    for token in totals:
        start = content.find(own := lowered(bare := token.strip()))
        spans[token] = bare, start, start + len(own)

    while totals and len(chosen) < count and (most := max(totals.values())) >= least:
        best = max(totals, key=totals.__getitem__)
        best_bare, best_start, best_end = spans[best]
        equals = []
        for token, total in list(totals.items()):
            bare, start, end = spans[token]
            overlaps = best_start < end if start <= best_start else start < best_end
            if overlaps or bare in best or best_bare in token:
                del totals[token]
                if total >= _NEARLY_AS_MUCH * most:
                    equals.append((token, total))
        chosen.append(max(equals, key=lambda own: (_is_content_word(own[0]), own[1]))[0])
    return chosen
