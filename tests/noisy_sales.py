"""A table whose noise differs from row to row."""

from functools import cache

import numpy as np
import polars as pl

import kigi


def sales(count, kind, seed):
    """One shop in five is four times as noisy, and Sundays twice."""
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=(2, count)), random.choice(list("abcde"), count)
    days = random.integers(700, size=count)
    noise = random.normal(size=count) * np.where(shop == "a", 4, 1) * np.where(days % 7, 1, 2)
    y = 2 * x[0] + np.sin(2 * x[1]) + 2 * (days % 7 == 0) + noise
    X = pl.DataFrame(
        {"x": x[0], "z": x[1], "shop": shop, "day": np.datetime64("2023-01-01") + days}
    )
    return X, np.exp(y / 5) if kind == "log" else y


@cache
def fitted_with_new_rows(kind):
    transform = "log" if kind == "log" else None
    model = kigi.GradientBoostingRegressor(target_transform=transform, n_jobs=1)
    return model.fit(*sales(6000, kind, 0)), *sales(20_000, kind, 1)
