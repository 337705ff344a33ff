"""Pairs of numeric columns, the curved start, and columns of noise."""

import numpy as np
import polars as pl
import pytest
from boosted import same_model
from scipy import sparse
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor
from kigi.features import Pair
from kigi.features.encode import encode
from kigi.learn.boosting.losses import SquaredError
from kigi.learn.ensemble.selection import members_of_each
from kigi.model.serving.predict import raw_scores

pytestmark = pytest.mark.kernels


def houses(n_rows):
    """The target steps with the price for each unit of area. Some cells are blank, 0 or wild."""
    rng = np.random.default_rng(0)
    area, rate = rng.lognormal(4, 1, n_rows), rng.lognormal(1, 0.3, n_rows)
    X = np.c_[area * rate, area, rng.standard_normal((n_rows, 10))]
    y = 3.0 * (rate > 3) + X[:, 2] + 0.2 * rng.standard_normal(n_rows)
    X[::97, 0], X[5::101, 1], X[7::499, 0] = np.nan, 0, 1e12
    return X, y


@pytest.fixture(scope="module")
def priced():
    X, y = houses(3000)
    return X, y, Regressor().fit(X[:800], y[:800])


def pairs_of(model):
    return [own for own in model.model_.schema.features if isinstance(own, Pair)]


def test_a_ratio_is_found_where_it_matters(priced):
    X, y, model = priced
    assert Pair(0, 1, "ratio") in pairs_of(model) or Pair(1, 0, "ratio") in pairs_of(model)
    plain = Regressor(derive=False).fit(X[:800], y[:800])
    ours, theirs = (root_mean_squared_error(y[800:], m.predict(X[800:])) for m in (model, plain))
    assert not pairs_of(plain)
    assert ours < 0.7 * theirs


def test_the_kernel_gives_the_plain_rules_pairs_in_any_batch(priced, tmp_path):
    X, _, model = priced
    X = np.tile(X, (20, 1))
    X[:4, :2] = [[0, 0], [1e308, 1e-308], [-1e308, 1e308], [np.nan, 1]]
    model.save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi")
    plain = raw_scores(model.model_, encode(X[:3100], model.model_.schema))[:, 0]
    assert np.array_equal(model.predict(X)[:3100], plain)
    assert np.array_equal(model.predict(sparse.csr_array(X[:3100])), plain)
    assert [model.predict_one(row) for row in X[:9]] == plain[:9].tolist()


def test_shap_values_are_the_users_columns_and_add_up(priced):
    X, _, model = priced
    told = model.explain(X[:20])
    assert told.values.shape == (20, 12)
    assert told.values.sum(axis=1) + told.base_values == pytest.approx(model.predict(X[:20]))


def test_a_plain_booster_gets_pairs_only_when_asked():
    X, y = houses(600)
    assert not pairs_of(Regressor(20).fit(X, y))
    model = Regressor(20, derive=["pairs"]).fit(X, y)
    assert " ÷ " in model.rules()
    assert " ÷ " in str(model.trace(X, y))


def test_no_pair_reads_a_constrained_column():
    X, y = houses(500)
    model = Regressor(monotonic_cst={1: 1}, learning_rate=0.3).fit(X[:, :4], y)
    assert pairs_of(model)
    assert all(1 not in pair.sources for pair in pairs_of(model))
    grid = X[:50, :4].repeat(30, axis=0)
    grid[:, 1] = np.tile(np.geomspace(1, 2000, 30), 50)
    assert np.diff(model.predict(grid).reshape(50, 30)).min() >= -1e-12


@pytest.mark.parametrize("how", ["time", "eval_set"])
def test_pairs_serve_any_validation_and_any_threads(how):
    X, y = houses(1500)
    cv = TimeSeriesSplit(3) if how == "time" else "auto"
    given = (X[900:], y[900:]) if how == "eval_set" else None
    one, two = (
        Regressor(cv=cv, learning_rate=0.4, n_jobs=n).fit(X[:900], y[:900], eval_set=given)
        for n in (1, 2)
    )
    assert same_model(one, two)
    assert pairs_of(one) == pairs_of(two) != []
    assert one.score(X[900:], y[900:]) > 0.9


def test_classes_that_differ_in_covariance_are_told_apart_by_curves():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 3
    X = np.einsum("rij,rj->ri", rng.standard_normal((3, 6, 6))[y], rng.standard_normal((3000, 6)))
    ours, plain = (
        log_loss(y[500:], Classifier(derive=own).fit(X[:500], y[:500]).predict_proba(X[500:]))
        for own in ("auto", False)
    )
    assert ours < 0.8 * plain


def test_choosing_pairs_leaves_intervals_honest():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((4000, 60)), rng.standard_normal(4000)
    inside = []
    for start in range(0, 600, 150):
        model = Regressor(learning_rate=0.3).fit(X[start : start + 150], y[start : start + 150])
        lower, upper = model.predict_interval(X[600:], 0.8)
        inside.append(np.mean((lower <= y[600:]) & (y[600:] <= upper)))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.04)


def test_columns_of_noise_are_left_out_and_subtle_ones_kept():
    """The second and third act only together, and the fourth very little."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 14))
    y = 3 * X[:, 0] + np.sign(X[:, 1] * X[:, 2]) + 0.2 * X[:, 3] + rng.standard_normal(1500) / 4
    used = Regressor(learning_rate=0.4).fit(X, y).feature_importances_ > 0
    assert used[:4].all()
    assert used[4:].sum() <= 1


def test_a_date_of_noise_is_left_out_and_one_with_a_short_sale_is_kept():
    """The sale is in the middle of its dates, so that no line finds it."""
    rng = np.random.default_rng(0)
    (sold, born), (x, noise) = rng.integers(400, size=(2, 1500)), rng.standard_normal((2, 1500))
    start = np.datetime64("2024-01-01")
    X = pl.DataFrame({"x": x, "sold": start + sold, "born": start + born})
    y = 3 * x + 2 * (abs(sold - 200) < 5) + noise / 2
    used = Regressor(learning_rate=0.4).fit(X, y).feature_importances_ > 0
    assert used.tolist() == [True, True, False]


def test_many_small_effects_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 40))
    y = X[:, 0] + X[:, 1:].sum(axis=1) / 10 + rng.standard_normal(400)
    assert (Regressor(learning_rate=0.4).fit(X, y).feature_importances_ > 0).all()


@pytest.mark.parametrize(("n_rows", "counts"), [(2, [4, 3, 3]), (5000, [0, 8, 2])])
def test_members_follow_the_evidence(n_rows, counts):
    """Independent errors are best averaged by the inverses of their variances."""
    rng = np.random.default_rng(0)
    y = rng.standard_normal(n_rows)
    errors = rng.standard_normal((n_rows, 3, 1)) * np.array([[20], [1], [2]])
    scores = y.reshape(-1, 1, 1) + errors + (1000 if n_rows == 2 else 0)
    assert members_of_each(scores, y, None, SquaredError(), [4, 3, 3]) == counts
