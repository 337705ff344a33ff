"""Which sums, products and ratios of two numeric columns a booster is offered."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import cast

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.features.feature import with_features
from kigi.features.pairs import PairLayout
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.pilot import column_gains
from kigi.learn.linear.scale import correlations, scaled
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.table.table import Table, matrix_of

_LEADING, _LEADING_FOR_RATIOS = 10, 8  # The columns that are paired, by their gain.
_FEW_COLUMNS = 4  # So few have few pairs, and can afford more directions.
_DIRECTIONS, _MORE_DIRECTIONS = (1.0, -1.0), (0.4, -2.5, 2.5, -0.4)
_LIKE_SPREADS = 4.0  # Columns within this factor may share a unit, as a price and a cost do.
_NEAR_COPY = 0.95  # A pair so like one of its columns would only pass that one's credit on.
_PILOT_TREES, _ROWS_COMPARED = 12, 300
_MOST_USEFUL, _ROWS_PER_PAIR = 12, 40


def with_pairs(data: TrainingSet, pairs: Sequence[Pair]) -> TrainingSet:
    if not pairs:
        return data
    values = _appended(data.table, pairs)
    return replace(data, table=Table(with_features(data.table.schema, pairs), values))


def _appended(table: Table, pairs: Sequence[Pair]) -> Array:
    return PairLayout.of(table.schema, pairs).appended(matrix_of(table.dense()), table.n_rows)


def as_read_by(model: Model, data: TrainingSet) -> TrainingSet:
    """The rows that a model was fitted on, with the pairs that its members added."""
    added = model.schema.features[len(data.table.schema.features) :]
    if not added:
        return data
    values = _appended(data.table, cast(Sequence[Pair], added))
    return replace(data, table=Table(model.schema, values))


def correlated_sums(rows: TrainingSet, sources: Array, most: int) -> list[Pair]:
    """Each column less its most similar one, then less the next, and so on. No target is read.

    What similar columns do not share is what a split on either of them cannot see.
    """
    z, *_, spread = scaled(rows.table.values.T[sources])
    sources, z, spread = (own[spread > 0] for own in (sources, z, spread))
    together = correlations(z)
    ranks = np.argsort(np.argsort(-np.abs(together), kind="stable"), kind="stable")
    first, second = np.triu_indices(len(sources), 1)
    nearness = np.minimum(ranks, ranks.T)[first, second]
    order = np.lexsort((-np.abs(together[first, second]), nearness))[:most]
    sums = []
    for direction in _directions(len(sources)):
        for i, j in zip(first[order], second[order], strict=True):
            own = -direction if together[i, j] > 0 else direction
            sums.append(_sum(sources[i], sources[j], own * spread[i] / spread[j]))
    return _without_near_copies(rows, sums[: 2 * most])[:most]


def useful_pairs(
    rows: TrainingSet, sources: Array, ignored: Array | None, loss: Loss, seed: int
) -> list[Pair]:
    """Those that gain most in a short pilot model, which is offered many of its best columns'."""
    gains_of = partial(column_gains, loss=loss, n_trees=_PILOT_TREES, seed=seed, ignored=ignored)
    if len(sources) > _LEADING_FOR_RATIOS:
        sources = sources[np.argsort(-gains_of(rows)[sources], kind="stable")[:_LEADING]]
    offered = _without_near_copies(rows, _candidates(rows, sources))
    if not offered:
        return []
    gains = gains_of(with_pairs(rows, offered))[-len(offered) :]
    most = min(_MOST_USEFUL, 1 + rows.n_rows // _ROWS_PER_PAIR)
    return [offered[own] for own in np.argsort(-gains, kind="stable")[:most] if gains[own] > 0]


def _candidates(rows: TrainingSet, sources: Array) -> list[Pair]:
    columns = rows.table.values.T[sources]
    spreads, zeros = scaled(columns).spread, np.count_nonzero(columns == 0, axis=1)
    pairs = []
    for ranks in combinations(np.flatnonzero(spreads), 2):
        i, j = sorted(ranks, key=sources.__getitem__)
        first, second, ratio = int(sources[i]), int(sources[j]), spreads[i] / spreads[j]
        pairs += [_sum(first, second, own * ratio) for own in _directions(len(sources))]
        if max(ranks) < _LEADING_FOR_RATIOS:
            # Either ratio orders the rows alike, but one over zero is a blank.
            is_over_second = (zeros[j], spreads[j]) <= (zeros[i], spreads[i])
            over = (first, second) if is_over_second else (second, first)
            pairs += [Pair(first, second, "product"), Pair(*over, "ratio")]
            if 1 / _LIKE_SPREADS < ratio < _LIKE_SPREADS:
                pairs.append(_sum(first, second, -1.0))
    return list(dict.fromkeys(pairs))


def _directions(n_columns: int) -> tuple[float, ...]:
    """Weights for the second column of a sum, once both are on one scale."""
    return _DIRECTIONS + _MORE_DIRECTIONS * (n_columns <= _FEW_COLUMNS)


def _sum(first: int, second: int, weight: float) -> Pair:
    """The weight has as many digits as the pair's name shows."""
    return Pair(int(first), int(second), "sum", float(f"{weight:.3g}"))


def _without_near_copies(rows: TrainingSet, pairs: list[Pair]) -> list[Pair]:
    if not pairs:
        return []
    some = rows.table.take(np.arange(0, rows.n_rows, 1 + rows.n_rows // _ROWS_COMPARED))
    values = _appended(some, pairs)
    used, sources = np.unique([pair.sources for pair in pairs], return_inverse=True)
    own, columns = scaled(values.T[-len(pairs) :]), values.T[used]
    others = scaled(columns).z[sources.reshape(-1, 2)]
    products = np.abs(np.einsum("pr,psr->ps", own.z, others))
    sizes = np.einsum("pr,pr->p", own.z, own.z)[:, np.newaxis]
    sizes = np.sqrt(sizes * np.einsum("pr,psr->ps", own.z != 0, others**2))
    is_new = (products < _NEAR_COPY * sizes).all(axis=1)
    return [pair for pair, is_kept in zip(pairs, is_new, strict=True) if is_kept]
