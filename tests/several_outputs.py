"""A table with three targets, and models of several outputs put together from plain boosters."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import kigi
from kigi.model.forest import Forest
from kigi.model.model import LinearTerm

LEVELS = (0.4, 0.5, 0.6)  # So close that they cross.


def houses(n_rows=300, seed=0):
    """The targets are in yen, days and shares."""
    random = np.random.default_rng(seed)
    area, age = random.uniform(20, 90, n_rows).round(1), random.integers(0, 40, n_rows) * 1.0
    ward, noise = random.choice(["north", "港", "west"], n_rows), random.normal(size=(3, n_rows))
    targets = {
        "rent": (2000 * area + 30_000 * (ward == "港") + 9000 * noise[0]).round(-2),
        "空室日数": (30 + age + 4 * noise[1]).round(),
        "renewed": (0.5 + 0.2 * (ward == "west") + 0.04 * noise[2]).round(3),
    }
    age[::17] = np.nan
    X = pl.DataFrame({"area": area, "age": age, "ward": ward}, nan_to_null=True)
    return X, pl.DataFrame(targets)


@cache
def parts(kind):
    X, Y = houses()
    settings = {"n_estimators": 6, "learning_rate": 0.5, "max_leaf_nodes": 5, "n_jobs": 1}
    if kind == "targets":
        return [kigi.GradientBoostingRegressor(**settings).fit(X, y) for y in Y]
    return [
        kigi.GradientBoostingRegressor(loss="quantile", quantile=level, **settings).fit(
            X, Y["rent"]
        )
        for level in LEVELS
    ]


def stacked(kind, linear=False):
    """Of "targets" or "quantiles", with one output a tree."""
    models = [own.model_ for own in parts(kind)]
    assert not any(model.linear or model.schema.features for model in models)
    rounds = zip(*(model.trees for model in models), strict=True)
    trees = Forest.of([replace(tree, output=k) for own in rounds for k, tree in enumerate(own)])
    names = {"target": None, "targets": tuple(model.target for model in models)}
    bounds = (np.array([own]) for own in (0, 20.0, 90.0, 50.0))
    model = replace(
        models[0],
        base=np.concatenate([model.base for model in models]),
        trees=trees,
        linear=LinearTerm(*bounds, np.array([[30.0, -0.1, 0.001]])) if linear else None,
        **(names if kind == "targets" else {"quantiles": LEVELS}),
    )
    return kigi.GradientBoostingRegressor()._adopt(model)
