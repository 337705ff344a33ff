"""Which pairs of columns an additive model gets: those that best explain what it leaves without.

As in FAST (Lou and others, 2013), a pair is scored by the best division of its rows into quadrants.
"""

import heapq
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features import LabelStatistic
from kigi.learn.additive.rows import cells_of
from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
from kigi.learn.boosting.interactions import Interactions, membership
from kigi.learn.boosting.losses import Loss, SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.training import TrainingSet
from kigi.learn.vector.booster import booster_type

_MOST_ROWS, _MOST_COLUMNS = 10_000, 40
_MOST_LABELS = 50  # A grid with more would not be read.
_GROUPS = 8
_PENALTY = 5  # Rows. It keeps a corner of a few rows from winning by luck.
_PILOT = BoostSettings(
    rounds=200, max_bins=32, learning_rate=0.25, max_leaf_nodes=4, min_samples_leaf=8,
    column_share=0.5, l2_regularization=1.0,
)  # fmt: skip


def with_chosen_pairs(data: TrainingSet, loss: Loss, settings: BoostSettings) -> BoostSettings:
    if (interactions := settings.interactions) is None or not interactions.pairs_to_choose:
        return settings
    choose = partial(_best_pairs, loss=loss, settings=settings, interactions=interactions)
    earlier = settings.earlier and settings.earlier.additive  # Its pairs stay, and count.
    had = [tuple(axis.feature for axis in own.axes) for own in (earlier.terms if earlier else ())]
    chosen = [own for own in dict.fromkeys(had + data.on_sample(choose, _MOST_ROWS)) if own[1:]]
    pairs = membership(chosen[: interactions.pairs_to_choose], len(data.table.schema))
    members = sparse.vstack([interactions.members, pairs], "csc")
    return replace(settings, interactions=replace(interactions, members=members, pairs_to_choose=0))


def _best_pairs(
    rows: TrainingSet, loss: Loss, settings: BoostSettings, interactions: Interactions
) -> list[tuple[int, int]]:
    schema = rows.table.schema
    mapper = choose_bins(rows.table, _PILOT.max_bins, 1, 1, ignored=interactions.is_barred)
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights / rows.weights.mean()
    bins = bin_tables(mapper, [rows.table], 1)
    binned = BinnedData(mapper, bins, rows.target, weights, offsets=rows.offsets)
    loss = copy(loss) if loss.is_pointwise else SquaredError()  # A sample has no whole groups.
    pilot = replace(_PILOT, interactions=interactions, seed=settings.seed)
    booster = booster_type(loss)(binned, slice(None), slice(0), loss, pilot)
    nodes = booster.run(lambda _: None, EarlyStopping()).trees(1.0).arrays
    gradients = loss.gradient(booster.raw, rows.target) * weights
    hessians = loss.hessian(booster.raw, rows.target) * weights
    dispersion = np.square(gradients).sum(axis=1) / hessians.sum(axis=1).clip(1e-300)
    gradients /= np.sqrt(dispersion.clip(1e-300) * len(dispersion))[:, np.newaxis]
    # Joining a grid's steps could break a direction, and a statistic hides how many labels it has.
    columns = [
        column
        for column in np.unique(mapper.column_of).tolist()
        if schema.unseen_codes[column] <= _MOST_LABELS
        and not isinstance(schema.feature_at(column), LabelStatistic)
        and (settings.monotone is None or not settings.monotone[column])
    ]
    uses = np.bincount(nodes["feature"] + 1, minlength=len(schema) + 1)[1:]
    columns = sorted(sorted(columns, key=lambda own: -uses[own])[:_MOST_COLUMNS])
    groups = {own: _groups(rows, own, booster.raw[0]) for own in columns}

    def division(pair: tuple[int, int]) -> tuple[float, Array]:
        return _best_division(groups[pair[0]] * _GROUPS + groups[pair[1]], gradients, hessians)

    # Each pair takes its steps before the next is chosen, or near copies would all be.
    waiting = [(-division(pair)[0], pair) for pair in combinations(columns, 2)]
    heapq.heapify(waiting)
    chosen: list[tuple[int, int]] = []
    while waiting and len(chosen) < interactions.pairs_to_choose:
        gain, steps = division(pair := heapq.heappop(waiting)[1])
        if waiting and gain < -waiting[0][0]:
            heapq.heappush(waiting, (-gain, pair))
        elif gain > 0:
            chosen.append(pair)
            gradients -= hessians * steps[:, groups[pair[0]], groups[pair[1]]]
    return chosen


def _groups(rows: TrainingSet, column: int, scores: Array) -> Array:
    """Each row's part of the column, with missing values last. Labels go by their mean score."""
    values = cells_of(rows.table, column)
    if rows.table.schema.columns[column].is_category:
        codes = np.unique(values, return_inverse=True)[1]
        values = (np.bincount(codes, scores) / np.bincount(codes))[codes]
    distinct = np.unique(values)
    if len(distinct) > _GROUPS:
        distinct = np.unique(np.sort(values)[np.arange(1, _GROUPS) * len(values) // _GROUPS - 1])
    return distinct.searchsorted(values)


def _best_division(cells: Array, gradients: Array, hessians: Array) -> tuple[float, Array]:
    """Its gain, and Newton's step for each output and cell."""

    def quadrants(amounts: Array) -> Array:
        sums = np.array([np.bincount(cells, own, _GROUPS**2) for own in amounts])
        sums = sums.reshape(-1, _GROUPS, _GROUPS).cumsum(axis=1).cumsum(axis=2)
        above, before, total = sums[:, :, -1:], sums[:, -1:], sums[:, -1:, -1:]
        return np.array([sums, above - sums, before - sums, total - above - before + sums])

    totals = quadrants(gradients)
    steps = totals / (quadrants(hessians) + _PENALTY * hessians.mean() + 1e-300)
    gains = (totals * steps).sum(axis=(0, 1))
    row, column = divmod(int(gains.argmax()), _GROUPS)
    quadrant = 2 * (np.arange(_GROUPS) > row)[:, np.newaxis] + (np.arange(_GROUPS) > column)
    return float(gains[row, column]), steps[:, :, row, column].T[:, quadrant]
