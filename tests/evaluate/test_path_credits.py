"""The quick reasons of a long list, against a walk down each tree."""

import numpy as np
import pytest

import kigi
from kigi.explain.shap.paths import PathCredits
from kigi.explain.shap.phrases import Attributions

X = np.random.default_rng(0).normal(size=(300, 4))
Y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.5])


@pytest.mark.parametrize(
    "estimator", [kigi.RandomForestClassifier(3), kigi.GradientBoostingClassifier(4)]
)
def test_each_split_gets_the_change_along_the_path(estimator):
    model = estimator.fit(X, Y).model_
    expected = np.zeros((20, 4, 3))
    for row, cells in enumerate(X[:20]):
        for tree in model.trees:
            node, outputs = 0, slice(tree.output, tree.output + tree.value.shape[1])
            while (column := tree.feature[node]) >= 0:
                child = tree.left[node] + (cells[column] > tree.threshold[node])
                expected[row, column, outputs] += tree.scale * (
                    tree.value[child] - tree.value[node]
                )
                node = child
    assert PathCredits(model).of(X[:20]) == pytest.approx(expected)

    attributions = Attributions(model, 1)
    attributions.n_exact = 8
    found = np.concatenate([attributions.of(part) for part in np.split(X[:20], 4)])
    assert found[:8] == pytest.approx(estimator.explain(X[:8]).values)
    assert found[8:] == pytest.approx(expected[8:])


def test_only_deep_trees_are_ever_approximated(monkeypatch):
    monkeypatch.setattr("kigi.explain.shap.phrases._EXACT_WORK", 1)
    X = np.random.default_rng(0).normal(size=(1000, 8))
    booster = kigi.GradientBoostingRegressor(n_estimators=3, max_leaf_nodes=31)
    for estimator, is_exact in [(booster, True), (kigi.RandomForestRegressor(2), False)]:
        found = Attributions(estimator.fit(X, X.sum(axis=1)).model_, 1).of(X)[-9:, :, 0]
        assert np.allclose(found, estimator.explain(X[-9:]).values) == is_exact
