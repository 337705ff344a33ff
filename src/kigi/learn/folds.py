"""Validation folds that do not flatter: groups and copied rows stay on one side."""

from numbers import Integral
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.duplicates import distinct_hashes, row_hashes
from kigi.learn.training import TrainingSet
from kigi.table.table import Table

_MOST_BLOCKS = SAMPLE_ROWS + 1  # A prime, so that no rhythm in the rows falls in step with it.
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
    """Each row's fold. Blocks of rows are shuffled and dealt like cards, class by class.

    Only the blocks' sizes and classes are exchanged, so every worker deals the same hands.
    """
    block_of_row, n_blocks = _blocks(data), min(data.total_rows, _MOST_BLOCKS)
    sizes = data.comm.allreduce(np.add, np.bincount(block_of_row, minlength=n_blocks))
    deck = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    deck = deck[np.argsort(-sizes[deck], kind="stable")]
    if data.classes is not None:
        classes = _rarest_classes(data, block_of_row, n_blocks)
        deck = deck[np.argsort(classes[deck], kind="stable")]
    fold_of_block = np.empty(n_blocks, np.int32)
    fold_of_block[deck] = np.arange(len(deck)) % n_folds
    return fold_of_block[block_of_row]


def _blocks(data: TrainingSet) -> Array:
    """Each row's block: a group, a set of repeats or the row alone. In a large table, several."""
    rows = data.comm.global_rows(np.arange(data.n_rows))
    keys = _repeats(data) if data.groups is None else data.groups
    if keys is None or data.total_rows > _MOST_BLOCKS:
        return ((rows if keys is None else keys) % _MOST_BLOCKS).astype(np.intp, copy=False)
    # Numbered as they first appear, blocks do not depend on how a value happens to be stored.
    return data.comm.on_rows(distinct_hashes, slice(None), keys)[1][rows]


def _rarest_classes(data: TrainingSet, block_of_row: Array, n_blocks: int) -> Array:
    """A block counts as the rarest class in it, which most needs to reach every fold."""
    rarest_first = np.argsort(data.class_counts(), kind="stable").astype(np.int16)
    rank_of_class = np.argsort(rarest_first).astype(np.int16)
    ranks = np.full(n_blocks, len(rarest_first) - 1, np.int16)
    np.minimum.at(ranks, block_of_row, rank_of_class[data.target])
    return rarest_first[data.comm.allreduce(np.minimum, ranks)]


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


def _repeats(data: TrainingSet) -> Array | None:
    """The rows' hashes, if identical rows must stay together.

    That is judged on a sample by hash, which holds all the repeats of a row or none.
    """
    hashes, share = row_hashes(data.table.values), min(1, SAMPLE_ROWS / data.total_rows)
    sample = np.flatnonzero(hashes <= int(share * 2**64) - 1)
    if not 0 < data.comm.count(len(sample)) < _MOST_COPIES * SAMPLE_ROWS:
        return None
    if data.comm.on_rows(_all_differ, sample, hashes):
        return None
    may_be_counts = data.weights is not None and data.classes is not None

    def stay_together(some: TrainingSet, hashes: Array) -> bool:
        first, sets = distinct_hashes(hashes)
        if may_be_counts and _are_counts(sets, some.target):
            return True
        return _are_copies(some.table, some.target, first, sets, share)

    return hashes if data.on_rows(stay_together, sample, hashes) else None


def _all_differ(numbers: Array) -> bool:
    return bool(np.diff(np.sort(numbers)).all())


def _are_counts(sets: Array, classes: Array) -> bool:
    """Whether each set of identical rows holds one row for each of its classes.

    Their weights are then counts. Trained on one class and judged on another, a model would
    seem to be worse the more it learned.
    """
    return _all_differ(sets * (classes.max() + 1) + classes)


def _are_copies(table: Table, target: Array, first: Array, sets: Array, share: float) -> bool:
    """Whether sets of identical rows are copies, and not there by chance.

    Rows of a few categories repeat by chance, and holding those out together would hide whole
    categories from training. Columns that restate each other can make such repeats look
    unlikely, so copies must also be few to a row and agree on their target.
    `table` may be a `share` of the distinct rows of a larger one.
    """
    sizes, n_rows = np.bincount(sets), table.n_rows
    disagrees = np.bincount(sets, np.column_stack([target != target[first][sets]]).any(axis=1)) > 0
    if n_rows > _MOST_COPIES * len(sizes) or disagrees[sizes > 1].mean() > 0.1:
        return False
    pairs = (sizes * (sizes - 1) / 2).sum()
    by_chance = n_rows * (n_rows - 1) / 2 * _chance_of_a_match(table) / share
    return bool(pairs > _TIMES_CHANCE * by_chance)


def _chance_of_a_match(table: Table) -> float:
    """That two rows match if columns are independent: the product over columns of Σ share²."""
    step = -(-table.n_rows // max(30, _SAMPLE_CELLS // len(table.schema)))
    chance = 1.0
    for column in table.take(slice(None, None, step)).dense().T:
        chance *= np.square(np.unique(column, return_counts=True)[1] / len(column)).sum()
        if chance * table.n_rows**2 < 1e-3:
            break
    return chance
