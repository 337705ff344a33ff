"""Validation folds that do not flatter: groups and copied rows stay on one side."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.row_hash import hash_rows
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.training import TrainingSet
from kigi.table.table import Table, matrix_of

_TIMES_CHANCE = 10
_MOST_COPIES = 30
_SAMPLE_CELLS = 1 << 20


def validation_folds(
    data: TrainingSet, cv: Any, seed: int, most: int | None = None
) -> list[tuple[Array, Array]]:
    """Training and held-out rows for each fold; no folds if there is only one row or group.

    A number of folds is shuffled and keeps the classes' shares, and only the first `most` are
    listed. A splitter, or a list of (train, test) rows, is followed as it is.
    """
    comm = data.comm
    if not isinstance(cv, Integral):
        if not comm.is_local:
            raise InputError("cluster.splitter")
        return _given_folds(data, cv)
    fold_of_row = deal_folds(data, int(cv), seed)
    sizes = comm.allreduce(
        np.add, np.bincount(fold_of_row, minlength=min(int(cv), data.total_rows))
    )
    held_out = (fold_of_row == fold for fold in np.flatnonzero(sizes % data.total_rows)[:most])
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]


def deal_folds(data: TrainingSet, n_folds: int, seed: int) -> Array:
    """Each row's fold."""
    deal = _deal_in_place if data.total_rows > SAMPLE_ROWS else _deal_together
    return deal(data, n_folds, seed)


def _deal_together(data: TrainingSet, n_folds: int, seed: int) -> Array:
    """Each row's fold, in a table that is small enough to bring to one place."""

    def deal(values: Any, target: Array, groups: Array | None) -> Array:
        table, units = Table(data.table.schema, values), groups
        if units is None and data.weights is not None and data.classes is not None:
            units = _tallied_rows(table, target)
        if units is None:
            units = _copied_rows(table, target)
        classes = None if data.classes is None else target
        if units is None:
            return _deal(len(target), None, classes, n_folds, seed)
        _, rows, unit_of_row, sizes = np.unique(units, True, True, True)
        classes = None if classes is None else classes[rows]
        return _deal(len(rows), sizes, classes, n_folds, seed)[unit_of_row]

    whole = data.comm.on_rows(deal, slice(None), data.table.values, data.target, data.groups)
    return whole[data.comm.global_rows(np.arange(data.n_rows))]


def _deal(count: int, sizes: Array | None, classes: Array | None, n_folds: int, seed: int) -> Array:
    """Deal rows, or whole units of rows, round the folds like cards, class by class."""
    order = np.random.default_rng(seed).permutation(count)
    if sizes is not None:
        order = order[np.argsort(-sizes[order], kind="stable")]
    if classes is not None:
        order = order[np.argsort(classes[order].astype(np.int16), kind="stable")]
    fold = np.empty(count, np.int32)
    fold[order] = np.arange(count) % n_folds
    return fold


def _deal_in_place(data: TrainingSet, n_folds: int, seed: int) -> Array:
    """Each row's fold in a large table, whose rows may be spread over workers and stay there."""
    comm, n_folds = data.comm, min(n_folds, data.total_rows)
    if data.groups is not None:
        own = np.unique(data.groups, return_counts=True)
        if comm.allreduce(max, len(own[0])) <= SAMPLE_ROWS:
            dealt = comm.on_root(partial(_deal_groups, n_folds, seed), own)
            if dealt is not None:
                return dealt[1][np.searchsorted(dealt[0], data.groups)]
        return _stirred(data.groups, seed) % n_folds
    hashes = row_hashes(data.table)
    if _has_copies(data, hashes):
        return _stirred(hashes, seed) % n_folds
    # Each run of `n_folds` rows of a class goes round the folds, from a random one.
    hand, place = np.divmod(_places_in_class(data), n_folds)
    return (place + _stirred(hand, seed)) % n_folds


def _deal_groups(n_folds: int, seed: int, parts: list[Any]) -> tuple[Array, Array] | None:
    """The groups and their folds, unless they are so many that chance shares them out evenly."""
    groups, sizes = map(np.concatenate, zip(*parts, strict=True))
    groups, position = np.unique(groups, return_inverse=True)
    if len(groups) > SAMPLE_ROWS:
        return None
    return groups, _deal(len(groups), np.bincount(position, sizes), None, n_folds, seed)


def _places_in_class(data: TrainingSet) -> Array:
    """Each row's position in the whole table, if that were put in order of class."""
    comm = data.comm
    if data.classes is None:
        return comm.global_rows(np.arange(data.n_rows))
    runs, n_classes = np.split(data.target, comm.runs()[0][1:]), len(data.classes)
    is_own = np.ones(1, bool) if comm.is_local else comm.is_own
    counts = np.zeros((n_classes, len(is_own)), np.int64)
    counts[:, is_own] = np.transpose([np.bincount(run, minlength=n_classes) for run in runs])
    elsewhere = (comm.allreduce(np.add, counts) - counts).cumsum().reshape(counts.shape)
    places = np.repeat(elsewhere[:, is_own].ravel(), counts[:, is_own].ravel())
    order = np.argsort(data.target.astype(np.int16), kind="stable")
    places[order] = places + np.arange(data.n_rows)
    return places


def _stirred(numbers: Array, seed: int) -> Array:
    """31 random bits for each number."""
    bits = numbers.astype(np.uint64) + np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    for _ in range(3):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(33)).astype(np.int32)


def _has_copies(data: TrainingSet, hashes: Array) -> bool:
    """Judged on a sample by hash, which holds all the copies of a row or none."""
    share = SAMPLE_ROWS / data.total_rows
    sample = np.flatnonzero(hashes < np.uint64(share * 2**64))
    if not 0 < data.comm.count(len(sample)) < _MOST_COPIES * SAMPLE_ROWS:
        return False

    def judge(values: Any, target: Array, hashes: Array) -> bool:
        return _copied_rows(Table(data.table.schema, values), target, hashes, share) is not None

    return data.comm.on_rows(judge, sample, data.table.values, data.target, hashes)


def _given_folds(data: TrainingSet, cv: Any) -> list[tuple[Array, Array]]:
    kept = np.ones(data.n_rows, bool) if data.kept is None else data.kept
    position = np.where(kept, np.cumsum(kept) - 1, -1)
    if hasattr(cv, "test_fold"):  # A PredefinedSplit, like a list, counts the caller's rows.
        cv = cv.split()
    elif hasattr(cv, "split"):
        cv = cv.split(np.empty((data.n_rows, 1)), data.target, data.groups)
        position = np.arange(data.n_rows)
    folds = []
    for fold in cv:
        try:
            train, held_out = (position[np.asarray(rows)] for rows in fold if len(rows))
        except (IndexError, TypeError, ValueError):
            raise InputError("model.no_folds") from None
        folds.append((train[train >= 0], held_out[held_out >= 0]))
    folds = [(train, held_out) for train, held_out in folds if len(train) and len(held_out)]
    if not folds:
        raise InputError("model.no_folds")
    return folds


def _tallied_rows(table: Table, target: Array) -> Array | None:
    """A number for each set of identical rows, if they hold one row for each of their classes.

    Their weights are then counts. Trained on one class and judged on another, a model would
    seem to be worse the more it learned.
    """
    _, first, units = np.unique(row_hashes(table), True, True)
    if len(first) == len(target):
        return None
    is_tally = len(np.unique(units * (target.max() + 1) + target)) == len(target)
    return first[units] if is_tally else None


def _copied_rows(
    table: Table, target: Array, hashes: Array | None = None, share: float = 1.0
) -> Array | None:
    """A number for each set of identical rows, if they are copies and not there by chance.

    Rows of a few categories repeat by chance, and holding those out together would hide whole
    categories from training. Columns that restate each other can make such repeats look
    unlikely, so copies must also be few to a row and agree on their target.
    `table` may be a `share` of the distinct rows of a larger one.
    """
    hashes, n_rows = row_hashes(table) if hashes is None else hashes, table.n_rows
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return None
    _, first, units, sizes = np.unique(hashes, True, True, True)
    if n_rows > _MOST_COPIES * len(sizes):
        return None
    disagrees = np.bincount(units, target != target[first][units]) > 0
    if disagrees[sizes > 1].mean() > 0.1:
        return None
    pairs = (sizes * (sizes - 1) / 2).sum()
    by_chance = n_rows * (n_rows - 1) / 2 * _chance_of_a_match(table) / share
    # Numbering by first row keeps the folds apart from how a value happens to be stored.
    return first[units] if pairs > _TIMES_CHANCE * by_chance else None


def row_hashes(table: Table) -> Array:
    if table.is_sparse:
        values = table.values.astype(np.float64)
        values.data = np.nan_to_num(values.data, nan=np.pi, posinf=1e100, neginf=-1e100)
        sums = values @ np.random.default_rng(0).random(values.shape[1])
        table = Table(table.schema, sums[:, np.newaxis])
    hashes = np.zeros(table.n_rows, np.uint64)
    hash_rows(*matrix_of(table.values), table.values.shape[1], hashes)
    return hashes


def _chance_of_a_match(table: Table) -> float:
    """That two rows match if columns are independent: the product over columns of Σ share²."""
    step = -(-table.n_rows // max(30, _SAMPLE_CELLS // len(table.schema)))
    chance = 1.0
    for column in table.take(slice(None, None, step)).dense().T:
        chance *= np.square(np.unique(column, return_counts=True)[1] / len(column)).sum()
        if chance * table.n_rows**2 < 1e-3:
            break
    return chance
