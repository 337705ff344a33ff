"""Made-up motor insurance."""

import numpy as np
import pandas as pd


def policies(n_rows, seed=0, rate=0.3):
    """X with its "years" insured, the number of claims, their total, and the true yearly rate."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({
        "age": rng.integers(18, 85, n_rows).astype(float),
        "power": rng.gamma(9, 10, n_rows).round(),
        "area": pd.Categorical(rng.choice(list("ABCDE"), n_rows)),
        "density": rng.lognormal(5, 1.5, n_rows).round(),
        "years": rng.uniform(0.02, 2, n_rows).round(3),
    })  # fmt: skip
    risk = np.exp(-(X["age"] - 18) / 12) + (X["power"] - 90) / 100 + 0.4 * (X["area"] == "A")
    rates = rate * np.exp(risk + 0.1 * (np.log1p(X["density"]) - 5)).to_numpy()
    counts = rng.poisson(rates * X["years"])
    return X, counts, rng.gamma(2 * counts, 500 + 5 * X["power"]), rates
