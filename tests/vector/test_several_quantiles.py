"""Several quantiles in one boosted model."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

import kigi
from kigi.cli.app import main

LEVELS = [0.1, 0.5, 0.9]


def fan(n_rows, seed=0):
    """The first column moves the target, and the second spreads it. Also the true quantiles."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 4))
    middle, spread = 6 * X[:, 0] + 2 * (X[:, 2] > 0.5), 0.3 + 2 * X[:, 1]
    return (
        X,
        middle + spread * rng.normal(size=n_rows),
        (middle + np.outer(norm.ppf(LEVELS), spread)).T,
    )


def booster(n_estimators=100, quantile=LEVELS, **settings):
    settings = {"n_jobs": 1, "loss": "quantile", "quantile": quantile} | settings
    return kigi.GradientBoostingRegressor(n_estimators, **settings)


def pinball(y, predicted, levels=LEVELS):
    pairs = zip(levels, predicted.T, strict=True)
    return np.mean([mean_pinball_loss(y, own, alpha=level) for level, own in pairs])


def test_lightgbm_recipe_of_a_model_for_each_quantile():
    from lightgbm import LGBMRegressor

    (X, y, _), (new, actual, _), levels = fan(3000), fan(5000, 1), [0.05, 0.4, 0.5, 0.6, 0.95]
    theirs = np.column_stack([
        LGBMRegressor(objective="quantile", alpha=own, n_jobs=1, verbose=-1).fit(X, y).predict(new)
        for own in levels
    ])  # fmt: skip
    ours = booster(quantile=levels).fit(X, y).predict(new)
    assert pinball(actual, ours, levels) <= pinball(actual, theirs, levels)
    assert (np.diff(theirs) < 0).any()
    assert (np.diff(ours) >= 0).all()


def test_the_default_comes_close_to_the_true_quantiles():
    (X, y, _), (new, actual, truth) = fan(1500), fan(5000, 1)
    predicted = booster("auto").fit(X, y).predict(new)
    assert pinball(actual, predicted) < 1.05 * pinball(actual, truth)
    for rows in (new[:, 1] < 0.5, new[:, 1] >= 0.5):
        below = (actual[:, np.newaxis] < predicted)[rows].mean(axis=0)
        np.testing.assert_allclose(below, LEVELS, atol=0.05)


@pytest.mark.parametrize("settings", [{}, {"linear_start": True}, {"n_estimators": "auto"}])
def test_quantiles_keep_their_order_and_their_direction_far_from_the_training_rows(settings):
    (X, y, _), rng = fan(300), np.random.default_rng(1)
    model = booster(
        **{"quantile": [0.3, 0.45, 0.5, 0.9], "monotonic_cst": [1, -1, 0, 1]} | settings
    )
    new = rng.normal(0.5, rng.choice([0.3, 100], (3000, 1)), (3000, 4))
    predicted = model.fit(X, y).predict(new)
    assert (np.diff(predicted) >= 0).all()
    for column, sign in ((0, 1), (1, -1), (3, 1)):
        moved = model.predict(new + 0.1 * np.eye(4)[column])
        assert (sign * (moved - predicted) >= -1e-9).all()
        assert column or (moved > predicted).any()


def test_large_leaves_take_their_weighted_quantiles():
    rng = np.random.default_rng(0)
    X, weights = rng.integers(2, size=(40_000, 1)), rng.uniform(size=40_000)
    y = np.where(X[:, 0], 5 + 3 * weights, -weights)
    predicted = booster(60, learning_rate=0.2).fit(X, y, sample_weight=weights).predict([[0], [1]])
    roots = np.sqrt(LEVELS)  # Weighted by itself, a uniform number has these quantiles.
    np.testing.assert_allclose(predicted, [-roots[::-1], 5 + 3 * roots], atol=0.07)


@pytest.mark.parametrize("rounds", [10, "auto"])
def test_threads_change_nothing(rounds):
    X, y, _ = fan(4000)
    X[::7, 0], X[:, 3] = np.nan, (X[:, 3] * 9).round()
    model = booster(rounds, subsample=0.7, categorical_features=[3], learning_rate=0.6)
    one, three = (model.set_params(n_jobs=n).fit(X, y).predict(X) for n in (1, 3))
    assert one.tobytes() == three.tobytes()


def test_a_sparse_table_gives_what_a_dense_one_does():
    X, y, _ = fan(800)
    X *= X > 0.6
    dense, stored = (booster(10, subsample=0.8).fit(own, y) for own in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(dense.predict(X), stored.predict(X))


def test_an_eval_set_stops_it_at_the_least_pinball_loss():
    (X, y, _), (new, actual, _) = fan(500), fan(500, 1)
    model = booster(400, learning_rate=0.3).fit(X, y, eval_set=(new, actual))
    assert (
        model.n_estimators_ == len(model.model_.trees) == model.validation_loss_.argmin() + 1 < 400
    )
    assert model.validation_loss_.min() == pytest.approx(pinball(actual, model.predict_raw(new)))
    np.testing.assert_array_equal([*model.staged_predict(new)][-1], model.predict(new))


def test_more_rounds_go_on_where_the_first_stopped():
    X, y, _ = fan(300)
    model = booster(4, warm_start=True, subsample=0.8).fit(X, y).set_params(n_estimators=9)
    expected = booster(9, subsample=0.8).fit(X, y).predict(X)
    np.testing.assert_array_equal(model.fit(X, y).predict(X), expected)
    with pytest.raises(ValueError, match=r"0\.1, 0\.5, 0\.9"):
        model.set_params(n_estimators=12, quantile=[0.2, 0.5, 0.8]).fit(X, y)


def test_the_logarithm_and_a_list_of_one():
    X, y, _ = fan(300)
    logged = booster(5, target_transform="log").fit(X, np.exp(y)).predict(X)
    np.testing.assert_allclose(np.log(logged), booster(5).fit(X, y).predict(X), atol=1e-9)
    assert booster(5, np.array([0.5])).fit(X, y).predict(X).shape == (300, 1)


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_the_trace_tells_the_mixture(lang):
    X, y, _ = fan(60)
    trace = booster(3, max_leaf_nodes=3).fit(X, y).trace(X, y, lang=lang)
    assert [own.trees for own in trace.rounds] == [[0], [1], [2]]
    start = np.quantile(y, LEVELS, method="averaged_inverted_cdf")
    np.testing.assert_allclose(trace.rounds[0].residuals, LEVELS - (y[:, np.newaxis] < start) * 1.0)
    assert "× [y_q0.9]" in str(trace)


def test_the_command_fits_and_predicts_them(tmp_path, capsys):
    (X, y, _), data, saved = fan(120), str(tmp_path / "rows.csv"), str(tmp_path / "model.kigi")
    table = pl.DataFrame(X).with_columns(売上=y)
    table.write_csv(data)
    options = ["--target", "売上", "--set", "n_estimators=5", "--out", saved]
    assert main(["fit", data, *options, "--quantile", "0.9, 0.1,0.5"]) == 0
    assert main(["predict", saved, data, "--out", str(tmp_path / "out.csv")]) == 0
    written = pl.read_csv(tmp_path / "out.csv").select(f"prediction_売上_q{own}" for own in LEVELS)
    np.testing.assert_allclose(written, booster(5).fit(X, y).predict(X), atol=1e-4)
    assert main(["fit", data, *options, "--quantile", "10,90"]) != 0
    assert "between 0 and 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantile": [0.9, 0.1]}, "ascending"),
        ({"quantile": [0.5, 0.5]}, "ascending"),
        ({"quantile": [0.5, 1]}, "ascending"),
        ({"quantile": []}, "ascending"),
        ({"loss": "huber"}, 'needs loss="quantile"'),
        ({"scoring": "r2"}, "scoring='r2'"),
        ({"l1_regularization": 1}, "l1_regularization"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit(*fan(30)[:2])
