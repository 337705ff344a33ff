"""Dying workers, rival fits and a cluster that goes away."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import enumerate as threads

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
from boosted import table
from clusters import assert_same, cluster_of, cut
from scipy import sparse
from sklearn.base import clone

import kigi
from kigi.cluster import fit
from kigi.cluster.monitor import ClusterError, WorkerLostError
from kigi.learn.progress import progress_listener

BOUNDS = [0, 500, 1100, 1500, 2000, 2600, 3000]


@contextmanager
def once_under_way(action):
    """Call `action` when the client first hears of a finished round. Yields what was replayed."""
    replayed, start, done = [], fit._start_actors, []

    def listen(rounds, total):
        if rounds > 1 and not done:
            done.append(rounds)
            action()

    def watched(*args):
        replayed.append(len(args[4].kept))
        return start(*args)

    token = progress_listener.set(listen)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(fit, "_start_actors", watched)
            yield replayed
    finally:
        progress_listener.reset(token)


def raising(error):
    def action():
        raise error

    return action


def test_a_worker_killed_mid_fit_leaves_the_model_the_same(client):
    X, y = table(3000)
    y = np.digitize(y, [-1, 1])
    estimator = kigi.GradientBoostingClassifier(40, max_leaf_nodes=8, subsample=0.8)
    local = clone(estimator).fit(X, y)
    victim = psutil.Process(client.cluster.workers[0].pid)
    with once_under_way(victim.kill) as replayed:
        estimator.fit(cut(X, BOUNDS), cut(y, BOUNDS))
    assert_same(estimator, local)
    assert 0 < replayed[-1] < 120
    client.wait_for_workers(3, timeout=60)  # Dask starts another.


@pytest.mark.parametrize("case", ["sparse", "huber", "default", "targets"])
def test_replayed_trees_lead_to_the_same_model(client, case):
    X, y = table(3000, blanks=0)
    X = sparse.csr_matrix(X * (np.abs(X) > 0.7)) if case == "sparse" else X
    y = np.column_stack([y, X[:, 0]]) if case == "targets" else y
    options = {"default": {"learning_rate": 0.7, "n_iter_no_change": 2}}.get(case, {})
    estimator = kigi.GradientBoostingRegressor(60, max_leaf_nodes=4, subsample=0.9, **options)
    estimator.set_params(
        **{"huber": {"loss": case}, "default": {"n_estimators": "auto"}}.get(case, {})
    )
    local = clone(estimator).fit(X, y)
    with once_under_way(raising(WorkerLostError)) as replayed:
        estimator.fit(cut(X, BOUNDS), cut(y, BOUNDS))
    assert_same(estimator, local)
    assert replayed[-1] > 0


def test_trees_are_not_replayed_on_rows_that_have_changed(client, tmp_path):
    X, y = table(3000)
    np.save(path := tmp_path / "X.npy", X[::-1] * 2)
    spread = dask.array.from_delayed(dask.delayed(np.load)(path), X.shape, X.dtype)

    def replace_the_file():
        np.save(path, X)
        raise WorkerLostError

    estimator = kigi.GradientBoostingRegressor(30, max_leaf_nodes=4)
    with once_under_way(replace_the_file):
        estimator.fit(spread, y)
    assert_same(estimator, clone(estimator).fit(X, y))


def test_two_fits_at_once_both_finish(client):
    X, y = table(3000)
    estimators = [kigi.GradientBoostingRegressor(8, max_leaf_nodes=size) for size in (7, 9)]
    spread = cut(X, BOUNDS), cut(y, BOUNDS)
    with ThreadPoolExecutor(2) as pool:
        for fitted in list(pool.map(lambda estimator: estimator.fit(*spread), estimators)):
            assert_same(fitted, clone(fitted).fit(X, y))


def test_a_lone_worker_that_is_killed_is_replaced(client, gathered):
    X, y = table(3000)
    estimator = kigi.GradientBoostingRegressor(8000, max_leaf_nodes=8)

    def kill():
        workers = client.cluster.workers.values()
        psutil.Process(next(w.pid for w in workers if w.worker_address in gathered[0])).kill()

    with once_under_way(kill):
        estimator.fit(cut(X, BOUNDS), cut(y, BOUNDS))
    assert_same(estimator, clone(estimator).fit(X, y))
    assert len(gathered[0]) == 1
    client.wait_for_workers(3, timeout=60)


def test_after_two_deaths_the_rows_stay_spread(client, gathered, monkeypatch):
    statuses = fit._statuses

    def dying(monitor, futures, workers):
        return statuses(monitor, futures, workers) if workers[1:] else raising(WorkerLostError)()

    monkeypatch.setattr(fit, "_statuses", dying)
    X, y = table(3000)
    kigi.GradientBoostingRegressor(1).fit(cut(X, BOUNDS), y)
    assert list(map(len, gathered)) == [1, 1, 3]


@pytest.mark.parametrize("cells", [0, 10**9], ids=["spread out", "gathered"])
def test_an_interrupted_fit_leaves_nothing_running(client, cells, monkeypatch):
    monkeypatch.setattr(fit, "_CELLS_PER_ALLREDUCE", cells)
    X, y = table(3000)
    with once_under_way(raising(KeyboardInterrupt)), pytest.raises(KeyboardInterrupt):
        kigi.GradientBoostingRegressor(10**6).fit(cut(X, BOUNDS), cut(y, BOUNDS))

    def leftovers(dask_worker):
        return len(dask_worker.state.actors) + sum(t.name == "kigi-fit" for t in threads())

    for _ in range(200):
        if not any(client.run(leftovers).values()):
            return
        time.sleep(0.05)
    pytest.fail("A worker is still fitting.")


def test_nine_workers_reduce_through_two_levels():
    X, y = table(3000)
    estimator = kigi.GradientBoostingRegressor(2, loss="huber", max_leaf_nodes=4)
    with cluster_of(9, processes=False):
        estimator.fit(cut(X, range(0, 3001, 300)), y)
    assert_same(estimator, clone(estimator).fit(X, y))


def test_workers_in_one_process_fit_several_targets_and_label_statistics():
    X, y = table(600)
    X = pd.DataFrame({"x": X[:, 0], "shop": [f"shop {row % 100}" for row in range(600)]})
    estimator = kigi.GradientBoostingRegressor(2, derive=["labels"])
    Y = np.column_stack([y, np.roll(y, 1)])
    with cluster_of(2, processes=False):
        estimator.fit(cut(X, [0, 300, 600]), cut(Y, [0, 300, 600]))
    assert_same(estimator, clone(estimator).fit(X, Y))


def test_a_lost_cluster_is_an_error():
    X, y = table(3000)
    estimator = kigi.GradientBoostingRegressor(10**6)
    stopped = pytest.raises(ClusterError, match="has stopped")
    with cluster_of(1, processes=False) as client, once_under_way(client.cluster.close), stopped:
        estimator.fit(cut(X, BOUNDS), cut(y, BOUNDS))


def test_a_cluster_without_workers_is_an_error():
    X, y = table(3000)
    patience = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with patience, cluster_of(0), pytest.raises(ClusterError, match="has no workers"):
        kigi.GradientBoostingRegressor().fit(cut(X, BOUNDS), y)
