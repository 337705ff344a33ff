"""A communicator's arithmetic, with threads for workers, which is quick."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from threading import Barrier

import numpy as np
import pytest
from boosted import table
from clusters import assert_same
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

import kigi
from kigi.learn.distributed.communicator import LOCAL, Communicator, Connection
from kigi.learn.distributed.partitions import Partitions
from kigi.learn.folds import validation_folds
from kigi.learn.training import TrainingSet
from kigi.table.encode import encode_new

pytestmark = pytest.mark.kernels


class ThreadConnection(Connection):
    def __init__(self, rank, barrier, board, to_restore):
        self.rank, self.size, self.barrier, self.board = rank, barrier.parties, barrier, board
        self.to_restore, self.kept = list(to_restore), []

    def exchange(self, value, merge, finish):
        self.board[self.rank] = value
        self.barrier.wait()
        if not self.rank:
            self.board["result"] = copy.deepcopy(
                finish(reduce(merge, [self.board[rank] for rank in range(self.size)]))
            )
        self.barrier.wait()
        return copy.deepcopy(self.board["result"])

    def restore(self):
        return self.to_restore.pop(0) if self.to_restore else None

    def checkpoint(self, work):
        self.kept += work


def on_workers(work, bounds, owners, size=3, to_restore=()):
    """Each worker's `work(comm, its rows)`."""
    barrier, board, runs = Barrier(size, timeout=600), {}, list(pairwise(bounds))

    def worker(rank):
        is_own = np.array(owners) == rank
        rows = [row for run, own in zip(runs, is_own, strict=True) if own for row in range(*run)]
        comm = Communicator(
            ThreadConnection(rank, barrier, board, to_restore), np.diff(bounds), is_own
        )
        try:
            return work(comm, np.array(rows, int))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(worker, range(size)))


@given(st.lists(st.floats(-1e200, 1e200), max_size=30), st.randoms())
def test_a_sum_is_accurate_and_the_same_in_any_order(values, random):
    (total,) = LOCAL.sums(np.array(values))
    assert abs(total - math.fsum(values)) <= 1e-15 * math.fsum(map(abs, values))
    random.shuffle(values)
    assert LOCAL.sums(np.array(values)) == [total]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_workers_grow_and_replay_the_whole_tables_trees(loss, form):
    X, y = table(40_000, 5)
    X, weights = form(X * (np.abs(X) > 0.5)), np.random.default_rng(0).uniform(1, 2, len(y))
    estimator = kigi.GradientBoostingRegressor(3, loss=loss, max_leaf_nodes=5, subsample=0.9)

    def fit(comm, rows):
        return clone(estimator).fit(Partitions([X[rows]], comm), y[rows], weights[rows]), comm

    local, bounds = clone(estimator).fit(X, y, weights), [0, 1, 9000, 25_000, 40_000]
    workers = on_workers(fit, bounds, [0, 1, 0, 1])  # The third worker has no rows.
    kept = workers[0][1].connection.kept[:2]
    for fitted, _ in workers + on_workers(fit, bounds, [2, 2, 1, 0], to_restore=kept):
        assert_same(fitted, local)


@pytest.mark.parametrize("case", ["rare class", "copies", "counts", "few groups", "many groups"])
def test_a_large_tables_folds_are_honest_and_the_same_however_it_is_shared(case):
    n_rows, rng = 320_000, np.random.default_rng(0)
    unit = rng.permutation(n_rows) // {"rare class": 1, "few groups": 50_000}.get(case, 2)
    values = rng.random((n_rows, 2))[unit if case in ("copies", "counts") else slice(None)]
    whole = TrainingSet(
        encode_new(values), (unit < 10).astype(np.int32), classes=np.arange(2),
        groups=unit if "groups" in case else None,
    )  # fmt: skip
    if case == "counts":  # Each case has one row for each class.
        is_first = np.isin(np.arange(n_rows), np.unique(unit, return_index=True)[1])
        whole = replace(whole, target=is_first.astype(np.int32), weights=rng.uniform(1, 9, n_rows))

    def held_out(comm, rows):
        data = TrainingSet(**vars(whole.take(rows)) | {"comm": comm})
        return [rows[test] for _, test in validation_folds(data, 5, 0)]

    folds = held_out(LOCAL, np.arange(n_rows))
    workers = on_workers(held_out, [0, 7, 100_000, 250_000, n_rows], [1, 0, 1, 0])
    for fold, parts in zip(folds, zip(*workers, strict=True), strict=True):
        assert np.array_equal(np.sort(np.concatenate(parts)), fold)
    assert sum(len(np.unique(unit[fold])) for fold in folds) == unit.max() + 1
    if case != "few groups":
        assert [len(fold) for fold in folds] == pytest.approx([n_rows / 5] * 5, rel=0.02)
    if case in ("rare class", "copies", "many groups"):
        assert [whole.target[fold].sum() for fold in folds] == [
            2 if case == "rare class" else 4
        ] * 5
