"""A compressed model, beside the one that was grown."""

import sqlite3
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from boosted import AS_GROWN, same_model, table
from command_line import run
from scipy import sparse
from shapley import by_definition
from sklearn.metrics import log_loss

import kigi
from kigi.learn.distributed.communicator import LOCAL

Regressor, Classifier = kigi.GradientBoostingRegressor, kigi.GradientBoostingClassifier
PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def frame(n_rows, seed=0):
    X, y = table(n_rows, 4, seed)
    X, rng = pd.DataFrame(X, columns=list("abcd")), np.random.default_rng(seed + 100)
    X["shop"] = rng.choice(["north", "south", "east", "west", None], n_rows)
    return X, y + (X["shop"] == "east").to_numpy() * X["c"].to_numpy()


@cache
def pair(kind):
    """The default, and the same before it was compressed."""
    X, y = frame(1200)
    make = Regressor if kind == "quantity" else Classifier
    return [make(**more).fit(X, target(kind, y)) for more in ({}, AS_GROWN)]


def target(kind, y):
    return y if kind == "quantity" else np.digitize(y, [0] if kind == "two" else [-1, 1])


def loss(model, kind):
    X, y = frame(20_000, seed=1)
    if kind == "quantity":
        return np.sqrt(np.mean((model.predict(X) - y) ** 2))
    return log_loss(target(kind, y), model.predict_proba(X))


def leaves(model):
    return sum(tree.n_leaves for tree in model.model_.trees)


@pytest.mark.parametrize("kind", ["quantity", "two", "three"])
def test_the_default_is_far_smaller_and_nearly_as_good(kind):
    light, grown = pair(kind)
    assert leaves(light) < leaves(grown) / 2
    assert light.model_.grown_leaves == leaves(grown)
    assert grown.model_.grown_leaves is None
    assert loss(light, kind) < 1.015 * loss(grown, kind)
    np.testing.assert_allclose(light.feature_importances_, grown.feature_importances_, atol=0.01)


def test_totals_and_intervals_stay():
    (light, grown), (X, y) = pair("quantity"), frame(1200)
    assert light.predict(X).sum() == pytest.approx(grown.predict(X).sum(), rel=1e-9)
    X, y = frame(5000, seed=1)
    low, high = light.predict_interval(X, 0.9)
    assert 0.87 < np.mean((low <= y) & (y <= high)) < 0.94


def test_it_is_saved_staged_and_counted_like_any_model(tmp_path):
    (light, grown), X = pair("three"), frame(50, seed=1)[0]
    for name, model in {"light": light, "grown": grown}.items():
        model.save(tmp_path / name)
    assert (tmp_path / "light").stat().st_size < (tmp_path / "grown").stat().st_size / 3
    assert kigi.load(tmp_path / "light").model_.grown_leaves == leaves(grown)
    stages = list(kigi.load(tmp_path / "light").staged_predict_proba(X))
    assert len(stages) == light.n_estimators_
    assert np.array_equal(stages[-1], light.predict_proba(X))
    for tree in light.model_.trees:
        left = tree.left[tree.inner]
        assert np.array_equal(tree.rows[tree.inner], tree.rows[left] + tree.rows[left + 1])


def test_the_trace_tells_of_the_grown_trees_and_then_of_their_compression():
    (light, grown), (X, y) = pair("quantity"), frame(1200)
    told, before = str(light.trace(X, y)), str(grown.trace(X, y))
    assert f"compressed from {leaves(grown):,} leaves to {leaves(light):,}" in told
    assert told.splitlines()[:-4] == before.splitlines()[: len(told.splitlines()) - 4]
    assert "compressed" not in before
    for name in ("feature", "threshold", "rows", "value", "scale"):
        assert np.array_equal(*(getattr(own.model_.trees[0], name) for own in (light, grown)))


@pytest.mark.kernels
@pytest.mark.parametrize("budget", [2, 3, 7, 150])
@pytest.mark.parametrize("kind", ["quantity", "three"])
def test_the_budget_is_never_exceeded(kind, budget, tmp_path):
    X, y = frame(400)
    make = Regressor if kind == "quantity" else Classifier
    model = make(20, max_total_leaves=budget).fit(X, target(kind, y))
    assert 0.8 * budget - 6 < leaves(model) <= budget
    model.save(tmp_path / "model")
    assert np.array_equal(
        list(kigi.load(tmp_path / "model").staged_predict(X))[-1], model.predict(X)
    )


def test_a_budget_is_better_spent_than_on_the_first_rounds():
    X, y = frame(3000)
    whole, first_rounds = Regressor(100).fit(X, y), Regressor(10).fit(X, y)
    model = Regressor(100, max_total_leaves=leaves(first_rounds)).fit(X, y)
    assert loss(model, "quantity") < 1.03 * loss(whole, "quantity") < loss(first_rounds, "quantity")


def test_a_model_within_its_budget_is_left_alone():
    X, y = frame(400)
    grown = Regressor(20).fit(X, y)
    assert same_model(grown, Regressor(20, max_total_leaves=leaves(grown)).fit(X, y))


def test_a_warm_start_keeps_to_the_budget():
    X, y = frame(600)
    model = Regressor(3, max_total_leaves=100, warm_start=True).fit(X, y)
    at_once = Regressor(40, max_total_leaves=100).fit(X, y)
    assert leaves(model.set_params(n_estimators=40).fit(X, y)) <= 100
    assert loss(model, "quantity") < 1.05 * loss(at_once, "quantity")


def test_shap_values_follow_their_definition():
    X, y = table(500, 4)
    model = Regressor(30, max_total_leaves=60).fit(X, y)
    wanted, _ = by_definition(model.model_, X[0])
    np.testing.assert_allclose(model.explain(X[:1]).values[0], wanted[:, 0], atol=1e-12)


@pytest.mark.parametrize("rounds", [40, "auto"])
def test_a_monotone_column_stays_so(rounds):
    X, y = table(1500, 4)
    model = Regressor(rounds, monotonic_cst=[1, -1, 1, 0], max_total_leaves=400).fit(X, y)
    assert model.model_.grown_leaves
    for column, direction in enumerate([1, -1, 1]):
        rows = X[:100].repeat(60, axis=0)
        rows[:, column] = np.tile(np.linspace(-3, 3, 60), 100)
        assert (np.diff(model.predict(rows).reshape(100, 60)) * direction >= -1e-12).all()


@pytest.mark.parametrize(("make", "kind"), [(Regressor, "quantity"), (Classifier, "three")])
def test_threads_and_sparseness_change_nothing(make, kind):
    X, y = table(9000, 6, blanks=0)
    X[:, 4], y = 0, target(kind, y)
    fitted = [
        make(20, max_total_leaves=200, n_jobs=n_jobs).fit(own, y)
        for own, n_jobs in [(X, 1), (X, 3), (sparse.csr_array(X), 2)]
    ]
    assert same_model(fitted[0], fitted[1])
    assert same_model(fitted[0], fitted[2])


def test_weights_say_where_the_leaves_go():
    X, _ = table(2000, 4, blanks=0)
    y, is_heavy = np.sin(3 * X[:, 0]), X[:, 0] > 0
    model = Regressor(60, max_total_leaves=25).fit(X, y, np.where(is_heavy, 100, 1))
    errors = np.square(model.predict(X) - y)
    assert errors[is_heavy].mean() < errors[~is_heavy].mean() / 4


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_the_unit_of_the_target_does_not_matter(unit):
    X, y = table(500, 4)
    usual, scaled = (Regressor(30, max_total_leaves=100).fit(X, y * own) for own in (1, unit))
    assert scaled.score(X, y * unit) == pytest.approx(usual.score(X, y), abs=0.01)


def test_trees_of_very_many_leaves():
    X, y = table(3000, 4)
    model = Regressor(8, learning_rate=0.5, max_leaf_nodes=600, min_samples_leaf=1)
    new = table(3000, 4, seed=1)
    grown = model.fit(X, y).score(*new)
    assert model.set_params(max_total_leaves=300).fit(X, y).score(*new) > grown - 0.02
    assert leaves(model) <= 300


def test_several_targets_in_their_own_units():
    X, y = table(2000, 4, blanks=0)
    both = np.column_stack([y, 1e6 * np.abs(X[:, 1])])
    model = Regressor(80, max_total_leaves=300).fit(X, both)
    assert leaves(model) <= 300
    assert (np.square(model.predict(X) - both).mean(axis=0) < [0.25, 0.02] * both.var(axis=0)).all()


def test_the_penguins_give_a_short_query_that_answers_alike():
    rows = pd.read_csv(PENGUINS)
    y = rows.pop("species")
    model, connection = Classifier().fit(rows, y), sqlite3.connect(":memory:")
    rows.to_sql("data", connection)
    query = model.export("sql")
    assert len(query) < 300_000
    assert [row[0] for row in connection.execute(query)] == model.predict(rows).tolist()
    connection.close()


def test_a_rare_row_that_matters_is_not_lost_with_a_sample(monkeypatch):
    """Of a large table, only a sample is imitated."""
    monkeypatch.setattr("kigi.learn.compression.fit._MOST_ROWS", 200)
    X, y = table(3000, 4, blanks=0)
    X[:, 3], is_rare = 0, ~LOCAL.sample_mask(3000, 200 / 3000) & (np.arange(3000) < 30)
    X[is_rare, 3], y[is_rare] = 1, y[is_rare] + 8
    model = Regressor(linear_start=False).fit(X, y)
    assert np.mean(y[is_rare] - model.predict(X[is_rare])) < 2


def test_the_command_takes_the_budget(tmp_path):
    path = tmp_path / "model.kigi"
    done = run(
        "fit", PENGUINS, "--target", "sex", "--model", "boost", "--leaves", 80, "--out", path
    )
    assert done.status == 0
    assert 50 < leaves(kigi.load(path)) <= 80
