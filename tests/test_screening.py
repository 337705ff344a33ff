"""A few absurd targets or weights do not rule a default fit, and real ones are left alone."""

import pickle
import warnings
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import kigi

pytestmark = pytest.mark.filterwarnings("error::kigi.errors.OutlierWarning")

Tree, Booster = kigi.DecisionTreeRegressor, kigi.GradientBoostingRegressor
Forest = partial(kigi.RandomForestRegressor, 50)
each_regressor = pytest.mark.parametrize(
    "make", [Tree, Booster, Forest], ids=["tree", "booster", "forest"]
)
CLASSIFIERS = {
    "tree": kigi.DecisionTreeClassifier,
    "c45": kigi.C45Classifier,
    "booster": kigi.GradientBoostingClassifier,
    "forest": partial(kigi.RandomForestClassifier, 20),
}
HEAVY_TAILS = {
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: rng.pareto(1.5, n),
    "claims": lambda rng, n: (rng.random(n) < 0.02) * rng.lognormal(8, 1.5, n),
}


def line(n_rows=2000, n_columns=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, 3 * X[:, 0] + 0.2 * rng.normal(size=n_rows)


def spoilt(values, changes):
    values = values.astype(float)
    values[list(changes)] = list(changes.values())
    return values


def fitted(model, *args, **kwargs):
    with pytest.warns(kigi.OutlierWarning):
        return model.fit(*args, **kwargs)


def left_out(X, y, weights=None):
    with warnings.catch_warnings(action="ignore", category=kigi.OutlierWarning):
        return Tree(max_depth=1).fit(X, y, weights).outlier_rows_


def rmse(model, X, y):
    return np.sqrt(np.mean(np.square(model.predict(X) - y)))


@each_regressor
def test_a_mistyped_target_is_named_and_costs_nothing(make):
    (X, y), new = line(), line(seed=1)
    with pytest.warns(kigi.OutlierWarning, match="row 17,") as caught:
        model = make().fit(X, spoilt(y, {17: 3000}))
    assert [warning.filename for warning in caught] == [__file__]
    assert model.outlier_rows_ == [17]
    assert rmse(model, *new) < 1.1 * rmse(make().fit(X, y), *new)
    without = make().fit(np.delete(X, 17, 0), np.delete(y, 17))
    assert np.array_equal(model.predict(X), without.predict(X))


@pytest.mark.parametrize(
    ("n_rows", "slips"),
    [
        (2000, [100, -3000]),
        (2000, [200, -300, 3000, 999_999, -9999]),
        (2000, np.geomspace(100, 1e7, 12) * np.resize([1, -1, 1], 12)),
        (2000, [-9999] * 12),
        (50, [3000]),
        (50, [999_999, -9999]),
        (200_000, [3000]),
    ],
)
def test_slips_of_any_size_and_sign(n_rows, slips):
    X, y = line(n_rows)
    changes = {3 * k + 1: value for k, value in enumerate(slips)}
    assert left_out(X, spoilt(y, changes)) == list(changes)


def test_a_slip_is_not_explained_by_chance():
    X, y = line(500, 300)
    last = int(X[:, 0].argmax())
    assert left_out(X, spoilt(y, {last: 3000})) == [last]
    slips = spoilt(y, {5: 3000, 90: 4000, 333: 3500})
    assert left_out(X, slips) == [5, 90, 333]
    assert left_out(sparse.csr_array(X * (X > 1)), slips) == [5, 90, 333]
    assert left_out({"x": X[:, 0], "id": [f"n{k}" for k in range(500)]}, slips) == [5, 90, 333]
    X[7] = 999_999
    assert left_out(X, spoilt(y, {7: 999_999})) == [7]


def test_slips_in_a_skewed_target():
    X, y = line(500)
    prices = 100 * np.exp(y / 4)
    for slip in (999_999, -9999):
        assert left_out(X, spoilt(prices, {4: slip})) == [4]


def test_a_slip_in_counts():
    X, y = line(1000)
    rates = np.exp(y / 6)
    counts = np.random.default_rng(1).poisson(rates)
    model = fitted(Booster(loss="poisson"), X, spoilt(counts, {4: 99_999}))
    clean = Booster(loss="poisson").fit(np.delete(X, 4, axis=0), np.delete(counts, 4))
    assert rmse(model, X, rates) == pytest.approx(rmse(clean, X, rates))


def test_a_slip_in_the_validation_set_neither_stops_training_nor_widens_intervals():
    (X, y), (held, target) = line(500), line(300, seed=1)
    labels = np.append("once", np.resize(["z", "a"], 499))  # Leaving row 0 out must not renumber.
    X, held = {"x": X[:, 0], "label": labels}, {"x": held[:, 0], "label": labels[:300]}
    with pytest.warns(kigi.OutlierWarning, match="In eval_set: Left out row 0,"):
        model = Booster().fit(X, y, eval_set=(held, spoilt(target, {0: 3000})))
    rest = {name: values[1:] for name, values in held.items()}
    without = Booster().fit(X, y, eval_set=(rest, target[1:]))
    assert (model.outlier_rows_, model.eval_outlier_rows_) == ([], [0])
    assert np.array_equal(model.predict_interval(X, 0.999), without.predict_interval(X, 0.999))


@pytest.mark.parametrize("learner", CLASSIFIERS)
@pytest.mark.parametrize("is_wrong", [False, True])
@pytest.mark.parametrize("heavy", [[1e3], [1e6], [1e12, 1e5, 1e9]], ids=str)
def test_absurd_weights_are_lowered(learner, is_wrong, heavy):
    X, new = line(1000)[0], line(seed=1)[0]
    y = X[:, 0] > 0
    y[0] ^= is_wrong
    model = fitted(CLASSIFIERS[learner](), X, y, spoilt(np.ones(1000), dict(enumerate(heavy))))
    assert model.heavy_rows_ == list(range(len(heavy)))
    assert model.score(new, new[:, 0] > 0) > 0.97


@each_regressor
def test_an_absurd_weight_beside_a_slip(make):
    (X, y), new = line(500), line(seed=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    model = fitted(make(), X, spoilt(y, {9: 3000}), spoilt(weights, {0: 0, 5: 1e9}))
    assert (model.outlier_rows_, model.heavy_rows_) == ([9], [5])
    assert rmse(model, *new) < 1.1 * rmse(make().fit(X, y, weights), *new)


def test_counts_populations_and_class_weights_are_real():
    rng, model = np.random.default_rng(0), kigi.DecisionTreeClassifier(max_depth=1)
    for n_rows in (32, 47, 200, 1700):
        X, y = line(n_rows)
        for weights in (rng.lognormal(9, 2, n_rows).round(), 1e7 // np.arange(1, n_rows + 1)):
            assert model.fit(X, y > 0, weights).heavy_rows_ == []
    is_rare = np.arange(1700) < 3
    assert model.fit(X, is_rare, np.where(is_rare, 600, 1)).heavy_rows_ == []
    assert model.set_params(class_weight="balanced").fit(X, is_rare).heavy_rows_ == []


@pytest.mark.parametrize("tail", HEAVY_TAILS)
@pytest.mark.parametrize("n_rows", [100, 1000, 5000])
def test_heavy_tails_are_not_screened(tail, n_rows):
    X, rng = line(n_rows)[0], np.random.default_rng(1)
    assert not any(left_out(X, HEAVY_TAILS[tail](rng, n_rows)) for _ in range(20))


@each_regressor
@pytest.mark.parametrize("tail", HEAVY_TAILS)
def test_heavy_tails_keep_their_total(make, tail):
    ratios = []
    for seed in range(5):
        X = line(2000, seed=seed)[0]
        y = np.exp(X[:, 0] / 2) * HEAVY_TAILS[tail](np.random.default_rng(seed + 10), 2000)
        ratios.append(make().fit(X, y).predict(X).sum() / y.sum())
    # A forest's total depends on the neighbours of the largest row, and is right only on average.
    judged = np.mean(ratios) if make is Forest else np.array(ratios)
    assert np.abs(judged - 1).max() < 0.1


def test_ten_large_claims_among_small_ones_are_no_slips():
    X, rng = line()[0], np.random.default_rng(1)
    y = np.append(rng.lognormal(10, 0.5, 10), rng.gamma(2, 50, 1990))
    assert left_out(X, y) == []
    assert left_out(X, spoilt(y, {50: 999_999_999})) == [50]


@each_regressor
def test_rare_large_values_that_a_column_explains_are_learned_beside_the_rest(make):
    (X, y), is_rare = line(), np.arange(2000) % 200 == 0
    table = {"x": X[:, 0], "plan": np.where(is_rare, "corporate", "private")}
    y += is_rare * np.random.default_rng(1).uniform(2000, 4000, 2000)
    model = fitted(make(), table, spoilt(y, {1: -9999}))
    assert model.outlier_rows_ == [1]
    predicted = model.predict(table)
    assert predicted[is_rare].mean() == pytest.approx(y[is_rare].mean(), rel=0.1)
    assert np.median(np.abs(predicted - y)) < 0.5


@pytest.mark.parametrize("slope", [0, 3])
@pytest.mark.parametrize("at_risk", [10, 20, 100])
def test_a_tree_learns_a_group_in_which_only_some_values_are_large(at_risk, slope):
    (X, noise), rows = line(), np.arange(2000)
    y = slope * X[:, 1] + noise - 3 * X[:, 0] + 3000 * (rows < 8)
    table = {"x": X[:, 1], "plan": np.where(rows < at_risk, "corporate", "private")}
    predicted = Tree().fit(table, y).predict(table)
    assert predicted[:at_risk].sum() == pytest.approx(y[:at_risk].sum(), rel=0.1)
    assert np.median(np.abs(predicted - y)) < 0.3


@each_regressor
def test_a_row_far_along_the_line_is_kept_and_spoils_no_other(make):
    (X, y), new = line(), line(seed=1)
    clean = make().fit(X, y)
    X[0, 0], y[0] = 1000, 3000
    model = make().fit(X, y)
    assert model.predict(X[:1])[0] > 1000
    assert rmse(model, *new) < 1.2 * rmse(clean, *new)


@pytest.mark.parametrize(
    "model", [Tree(ccp_alpha=0), Booster(5), Tree(screen_outliers=False)], ids=str
)
def test_plain_least_squares_keeps_every_row(model):
    X, y = line(300)
    y[4] = 3000
    assert model.fit(X, y).predict(X).mean() == pytest.approx(y.mean())
    assert fitted(clone(model).set_params(screen_outliers=True), X, y).outlier_rows_ == [4]


def test_folds_groups_and_out_of_bag_rows_are_still_the_callers():
    X, y = line(300)
    slips, rows, others = spoilt(y, {4: 3000}), np.arange(300), np.delete(np.arange(300), 4)
    listed = fitted(Tree(cv=[(rows[:200], rows[200:])]), X, slips)
    expected = Tree(cv=[(rows[:199], rows[199:299])]).fit(X[others], y[others])
    assert np.array_equal(listed.model_.curve.held_out, expected.model_.curve.held_out)
    grouped = fitted(Tree(), X, slips, groups=rows // 7)
    expected = Tree().fit(X[others], y[others], groups=others // 7)
    assert np.array_equal(grouped.model_.curve.held_out, expected.model_.curve.held_out)
    forest = fitted(Forest(oob_score=True), X, slips)
    expected = Forest(oob_score=True).fit(X[others], y[others])
    assert np.isnan(forest.oob_prediction_[4])
    assert np.array_equal(forest.oob_prediction_[others], expected.oob_prediction_)
    assert forest.oob_score_ == expected.oob_score_


@each_regressor
def test_the_trace_and_the_report_are_of_the_rows_that_were_fitted(make):
    X, y = line(50)
    y[49] = 3000
    model, without = fitted(make(), X, y), make().fit(X[:49], y[:49])
    assert str(model.trace(X, y)) == str(without.trace(X[:49], y[:49]))
    page, expected = str(model.report(X, y)), str(without.report(X[:49], y[:49]))
    assert "1 outlier left out" in page
    assert page.partition("</header>")[2] == expected.partition("</header>")[2] != ""


def test_the_rows_are_saved_and_a_clean_refit_forgets_them(tmp_path):
    X, y = line(300)
    model = fitted(Tree(), X, spoilt(y, {4: 3000}), spoilt(np.ones(300), {8: 1e6}))
    model.save(tmp_path / "model.kigi")
    for copy in (kigi.load(tmp_path / "model.kigi"), pickle.loads(pickle.dumps(model))):
        assert (copy.outlier_rows_, copy.heavy_rows_) == ([4], [8])
    assert (model.fit(X, y).outlier_rows_, model.heavy_rows_) == ([], [])
