"""Boosting on two one-thread Dask workers, beside LightGBM's and XGBoost's Dask estimators.

Each fit gets a fresh cluster on loopback, whose workers generate and hold the partitions.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import kigi
from benchmarks.boosting import booster
from benchmarks.support.data import generated
from benchmarks.support.harness import case

LIBRARIES = ("kigi", "LightGBM quantized", "LightGBM", "XGBoost")
PARTITIONS = 20


@contextmanager
def two_workers() -> Iterator[Any]:
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=http, **options)
    with cluster, Client(cluster) as client:
        yield client


def spread(client: Any, n_rows: int) -> tuple[Any, Any]:
    """Half of the partitions on each worker."""
    import dask
    import dask.array as da
    from distributed import wait

    size, workers, halves = n_rows // PARTITIONS, sorted(client.nthreads()), []
    for number, worker in enumerate(workers):
        seeds = range(1 + number, 1 + PARTITIONS, 2)
        parts = [dask.delayed(generated, nout=2)(size, seed=seed) for seed in seeds]
        X = da.concatenate([da.from_delayed(X, (size, 28), np.float32) for X, _ in parts])
        y = da.concatenate([da.from_delayed(y, (size,), np.int64) for _, y in parts])
        halves.append(client.persist([X, y], workers=[worker]))
    wait(halves)
    X, y = zip(*halves, strict=True)
    return da.concatenate(X), da.concatenate(y)


def estimator_of(library: str, rounds: int) -> Any:
    if library == "kigi":
        return kigi.GradientBoostingClassifier(rounds)
    settings = booster(library, False, rounds).get_params() | {"n_jobs": 1}
    if library == "XGBoost":
        from xgboost.collective import Config
        from xgboost.dask import DaskXGBClassifier

        return DaskXGBClassifier(**settings, coll_cfg=Config(tracker_host_ip="127.0.0.1"))
    from lightgbm import DaskLGBMClassifier

    return DaskLGBMClassifier(**settings)


@contextmanager
def memory_rise() -> Iterator[list[int]]:
    """How far this process, which is the client and the scheduler, rises above where it began."""
    import psutil

    process, done, rise = psutil.Process(), threading.Event(), [0]
    before = process.memory_info().rss

    def look() -> None:
        while not done.wait(0.05):
            rise[0] = max(rise[0], process.memory_info().rss - before)

    threading.Thread(target=look).start()
    try:
        yield rise
    finally:
        done.set()


def fit(library: str, n_rows: int) -> float:
    from sklearn.metrics import log_loss

    with two_workers() as client:
        estimator_of(library, 1).fit(*spread(client, 20_000))  # Imports, and loads kernels.
        X, y = spread(client, n_rows)
        estimator, start = estimator_of(library, 100), time.perf_counter()
        with memory_rise() as rise:
            estimator.fit(X, y)
        seconds, (X, y) = time.perf_counter() - start, generated(200_000)
        if library == "XGBoost":
            chances = estimator.get_booster().inplace_predict(X)
        else:
            chances = (estimator if library == "kigi" else estimator.to_local()).predict_proba(X)
    figures = f"log loss {log_loss(y, chances):.4f}, client +{rise[0] / 1e6:.0f} MB"
    print(f"  {library}: {seconds:.2f} s, {figures}", flush=True)
    return seconds


for name, n_rows in {"20k": 20_000, "1m": 1_000_000, "10m": 10_000_000}.items():
    for library in LIBRARIES:
        case(f"cluster/{name}/{library.lower().replace(' ', '-')}", library, n_rows)(fit)
