import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1

import kigi
from kigi.model.serving.predict import leaves_of

pytestmark = pytest.mark.kernels
CRITERIA = ["gini", "entropy", "squared_error", "absolute_error"]


def forest(criterion, n_trees=3, **settings):
    is_class = criterion in ("gini", "entropy")
    kind = kigi.RandomForestClassifier if is_class else kigi.RandomForestRegressor
    return kind(n_trees, criterion=criterion, categorical_features=[5], **settings)


def table(criterion, n_rows=1500, n_classes=3):
    """Continuous, tied, partly blank and categorical columns."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(n_rows, 4)), rng.integers(0, 6, (n_rows, 2))]
    y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 4] / 3 + X[:, 5] % 2 + rng.normal(size=n_rows) / 2
    X[rng.random(n_rows) < 0.05, 2] = np.nan
    return X, np.digitize(y, [1, 2][: n_classes - 1]) if criterion in ("gini", "entropy") else y


@pytest.mark.parametrize("least", [1, 7])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_leaf_holds_the_rows_that_reach_it(criterion, least):
    X, y = table(criterion)
    model = forest(criterion, bootstrap=False, max_features=2, min_samples_leaf=least).fit(X, y)
    for tree in model.model_.trees:
        reached = np.bincount(leaves_of(tree, model._encode(X)), minlength=len(tree))
        assert_array_equal(reached[tree.left < 0], tree.rows[tree.left < 0])
        assert tree.rows.min() >= least
    assert least > 1 or model.score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_buckets_are_exact_on_few_values(criterion, n_classes):
    X, y = table(criterion, n_classes=n_classes)
    X, weights = np.round(X * 2), np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings = {"max_depth": 1, "min_samples_leaf": 500}
    model = forest(criterion, 12, bootstrap=False, max_features=1, **settings).fit(X, y, weights)
    single = kigi.DecisionTreeRegressor if "error" in criterion else kigi.DecisionTreeClassifier
    for tree in model.model_.trees:
        column = tree.feature[0]
        exact = single(criterion=criterion, ccp_alpha=0, categorical_features=[column == 5])
        exact = exact.set_params(**settings).fit(X[:, [column]], y, weights).model_.trees[0]
        assert (tree.threshold[0], tree.missing[0]) == (exact.threshold[0], exact.missing[0])
        assert_allclose(tree.value, exact.value)


def test_one_tree_of_everything_is_cart():
    X, y = table("squared_error")
    one = forest("squared_error", 1, bootstrap=False, min_samples_leaf=20).fit(X, y)
    cart = kigi.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=20, categorical_features=[5])
    assert_allclose(one.predict(X), cart.fit(X, y).predict(X))


@pytest.mark.parametrize("least", [1, 30])
@pytest.mark.parametrize("max_features", [2, 1.0])
def test_repeated_rows_are_drawn_and_counted_one_by_one(max_features, least):
    X, y = table("gini", 4096)
    X = np.sign(X)
    model = forest("gini", max_features=max_features, min_samples_leaf=least, n_jobs=1).fit(X, y)
    data = model._training_set(X, y, None, None)
    draws = model._settings(*X.shape).draw(range(3), data)
    for tree, counts in zip(model.model_.trees, draws, strict=True):
        leaves, is_leaf = leaves_of(tree, data.table), tree.left < 0
        for weights, kept in [
            (counts > 0, tree.rows), (counts * (y == 1), tree.weight * tree.value[:, 1])
        ]:  # fmt: skip
            assert_allclose(np.bincount(leaves, weights, len(tree))[is_leaf], kept[is_leaf])
        assert tree.rows.min() >= least


@pytest.mark.parametrize("max_features", [2, 1.0])
@pytest.mark.parametrize("n_rows", [100, 1500])
def test_the_same_forest_for_any_threads_and_another_for_another_seed(n_rows, max_features):
    X, y = table("gini", n_rows)
    first, *same, other = (
        forest("gini", 8, max_features=max_features, n_jobs=n_jobs, random_state=seed)
        .fit(X, y)
        .predict_proba(X)
        for n_jobs, seed in ((1, 0), (2, 0), (7, 0), (1, 1))
    )
    assert all(np.array_equal(first, again) for again in same)
    assert not np.array_equal(first, other)


def test_rows_are_drawn_as_often_as_they_weigh():
    X, y = table("squared_error", 4)
    model = forest("squared_error")
    data = model._training_set(X, y, [1, 2, 3, 10], None)
    draws = model._settings(*X.shape).draw(range(5000), data)
    assert (draws.sum(axis=1) == 4).all()
    assert_allclose(draws.mean(axis=0), np.array([1, 2, 3, 10]) / 4, atol=0.04)


def test_columns_are_drawn_evenly():
    X, y = table("gini", 60)
    model = forest("gini", 600, max_features=1, max_depth=1).fit(X, y)
    drawn = np.bincount([tree.feature[0] for tree in model.model_.trees])
    assert len(drawn) == 6
    assert 70 < drawn.min() <= drawn.max() < 130


@pytest.mark.parametrize("max_features", [0.3, 1.0])
def test_as_accurate_as_scikit_learn_in_a_file_of_half_the_size(max_features, tmp_path):
    X, y = make_friedman1(6000, noise=1, random_state=0)
    ours, theirs = (
        library.RandomForestRegressor(40, max_features=max_features, oob_score=True, random_state=0)
        for library in (kigi, sklearn.ensemble)
    )
    scores = [model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) for model in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.02)
    ours.save(tmp_path / "forest")
    assert (tmp_path / "forest").stat().st_size < len(pickle.dumps(theirs)) / 2
    assert kigi.load(tmp_path / "forest").oob_score_ == ours.oob_score_


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_out_of_bag_rows_are_the_callers_and_were_never_seen(criterion):
    X, y = table(criterion, 200)
    model = forest(criterion, 1, oob_score=True).fit(X, y, np.arange(200) >= 10)
    unseen = ~np.isnan(model.oob_prediction_)
    assert not unseen[:10].any()
    assert_allclose(model.oob_prediction_[unseen], model.predict(X)[unseen])
    assert_array_equal(unseen[10:], ~np.isclose(model.predict(X), y)[10:])


@pytest.mark.parametrize("settings", [{}, {"max_features": 1.0}, {"max_leaf_nodes": 9}], ids=str)
def test_the_trace_tells_the_first_tree(settings):
    X, y = table("gini", 300)
    model = forest("gini", **settings).fit(X, y)
    tree, trace = model.model_.trees[0], model.trace(X, y)
    split = [node for node in trace.nodes if node.children]
    told = sorted((node.candidates[0].feature, round(node.candidates[0].gain, 9)) for node in split)
    gains = (tree.gain / tree.weight).round(9)
    assert told == sorted((f"x{tree.feature[node]}", gains[node]) for node in tree.inner)
    assert len(trace.nodes[0].candidates) == (6 if "max_features" in settings else 2)
    assert "first of the forest's 3 trees" in str(trace)


def test_out_of_bag_needs_a_bootstrap():
    with pytest.raises(ValueError, match="need bootstrap=True"):
        forest("gini", bootstrap=False, oob_score=True).fit(*table("gini", 20))
