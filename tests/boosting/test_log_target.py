"""`target_transform`, against the known means of lognormal targets."""

import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

import kigi
from kigi import GradientBoostingRegressor


def prices(n_rows, seed=0, noise=(0.3, 0.3)):
    """X, a product of effects, and its true mean. The last column sets the noise."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(n_rows, 4)), random.integers(0, 2, n_rows)])
    centre, spread = 5 + X[:, :4] @ [0.6, 0.5, -0.4, 0.3], np.take(noise, X[:, 4].astype(int))
    y = np.exp(centre + spread * random.normal(size=n_rows))
    return X, y, np.exp(centre + spread**2 / 2)


def booster(**parameters):
    return GradientBoostingRegressor(n_jobs=1, **parameters)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_a_product_of_effects_is_learned_as_a_logarithm():
    (X, y, _), (new, new_y, mean) = prices(1500), prices(5000, 1)
    model, plain = booster().fit(X, y), booster(target_transform=None).fit(X, y)
    assert (model.target_transform_, plain.target_transform_) == ("log", None)
    assert rmse(model.predict(new), mean) < 0.6 * rmse(plain.predict(new), mean)
    np.testing.assert_allclose(np.exp(model.predict_raw(new)), model.predict(new))
    lower, upper = model.predict_interval(new)
    assert 0.86 < np.mean((lower <= new_y) & (new_y <= upper)) < 0.94
    explanation = model.explain(new[:1])
    total = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, model.predict_raw(new[:1]))
    assert "the logarithm of y" in explanation.sentence()
    assert f"(×{np.exp(max(explanation.values[0], key=abs)):.3g})" in explanation.sentence()


@pytest.mark.parametrize("how", ["default", "plain", "eval_set", "time order"])
def test_means_are_unbiased_in_quiet_and_in_noisy_rows(how):
    """Uncorrected, they would be 2% and 39% short. One factor would put the quiet 30% over."""
    (X, y, own), (new, new_y, mean) = prices(8000, 0, (0.2, 1.0)), prices(8000, 1, (0.2, 1.0))
    parameters = {"plain": {"n_estimators": 60}, "time order": {"cv": TimeSeriesSplit(3)}}
    options = {"eval_set": (new[:500], new_y[:500])} if how == "eval_set" else {}
    model = booster(target_transform="log", **parameters.get(how, {})).fit(X, y, **options)
    predicted = model.predict(new)
    for is_noisy in (0, 1):
        seen, rows = X[:, 4] == is_noisy, new[:, 4] == is_noisy
        luck = y[seen].sum() / own[seen].sum()  # The training rows' own total is off by this.
        assert 0.95 * min(1, luck) < predicted[rows].sum() / mean[rows].sum() < 1.05 * max(1, luck)


def test_weights_count_in_the_correction():
    X, y, mean = prices(3000, 0, (0.5, 0.5))
    weights = np.where(y > mean, 4.0, 1.0)
    predicted = booster(target_transform="log").fit(X, y, weights).predict(X)
    assert predicted @ weights / (y @ weights) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_a_straight_line_through_skewed_columns_stays_plain(seed):
    random = np.random.default_rng(seed)
    X = random.lognormal(size=(600, 3))
    y = 2 + X @ [3, 2, 1] + random.normal(0, 0.3, 600)
    assert booster().fit(X, y).target_transform_ is None


@pytest.mark.parametrize(
    "parameters", [{"n_estimators": 20}, {"loss": "absolute_error"}, {"linear_start": True}]
)
def test_auto_leaves_these_as_they_are(parameters):
    X, y, _ = prices(400)
    assert booster(**parameters).fit(X, y).target_transform_ is None


def test_zeros_are_learned_and_negative_values_are_named():
    X, _, mean = prices(1500)
    counts = np.random.default_rng(0).poisson(mean**2 / 5000).astype(float)
    model = booster().fit(X, counts)
    assert counts.min() == 0
    assert model.target_transform_ == "log"
    assert model.predict(X).sum() == pytest.approx(counts.sum())
    assert booster().fit(X, counts - 1).target_transform_ is None
    with pytest.raises(ValueError, match="holds -1, which has no logarithm"):
        booster(target_transform="log").fit(X, counts - 1)


def test_a_quantile_is_not_moved_towards_the_mean():
    (X, y, _), (new, new_y, _) = prices(3000, 0, (1, 1)), prices(3000, 1, (1, 1))
    model = booster(loss="quantile", quantile=0.3, target_transform="log").fit(X, y)
    assert np.mean(new_y < model.predict(new)) == pytest.approx(0.3, abs=0.04)


def test_the_correction_keeps_a_monotone_constraint():
    X, y, _ = prices(2000, 0, (0.2, 1.2))
    model = booster(target_transform="log", monotonic_cst={4: -1}).fit(X, y)
    quiet, noisy = (model.predict(np.column_stack([X[:, :4], [k] * 2000])) for k in (0, 1))
    assert (noisy <= quiet).all()


@pytest.mark.parametrize("n_rows", [1, 2, 10, 30])
@pytest.mark.parametrize("n_estimators", ["auto", 5])
def test_a_tiny_table(n_rows, n_estimators):
    X, y, _ = prices(n_rows)
    predicted = booster(n_estimators=n_estimators, target_transform="log").fit(X, y).predict(X)
    assert 0.5 < predicted.sum() / y.sum() < 2


def test_the_trace_and_the_file_tell_of_the_logarithm(tmp_path):
    X, y, _ = prices(2000, 0, (0.2, 1.0))
    booster(n_estimators=30, target_transform="log").fit(X, y).save(tmp_path / "m.kigi")
    model = kigi.load(tmp_path / "m.kigi")
    text = str(model.trace(X, y))
    assert f"Starting value: {np.log(y).mean():.6g}" in text
    assert f"last {model.n_estimators_ - 30} trees" in text
    exported = {}
    exec(model.export("python"), exported)
    np.testing.assert_allclose(
        list(map(exported["predict"], X[:50].tolist())), model.predict(X[:50])
    )
