"""Unpruned forests beside scikit-learn and scikit-learn-intelex, with the first's defaults."""

import pickle
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import sklearn.ensemble

import kigi
from benchmarks.support.data import generated
from benchmarks.support.harness import THREADS, case, in_new_process, race


def loss(model, X, y):
    """Root mean squared error, or the Brier score, which few trees cannot make infinite."""
    if not hasattr(model, "predict_proba"):
        return np.sqrt(np.square(model.predict(X) - y).mean())
    return np.square(model.predict_proba(X) - np.eye(y.max() + 1)[y]).sum(axis=1).mean()


def file_size(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "forest.kigi")
        return path.stat().st_size


# Larger tables get fewer trees, for every library alike, to keep a case within minutes.
@case("forest/10000/2-classes", 10_000, 2, 50)
@case("forest/10000/regression", 10_000, 0, 50)
@case("forest/50000/2-classes", 50_000, 2, 50)
@case("forest/50000/10-classes", 50_000, 10, 50)
@case("forest/50000/regression", 50_000, 0, 20)
@case("forest/20000x300/2-classes", 20_000, 2, 20, 300)
@case("forest/500000/2-classes", 500_000, 2, 12)
@case("forest/500000/regression", 500_000, 0, 4)
def beside_peers(n_rows, classes, n_trees, n_columns=28):
    import sklearnex.ensemble

    X, y = generated(n_rows, n_columns, classes)
    name = "RandomForestClassifier" if classes else "RandomForestRegressor"
    ours, reference, intelex = (
        partial(getattr(library, name)(n_trees, n_jobs=THREADS, random_state=0).fit, X, y)
        for library in (kigi, sklearn.ensemble, sklearnex.ensemble)
    )
    models = race(f"{n_trees} trees", ours, {"scikit-learn": reference, "intelex": intelex})
    held_out = generated(50_000, n_columns, classes, seed=1)
    ratio = loss(models["kigi"], *held_out) / loss(models["scikit-learn"], *held_out)
    size = file_size(models["kigi"]) / len(pickle.dumps(models["scikit-learn"]))
    print(f"  beside scikit-learn: held-out loss {ratio:.3f}, model file {size:.2f} of its pickle")


@case("forest/80000x20")
def beside_intelex():
    """scikit-learn is left out: it would take most of the time, and is never the fastest."""
    import sklearnex.ensemble

    for (classes, n_trees), dtype in product([(2, 50), (10, 50), (0, 20)], ("float64", "float32")):
        X, y = generated(80_000, 20, classes, dtype)
        name = "RandomForestClassifier" if classes else "RandomForestRegressor"
        ours, intelex = (
            partial(getattr(library, name)(n_trees, n_jobs=THREADS, random_state=0).fit, X, y)
            for library in (kigi, sklearnex.ensemble)
        )
        target = f"{classes} classes" if classes else "regression"
        models = race(f"{target}, {dtype}, {n_trees} trees", ours, {"intelex": intelex})
        held_out = generated(20_000, 20, classes, dtype, seed=1)
        ratio = loss(models["kigi"], *held_out) / loss(models["intelex"], *held_out)
        print(f"  beside intelex: held-out loss {ratio:.3f}")


def _size_after_use(classes):
    X, y = generated(20_000, 20, classes)
    kind = kigi.RandomForestClassifier if classes else kigi.RandomForestRegressor
    model = kind(n_jobs=THREADS, random_state=0).fit(X, y)
    (model.predict_proba if classes else model.predict)(X)
    return file_size(model)


@case("forest/memory")
def memory_and_file():
    """A default forest of 20,000 × 20 is fitted, predicts those rows and is saved."""
    for classes in (0, 2, 100):
        size, megabytes = in_new_process(partial(_size_after_use, classes))
        target = f"{classes} classes" if classes else "regression"
        print(f"  {target}: {megabytes:,.0f} MB at the peak, file {size / 1e6:.1f} MB", flush=True)
