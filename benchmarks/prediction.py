"""Prediction through the public methods, each library on a model of its own at equal settings."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import THREADS, case, race
from benchmarks.support.tasks import as_codes

TARGETS = {"classes": 2, "regression": 0}


def boosters(X, y, leaves):
    """kigi, LightGBM and XGBoost, each fitted with 100 trees."""
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    shared = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": THREADS}
    by_leaf = {"max_depth": 0, "grow_policy": "lossguide", "enable_categorical": True}
    return [
        model.fit(X, y)
        for model in (
            kigi.GradientBoostingClassifier(max_leaf_nodes=leaves, **shared),
            LGBMClassifier(num_leaves=leaves, verbose=-1, **shared),
            XGBClassifier(max_leaves=leaves, **by_leaf, **shared),
        )
    ]


def named(X):
    """Columns by name, as YDF takes them."""
    if isinstance(X, pd.DataFrame):
        return X
    return {f"x{index}": column for index, column in enumerate(np.asfortranarray(X).T)}


def ydf_predictor(learner, X, y, rows, **settings):
    import ydf

    ydf.verbose(0)
    task = ydf.Task.REGRESSION if y.dtype.kind == "f" else ydf.Task.CLASSIFICATION
    learner = getattr(ydf, learner)(label="y", task=task, num_threads=THREADS, **settings)
    model, columns = learner.train(pd.DataFrame(named(X)).assign(y=y)), named(rows)
    return lambda: model.predict(columns, num_threads=THREADS)


def ydf_booster(X, y, rows, leaves):
    growth = {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": leaves, "max_depth": 100}
    growth |= {"num_trees": 100, "validation_ratio": 0.0, "early_stopping": "NONE"}
    return ydf_predictor(
        "GradientBoostedTreesLearner", X, y, rows, discretize_numerical_columns=True, **growth
    )


def compiled(lightgbm_model, threads):
    """LightGBM's model, compiled by TL2cgen."""
    import tl2cgen
    import treelite

    with tempfile.TemporaryDirectory() as folder:
        model, path = treelite.frontend.from_lightgbm(lightgbm_model.booster_), Path(folder, "m.so")
        tl2cgen.export_lib(model, "gcc", path, params={"parallel_comp": 4, "quantize": 1})
        predictor = tl2cgen.Predictor(path, nthread=threads)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(rows))


def tree_races(n_rows, classes):
    from sklearn import tree

    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    (X, y), (rows, _) = generated(min(n_rows, 100_000), classes=classes), generated(n_rows, seed=1)
    for depth in (8, None):
        ours = getattr(kigi, name)(max_depth=depth, ccp_alpha=0, n_jobs=THREADS).fit(X, y)
        peer = getattr(tree, name)(max_depth=depth, random_state=0).fit(X, y)
        methods = ("predict", "predict_proba") if classes else ("predict",)
        for dtype, method in itertools.product(("float32", "float64"), methods):
            table = rows.astype(dtype)
            yield f"depth {depth}, {dtype}, {method}", table, ours, {"scikit-learn": peer}, method


def booster_races(leaves):
    (X, y), (rows, _) = generated(100_000), generated(200_000, seed=1)
    ours, light, xgb = boosters(X, y, leaves)
    peers = {"LightGBM": light, "XGBoost": xgb, "YDF": ydf_booster(X, y, rows, leaves)}
    tl2cgen = compiled(light, THREADS)
    peers["TL2cgen"] = lambda: tl2cgen(rows)
    yield "200,000 rows", rows, ours, peers, "predict_proba"
    peers = {"LightGBM": light, "XGBoost": xgb}
    yield "1,000 rows", rows[:1000], ours, peers, "predict_proba"
    yield "float64", rows.astype(float), ours, peers, "predict_proba"
    yield "pandas", pd.DataFrame(rows), ours, peers, "predict_proba"
    converted = kigi.convert(light).set_params(n_jobs=THREADS)
    yield "converted", rows, converted, {"LightGBM": light}, "predict_proba"


def flight_races():
    """The peers take only pandas categories. kigi is also timed on text, which it must encode."""
    import polars as pl

    text, delay = flights()
    text = text.mask(np.random.default_rng(0).random(text.shape) < 0.05)
    coded = text.astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    ours, light, xgb = boosters(coded, (delay > 15).astype(int), 31)
    ydf = ydf_booster(text[::10], (delay > 15).astype(int)[::10], text, 31)
    codes = as_codes(text).replace({name: {-1: np.nan} for name in ("carrier", "origin", "dest")})
    tl2cgen, matrix = compiled(light, THREADS), np.ascontiguousarray(codes, float)
    peers = {"LightGBM": light, "XGBoost": xgb, "YDF": ydf, "TL2cgen": lambda: tl2cgen(matrix)}
    yield "pandas categories", coded, ours, peers, "predict_proba"
    peers = {"XGBoost": lambda: xgb.predict_proba(coded)}
    yield "pandas text", text, ours, peers, "predict_proba"
    yield "Polars text", pl.from_pandas(text), ours, peers, "predict_proba"
    converted = kigi.convert(light).set_params(n_jobs=THREADS)
    yield "converted", coded, converted, {"LightGBM": light}, "predict_proba"


def sparse_races():
    """Twenty columns of 500 labels, one-hot."""
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.3, (100_000, 20)) % 500 + 500 * np.arange(20)
    starts = np.arange(0, codes.size + 1, 20)
    X = sparse.csr_matrix((np.ones(codes.size, np.float32), codes.ravel(), starts))
    y = (X @ rng.normal(size=X.shape[1]) + rng.logistic(size=len(codes)) > 0).astype(int)
    ours, light, xgb = boosters(X, y, 31)
    yield "100,000 × 10,000", X, ours, {"LightGBM": light, "XGBoost": xgb}, "predict_proba"


def forest_races(n_rows, classes, n_trees=50):
    """Unpruned trees."""
    import sklearn.ensemble
    import sklearnex.ensemble

    name = "RandomForestClassifier" if classes else "RandomForestRegressor"
    (X, y), (rows, _) = generated(n_rows, classes=classes), generated(50_000, seed=1)
    settings = {
        "n_estimators": n_trees,
        "max_features": "sqrt",
        "n_jobs": THREADS,
        "random_state": 0,
    }
    libraries = {"scikit-learn": sklearn.ensemble, "intelex": sklearnex.ensemble}
    peers = {key: getattr(home, name)(**settings).fit(X, y) for key, home in libraries.items()}
    unpruned = {"max_depth": -1, "min_examples": 1, "compute_oob_performances": False}
    if n_rows < 500_000:  # YDF refuses to predict with trees that large.
        peers["YDF"] = ydf_predictor(
            "RandomForestLearner",
            X,
            y,
            rows,
            num_trees=n_trees,
            num_candidate_attributes=5,
            **unpruned,
        )
    ours = getattr(kigi, name)(**settings).fit(X, y)
    for method in ("predict", "predict_proba") if classes else ("predict",):
        yield method, rows, ours, peers, method


def one_row_races():
    X, y = generated(100_000)
    ours, light, _ = boosters(X, y, 31)
    tl2cgen, row = compiled(light, 1), X[:1]
    peers = {"TL2cgen": lambda: tl2cgen(row), "LightGBM": lambda: light.predict(row)}
    yield "array", X[0], ours, peers, "predict_one"
    yield "list", X[0].tolist(), ours, peers, "predict_one"
    by_name = dict(zip(named(X), X[0].tolist(), strict=True))
    yield "dict", by_name, ours, peers, "predict_one"
    yield "dict, probabilities", by_name, ours, peers, "predict_proba_one"


def run_races(races, *args):
    """A peer is an estimator, called as kigi is, or a call that is ready to run."""
    for label, X, ours, peers, method in races(*args):

        def call(model, X=X, method=method):
            return model if callable(model) else lambda: getattr(model, method)(X)

        race(label, call(ours), {name: call(peer) for name, peer in peers.items()})


for n_rows, (target, classes) in itertools.product(10 ** np.arange(3, 7), TARGETS.items()):
    case(f"predict/tree/{n_rows}/{target}", tree_races, n_rows, classes)(run_races)
for n_rows, (target, classes) in itertools.product((10_000, 50_000), TARGETS.items()):
    case(f"predict/forest/{n_rows}/{target}", forest_races, n_rows, classes)(run_races)
case("predict/forest/500000/classes", forest_races, 500_000, 2, 8)(run_races)
for leaves in (31, 255):
    case(f"predict/booster/{leaves}", booster_races, leaves)(run_races)
case("predict/flights", flight_races)(run_races)
case("predict/sparse", sparse_races)(run_races)
case("predict/one", one_row_races)(run_races)
