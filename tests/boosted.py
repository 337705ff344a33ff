"""Tables for the boosting tests, and a comparison of models."""

import numpy as np

from kigi.model.tree import ARRAY_TYPES

AS_GROWN = {"max_total_leaves": 10**9}  # A budget that spares the default its compression.


def table(n_rows, n_columns=10, seed=0, blanks=0.1):
    """Continuous columns with blanks and zeros, one of few values, and a noisy quantity."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    X[:, 2] = np.round(X[:, 2])
    X[:, 3] *= rng.random(n_rows) < 0.3
    y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + rng.standard_normal(n_rows) / 2
    X[:, :2][rng.random((n_rows, 2)) < blanks] = np.nan
    return X, y


def fingerprint(trees):
    return b"".join(getattr(tree, name).tobytes() for tree in trees for name in ARRAY_TYPES)


def same_model(first, second):
    return fingerprint(first.model_.trees) == fingerprint(second.model_.trees)
