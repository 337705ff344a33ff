"""A generated table of customers, about an eighth of whom leave."""

import numpy as np
import polars as pl


def customers(n=3000, seed=0, classes=("stays", "leaves")):
    random = np.random.default_rng(seed)
    months, fee = random.integers(1, 72, n), random.gamma(9, 500, n).round()
    plan, calls = random.choice(["basic", "plus", "pro"], n), random.poisson(1.2, n)
    odds = -2.2 - 0.04 * (months - 20) + 0.6 * (calls - 1) + 0.8 * (plan == "basic")
    leaves = random.random(n) < 1 / (1 + np.exp(-odds - (fee - 4500) / 3000))
    columns = {"months": months, "fee": fee, "plan": plan, "calls": calls}
    X = pl.DataFrame({**columns, "noise": random.normal(50, 10, n)})
    return X, pl.Series("churn", np.array(classes)[1 * leaves])
