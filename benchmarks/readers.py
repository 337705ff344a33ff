"""Everything that reads a fitted model, on the tables of `shapes.py`, beside its fastest peer.

Each library reads a model of its own, of equal size. kigi's has the text as labels and the peers'
have it as codes. A line gives each table's ratio, or kigi's milliseconds where there is no peer.
"""

import gc
import os
import pickle
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import sklearn.ensemble
import sklearn.tree

import kigi
from benchmarks.shapes import SHAPES
from benchmarks.support.harness import THREADS, case, fastest
from benchmarks.support.tasks import as_codes

MODELS = ("tree", "forest", "booster")
INPUTS = ("NumPy", "pandas", "Polars")
LEAVES, TREES, ROUNDS, ROWS = 200, 10, 20, 10_000
UNPRUNED = {"n_estimators": 50, "max_features": "sqrt"}
BUDGET = 0.02  # Seconds of repeats for one figure.


@cache
def table(shape):
    task = SHAPES[shape]
    frame, y = task.load()
    rng = np.random.default_rng(0)
    if shape == "mostly-blank":
        frame = frame.mask(rng.random(frame.shape) < 0.7)
    rows = rng.permutation(len(y))[:ROWS]
    frame = frame.iloc[rows].reset_index(drop=True)
    inputs = [np.array(as_codes(frame), float), frame, pl.from_pandas(frame)]
    kind = "Regressor" if task.is_regression else "Classifier"
    return SimpleNamespace(X=dict(zip(INPUTS, inputs, strict=True)), y=y[rows], kind=kind)


@cache
def ours(shape, model, given="pandas"):
    data = table(shape)
    name, settings = {
        "tree": ("DecisionTree", {"max_leaf_nodes": LEAVES, "ccp_alpha": 0}),
        "forest": ("RandomForest", {"max_leaf_nodes": LEAVES, "n_estimators": TREES}),
        "unpruned forest": ("RandomForest", UNPRUNED),
        "booster": ("GradientBoosting", {"n_estimators": ROUNDS}),
    }[model]
    return getattr(kigi, name + data.kind)(n_jobs=THREADS, **settings).fit(data.X[given], data.y)


@cache
def theirs(shape, model):
    import lightgbm
    import xgboost

    data, forest = table(shape), {"n_jobs": THREADS, "random_state": 0}
    booster = {"n_estimators": ROUNDS, "learning_rate": 0.1, "n_jobs": THREADS}
    by_leaf = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    library, name, settings = {
        "tree": (sklearn.tree, "DecisionTree", {"max_leaf_nodes": LEAVES, "random_state": 0}),
        "forest": (
            sklearn.ensemble,
            "RandomForest",
            {"max_leaf_nodes": LEAVES, "n_estimators": TREES, **forest},
        ),
        "unpruned forest": (
            sklearn.ensemble,
            "RandomForest",
            UNPRUNED | forest,
        ),
        "booster": (lightgbm, "LGBM", {"verbose": -1, **booster}),
        "XGBoost": (xgboost, "XGB", booster | by_leaf),
    }[model]
    y = data.y if data.kind == "Regressor" else np.unique(data.y, return_inverse=True)[1]
    return getattr(library, name + data.kind)(**settings).fit(data.X["NumPy"], y)


def line(label, contest, *arguments):
    """`contest(shape, *arguments)` gives kigi's call, and then its peers'."""
    cells, times = [], []
    for shape in SHAPES:
        own, *peers = contest(shape, *arguments)
        gc.freeze()  # Or a collection would go through every library's objects.
        times.append(fastest(own, BUDGET)[0])
        if peers:
            cells.append(min(fastest(peer, BUDGET)[0] for peer in peers) / times[-1])
    figures = "".join(f"{figure:7.1f}" for figure in cells or np.multiply(times, 1e3))
    note = f"x, in {min(times) * 1e3:.2f} to {max(times) * 1e3:.2f} ms" if cells else " ms"
    print(f"  {label:<30}{figures}{note}", flush=True)


def reader(name, *variants, models=MODELS):
    """Register a contest, to be run for each model and each variant."""

    def run(contest):
        print(" " * 32 + "".join(f"{shape.split('-')[-1][:6]:>7}" for shape in SHAPES))
        for model in models:
            for variant in variants or [()]:
                for call in contest("small", model, *variant):
                    call()  # Compiles and imports.
                line(", ".join(map(str, (model, *variant))), contest, model, *variant)

    def register(contest):
        case(f"readers/{name}", contest)(run)
        return contest

    return register


def first_tree(shape, model):
    return getattr(theirs(shape, model), "estimators_", [theirs(shape, model)])[0]


@reader("rules")
def rules(shape, model):
    if model == "booster":
        own, booster = ours(shape, model), theirs(shape, "XGBoost").get_booster()
        first_round = range(own.model_.n_outputs)
        return lambda: list(map(own.rules, first_round)), lambda: booster[:1].get_dump("", True)
    text = partial(sklearn.tree.export_text, max_depth=LEAVES, show_weights=True)
    return ours(shape, model).rules, partial(text, first_tree(shape, model))


@reader("path")
def path(shape, model):
    return [partial(ours(shape, model).path, table(shape).X["Polars"].row(0, named=True))]


@reader("plot")
def plot(shape, model):
    import graphviz
    import lightgbm

    def dot():
        if model == "booster":
            return lightgbm.create_tree_digraph(theirs(shape, model)).pipe("svg")
        source = sklearn.tree.export_graphviz(first_tree(shape, model), filled=True)
        return graphviz.Source(source).pipe("svg")

    return ours(shape, model).plot, dot


def taking_turns(shape, model):
    """Slow readers get one kind of input a table and model, so that each table meets all three."""
    given = INPUTS[(list(SHAPES).index(shape) + MODELS.index(model)) % len(INPUTS)]
    return ours(shape, model, given), table(shape).X[given], table(shape).y


@reader("trace")
def trace(shape, model):
    estimator, X, y = taking_turns(shape, model)
    return [lambda: str(estimator.trace(X, y))]


@reader("report")
def report(shape, model):
    estimator, X, y = taking_turns(shape, model)
    return [lambda: str(estimator.report(X, y))]


@cache
def explainers(shape, model):
    import shap
    import xgboost

    if model != "booster":
        explainer = shap.TreeExplainer(theirs(shape, model))
        return [partial(explainer.shap_values, check_additivity=False)]
    booster = theirs(shape, "XGBoost").get_booster()
    return [
        partial(theirs(shape, model).booster_.predict, pred_contrib=True, num_threads=THREADS),
        lambda X: booster.predict(xgboost.DMatrix(X, nthread=THREADS), pred_contribs=True),
    ]


@reader("explain", *((rows, given) for rows in (1, 100) for given in INPUTS), (1000, "pandas"))
def explain(shape, model, rows, given):
    """Against either frame, the peers' time includes turning the pandas one into codes."""
    X, frame = (table(shape).X[name][:rows] for name in (given, "pandas"))

    def run(peer):
        return peer(X if given == "NumPy" else np.array(as_codes(frame), float))

    peers = [partial(run, peer) for peer in explainers(shape, model)]
    return partial(ours(shape, model, given).explain, X), *peers


@reader("export", ("python",), ("javascript",), ("c",), ("sql",), ("onnx",))
def export(shape, model, target):
    import m2cgen
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    own, source = partial(ours(shape, model).export, target), theirs(shape, model)
    if (
        target == "onnx" and model == "booster"
    ):  # skl2onnx does not import beside scikit-learn 1.10.
        types = [("X", FloatTensorType([None, source.n_features_in_]))]
        return own, lambda: onnxmltools.convert_lightgbm(source, "", types).SerializeToString()
    if target in ("sql", "onnx"):
        return [own]
    sys.setrecursionlimit(100_000)  # m2cgen recurses.
    return own, partial(getattr(m2cgen, f"export_to_{target}"), source)


@reader("convert", models=("forest", "unpruned forest", "booster", "XGBoost"))
def convert(shape, model):
    import treelite

    source = theirs(shape, model)
    peer = {
        "booster": lambda: treelite.frontend.from_lightgbm(source.booster_),
        "XGBoost": lambda: treelite.frontend.from_xgboost(source.get_booster()),
    }.get(model, partial(treelite.sklearn.import_model, source))
    return partial(kigi.convert, source), peer


@cache
def folder():
    return tempfile.TemporaryDirectory()


@reader("save", models=(*MODELS, "unpruned forest"))
def save(shape, model):
    own, other = (Path(folder().name, name) for name in ("ours", "theirs"))
    source = theirs(shape, model)

    def dump():
        with other.open("wb") as file:
            if model == "booster":
                source.booster_.save_model(other)
            else:
                pickle.dump(source, file, pickle.HIGHEST_PROTOCOL)
            file.flush()
            os.fsync(file.fileno())  # As kigi does.

    return partial(ours(shape, model).save, own), dump


@reader("load", models=(*MODELS, "unpruned forest"))
def load(shape, model):
    import lightgbm

    own, other = (Path(folder().name, name) for name in ("ours", "theirs"))
    for write in save(shape, model):
        write()

    def undump():
        with other.open("rb") as file:
            return pickle.load(file)

    peer = partial(lightgbm.Booster, model_file=other) if model == "booster" else undump
    return partial(kigi.load, own), peer
