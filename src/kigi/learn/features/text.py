"""Features of text: the tokens that tell most and, for boosters, a score of all and the length."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features import Contains, TextLength, TextScore
from kigi.features.text import text_scores
from kigi.features.tokens import Texts, Vocabulary
from kigi.features.words import has_tokens, holds_phrases
from kigi.kernels.runtime.threads import run
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.features.association import Residuals, Responses
from kigi.learn.features.cross_fitting import CrossFitting
from kigi.learn.features.settings import Derived, FeatureSettings
from kigi.learn.features.text_score import fit_text_scores
from kigi.learn.features.tokens import telling_tokens
from kigi.learn.features.vocabulary import vocabulary_of
from kigi.learn.training import TrainingSet
from kigi.table.table import Table

_CHARACTERS_SAMPLED = 1_500_000
_FLAG_CELLS = 600_000  # Beside the score, flags gain a few per cent, and on many rows take long.


def texts_of(table: Table, index: int) -> Texts:
    """A column that was encoded as categories. A worker needs only those of its own rows."""
    labels = (*table.schema.columns[index].labels, "")
    codes = np.fmin(table.values[:, index], len(labels) - 1).astype(np.intp)
    is_used = np.bincount(codes, minlength=len(labels)) > 0
    return Texts([labels[code] for code in np.flatnonzero(is_used)], (is_used.cumsum() - 1)[codes])


def phrase_columns(
    data: TrainingSet, settings: FeatureSettings, test: Callable[[Sequence[str], Array], bool]
) -> list[int]:
    """The columns of phrases whose texts, with the rows of each, pass `test`."""
    schema = data.table.schema

    def passes(index: int) -> bool:
        column = schema.columns[index]
        is_phrases = column.kind == "text" and holds_phrases(column.labels)
        return is_phrases and test(column.labels, data.label_counts(index))

    categories = np.flatnonzero(schema.unseen_codes > 0).tolist()
    return [index for index in categories if index not in settings.categories and passes(index)]


def text_features(
    data: TrainingSet, texts: Callable[[int], Texts], folds: CrossFitting,
    settings: FeatureSettings, threads: int,
) -> list[Derived]:  # fmt: skip
    derived = []
    for index in phrase_columns(data, settings, has_tokens):
        is_all_here = data.comm.is_local and data.n_rows <= SAMPLE_ROWS
        learn = partial(_learn, index, texts(index) if is_all_here else None, settings, threads)
        vocabulary, flags, weights = data.on_sample(
            learn, SAMPLE_ROWS, folds.model_of_row, folds.trains
        )
        derived += [Derived(Contains(index, token)) for token in flags]
        if weights is None:
            continue
        names, own = Responses.of(data).names(data), texts(index)
        derived.append(Derived(TextLength(index)))
        for name, by_model in zip(names, weights, strict=True):
            score = TextScore(index, vocabulary, by_model[-1], name if len(names) > 1 else None)
            values = text_scores(own.matches(vocabulary), by_model, own.codes, folds.model_of_row)
            derived.append(Derived(score, np.where(own.lengths[own.codes], values, np.nan)))
    return derived


def _learn(
    index: int, texts: Texts | None, settings: FeatureSettings, threads: int, data: TrainingSet,
    model_of_row: Array, trains: Array,
) -> tuple[Vocabulary, list[str], Array | None]:  # fmt: skip
    """All tokens, those worth a flag, and any weights, as responses × models × tokens."""
    texts = texts or texts_of(data.table, index)
    step = 1 + int(texts.lengths[texts.codes].sum()) // _CHARACTERS_SAMPLED
    vocabulary, is_word = vocabulary_of([texts.distinct[code] for code in texts.codes[::step]])
    if not vocabulary.tokens:
        return vocabulary, [], None
    matches = texts.matches(vocabulary)
    shape = len(texts.distinct), len(vocabulary.tokens)
    ones = np.ones(len(matches.tokens), np.float32)
    holds = sparse.csr_array((ones, matches.tokens, matches.starts.astype(np.int32)), shape)

    def flags() -> list[str]:
        words = list(compress(vocabulary.tokens, is_word))
        residuals = np.hstack(list(Residuals(data, [index], settings.for_boosting)))
        return telling_tokens(words, holds[:, is_word], texts.codes, trains, residuals)

    def weights() -> Array | None:
        rows = holds.T @ np.bincount(texts.codes, minlength=shape[0]).astype(np.float32)
        return fit_text_scores(data, matches, texts.codes, rows, model_of_row, trains, threads)

    if not settings.for_boosting:
        return vocabulary, flags(), None
    has_one_score = data.classes is None or len(data.classes) <= 2  # Several keep all threads busy.
    found: list[Any] = run(lambda job: job(), [weights, flags], threads if has_one_score else 1)
    return vocabulary, found[1][: _FLAG_CELLS // data.n_rows], found[0]
