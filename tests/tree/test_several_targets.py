"""Trees and forests whose leaves hold a value for each of several targets."""

import io
import pickle
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import sklearn.ensemble
import sklearn.tree
from command_line import run
from several_outputs import houses
from sklearn.metrics import r2_score

import kigi
from kigi.errors import InputError, OutlierWarning

pytestmark = pytest.mark.kernels
X, Y = houses()


def numbers(n_rows, n_targets, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5)).astype(np.float32)
    X[:, 0] = X[:, 0].round()
    Y = np.sin(X @ random.normal(size=(5, n_targets))) + random.normal(0, 0.3, (n_rows, n_targets))
    return X, Y * random.uniform(0.5, 3, n_targets)


@pytest.mark.parametrize("n_targets", [2, 3, 4, 9])
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 5},
        {"min_samples_leaf": 7},
        {"max_leaf_nodes": 20},
        {"min_impurity_decrease": 0.01},
        {"ccp_alpha": 0.012},
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns(n_targets, settings):
    (X, Y), settings = numbers(400, n_targets), {"ccp_alpha": 0} | settings
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X)) if n_targets % 2 else None
    X[:: 3 * n_targets, 1] = np.nan
    ours = kigi.DecisionTreeRegressor(**settings).fit(X, Y, weights)
    theirs = sklearn.tree.DecisionTreeRegressor(**settings).fit(X, Y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), 1e-9, 1e-12)
    assert ours.model_.trees[0].impurity[0] == pytest.approx(theirs.tree_.impurity[0])


def test_scaling_is_scikit_learns_tree_on_standardized_targets():
    X, Y = numbers(300, 3)
    Y = Y * [1e9, 1, 1e-9]
    theirs = sklearn.tree.DecisionTreeRegressor(max_depth=4).fit(X, Y / Y.std(axis=0))
    for ours in (
        kigi.DecisionTreeRegressor(max_depth=4, ccp_alpha=0, scale_targets=True),
        kigi.RandomForestRegressor(3, max_depth=4, bootstrap=False),
    ):
        np.testing.assert_allclose(ours.fit(X, Y).predict(X), theirs.predict(X) * Y.std(axis=0))


def test_by_default_no_target_drowns_another():
    tree = kigi.DecisionTreeRegressor().fit(X, Y)
    new_X, new_Y = houses(seed=1)
    assert r2_score(new_Y, tree.predict(new_X), multioutput="raw_values").min() > 0.5
    assert tree.get_n_leaves() < 100
    rescaled = kigi.DecisionTreeRegressor().fit(X, Y.to_numpy() * [2.0**-60, 1, 2.0**60])
    np.testing.assert_allclose(rescaled.predict(X) * [2.0**60, 1, 2.0**-60], tree.predict(X))
    plain = kigi.DecisionTreeRegressor(scale_targets=False).fit(X, Y)
    assert r2_score(new_Y[:, 1], plain.predict(new_X)[:, 1]) < 0.3


@pytest.mark.parametrize("split", ["subset", "each"])
def test_copies_of_one_target_give_its_own_tree(split):
    """With pruning, shrinkage, categories and the cross-fitting of many of them."""
    random = np.random.default_rng(0)
    shop, x = random.integers(40, size=900), random.normal(size=900)
    table = {"shop": shop.astype(str), "noise": random.integers(300, size=900).astype(str), "x": x}
    y = random.normal(size=40)[shop] + x + random.normal(size=900)
    one, two = (
        kigi.DecisionTreeRegressor(categorical_split=split).fit(table, own)
        for own in (y, np.c_[y, -3 * y])
    )
    assert one.shrinkage_ == two.shrinkage_ > 0
    np.testing.assert_allclose(two.predict(table), one.predict(table)[:, np.newaxis] * [1, -3])


@pytest.mark.parametrize("n_targets", [2, 5])
def test_the_best_set_of_categories_is_found(n_targets):
    random = np.random.default_rng(n_targets)
    codes = random.integers(7, size=200)
    Y = (random.normal(size=(7, n_targets))[codes] + random.normal(size=(200, n_targets))) * 1e-9

    def error(left):
        return sum(len(own) * own.var(axis=0).sum() for own in (Y[left], Y[~left]))

    best = min(error(np.isin(codes, own)) for n in (1, 2, 3) for own in combinations(range(7), n))
    table = {"label": codes.astype(str)}
    stump = kigi.DecisionTreeRegressor(max_depth=1, ccp_alpha=0).fit(table, Y)
    assert np.square(stump.predict(table) - Y).sum() == pytest.approx(best, rel=1e-9, abs=0)


def test_repeated_rows_are_merged_only_if_all_targets_agree():
    random = np.random.default_rng(0)
    X = random.integers(4, size=(6000, 2))
    Y = np.c_[X[:, 0], X[:, 1] + random.integers(2, size=6000)]
    ours = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(X, Y).predict(X)
    np.testing.assert_allclose(ours, sklearn.tree.DecisionTreeRegressor().fit(X, Y).predict(X))


@pytest.mark.parametrize("max_features", [1.0, 2])
def test_a_forest_does_as_well_as_scikit_learns(max_features):
    X, Y = numbers(900, 3)
    settings = {"n_estimators": 40, "max_features": max_features, "oob_score": True}
    ours = kigi.RandomForestRegressor(**settings, scale_targets=False).fit(X[:600], Y[:600])
    theirs = sklearn.ensemble.RandomForestRegressor(**settings, random_state=0).fit(
        X[:600], Y[:600]
    )
    assert ours.score(X[600:], Y[600:]) == pytest.approx(theirs.score(X[600:], Y[600:]), abs=0.03)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    assert ours.oob_score_ == pytest.approx(r2_score(Y[:600], ours.oob_prediction_))


def test_segments_have_each_targets_own_interval(tmp_path):
    kigi.DecisionTreeRegressor(max_depth=1, ccp_alpha=0).fit(X, Y).save(tmp_path / "m.kigi")
    tree = pickle.loads(pickle.dumps(kigi.load(tmp_path / "m.kigi")))
    is_left = tree.apply(X) == 1
    found = tree.segments()
    for y in Y:
        alone = kigi.DecisionTreeRegressor(ccp_alpha=0).fit({"side": is_left}, y).segments()
        own = found.filter(target=y.name)
        np.testing.assert_allclose(own["estimate", "lower"], alone["estimate", "lower"])


def test_rules_and_the_trace_of_a_worked_example():
    """The variances are 5 and 2,500. Each half keeps 1 of the first and none of the second."""
    X, Y = {"x": [1, 2, 3, 4]}, pl.DataFrame({"a": [0, 2, 4, 6], "b": [100, 100, 200, 200]})
    tree = kigi.DecisionTreeRegressor(max_depth=1).fit(X, Y)
    assert "x <= 2.5 → a: 1, b: 100  [2 rows]" in tree.rules()
    assert tree.path({"x": 4}).endswith("Prediction: a: 5, b: 200")
    assert ">b: 200<" in tree.plot().svg
    trace = tree.trace(X, Y[:, ::-1])
    assert [node.impurity for node in trace.nodes] == pytest.approx([1, 0.1, 0.1])
    assert trace.nodes[0].winner.gain == pytest.approx(0.9)
    assert "(1/2.23607² + 0/50²) / 2" in str(trace)


def test_bad_targets_are_named():
    typo = Y.with_columns(Y["renewed"].clone().scatter(7, 5000.0))
    with pytest.warns(OutlierWarning):
        assert kigi.DecisionTreeRegressor().fit(X, typo).outlier_rows_ == [7]
    with pytest.raises(InputError, match=r"'renewed' is blank \(NaN\) at row 7"):
        kigi.RandomForestRegressor().fit(
            X, typo.with_columns(pl.col("renewed").replace(5000, None))
        )
    with pytest.raises(InputError, match="'absolute_error' takes one target"):
        kigi.DecisionTreeRegressor(criterion="absolute_error").fit(X, Y)
    constant = Y.with_columns(renewed=0.1)
    assert (kigi.DecisionTreeRegressor().fit(X, constant).predict(X)[:, 2] == 0.1).all()


def test_a_feature_that_only_the_last_target_needs_is_derived():
    days = np.datetime64("2024-01-01") + np.arange(len(X))
    y = Y.with_columns(renewed=Y["renewed"] + np.is_busday(days))
    tree = kigi.DecisionTreeRegressor().fit(X.with_columns(day=days), y)
    assert "weekday of day" in tree.rules()


def test_the_command(tmp_path):
    data, model, page = (tmp_path / name for name in ("a.csv", "m.kigi", "r.html"))
    X.hstack(Y).with_columns(Y["rent"].clone().scatter([3, 4], None)).write_csv(data)
    targets = [flag for name in Y.columns for flag in ("--target", name)]
    status, out, err = run("fit", data, *targets, "--out", model, "--report", page)
    assert status == 0
    assert "2 rows in which 'rent' is blank" in err
    assert all(name in out.partition("Held-out errors")[2] for name in Y.columns)
    assert page.read_text("utf-8").count('class="target"') == 3
    written = pl.read_csv(io.StringIO(run("predict", model, data).out))
    np.testing.assert_allclose(written[:, -3:], kigi.load(model).predict(X), 1e-9)
    assert "its standard deviation" in run("trace", model, data).out
    assert run("show", model, "--segments").out.count("Conditions") == 3
    assert run("show", model, "--segments", "--out", tmp_path / "s.xlsx").status == 0
    assert "'ward' is taken as classes" in run("fit", data, "-t", "rent", "-t", "ward").err


def test_targets_may_be_a_dict_of_columns_as_the_table_may():
    columns, first = Y.to_dict(as_series=False), Y.columns[0]
    tree, expected = (kigi.DecisionTreeRegressor(max_depth=3).fit(X, y) for y in (columns, Y))
    assert tree.rules() == expected.rules()
    assert tree.score(X, dict(reversed(columns.items()))) == expected.score(X, Y)
    assert tree.evaluate(X, columns).metrics == expected.evaluate(X, Y).metrics
    assert str(tree.report(X, columns)) == str(expected.report(X, Y))
    assert tree.fit(X, {first: columns[first]}).predict(X).shape == (len(X),)
    with pytest.raises(InputError, match="MultiOutputClassifier"):
        kigi.DecisionTreeClassifier().fit(X, columns)
