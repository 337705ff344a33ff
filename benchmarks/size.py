"""How light the default booster is beside CatBoost's, on tables that its size was not tuned on."""

import sqlite3
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import kigi
from benchmarks.support.harness import THREADS, case, fastest
from benchmarks.support.tasks import FURTHER_TASKS, TASKS, Task

ROWS = 50_000
NAMES = "Caravan", "cells", "OJ", "GrinnellHouses", "attrition", "GSOEP9402", "Wage", "Sacramento"
TABLES = [
    *(task for task in TASKS + FURTHER_TASKS if task.name.split("/")[1] in NAMES),
    Task("modeldata/deliveries", "time_to_delivery", "plain"),
    Task("mosaicData/SaratogaHouses", "price", "plain"),
]
AS_GROWN = 10**9
PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def booster(task, **settings):
    kind = kigi.GradientBoostingRegressor if task.is_regression else kigi.GradientBoostingClassifier
    return kind(n_jobs=THREADS, **settings)


def file_size(save):
    with tempfile.TemporaryDirectory() as folder:
        save(path := str(Path(folder, "model")))
        return Path(path).stat().st_size


def print_ratios(titles, ratios_of):
    print(f"  {'':16}", *(f"{title:>12}" for title in titles))
    rows = []
    for task in TABLES:
        rows.append(ratios_of(task))
        print(f"  {task.name.split('/')[1]:16}", *(f"{x:12.3f}" for x in rows[-1]), flush=True)
    print(f"  {'geometric mean':16}", *(f"{x:12.3f}" for x in np.exp(np.log(rows).mean(axis=0))))


def beside_catboost(task):
    """Text goes to both as pandas categories, which CatBoost reads fastest."""
    import catboost

    X, y = task.load()
    train, test = task.splits(y)[0]
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    kind = catboost.CatBoostRegressor if task.is_regression else catboost.CatBoostClassifier
    peer = kind(cat_features=text, thread_count=THREADS, verbose=0, allow_writing_files=False)
    X = X.fillna(dict.fromkeys(text, "(blank)")).astype(dict.fromkeys(text, "category"))
    ours, rows = booster(task).fit(X.iloc[train], y[train]), np.resize(test, ROWS)
    peer.fit(X.iloc[train], y[train])
    method = "predict" if task.is_regression else "predict_proba"
    calls = [
        partial(getattr(peer, method), X.iloc[rows], thread_count=THREADS),
        partial(getattr(ours, method), X.iloc[rows]),
    ]
    calls[1]()
    theirs, own = (fastest(call, 0.2)[0] for call in calls)
    return theirs / own, file_size(ours.save) / file_size(peer.save_model)


def beside_grown(task):
    X, y = task.load()
    models = [booster(task, max_total_leaves=budget) for budget in (AS_GROWN, None, 2000)]
    runs = [fastest(partial(task.loss, model, X, y), 1e-9) for model in models]
    (seconds, light_seconds, _), (grown, light, small) = zip(*runs, strict=True)
    leaves = models[1].model_.trees.n_leaves / models[0].model_.trees.n_leaves
    return leaves, light_seconds / seconds, light / grown, small / light


@case("size/catboost")
def catboost_ratios():
    print_ratios(["times faster", "file"], beside_catboost)


@case("size/loss")
def loss_ratios():
    """Against the default before compression, and for 2,000 leaves against the default."""
    beside_grown(TABLES[2])  # So that compiling is left out.
    print_ratios(["leaves", "fit time", "loss", "loss at 2000"], beside_grown)


@case("size/sql")
def penguins_query():
    import duckdb

    data = pd.read_csv(PENGUINS)
    model = kigi.GradientBoostingClassifier().fit(data.drop(columns="species"), data["species"])
    connections = {"sqlite": sqlite3.connect(":memory:"), "duckdb": duckdb.connect()}
    data.to_sql("data", connections["sqlite"])
    connections["duckdb"].from_df(data).create("data")
    for dialect, connection in connections.items():
        query = model.export("sql", dialect=dialect)
        seconds, _ = fastest(lambda c=connection, q=query: c.execute(q).fetchall(), 1e-9)
        print(f"  {dialect}: {len(query) / 1000:,.0f} kB, {seconds:.2f} s")


@case("size/labels")
def many_labels():
    """The time to predict with 10,000 labels, over that with 1,000."""
    import polars as pl

    def seconds(model, n_labels, n_rows=200_000):
        rng = np.random.default_rng(0)
        codes, (a, b, noise) = rng.integers(n_labels, size=n_rows), rng.normal(size=(3, n_rows))
        X = pd.DataFrame({"label": [f"id{code}" for code in codes], "a": a, "b": b})
        model.set_params(n_jobs=THREADS).fit(X, rng.normal(size=n_labels)[codes] + a * b + noise)
        frames = X, X.astype({"label": "category"}), pl.from_pandas(X)
        model.predict(X)
        return np.array([fastest(partial(model.predict, own), 0.2)[0] for own in frames])

    for model in (
        kigi.DecisionTreeRegressor(),
        kigi.RandomForestRegressor(20),
        kigi.GradientBoostingRegressor(100),
        kigi.GradientBoostingRegressor(),
    ):
        text, coded, polars = seconds(model, 10_000) / seconds(model, 1000)
        print(f"  {model}: pandas {text:.1f}, its categories {coded:.1f}, Polars {polars:.1f}")
