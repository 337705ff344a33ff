"""Made-up search results, and NDCG worked out plainly."""

import numpy as np


def searches(n_groups, size, seed=0, width=8):
    """X, grades from 0 to 4, and groups. Some queries are kinder than others to all their rows."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), rng.integers(size // 2, size * 3 // 2 + 1, n_groups))
    X = rng.normal(size=(len(groups), width))
    X[:, 0] = rng.normal(size=n_groups)[groups]
    merit = X[:, 1] * (X[:, 0] > 0) + np.sin(2 * X[:, 2]) + 0.5 * X[:, 3] * X[:, 4] + X[:, 5] / 2
    merit += 0.7 * rng.normal(size=n_groups)[groups] + 0.7 * rng.normal(size=len(groups))
    return X, np.digitize(merit, [0.5, 1.5, 2.3, 3]), groups


def mean_ndcg(y, scores, groups, k=10):
    """Over the groups whose rows differ, by scikit-learn, which shares gains among tied rows."""
    from sklearn.metrics import ndcg_score

    rows = [groups == group for group in np.unique(groups)]
    return np.mean([ndcg_score([2.0 ** y[r] - 1], [scores[r]], k=k) for r in rows if np.ptp(y[r])])
