"""A team's arithmetic, with threads for members, which is quick and runs the kernels in here."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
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
from kigi.learn.distributed.partitions import Partitions
from kigi.learn.distributed.team import ALONE, Team
from kigi.learn.folds import validation_folds
from kigi.learn.training import TrainingSet
from kigi.table.encode import encode_new

pytestmark = pytest.mark.kernels


class ThreadLink:
    def __init__(self, rank, barrier, board, to_recall):
        self.rank, self.size, self.barrier, self.board = rank, barrier.parties, barrier, board
        self.to_recall, self.kept = list(to_recall), []

    def exchange(self, value, merge, finish):
        self.board[self.rank] = value
        self.barrier.wait()
        if not self.rank:
            self.board["result"] = copy.deepcopy(
                finish(reduce(merge, [self.board[rank] for rank in range(self.size)]))
            )
        self.barrier.wait()
        return copy.deepcopy(self.board["result"])

    def vouch(self, digest):
        pass

    def recall(self):
        return self.to_recall.pop(0) if self.to_recall else None

    def keep(self, work):
        self.kept += work


def in_a_team(work, bounds, owners, size=3, to_recall=()):
    """Each member's `work(team, its rows)`."""
    barrier, board, runs = Barrier(size, timeout=600), {}, list(pairwise(bounds))

    def member(rank):
        is_own = np.array(owners) == rank
        rows = [row for run, own in zip(runs, is_own, strict=True) if own for row in range(*run)]
        team = Team(ThreadLink(rank, barrier, board, to_recall), np.diff(bounds), is_own)
        try:
            return work(team, np.array(rows, int))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(member, range(size)))


@given(st.lists(st.floats(-1e200, 1e200), max_size=30), st.randoms())
def test_a_sum_is_accurate_and_the_same_in_any_order(values, random):
    (total,) = ALONE.sums(np.array(values))
    assert abs(total - math.fsum(values)) <= 1e-15 * math.fsum(map(abs, values))
    random.shuffle(values)
    assert ALONE.sums(np.array(values)) == [total]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_members_grow_and_replay_the_whole_tables_trees(loss, form):
    X, y = table(40_000, 5)
    X, weights = form(X * (np.abs(X) > 0.5)), np.random.default_rng(0).uniform(1, 2, len(y))
    estimator = kigi.GradientBoostingRegressor(3, loss=loss, max_leaf_nodes=5, subsample=0.9)

    def fit(team, rows):
        return clone(estimator).fit(Partitions([X[rows]], team), y[rows], weights[rows]), team

    local, bounds = clone(estimator).fit(X, y, weights), [0, 1, 9000, 25_000, 40_000]
    members = in_a_team(fit, bounds, [0, 1, 0, 1])  # The third member has no rows.
    kept = members[0][1].link.kept[:2]
    for fitted, _ in members + in_a_team(fit, bounds, [2, 2, 1, 0], to_recall=kept):
        assert_same(fitted, local)


@pytest.mark.parametrize("case", ["rare class", "copies", "few groups", "many groups"])
def test_a_large_tables_folds_are_honest_and_the_same_however_it_is_shared(case):
    n_rows, rng = 320_000, np.random.default_rng(0)
    unit = rng.permutation(n_rows) // {"rare class": 1, "few groups": 50_000}.get(case, 2)
    values = rng.random((n_rows, 2))[unit if case == "copies" else slice(None)]
    whole = TrainingSet(
        encode_new(values), (unit < 10).astype(np.int32), classes=np.arange(2),
        groups=unit if "groups" in case else None,
    )  # fmt: skip

    def held_out(team, rows):
        data = TrainingSet(**vars(whole.take(rows)) | {"team": team})
        return [rows[test] for _, test in validation_folds(data, 5, 0)]

    folds = held_out(ALONE, np.arange(n_rows))
    members = in_a_team(held_out, [0, 7, 100_000, 250_000, n_rows], [1, 0, 1, 0])
    for fold, parts in zip(folds, zip(*members, strict=True), strict=True):
        assert np.array_equal(np.sort(np.concatenate(parts)), fold)
    assert sum(len(np.unique(unit[fold])) for fold in folds) == unit.max() + 1
    if case != "few groups":
        assert [len(fold) for fold in folds] == pytest.approx([n_rows / 5] * 5, rel=0.02)
    if case == "rare class":
        assert [whole.target[fold].sum() for fold in folds] == [2] * 5
