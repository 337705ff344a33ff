"""A forest that keeps only its leaves' classes acts as the one that keeps every node's shares."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import kigi
from kigi.learn.forest import fit
from kigi.model.checks import check_model
from kigi.model.sparse_forest import SparseForest

pytestmark = pytest.mark.kernels


def table(n_rows, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 5))
    y = (np.abs(X[:, 0] * 7 + X[:, 1] * 3) + rng.integers(3, size=n_rows)).astype(int) % n_classes
    X[::11, 0] = np.nan
    return X, y


@pytest.mark.parametrize(
    "settings", [{"oob_score": True}, {"class_weight": "balanced"}, {"max_depth": 3}]
)
def test_all_that_is_read_from_it_is_that_of_the_dense_forest(settings, monkeypatch, tmp_path):
    X, y = table(400, 12)
    kigi.RandomForestClassifier(12, **settings).fit(X, y).save(tmp_path / "forest.kigi")
    forest = pickle.loads(pickle.dumps(kigi.load(tmp_path / "forest.kigi")))
    assert isinstance(forest.model_.trees, SparseForest)
    assert "Node 0" in str(forest.trace(X, y).node(0))
    assert "<svg" in str(forest.report(X[:60], y[:60]))
    monkeypatch.setattr(fit, "_MOST_DENSE_CLASSES", 1000)
    dense = kigi.RandomForestClassifier(12, **settings).fit(X, y)
    for rows in (X, X[:1], sparse.csr_array(X)):
        assert np.array_equal(forest.predict_proba(rows), dense.predict_proba(rows))
    for tree, twin in zip(forest.model_.trees, dense.model_.trees, strict=True):
        assert tree.value == pytest.approx(twin.value, abs=1e-14)
        assert np.array_equal(tree.class_rows, twin.class_rows)
    assert getattr(forest, "oob_score_", None) == getattr(dense, "oob_score_", None)
    assert forest.explain(X[:5]).values == pytest.approx(dense.explain(X[:5]).values, abs=1e-14)
    assert forest.rules(tree=3) == dense.rules(tree=3)
    for target in ("python", "sql"):
        assert forest.export(target) == dense.export(target)


def test_memory_hardly_grows_with_the_classes():
    X, y = table(3000, 100)
    y = y * 4 + np.arange(3000) % 4
    kigi.RandomForestClassifier(6).fit(X[:300], y[:300]).predict(X)
    tracemalloc.start()
    forest = kigi.RandomForestClassifier(60, n_jobs=1).fit(X, y)
    forest.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < forest.model_.trees.nodes.sum() * len(forest.classes_) * 8 / 2


def test_a_booster_from_outside_may_not_have_such_leaves():
    model = kigi.RandomForestClassifier(2).fit(*table(100, 12)).model_
    with pytest.raises(ValueError, match="sparse leaves"):
        check_model(replace(model, link="softmax"))
