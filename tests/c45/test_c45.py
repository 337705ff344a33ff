"""C4.5 against the textbook's, and the promises that kigi adds to it."""

import numpy as np
import pytest

import kigi
from kigi.model.checks import check_model
from kigi.model.tree import ARRAY_TYPES
from kigi.textbook import c45, c45_pruning

IS_TEXT = [False, True, False, True, True]


def table(seed, n_rows, blanks):
    """Two numeric columns and three of labels, one of them with many."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, top, n_rows) for top in (12, 3, 30, 4, 9)]).astype(float)
    signal = (
        (X[:, 0] > 5) + (X[:, 1] == 1) * (X[:, 2] > 10) * 1 + (X[:, 4] % 3 == 0) * (X[:, 3] > 1)
    )
    y = np.where(rng.random(n_rows) < 0.25, rng.integers(0, 3, n_rows), signal % 3)
    X[rng.random(X.shape) < blanks] = np.nan
    return X, y


def fitted(X, y, weights=None, **parameters):
    return kigi.C45Classifier(categorical_features=IS_TEXT, **parameters).fit(X, y, weights)


def assert_same_tree(one, other):
    for name in ARRAY_TYPES:
        np.testing.assert_array_equal(*(getattr(e.model_.trees[0], name) for e in (one, other)))


def count_raisings(pruned, grown):
    """The places where a split has given way to one from below it."""
    if pruned.split is not grown.split:
        return int(pruned.split is not None)
    return sum(count_raisings(pruned.children[b], child) for b, child in grown.children.items())


@pytest.mark.parametrize("blanks", [0, 0.15])
@pytest.mark.parametrize("prune", [False, True])
def test_the_same_tree_as_the_textbook(blanks, prune):
    raisings = 0
    for seed in range(12):
        X, y = table(seed, 150, blanks)
        weights = (
            np.random.default_rng(seed).uniform(0.7, 2, 150) if seed % 3 == 0 else np.ones(150)
        )
        least, confidence = 1 + seed % 2, (0.25, 0.1, 0.4)[seed // 4]
        root = np.eye(3)[y] * weights[:, None]
        grown = c45_pruning.collapse(c45.grow(X, root, np.flatnonzero(IS_TEXT), least))
        twin = c45_pruning.prune(grown, X, root, confidence) if prune else grown
        tree = fitted(X, y, weights, min_samples_leaf=least, confidence=confidence, prune=prune)
        check_model(tree.model_)
        rows = np.vstack([X, table(seed + 100, 50, 0.1)[0]])
        np.testing.assert_allclose(
            tree.predict_proba(rows), [twin.predict_proba(r) for r in rows], atol=1e-9
        )
        assert tree.get_n_leaves() == len(c45_pruning.leaves(twin))
        raisings += count_raisings(twin, grown)
    assert bool(raisings) == prune


@pytest.mark.parametrize("blanks", [0, 0.1])
def test_threads_and_running_out_of_room_change_nothing(blanks, monkeypatch):
    X, y = table(0, 6000, blanks)
    alone = fitted(X, y, n_jobs=1)
    for name, value in {"_CELLS_PER_CALL": 2000, "_SPARE_CELLS": 0, "_MOST_TASKS": 3}.items():
        monkeypatch.setattr(f"kigi.kernels.c45.scheduler.{name}", value)
    monkeypatch.setattr("kigi.kernels.c45.prune._ROWS_PER_CALL", 50)
    assert_same_tree(alone, fitted(X, y, n_jobs=3))


@pytest.mark.parametrize("blanks", [0, 0.3])
def test_merging_identical_rows_changes_nothing(blanks, monkeypatch):
    X, y = table(0, 6000, blanks)
    X[:, [0, 2]] //= [6, 11]
    merged = fitted(X, y)
    trace = str(merged.trace(X, y))
    monkeypatch.setattr("kigi.learn.cart.rows._LEAST_ROWS_TO_MERGE", np.inf)
    whole = fitted(X, y)
    for name in ARRAY_TYPES:
        np.testing.assert_allclose(*(getattr(e.model_.trees[0], name) for e in (merged, whole)))
    assert len(whole.model_.trees[0]) > 20
    assert trace == str(whole.trace(X, y))


@pytest.mark.parametrize("scale", [1e-9, 0.1, 1e12])
def test_a_columns_scale_does_not_matter(scale):
    X, y = table(1, 500, 0.1)
    scaled = X * [scale, 1, scale, 1, 1]
    np.testing.assert_array_equal(fitted(scaled, y).apply(scaled), fitted(X, y).apply(X))


def test_whole_weights_are_repeated_rows():
    X, y = table(2, 300, 0.1)
    weights = np.random.default_rng(0).integers(1, 4, 300)
    repeated = fitted(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(fitted(X, y, weights).predict_proba(X), repeated.predict_proba(X))


def test_weights_that_add_up_to_one_still_grow_the_tree():
    X, y = table(3, 300, 0)
    shares = fitted(X, y, np.full(300, 1 / 300))
    np.testing.assert_allclose(shares.predict_proba(X), fitted(X, y).predict_proba(X))


def test_blanks_and_unseen_labels_are_shared_out():
    X = {"sky": ["sun"] * 6 + ["rain"] * 3 + ["snow"] * 3}
    tree = kigi.C45Classifier().fit(X, ["out"] * 6 + ["in"] * 3 + ["ski"] * 3)
    np.testing.assert_allclose(tree.predict_proba({"sky": [None, "fog"]}), [[0.25, 0.5, 0.25]] * 2)
    assert (tree.get_n_leaves(), tree.get_depth()) == (3, 1)


def test_the_threshold_is_a_value_from_the_table_unless_that_is_too_long_to_read():
    y = [0, 0, 0, 1, 1, 1]
    X = np.array([[1.1], [2.2], [3.3], [9.9], [10.1], [11.1]])
    assert "x0 <= 3.3 " in kigi.C45Classifier().fit(X, y).rules()
    assert "x0 <= 6.6 " in kigi.C45Classifier().fit(X.astype(np.float32), y).rules()


def test_a_very_deep_tree():
    x = np.arange(45_000.0)
    tree = kigi.C45Classifier().fit(x[:, None], x // 30 % 2)
    assert tree.get_depth() > 1400
    assert tree.score(x[:, None], x // 30 % 2) == 1


def test_a_split_of_thousands_of_labels_with_blanks():
    labels = np.arange(20_000) % 2000
    X = np.where(np.arange(20_000) % 101 == 0, np.nan, labels)[:, None]
    tree = kigi.C45Classifier(categorical_features=[0]).fit(X, labels % 3)
    assert (tree.get_n_leaves(), tree.get_depth()) == (2000, 1)
    assert tree.score(X, labels % 3) > 0.99


@pytest.mark.parametrize(
    ("name", "value"),
    [("confidence", 0), ("confidence", 0.6), ("min_samples_leaf", 0), ("prune", "yes")],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        kigi.C45Classifier(**{name: value}).fit([[0], [1]], [0, 1])


def test_rounding_in_huge_weights_keeps_no_useless_split():
    rng = np.random.default_rng(0)
    X, y = rng.integers(6, size=(3000, 3)), rng.random(3000) < 0.3
    weights = (rng.random(3000) + 0.1) * 1e13
    tree = kigi.C45Classifier(prune=False).fit(X, y, sample_weight=weights).model_.trees[0]
    left, answers = tree.left[tree.inner], tree.value.argmax(axis=1)
    twins = left[(tree.left[left] < 0) & (tree.left[left + 1] < 0)]
    assert len(twins)
    assert (answers[twins] != answers[twins + 1]).all()
