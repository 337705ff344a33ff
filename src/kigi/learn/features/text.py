"""Features of text: the tokens that tell most and, for boosters, a score of all and the length."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features import Contains, TextLength, TextScore
from kigi.features.text import scores_of
from kigi.features.tokens import Texts, Vocabulary
from kigi.features.words import common_pieces, holds_phrases, is_free_text, readability
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.features.association import Residuals, Responses
from kigi.learn.features.cross_fitting import CrossFitting
from kigi.learn.features.settings import Derived, FeatureSettings
from kigi.learn.features.text_score import fit_text_scores
from kigi.learn.training import TrainingSet
from kigi.table.table import Table

_CHARACTERS_SAMPLED = 2_000_000
_MOST_FLAGS = 40
_CANDIDATES_PER_FLAG = 10
_SAME_ROWS = 0.8  # Tokens that share this much of their rows say one thing.
_BY_CHANCE = 0.05  # That a useless text gets a token.


def texts_of(table: Table, index: int) -> Texts:
    """A column that was encoded as categories. A worker needs only those of its own rows."""
    labels = (*table.schema.columns[index].labels, "")
    codes = np.fmin(table.values[:, index], len(labels) - 1).astype(np.intp)
    is_used = np.bincount(codes, minlength=len(labels)) > 0
    return Texts([labels[code] for code in np.flatnonzero(is_used)], (is_used.cumsum() - 1)[codes])


def free_text_columns(data: TrainingSet, settings: FeatureSettings) -> list[int]:
    def is_free(index: int) -> bool:
        labels, cells = data.table.schema.columns[index].labels, data.table.values[:, index]
        counts = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=len(labels))
        return is_free_text(labels, data.comm.allreduce(np.add, counts))

    return list(filter(is_free, _columns_of_phrases(data, settings)))


def _columns_of_phrases(data: TrainingSet, settings: FeatureSettings) -> list[int]:
    schema = data.table.schema
    return [
        index
        for index in np.flatnonzero(schema.unseen_codes > 0).tolist()
        if schema.columns[index].kind == "text"
        and index not in settings.categories
        and holds_phrases(schema.columns[index].labels)
    ]


def text_features(
    data: TrainingSet, texts: Callable[[int], Texts], folds: CrossFitting,
    settings: FeatureSettings, threads: int,
) -> list[Derived]:  # fmt: skip
    derived = []
    for index in _columns_of_phrases(data, settings):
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
            values = np.array([scores_of(own.matches(vocabulary), one) for one in by_model[:-1]])
            values[:, own.lengths == 0] = np.nan
            derived.append(Derived(score, values[folds.model_of_row, own.codes]))
    return derived


def _learn(
    index: int, texts: Texts | None, settings: FeatureSettings, threads: int, data: TrainingSet,
    model_of_row: Array, trains: Array,
) -> tuple[Vocabulary, list[str], Array | None]:  # fmt: skip
    """All tokens, those worth a flag, and any weights, as responses × models × tokens."""
    texts = texts or texts_of(data.table, index)
    counts = np.bincount(texts.codes, minlength=len(texts.distinct))
    step = 1 + int(texts.lengths.sum()) // _CHARACTERS_SAMPLED
    vocabulary = Vocabulary(tuple(common_pieces(texts.distinct[::step], counts[::step])))
    if not vocabulary.tokens:
        return vocabulary, [], None
    matches = texts.matches(vocabulary)
    shape = len(texts.distinct), len(vocabulary.tokens)
    ones = np.ones(len(matches.tokens), np.float32)
    holds = sparse.csr_array((ones, matches.tokens, matches.starts.astype(np.int32)), shape)
    residuals = Residuals(data, [index], settings.for_boosting)
    flags = _telling_tokens(vocabulary, holds, texts.codes, residuals.of_mean, trains)
    if not flags and len(data.table.schema) > 1:
        flags = _telling_tokens(vocabulary, holds, texts.codes, residuals.of_pilot, trains)
    weights = None
    if settings.for_boosting:
        weights = fit_text_scores(data, holds, texts.codes, model_of_row, trains, threads)
    return vocabulary, flags, weights


def _telling_tokens(
    vocabulary: Vocabulary, holds: sparse.csr_array, codes: Array, residuals: Array, trains: Array
) -> list[str]:
    """Those that beat chance in every fold's own training rows, the clearest first."""
    tokens, evidence = vocabulary.tokens, _evidence(holds, codes, residuals, trains)
    passed = np.flatnonzero(evidence > math.log(len(tokens) * residuals.shape[1] / _BY_CHANCE))
    passed = passed[np.argsort(-evidence[passed], kind="stable")]
    passed = passed[: _CANDIDATES_PER_FLAG * _MOST_FLAGS]
    columns = holds[:: 1 + holds.shape[0] // 20_000][:, passed]
    both = (columns.T @ columns).toarray()
    overlap = both / (np.add.outer(both.diagonal(), both.diagonal()) - both).clip(1)
    chosen, is_open = list[str](), np.ones(len(passed), bool)
    while is_open.any() and len(chosen) < _MOST_FLAGS:
        best = is_open.argmax()
        # Of tokens that tell as much, people would rather read a whole word than a piece.
        alike = is_open & (overlap[best] >= _SAME_ROWS)
        alike[best] = True
        equals = passed[alike & (evidence[passed] >= 0.98 * evidence[passed[best]])]
        chosen.append(max((tokens[own] for own in equals), key=readability))
        is_open &= ~alike
    return chosen


def _evidence(holds: sparse.csr_array, codes: Array, residuals: Array, trains: Array) -> Array:
    """For each token, minus the log of a bound on its p-value, in the fold where that is least.

    Bernstein's bound, unlike the normal curve, also holds for a rare token and a rare class.
    """

    def sums(values: Array) -> Array:
        by_text = [np.bincount(codes, values * rows, holds.shape[0]) for rows in trains.T]
        return holds.T @ np.column_stack(by_text).astype(np.float32)

    n_rows, rows = trains.sum(axis=0).clip(1), sums(np.ones(len(codes)))
    evidence = np.zeros(holds.shape[1])
    for own in residuals.T:
        excess = sums(own) - rows * (own @ trains) / n_rows
        is_rare = rows < n_rows / 2  # Else it is the rows without the token that are few.
        reach = np.where((excess > 0) == is_rare, own.max(), -own.min())
        share = rows / n_rows
        bound = 2 * rows * (1 - share) + 2 / 3 * reach * np.abs(excess * (1 - 2 * share))
        evidence = np.maximum(evidence, (np.square(excess) / bound.clip(1e-3)).min(axis=1))
    return evidence
