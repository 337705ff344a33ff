"""C4.5, pruned, beside scikit-learn's unpruned entropy tree."""

import time
import tracemalloc
from functools import partial
from typing import Any

import numpy as np

import kigi
from benchmarks.support import awkward
from benchmarks.support.data import generated
from benchmarks.support.harness import THREADS, case, race


def _contenders() -> tuple[Any, Any]:
    from sklearn.tree import DecisionTreeClassifier

    peer = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    return kigi.C45Classifier(n_jobs=THREADS), peer


def _race(label: str, X: Any, y: Any) -> None:
    ours, peer = _contenders()
    race(label, partial(ours.fit, X, y), {"scikit-learn": partial(peer.fit, X, y)})


@case("c45/numbers")
def numbers() -> None:
    _race("100,000 × 28, 2 classes", *generated(100_000))
    _race("100,000 × 28, 10 classes, float64", *generated(100_000, 28, 10, np.float64))
    _race("100,000 × 5, 2 classes", *generated(100_000, 5))
    _race("1,000 × 28, 2 classes", *generated(1_000))


@case("c45/blanks")
def blanks() -> None:
    X, y = generated(100_000)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    _race("100,000 × 28, 5% blank", X, y)


@case("c45/shapes")
def shapes() -> None:
    for name in awkward.NAMES:
        frame, y = awkward.load(name)
        ours, peer = (partial(model.fit, y=y) for model in _contenders())
        awkward.race_inputs(name, frame, ours, {"scikit-learn": peer})


@case("c45/growth")
def growth() -> None:
    """Time, and `tracemalloc`'s peak over the table's size. Isolation forests are timed too."""
    models = _contenders()[0], kigi.IsolationForest(n_jobs=THREADS)
    for model in models:
        model.fit(*generated(20_000, 28, 2, np.float64))
    for n_rows, n_columns, blank in [
        (100_000, 28, 0), (1_000_000, 28, 0), (100_000, 280, 0),
        (100_000, 28, 0.05), (100_000, 28, 0.33), (100_000, 28, 0.7),
    ]:  # fmt: skip
        X, y = generated(n_rows, n_columns, 2, np.float64)
        X[np.random.default_rng(0).random(X.shape) < blank] = np.nan
        print(f"  {n_rows:,} × {n_columns}, {blank:.0%} blank", end="")
        for model in models:
            tracemalloc.start()
            start = time.perf_counter()
            model.fit(X, y)
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f" | {type(model).__name__} {seconds:.2f} s, {peak / X.nbytes:.1f} times", end="")
        print(flush=True)
