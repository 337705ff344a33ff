"""A table with every kind of column, for additive models."""

from functools import cache

import numpy as np
import polars as pl

import kigi

ORDERS = {"size": ["S", "M", "L"]}


def shop(n_rows=900, seed=0):
    """Only price and city act together. Each store has too few rows to be judged alone."""
    rng = np.random.default_rng(seed)
    price, age = rng.uniform(1, 9, n_rows).round(2), rng.integers(18, 80, n_rows).astype(float)
    city, store, size = (rng.integers(0, count, n_rows) for count in (3, 45, 3))
    days, is_member = rng.integers(0, 200, n_rows), rng.random(n_rows) < 0.4
    y = 3 * np.sin(price) + age / 20 + size + store % 4 + 2 * is_member + 2 * (days % 7 > 4)
    y += 3 * (city == 0) * (price > 5) + rng.normal(0, 0.5, n_rows)
    y[::9], age[::9] = y[::9] + 3, np.nan
    X = pl.DataFrame({
        "price": price,
        "age": pl.Series(age, nan_to_null=True),
        "city": np.array(["東京", '=1+"x"', "007"])[city],
        "store": [f"s{own}" for own in store],
        "size": np.array(ORDERS["size"])[size],
        "member": is_member,
        "day": np.datetime64("2024-01-01") + days,
    })  # fmt: skip
    return X, y


def new_rows(n_rows=60):
    """With a missing value in every column, new labels, and values past those of training."""
    X, _ = shop(n_rows, seed=1)
    row = pl.int_range(n_rows)
    X = X.with_columns(
        pl.when(row % 7 == 3)
        .then(pl.lit("new"))
        .otherwise(pl.col("city", "store", "size"))
        .name.keep(),
        price=(pl.col("price") * 1.5 - 2).round(3),  # A sheet keeps only 15 digits.
    )
    return X.with_columns(
        pl.when(row % 11 != k).then(pl.col(name)) for k, name in enumerate(X.columns)
    )


@cache
def fitted(name):
    (X, y), pair = shop(), [("price", "city"), "no_interactions"]
    regressor, classifier = kigi.GradientBoostingRegressor, kigi.GradientBoostingClassifier
    estimator, y = {
        "amount": (regressor(interaction_cst="no_interactions"), y),
        "two classes": (
            classifier(interaction_cst=pair, max_bins=24),
            np.where(y > 8, "yes", "no"),
        ),
        "three classes": (classifier(interaction_cst=1), np.digitize(y, [7, 10])),
        "plain": (
            regressor(25, interaction_cst=[*pair, ("day", "size")], derive=["calendar", "labels"]),
            y,
        ),
        "counts": (
            regressor(loss="poisson", interaction_cst=0, max_bins=24),
            np.exp(y / 5).round(),
        ),
        "quantiles": (regressor(8, loss="quantile", quantile=[0.2, 0.8], interaction_cst=1), y),
    }[name]
    return estimator.set_params(category_order=ORDERS, n_jobs=1).fit(X, y)


MODELS = ["amount", "two classes", "three classes", "plain", "counts", "quantiles"]
