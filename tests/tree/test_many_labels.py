"""A column of many labels is used where it tells something, and costs nothing where it does not."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold, cross_val_score

import kigi
from kigi.learn.cart.rows import rows_of

pytestmark = pytest.mark.kernels

CLASSIFIERS = {
    "tree": kigi.DecisionTreeClassifier,
    "entropy": lambda: kigi.DecisionTreeClassifier(criterion="entropy"),
    "each": lambda: kigi.DecisionTreeClassifier(categorical_split="each"),
    "c45": kigi.C45Classifier,
    "forest": lambda: kigi.RandomForestClassifier(20),
}
REGRESSORS = {
    "squared": kigi.DecisionTreeRegressor,
    "absolute": lambda: kigi.DecisionTreeRegressor(criterion="absolute_error"),
    "regression forest": lambda: kigi.RandomForestRegressor(20),
}
LEARNERS = CLASSIFIERS | REGRESSORS


def customers(n_rows, n_customers, effect, seed=0):
    rng = np.random.default_rng(seed)
    customer, x = rng.integers(0, n_customers, n_rows), rng.normal(size=(n_rows, 4))
    y = effect * rng.normal(size=n_customers)[customer] + x[:, 0] + rng.normal(size=n_rows) / 2
    X = pd.DataFrame(x, columns=list("abcd")).assign(customer=[f"c{k}" for k in customer])
    return X, y


def gained_by_the_column(learner, X, y):
    y, half = y > 0 if learner in CLASSIFIERS else y, len(y) // 2
    scores = [
        LEARNERS[learner]().fit(table[:half], y[:half]).score(table[half:], y[half:])
        for table in (X, X.drop(columns="customer"))
    ]
    return scores[0] - scores[1]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("n_customers", "effect"), [(10_000, 1), (1_000, 0), (100, 0), (20, 0)])
def test_labels_that_teach_nothing_cost_nothing(learner, n_customers, effect):
    assert gained_by_the_column(learner, *customers(10_000, n_customers, effect)) > -0.01


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("n_customers", [47, 400])
def test_labels_that_repeat_and_matter_are_used(learner, n_customers):
    assert gained_by_the_column(learner, *customers(6_000, n_customers, 2)) > 0.1


@pytest.mark.parametrize("learner", ["forest", "regression forest"])
def test_a_forest_learns_from_labels_of_two_rows(learner):
    assert gained_by_the_column(learner, *customers(6_000, 1_500, 2)) > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_postcodes_beside_weak_columns_leave_the_tree_as_it_is(seed):
    X, y = customers(4_000, 1_500, 0, seed)
    y = y + X["b"] + X["c"] + np.random.default_rng(9).normal(size=len(y)) * 4 > 0
    with_them = kigi.DecisionTreeClassifier().fit(X, y)
    without = kigi.DecisionTreeClassifier().fit(X.drop(columns="customer"), y)
    assert without.get_n_leaves() > 2
    np.testing.assert_array_equal(with_them.predict_proba(X), without.predict_proba(X))


@pytest.mark.parametrize("learner", ["tree", "c45", "forest"])
@pytest.mark.parametrize("repeats", ["copies", "groups"])
def test_a_label_that_only_names_a_group_is_not_used(learner, repeats):
    X, y = customers(200, 200, 0)
    X, y = X.assign(customer=X.index.map("c{}".format)).loc[X.index.repeat(6)], y.repeat(6)
    groups = None
    if repeats == "groups":
        X, groups = X.assign(d=np.arange(len(X)) % 7), X["customer"]
    model = LEARNERS[learner]().fit(X, y > 0, groups=groups)
    used = {int(feature) for tree in model.model_.trees for feature in tree.feature}
    assert 0 in used
    assert 4 not in used


@pytest.mark.parametrize("learner", ["tree", "each", "c45"])
def test_rare_labels_go_together(learner):
    rng = np.random.default_rng(0)
    shop = ["north"] * 60 + ["south"] * 60 + [f"stall {k // 2}" for k in range(100)]
    y = rng.random(220) < np.repeat([0.95, 0.05, 0.3], [60, 60, 100])
    model = LEARNERS[learner]().set_params(**{} if learner == "c45" else {"shrinkage": 0})
    model.fit({"shop": shop}, y)
    shares = model.predict_proba({"shop": shop})[:, 1]
    assert len(set(shares[120:])) == 1
    assert shares[0] == pytest.approx(y[:60].mean())
    assert "stall" not in model.rules()


def naive_held_out_gain(labels, Y, weights, folds, sets):
    """Rare labels are pooled already. `sets` is None for a branch for each label."""

    def mean(rows):
        return np.average(Y[rows], axis=0, weights=weights[rows]) if rows.any() else overall

    overall, gain = np.average(Y, axis=0, weights=weights), 0.0
    for fold in set(folds):
        fitted, branch = folds != fold, labels.copy()
        for label in set(labels) if sets is not None else ():
            own = fitted & (labels == label)
            left, right = (np.square(mean(own) - mean(side)).sum() for side in (sets, ~sets))
            branch[labels == label] = own.sum() >= 2 and left < right
        for row in np.flatnonzero(~fitted):
            errors = Y[row] - overall, Y[row] - mean(fitted & (branch == branch[row]))
            gain += weights[row] * (np.square(errors[0]).sum() - np.square(errors[1]).sum())
    return gain / weights.sum()


@given(st.integers(0, 10_000), st.sampled_from([0, 2, 4]), st.sampled_from(["subset", "each"]))
def test_the_trace_shows_the_held_out_gain_that_a_naive_count_gives(seed, n_classes, split):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(0, 30, 120), rng.uniform(0.5, 2, 120)
    y = rng.normal(size=30)[codes] * rng.choice([0, 1, 3]) + rng.normal(size=120)
    Y, make = y[:, np.newaxis], kigi.DecisionTreeRegressor
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // 120
        Y, make = np.eye(n_classes)[y], kigi.DecisionTreeClassifier
    X = {"shop": [f"{code:02}" for code in codes], "x": rng.normal(size=120)}
    model = make(ccp_alpha=0, max_depth=1, categorical_split=split).fit(X, y, weights)
    root = model.trace(X, y, sample_weight=weights).nodes[0]
    (found,) = [candidate for candidate in root.candidates if candidate.feature == "shop"]
    folds = rows_of(model._training_set(X, y, weights, None), "gini").cross_fitting.fold
    codes = np.unique(codes, return_inverse=True)[1]
    sets = np.isin(codes, found.record.labels[0]) if split == "subset" else None
    pooled = np.where(np.bincount(codes)[codes] < 3, -1, codes)
    expected = min(naive_held_out_gain(pooled, Y, weights, folds, sets), found.gain)
    assert found.held_out_gain == pytest.approx(expected, abs=1e-8)
    best_number = max(c.gain for c in root.candidates if c.feature == "x")
    assert (model.model_.trees[0].feature[0] == 0) == (expected > best_number)


@pytest.mark.parametrize("learner", ["tree", "c45", "forest"])
def test_the_trace_says_why_the_higher_gain_lost(learner):
    X, y = customers(600, 100, 0)
    y = y + np.random.default_rng(1).normal(size=600) * 3 > 0
    model = LEARNERS[learner]()
    model = model.set_params(max_features=None) if learner == "forest" else model
    trace = model.fit(X, y).trace(X, y)
    winner, *rivals = trace.nodes[0].candidates
    (loser,) = [rival for rival in rivals if rival.feature == "customer"]
    assert loser.held_out_gain < 0 < winner.gain < loser.gain
    assert "rows that did not choose the split" in str(trace.node(0))
    assert f"{loser.held_out_gain:.4f}" in str(trace.node(0))


def voyage():
    """Passengers whose sex and class decide, beside tickets that one or two of them share."""
    rng = np.random.default_rng(0)
    female, deck = rng.random(900) < 0.35, rng.choice([1, 2, 3], 900, p=[0.25, 0.2, 0.55])
    chance = np.where(female, np.where(deck < 3, 0.95, 0.5), np.where(deck == 1, 0.35, 0.1))
    cabin = np.where(deck == 1, rng.integers(0, 150, 900).astype(str), "")
    X = pd.DataFrame({"Sex": np.where(female, "female", "male"), "Pclass": deck})
    X["Ticket"], X["Cabin"] = [f"T{k}" for k in rng.integers(0, 1500, 900)], "C" + cabin
    return X, rng.random(900) < chance


def titanic():
    if not os.environ.get("KIGI_FAULTS"):
        pytest.skip("KIGI_FAULTS does not name a folder that holds titanic.csv")
    X = pd.read_csv(Path(os.environ["KIGI_FAULTS"]) / "titanic.csv")
    return X, X.pop("Survived")


@pytest.mark.parametrize(("load", "least"), [(voyage, 0.77), (titanic, 0.8)])
def test_passengers_get_a_tree_for_a_slide(load, least):
    X, y = load()
    model = kigi.DecisionTreeClassifier().fit(X, y)
    tree = model.model_.trees[0]
    used = set(X.columns[tree.feature[tree.inner]])
    assert {"Sex", "Pclass"} <= used <= {"Sex", "Pclass", "Age", "Fare", "SibSp"}
    assert tree.n_leaves <= 8
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(model, X, y, cv=folds).mean() >= least
