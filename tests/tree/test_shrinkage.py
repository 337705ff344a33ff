import pickle

import numpy as np
import pytest

import kigi


def noisy(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + X[:, 1] * (X[:, 2] > 0) + rng.normal(size=n_rows)


def test_a_worked_example():
    X, y = np.arange(10.0)[:, None], ["no"] * 8 + ["yes"] * 2
    model = kigi.DecisionTreeClassifier(ccp_alpha=0, shrinkage=2).fit(X, y)
    factor = 1 / (1 + 2 / 8 + 2 / 2)
    expected = [0.2 - 0.2 * factor, 0.2 + 0.8 * factor]
    assert model.predict_proba([[0], [9]])[:, 1] == pytest.approx(expected)
    assert "x0 > 7.5 → yes 55.6%, lift 2.8  [2 rows | yes: 2]" in model.rules()
    assert ">2 of 2 rows<" in str(model.plot())
    last = str(model.trace(X, y)).split("Shrinkage")[1].split("━━ ")[0].split()
    assert last[-4:] == ["2", "100%", "0.444", "55.6%"]


def test_rules_keep_the_real_mean():
    model = kigi.DecisionTreeRegressor(ccp_alpha=0, shrinkage=1).fit(
        [[0], [0], [1], [1]], [0, 0, 8, 8]
    )
    assert "x0 > 0.5 → 6  [2 rows | mean 8]" in model.rules()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("strength", [0.25, 16])
def test_estimates_are_averages_that_keep_the_total(seed, strength):
    X, y = noisy(seed)
    amounts, weights = np.exp(2 * y) * (y > 0), np.random.default_rng(seed).uniform(0.1, 5, len(y))
    settings = {"ccp_alpha": 0, "shrinkage": strength}
    predicted = kigi.DecisionTreeRegressor(**settings).fit(X, amounts, weights).predict(X)
    assert predicted @ weights == pytest.approx(amounts @ weights)
    assert 0 <= predicted.min() <= predicted.max() < amounts.max()
    classes = np.digitize(y, [-2, 0, 1])
    shares = kigi.DecisionTreeClassifier(**settings).fit(X, classes, weights).predict_proba(X)
    assert 0 <= shares.min() <= shares.max() < 1
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(weights @ shares, np.bincount(classes, weights))


def test_two_rows_never_claim_certainty():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    model = kigi.DecisionTreeClassifier().fit(X, X[:, 0] > X[:, 1])
    leaves = model.apply(X)
    is_tiny = np.bincount(leaves)[leaves] <= 2
    assert 0.5 < model.predict_proba(X[is_tiny]).max() < 0.97


def test_exact_targets_and_fixed_alphas_are_not_shrunk():
    X, y = noisy(0)
    steps = 3.0 * (X[:, 0].round() > 0)
    np.testing.assert_allclose(
        kigi.DecisionTreeRegressor().fit(X.round(), steps).predict(X.round()), steps, atol=1e-12
    )
    assert kigi.DecisionTreeRegressor(ccp_alpha=0.01).fit(X, y).shrinkage_ == 0


def test_shrinkage_predicts_new_rows_better():
    def error(seed, **settings):
        (X, y), (new, truth) = noisy(seed), noisy(seed + 100, 3000)
        model = kigi.DecisionTreeRegressor(**settings).fit(X, y)
        return np.square(model.predict(new) - truth).mean()

    assert np.mean([error(seed) / error(seed, shrinkage=0) for seed in range(6)]) < 0.98


def test_a_saved_tree_keeps_what_its_rows_held(tmp_path):
    X, y = noisy(1)
    model = kigi.DecisionTreeClassifier().fit(X, y > 0)
    model.save(tmp_path / "tree.kigi")
    for opened in (kigi.load(tmp_path / "tree.kigi"), pickle.loads(pickle.dumps(model))):
        assert opened.rules() == model.rules()
        assert opened.shrinkage_ == model.shrinkage_ > 0
