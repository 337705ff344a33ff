"""Columns act together only where the constraint lets them, as predictions alone show."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

import kigi


def tangled(n_rows=600):
    """All columns act together, through products, a sum and the days between two dates."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (n_rows, 3)), columns=["a", "b", "c"])
    X["kind"] = rng.choice(["p", "q", "r"], n_rows)
    X["start"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, n_rows), "D")
    days = rng.integers(0, 20, n_rows)
    X["end"] = X["start"] + pd.to_timedelta(days, "D")
    score = X.a * X.b * X.c / 6 + (X.kind == "p") * (X.a - X.c) + days / 10
    y = np.exp(score / 2 + (X.start.dt.day_of_week > 4) + rng.normal(0, 0.1, n_rows))
    X.loc[::17, "b"] = np.nan
    return X, y


def acts_together(predict, X, columns):
    """Whether the mixed difference over these columns is anywhere other than 0."""
    rows, others = X[:100].reset_index(drop=True), X[100:200].reset_index(drop=True)
    total = 0
    for swaps in product((0, 1), repeat=len(columns)):
        swapped = {name: others[name] for name, swap in zip(columns, swaps, strict=True) if swap}
        total = total + (-1) ** sum(swaps) * predict(rows.assign(**swapped))
    return np.abs(total).max() > 1e-8


def acting_pairs(predict, X):
    return {pair for pair in combinations(X, 2) if acts_together(predict, X, pair)}


SETTINGS = {
    "default": {},
    "compressed": {"n_estimators": 60, "max_total_leaves": 800},
    "plain": {"n_estimators": 30},
    "lines and pairs": {"n_estimators": 30, "linear_start": True, "derive": ["calendar", "pairs"]},
}


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize(
    ("constraint", "sets"),
    [
        ("no_interactions", []),
        ([("a", "b"), ("a", "kind"), "no_interactions"], [("a", "b"), ("a", "kind")]),
        ([{0, 1, 2}, ["c", "kind"]], [("a", "b", "c"), ("c", "kind"), ("start", "end")]),
    ],
)
def test_only_the_pairs_in_a_set_act_together(constraint, sets, settings):
    X, y = tangled()
    model = kigi.GradientBoostingRegressor(interaction_cst=constraint, **settings).fit(X, y)
    allowed = {pair for own in sets for pair in combinations(own, 2)}
    assert allowed - {("c", "kind")} <= acting_pairs(model.predict, X) <= allowed


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_pairwise_lets_no_three_act_together(settings):
    X, y = tangled()
    model = kigi.GradientBoostingRegressor(interaction_cst="pairwise", **settings).fit(X, y)
    assert acts_together(model.predict, X, ("a", "c"))
    assert not any(acts_together(model.predict, X, own) for own in combinations(X, 3))


def test_a_log_target_is_additive_in_the_logarithm_even_with_its_correction():
    X, _ = tangled(2000)
    noise = np.random.default_rng(1).normal(size=len(X)) * (0.1 + (X.a > 2) * (X.c > 2))
    model = kigi.GradientBoostingRegressor(
        30, interaction_cst="no_interactions", target_transform="log"
    ).fit(X, np.exp(X.a + noise))
    assert len(model.model_.trees) > 30
    assert not acting_pairs(model.predict_raw, X)


def test_classes_obey_it_in_every_score():
    X, y = tangled()
    model = kigi.GradientBoostingClassifier(interaction_cst="no_interactions")
    assert not acting_pairs(model.fit(X, pd.qcut(y, 3, labels=False)).decision_function, X)


@pytest.mark.parametrize("constraint", ["pairwise", "no_interactions", [{0, 1}, {1, 2, 3}]])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_grows_the_trees_of_scikit_learn(constraint, form):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 12, (1000, 6)).astype(float)
    y = X[:, 0] * X[:, 2] + X[:, 1] * X[:, 3] * X[:, 0] / 9 + X[:, 4] * X[:, 5] + rng.random(1000)
    settings = {"interaction_cst": constraint, "max_leaf_nodes": 8}
    ours = kigi.GradientBoostingRegressor(15, **settings).fit(form(X), y)
    theirs = HistGradientBoostingRegressor(max_iter=15, **settings).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-4)


def test_the_trace_offers_a_node_only_the_columns_that_are_open_to_it():
    X, y = tangled()
    model = kigi.GradientBoostingRegressor(3, interaction_cst="no_interactions", derive=False)
    root, *below = model.fit(X, y).trace(X, y).nodes
    assert len(root.candidates) == X.shape[1]
    assert max(len(node.candidates) for node in below) == 1


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ("none", "'no_interactions'"),
        (-1, "whole number"),
        (["a", "b"], "not a set of columns"),
        ([("a", "knd")], "kind"),
        ([(0, 9)], "interaction_cst"),
    ],
)
def test_a_wrong_constraint_is_named(constraint, message):
    with pytest.raises(ValueError, match=message):
        kigi.GradientBoostingRegressor(interaction_cst=constraint).fit(*tangled(50))
