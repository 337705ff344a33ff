"""SHAP values against the definition, against LightGBM, and at depths that break others."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from random_models import random_model, random_rows, random_schema
from scipy import sparse
from shapley import by_definition

import kigi
from kigi.explain.shap.values import shap_values
from kigi.kernels.shap import layout
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table


def assert_adds_up(explanation, raw):
    total = explanation.values.sum(axis=1) + explanation.base_values
    assert_allclose(total, raw, rtol=0, atol=1e-11 * np.abs(raw).max(), strict=True)


@given(
    seed=st.integers(0, 1000),
    trees=st.integers(0, 3),
    leaves=st.integers(1, 14),
    shape=st.sampled_from([(1, 1), (3, 1), (3, 2), (3, 3)]),
    flags=st.fixed_dictionaries({name: st.booleans() for name in ("linear", "blends", "deep")}),
    empty=st.sampled_from([0, 0.4]),
)
def test_equal_to_the_definition(seed, trees, leaves, shape, flags, empty):
    rng = np.random.default_rng(seed)
    model = random_model(rng, random_schema(), trees, leaves, *shape, empty=empty, **flags)
    rows = random_rows(rng, model, 19)
    shap, base = shap_values(model, Table(model.schema, rows))
    for row in (0, 18):
        expected, expected_base = by_definition(model, rows[row])
        assert_allclose(shap[row], expected, atol=1e-12)
        assert_allclose(base, expected_base, atol=1e-12)


def test_a_many_way_split_is_one_column():
    rng = np.random.default_rng(0)
    X = {"sky": rng.choice(list("abcde"), 200), "x": rng.normal(size=200).round()}
    y = (X["sky"] > "b") * X["x"] + (X["sky"] == "a") * 5
    tree = kigi.DecisionTreeRegressor(categorical_split="each", ccp_alpha=0).fit(X, y)
    assert tree.model_.trees[0].chained.any()
    rows = {"sky": ["a", "d", "new", None], "x": [1.0, None, -1.0, 0.0]}
    for found, row in zip(tree.explain(rows).values, tree._encode(rows).values, strict=True):
        assert_allclose(found, by_definition(tree.model_, row)[0][:, 0], atol=1e-12)


@pytest.mark.kernels
def test_long_lists_of_labels_for_one_row_and_for_many():
    rng = np.random.default_rng(0)
    X = {"shop": [f"s{code}" for code in rng.integers(60, size=900)], "x": rng.normal(size=900)}
    y = np.unique(X["shop"], return_inverse=True)[1] % 4 * (X["x"] + 2)
    tree = kigi.DecisionTreeRegressor(max_depth=4, ccp_alpha=0).fit(X, y)
    assert len(tree.model_.trees[0].labels(0)) > 8
    rows = {"shop": ["s1", "s2", "new", None] * 9, "x": [1.0, None, -1.0, 0.0] * 9}
    table, together = tree._encode(rows), tree.explain(rows).values
    for i, row in enumerate(table.values[:4]):
        assert_allclose(together[i], by_definition(tree.model_, row)[0][:, 0], atol=1e-12)
        assert_array_equal(shap_values(tree.model_, table.take([i]))[0][0, :, 0], together[i])


def test_classes_that_a_branch_lacks_and_columns_that_no_tree_splits():
    X = np.random.default_rng(0).normal(size=(80, 5)) * [0, 1, 0, 1, 1]
    y = np.digitize(X[:, 1] + X[:, 3] * X[:, 4], np.linspace(-2, 2, 9))
    forest = kigi.RandomForestClassifier(2).fit(X, y)
    for found, row in zip(forest.explain(X[:3]).values, X, strict=False):
        assert_allclose(found, by_definition(forest.model_, row)[0], atol=1e-12)
    model = weakref.ref(forest.model_)
    forest.fit(X, y == 4)
    assert_adds_up(forest.explain(X), forest.predict_raw(X))
    assert model() is None  # Its layout did not keep it alive.


def test_equal_to_lightgbm():
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 12))
    peer = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1)
    peer.fit(X, X[:, 0] * X[:, 1] + np.abs(X).sum(axis=1))
    explanation = kigi.convert(peer).explain(X[:50])
    expected = peer.predict(X[:50], pred_contrib=True)
    assert_allclose(np.c_[explanation.values, explanation.base_values], expected, atol=1e-10)


def test_the_same_bits_in_any_batch_with_any_threads(monkeypatch):
    monkeypatch.setattr(layout, "_WORK_AT_ONCE", 1 << 14)  # Several groups of trees.
    rng = np.random.default_rng(0)
    model = random_model(rng, random_schema(), 12, 30, 3, linear=True, blends=True)
    rows = random_rows(rng, model, 300, np.float32)
    whole, base = shap_values(model, Table(model.schema, rows))
    assert_allclose(whole.sum(axis=1) + base, raw_scores(model, Table(model.schema, rows)))
    assert_array_equal(shap_values(model, Table(model.schema, rows.copy("F")), 7)[0], whole)
    assert_array_equal(shap_values(model, Table(model.schema, rows[37:38]))[0], whole[37:38])


def test_adds_up_on_sparse_data_at_depth_140():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((600, 200)) < 0.008).astype(float))
    tree = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, rng.integers(2, size=600))
    assert tree.get_depth() >= 140
    explanation = tree.explain(X[:100])
    assert_adds_up(explanation, tree.predict_raw(X[:100]))
    assert_array_equal(explanation.values, tree.explain(X[:100].toarray()).values)


def test_adds_up_at_depth_1500():
    X = np.arange(1501.0)[:, None]
    tree = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, np.arange(1501) % 2)
    assert tree.get_depth() == 1500
    assert_adds_up(tree.explain(X), tree.predict_raw(X))


def test_few_points_are_enough_for_1500_columns_on_one_path(monkeypatch):
    X, y = np.eye(1501)[:, :1500], np.random.default_rng(0).permutation(1501)
    tree = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(X, y)
    assert tree.get_depth() == 1500
    explanation = tree.explain(X[-3:])
    assert_adds_up(explanation, tree.predict_raw(X[-3:]))
    monkeypatch.setattr(layout, "points_for", lambda columns: (columns + 1) // 2)
    assert_allclose(explanation.values, tree.explain(X[-3:]).values, atol=1e-7)


def test_too_many_values_are_refused_at_once():
    rng, schema = np.random.default_rng(0), random_schema(10_000, ())
    table = Table(schema, sparse.csr_array((100_000, 10_000)))
    with pytest.raises(ValueError, match="at most 50,000 rows"):
        shap_values(random_model(rng, schema, 1, 3), table)
