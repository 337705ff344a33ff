"""The linear start, and the ridge fit behind it."""

import numpy as np
import pytest
from boosted import table
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import root_mean_squared_error

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor
from kigi.learn.boosting import losses
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.linear.ridge import QuasiNewtonRidge, Ridge

pytestmark = pytest.mark.kernels
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]


def line(n_rows, noise=1.0, draw="standard_normal"):
    rng = np.random.default_rng(0)
    X = getattr(rng, draw)(size=(n_rows, 6))
    return X, X @ [3, -2, 1, 0.5, 0, 0] + noise * rng.standard_normal(n_rows)


@pytest.mark.parametrize(
    ("loss", "peer", "target"),
    [
        (losses.SquaredError(), linear_model.Ridge(7.0), lambda y: y),
        (losses.BinaryLogLoss(), linear_model.LogisticRegression(C=1 / 7), lambda y: y > 0),
        (
            losses.LogLoss(3),
            linear_model.LogisticRegression(C=1 / 7),
            lambda y: np.digitize(y, [-1, 1]),
        ),
        (losses.Poisson(), linear_model.PoissonRegressor(alpha=0.01), lambda y: np.exp(y / 8)),
    ],
)
@pytest.mark.parametrize("method", [Ridge, QuasiNewtonRidge])
def test_the_ridge_fit_is_scikit_learns(method, loss, peer, target):
    X, y = line(700, noise=3)
    y = target(y) * 1
    design = np.ascontiguousarray(np.c_[np.ones(700), X].T)
    ridge = method(design, y, None, loss, loss.start(LossTargets(y))[:, np.newaxis])
    for _ in range(20):
        found = ridge.fit(np.array([0, *[0.01] * 6]))
    assert found[:, 1:] == pytest.approx(np.atleast_2d(peer.fit(X, y).coef_), abs=2e-3)


@pytest.mark.parametrize("draw", ["standard_normal", "random", "exponential", "lognormal"])
@pytest.mark.parametrize(("n_rows", "noise"), [(300, 1), (2000, 0.3), (2000, 4)])
def test_a_straight_line_is_learnt_as_well_as_by_linear_regression(n_rows, noise, draw):
    X, y = line(n_rows + 5000, noise, draw)
    ours, theirs = (
        root_mean_squared_error(y[n_rows:], model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:]))
        for model in (Regressor(), linear_model.LinearRegression())
    )
    assert ours < 1.05 * theirs


def test_importances_count_the_linear_term():
    shares = Regressor().fit(*line(2000)).feature_importances_
    assert shares == pytest.approx(np.array([9, 4, 1, 0.25, 0, 0]) / 14.25, abs=0.04)


@pytest.mark.parametrize("wild", [1e9, -1e300, np.inf])
def test_a_wild_cell_gives_no_wild_prediction(wild):
    X, y = line(600)
    spoilt = X.copy()
    spoilt[0, 0] = wild
    for model in (Regressor().fit(X, y), Regressor().fit(spoilt, y)):
        assert abs(model.predict(spoilt[:1])[0]) < 1.5 * np.abs(y).max()
        assert model.score(X[1:], y[1:]) > 0.9


def test_a_long_tail_is_followed_only_so_far_and_only_where_the_target_does():
    X, y = line(2000, draw="lognormal")
    spoilt, wild = X.copy(), [[1e9, 1, 1, 1, 1, 1]]
    spoilt[0, 0] = 3000
    assert y.max() < Regressor().fit(X, y).predict(wild)[0] < 8 * y.max()
    for cells, target in ((spoilt, y), (X, y - 3 * X[:, 0] + 9 * np.log(X[:, 0]))):
        assert Regressor().fit(cells, target).predict(wild)[0] < 1.5 * target.max()


@pytest.mark.parametrize("rounds", ["auto", 20])
@pytest.mark.parametrize("loss", LOSSES[:4])
def test_it_extrapolates_only_when_asked(rounds, loss):
    X, y = line(500, 0.2)
    far = [[50, 0, 0, 0, 0, 0]]
    asked, clipped = (Regressor(rounds, loss=loss, linear_start=how) for how in (True, "clipped"))
    assert asked.fit(X, y).predict(far) == pytest.approx(150, rel=0.03)
    assert clipped.fit(X, y).predict(far) == pytest.approx(10, abs=4)


def test_a_plain_booster_has_none_unless_asked():
    assert Regressor(5).fit(*line(300)).model_.linear is None


@pytest.mark.parametrize("how", ["auto", True])
@pytest.mark.parametrize("make", [Regressor, Classifier])
def test_monotone_constraints_hold_even_against_the_data(make, how):
    X, y = line(800)
    y = y + 3 * np.sin(3 * X[:, 2]) > 0
    model = make(monotonic_cst=[1, 1, 1, 0, 0, -1], linear_start=how).fit(X, y)
    assert model.model_.linear is not None
    for column, sign in ((0, 1), (1, 1), (2, 1), (5, -1)):
        grid = np.repeat(X[:20], 80, axis=0)
        grid[:, column] = np.tile(np.linspace(-6, 6, 80), 20)
        assert (sign * np.diff(model.predict_raw(grid).reshape(20, 80))).min() >= -1e-12


@pytest.mark.parametrize("loss", LOSSES)
def test_the_booster_starts_from_the_scores_that_the_model_gives(loss):
    X, y = table(900)
    y = np.exp(y / 4)
    model = Regressor(10, loss=loss, linear_start="clipped", n_iter_no_change=None)
    model.fit(X[:600], y[:600], eval_set=(X[600:], y[600:]))
    measure = losses.regression_loss(loss, None)
    measure.start(LossTargets(y[:600]))
    reached = measure.value(model.predict_raw(X[600:])[np.newaxis], y[600:]).mean()
    assert model.validation_loss_[-1] == pytest.approx(reached)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_wide_table_keeps_the_columns_that_matter(form):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 400)) * (rng.random((1500, 400)) < 0.2)
    model = Regressor(1, linear_start=True).fit(form(X), 2 * X[:, 399] - X[:, 7])
    assert len(model.model_.linear.features) == 200
    assert model.score(form(X), 2 * X[:, 399] - X[:, 7]) > 0.999


def test_a_line_that_bends_reaches_shap_the_file_and_an_export(tmp_path):
    X, _ = table(500, 4)
    y = np.abs(np.nan_to_num(X[:, 0])) + X[:, 2]
    model = Regressor(linear_start="clipped", learning_rate=0.5).fit(X, y)
    assert (model.model_.linear.features == 0).sum() > 1
    explanation, exported = model.explain(X), {}
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(
        model.predict(X)
    )
    model.save(tmp_path / "model.kigi")
    loaded = kigi.load(tmp_path / "model.kigi")
    assert np.array_equal(loaded.feature_importances_, model.feature_importances_)
    exec(loaded.export("python"), exported)
    rows = [{f"x{i}": value for i, value in enumerate(row)} for row in X[:40].tolist()]
    assert list(map(exported["predict"], rows)) == pytest.approx(model.predict(X[:40]))
