"""Rows drawn by their gradients stand for all rows, and do so better than rows drawn evenly."""

import numpy as np
import pytest
from boosted import same_model, table
from scipy import sparse

import kigi

pytestmark = pytest.mark.kernels
BY_GRADIENT = {"subsample": 0.2, "sampling_method": "gradient_based"}


def steps(X, y, weights, seeds, **settings):
    """A stump's two predictions under each seed. With all rows they are the two groups' means."""
    stumps = (
        kigi.GradientBoostingRegressor(1, learning_rate=1, random_state=seed, **settings)
        for seed in range(seeds)
    )
    return np.array([stump.fit(X, y, weights).predict([[0], [1]]) for stump in stumps])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_leaf_is_unbiased_and_varies_less_than_with_even_chances(is_weighted):
    rng = np.random.default_rng(0)
    flag, weights = rng.integers(2, size=4000), rng.uniform(0.5, 2, 4000) if is_weighted else None
    y = flag + 20 * (rng.random(4000) < 0.03) + rng.normal(size=4000) / 4
    means = [np.average(y, weights=(flag == k) * (weights if is_weighted else 1)) for k in (0, 1)]
    drawn = steps(flag[:, None], y, weights, 60, **BY_GRADIENT)
    even = steps(flag[:, None], y, weights, 60, subsample=0.2)
    assert drawn.mean(axis=0) == pytest.approx(means, abs=0.03)
    assert (drawn.std(axis=0) < even.std(axis=0) / 2).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fifth_of_the_rows_does_nearly_as_well_as_all(form, n_classes):
    X, y = table(40_000)
    X, y = form(X), np.digitize(y, [0, 2][: n_classes - 1])
    losses = []
    for settings in ({}, BY_GRADIENT):
        model = kigi.GradientBoostingClassifier(30, **settings).fit(X[:30_000], y[:30_000])
        losses.append(-np.log(model.predict_proba(X[30_000:])[range(10_000), y[30_000:]]).mean())
    assert model.model_.trees[-1].rows[0] == pytest.approx(0.2 * 30_000, rel=0.25)
    assert losses[1] < 1.01 * losses[0]


def test_more_rounds_go_on_as_one_fit_would():
    X, y = table(3000)
    parts = kigi.GradientBoostingRegressor(4, warm_start=True, **BY_GRADIENT).fit(X, y)
    whole = kigi.GradientBoostingRegressor(9, **BY_GRADIENT).fit(X, y)
    assert same_model(parts.set_params(n_estimators=9).fit(X, y), whole)


@pytest.mark.parametrize(
    "settings", [{"loss": "absolute_error"}, {"loss": "quantile", "quantile": [0.1, 0.9]}]
)
def test_a_loss_whose_gradients_have_one_size_refuses_it(settings):
    with pytest.raises(ValueError, match="sampling_method"):
        kigi.GradientBoostingRegressor(2, **BY_GRADIENT, **settings).fit(*table(100))
