"""Every split is the best that the textbook's search over every split finds."""

import numpy as np
import pytest
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st

import kigi
from kigi.kernels.exact.presort import presort
from kigi.learn.cart.rows import rows_of
from kigi.model.tree import ARRAY_TYPES
from kigi.textbook import cart

pytestmark = pytest.mark.kernels
CRITERIA = ["gini", "entropy", "squared_error", "absolute_error"]


def make(criterion, module=kigi, **settings):
    kind = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    extra = {"ccp_alpha": 0, "random_state": 0, **settings}
    return getattr(module, f"DecisionTree{kind}")(criterion=criterion, **extra)


def rows_by_node(tree, leaves):
    rows, parent = [[] for _ in range(len(tree))], tree.parent
    for row, node in enumerate(leaves):
        while node >= 0:
            rows[node].append(row)
            node = parent[node]
    return [np.array(r) for r in rows]


@settings(max_examples=120)
@given(
    seed=st.integers(0, 10**6),
    criterion=st.sampled_from(CRITERIA),
    n_classes=st.sampled_from([2, 4]),
    weighted=st.booleans(),
    blanks=st.booleans(),
    least=st.sampled_from([1, 1, 3]),
    is_tied=st.booleans(),
)
def test_each_split_is_the_best(seed, criterion, n_classes, weighted, blanks, least, is_tied):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 400 if is_tied else 40))  # Long runs of one value are pooled.
    X = np.c_[rng.normal(size=n), rng.integers(0, 4, n), rng.integers(0, 5, n)]
    X[:, 0] = X[:, 0] > 0 if is_tied else X[:, 0]
    X[rng.random(X.shape) < 0.2 * blanks] = np.nan
    is_class = criterion in ("gini", "entropy")
    y = rng.integers(0, n_classes, n) if is_class else rng.normal(size=n).round(1)
    w = rng.choice([0.1, 1, 2.5], n) if weighted else np.ones(n)
    # Ordering labels is exact only without a least leaf size, and not for absolute error.
    categories = [2] if least == 1 and criterion != "absolute_error" else []
    model = make(criterion, min_samples_leaf=least, categorical_features=categories).fit(X, y, w)
    tree = model.model_.trees[0]
    for node, rows in enumerate(rows_by_node(tree, model.apply(X))):
        here = cart.cost(y[rows], w[rows], criterion)
        assert tree.rows[node] == len(rows) >= min(least, n)
        assert tree.weight[node] * tree.impurity[node] == pytest.approx(here, abs=1e-9)
        gains = [
            (cart.gain(split.goes_left(X[rows]), y[rows], w[rows], criterion), split.column)
            for split in cart.every_split(X[rows], categories, least)
        ]
        if tree.feature[node] < 0:
            assert not gains or len(set(y[rows])) == 1
            continue
        best = max(gains)[0]
        assert tree.gain[node] == pytest.approx(best, abs=1e-9)
        assert tree.feature[node] == min(column for gain, column in gains if gain > best - 1e-11)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_same_tree_as_the_textbook(criterion):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(80, 3)).round(1), rng.uniform(0.5, 2, 80)
    y = X[:, 0] * X[:, 1] + rng.normal(size=80) / 2
    y = np.digitize(y, [-0.5, 0.5]) if criterion in ("gini", "entropy") else y
    X[rng.random(X.shape) < 0.1] = np.nan
    model = make(criterion, min_samples_leaf=5).fit(X, y, w)
    twin = cart.grow(X, y, w, criterion, min_rows=5)
    assert model.get_n_leaves() > 8
    assert model.predict(X) == pytest.approx([twin.predict(row) for row in X])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4, "min_samples_leaf": 30},
        {"max_leaf_nodes": 12},
        {"min_samples_split": 0.2, "min_samples_leaf": 0.02},
        {"min_impurity_decrease": 0.008},
        {"ccp_alpha": 0.008},
    ],
    ids=str,
)
def test_same_partition_as_scikit_learn(criterion, limits):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1200, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=1200) / 2
    y = np.digitize(y, [-0.5, 0.5]) if criterion in ("gini", "entropy") else y
    weights = rng.uniform(0.5, 2, 1200)  # Unequal weights leave no ties.
    ours = make(criterion, **limits).fit(X, y, weights)
    theirs = make(criterion, sklearn.tree, **limits).fit(X, y, weights)
    pairs = set(zip(ours.apply(X), theirs.apply(X), strict=True))
    assert len(pairs) == ours.get_n_leaves() == theirs.get_n_leaves() > 3
    assert ours.get_depth() == theirs.get_depth()
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    if "min_samples_leaf" in limits:  # Otherwise two columns can cut off the same single row.
        np.testing.assert_allclose(
            ours.feature_importances_, theirs.feature_importances_, atol=1e-9
        )


def test_pruning_path_is_scikit_learns():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(500, 4)).astype(np.float32)
    y = np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(size=500)
    ours, theirs = (
        make("squared_error", module).cost_complexity_pruning_path(X, y)
        for module in (kigi, sklearn.tree)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-12)
    for alpha, n_leaves in list(zip(ours.ccp_alphas, ours.n_leaves, strict=True))[::40]:
        assert make("squared_error", ccp_alpha=alpha).fit(X, y).get_n_leaves() == n_leaves


@pytest.mark.parametrize("criterion", CRITERIA)
def test_cross_validation_equals_refitting_each_fold(criterion):
    rng = np.random.default_rng(3)
    X = np.c_[rng.normal(size=(150, 2)), rng.integers(0, 4, 150)]
    y = X[:, 0] + (X[:, 2] == 1) + rng.normal(size=150) / 2
    is_class = criterion in ("gini", "entropy")
    y, w = np.digitize(y, [0, 1]) if is_class else y, rng.uniform(0.5, 2, 150)
    folds = [(np.flatnonzero(np.arange(150) % 3 != k), np.arange(k, 150, 3)) for k in range(3)]
    common = {"categorical_features": [2], "min_samples_leaf": 4}
    model = make(criterion, ccp_alpha="cv", cv=folds, **common).fit(X, y, w)
    losses = np.empty(150)
    for train, test in folds:
        refit = make(criterion, ccp_alpha=model.ccp_alpha_, shrinkage=model.shrinkage_, **common)
        refit.fit(X[train], y[train], w[train])
        if is_class:
            losses[test] = ((refit.predict_proba(X[test]) - np.eye(3)[y[test]]) ** 2).sum(axis=1)
        else:
            power = 2 if criterion == "squared_error" else 1
            losses[test] = abs(refit.predict(X[test]) - y[test]) ** power
    curve, mean = model.model_.curve, np.average(losses, weights=w)
    assert curve.size[curve.chosen] == model.get_n_leaves() > 1
    assert curve.held_out[curve.chosen] == pytest.approx(mean)
    error = np.sqrt(np.average((losses - mean) ** 2, weights=w) / 150)
    assert curve.standard_error[curve.chosen] == pytest.approx(error)
    best = curve.held_out.argmin()
    lowest, gain = curve.held_out[best], curve.held_out[0] - curve.held_out[best]
    margin = max(curve.standard_error[best] / 2, 0.05 * min(lowest, gain))
    good_enough = curve.held_out <= lowest + margin
    assert curve.size[good_enough].min() == model.get_n_leaves()


@pytest.mark.parametrize("criterion", CRITERIA)
def test_threads_and_tripled_weights_change_nothing(criterion):
    rng = np.random.default_rng(4)
    X = np.c_[rng.normal(size=(20_000, 5)).round(2), rng.integers(0, 40, 20_000)]
    y = X[:, 0] + X[:, 5] % 3 + rng.normal(size=20_000)
    y = np.digitize(y, [0, 1]) if criterion in ("gini", "entropy") else y
    X[rng.random(X.shape) < 0.05] = np.nan
    one, *others = (
        make(criterion, n_jobs=n_jobs, categorical_features=[5], max_depth=7).fit(X, y, weight)
        for n_jobs, weight in ((1, None), (3, None), (2, 3))
    )
    for other in others:
        np.testing.assert_array_equal(one.apply(X), other.apply(X))


def repeating_table(criterion):
    """6,000 rows, of which about a quarter are distinct."""
    rng = np.random.default_rng(6)
    X = rng.integers(0, [3, 9, 4], (6000, 3)) * [1.0, -0.5, 1]
    y = (X[:, 0] * X[:, 1] + X[:, 2] % 2 + rng.normal(size=6000)).round()
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, np.digitize(y, [-2, 0]) if criterion in ("gini", "entropy") else y


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "limits", [{}, {"ccp_alpha": "cv"}, {"min_samples_leaf": 40, "min_samples_split": 150}], ids=str
)
@pytest.mark.parametrize("weighted", [False, True])
def test_merging_identical_rows_changes_nothing(criterion, limits, weighted, monkeypatch):
    X, y = repeating_table(criterion)
    w = np.random.default_rng(7).integers(1, 4, len(y)) if weighted else None
    model = make(criterion, categorical_features=[2], **limits)
    assert rows_of(model._training_set(X, y, w, None), criterion).table.n_rows < 3000
    merged = model.fit(X, y, w).model_.trees[0]
    root = model.trace(X, y, sample_weight=w).nodes[0].candidates[0]
    monkeypatch.setattr("kigi.learn.cart.rows._LEAST_ROWS_TO_MERGE", 10**9)
    plain = model.fit(X, y, w).model_.trees[0]
    for name in ARRAY_TYPES:
        np.testing.assert_allclose(getattr(merged, name), getattr(plain, name), atol=1e-9)
    assert root.weights == pytest.approx(plain.weight[1:3] / plain.weight[0])


def test_columns_are_ranked_as_a_stable_sort_ranks_them():
    rng = np.random.default_rng(8)
    few = rng.integers(-3, 4, 2000) * 1.0
    X = np.c_[
        few, few * 0, few + 0.5, few * 0.1, few * 83, few * 500, few + 2.0**53, few * 1e-300,
        np.where(few > 2, np.inf, few), few * np.nan, np.where(few > 2, 1e-20, few), few + 1e300,
    ]  # fmt: skip
    X = np.c_[X, np.where(rng.random(X.shape) < 0.8, np.nan, X)]
    cells = presort(X.__getitem__, X.shape, 1)
    for column, own in zip(X.T, cells, strict=False):
        order, ranks = np.argsort(column, kind="stable"), np.unique(column, return_inverse=True)[1]
        expected = np.where(np.isnan(column), 2**31 - 1, ranks)[order] << 32 | order
        np.testing.assert_array_equal(own, expected)


@pytest.mark.parametrize("n_rows", [20, 3000])
def test_values_that_differ_only_in_their_last_bits_are_ordered(n_rows):
    steps = np.random.default_rng(5).permutation(n_rows)
    X = (1 + steps * 2.0**-52)[:, None] * [1, -1]
    for column in (0, 1):
        model = make("gini").fit(X[:, [column]], steps > 7)
        assert model.get_n_leaves() == 2
        assert model.score(X[:, [column]], steps > 7) == 1
