"""The default, which averages several boosters."""

import threading

import numpy as np
import pytest
from boosted import AS_GROWN, same_model, table
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import KFold, TimeSeriesSplit

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor
from kigi.features.encode import encode
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters, plan_for
from kigi.learn.progress import progress_listener


@pytest.fixture(scope="module")
def traced():
    X, y = table(500, 5)
    model = Regressor(**AS_GROWN).fit(X, y)
    return X, y, model, model.trace(X, y)


def test_it_beats_one_booster():
    X, y = table(6000)
    ours, plain = (
        m.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for m in (Regressor(), Regressor(100))
    )
    assert 1 - ours < 0.93 * (1 - plain)


@pytest.mark.parametrize("make", [Classifier, Regressor])
def test_threads_change_nothing(make):
    X, y = table(1500)
    y = np.digitize(y, [-1, 1])
    first, *others = (make(n_jobs=n, learning_rate=0.4).fit(X, y) for n in (1, 2, 5))
    for other in others:
        assert same_model(first, other)
        assert np.array_equal(first.predict_raw(X), other.predict_raw(X))


def test_every_member_obeys_what_the_user_set():
    X, y = table(600)
    model = Regressor(
        max_leaf_nodes=5, max_depth=3, min_samples_leaf=25, learning_rate=0.3, max_features=0.5,
        linear_start=False, **AS_GROWN,
    )  # fmt: skip
    trees, count = model.fit(X, y).model_.trees, model.trace(X, y).rounds[-1].member + 1
    assert count > 4
    assert max(tree.n_leaves for tree in trees) == 5
    assert max(tree.depth.max() for tree in trees) == 3
    assert min(tree.rows.min() for tree in trees) == 25
    assert [tree.scale for tree in trees] == pytest.approx([0.3 / count] * len(trees))
    assert model.model_.linear is None


def test_effort_falls_as_tables_grow():
    automatic = AutomaticParameters(is_ensemble=True, linear="auto")
    sizes = [plan_for(10**power, 28, 1, BoostSettings(), automatic).size for power in range(3, 10)]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] > sizes[2] > sizes[-1] == 1


@pytest.mark.parametrize("n_rows", [60, 4000, 10**6])
@pytest.mark.parametrize("n_classes", [3, 30, 200, 1000])
def test_many_classes_get_a_bounded_number_of_trees(n_rows, n_classes):
    plan = plan_for(
        n_rows, 10, n_classes, BoostSettings(2000), AutomaticParameters(is_ensemble=True)
    )
    rounds = [member.settings.rounds for member in plan.members]
    assert max(rounds) * plan.size * n_classes <= 60_000
    assert min(rounds) >= 60


@pytest.mark.parametrize("seed", range(4))
def test_a_handful_of_positives_in_noise_gets_the_base_rate(seed):
    X, _ = table(9000, seed=seed)
    y = np.arange(9000) % 500 == 0
    model = Classifier().fit(X[:3000], y[:3000])
    base_rate = metrics.log_loss(y[3000:], np.full(6000, 1 / 500))
    assert metrics.log_loss(y[3000:], model.predict_proba(X[3000:])) < 1.05 * base_rate


def test_an_easy_target_gives_a_small_model():
    X, _ = table(1000, blanks=0)
    model = Classifier().fit(X, X[:, 2] > 0)
    assert model.score(X, X[:, 2] > 0) == 1
    # Six seeds give 1,995 to 2,142. Log loss never stops falling on classes that can be told
    # apart, so each of nine members runs for some 230 rounds before its gains are negligible.
    assert len(model.model_.trees) < 2400


@pytest.mark.parametrize("n_rows", [1, 2, 19, 20, 79, 80])
def test_tiny_tables_with_a_class_of_one_row(n_rows):
    X = np.arange(n_rows)[:, np.newaxis]
    y = np.append(X[1:, 0] > n_rows / 2, 2)
    model = Classifier().fit(X, y)
    assert model.score(X, y) > 0.85


def test_the_unit_of_weight_does_not_matter():
    X, y = table(400)
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    plain, scaled = (Regressor().fit(X, y, weights * unit).predict(X) for unit in (1, 2.0**-20))
    assert scaled == pytest.approx(plain, abs=1e-6)


@pytest.mark.parametrize("rounds", ["auto", 50])
@pytest.mark.parametrize("make", [Classifier, Regressor])
@pytest.mark.parametrize("heavy", [1e9, 1e30])
def test_a_row_that_outweighs_the_table_spoils_no_other(make, rounds, heavy):
    X, y = table(4000)
    y, weights = y > 0, np.append(heavy, np.ones(2499))
    y[0] = not y[0]
    even, uneven = (make(rounds).fit(X[:2500], y[:2500], own) for own in (None, weights))
    assert uneven.score(X[2500:], y[2500:]) > even.score(X[2500:], y[2500:]) - 0.04
    assert uneven.heavy_rows_ == [0]


def shares_beside_two_heavy_rows(model, unit):
    X = np.append([0, 0], np.ones(198))[:, np.newaxis]
    y, weights = np.arange(200) % 2, np.append([9 * unit, unit], np.ones(198))
    return model.set_params(min_samples_leaf=1).fit(X, y, weights).predict_proba([[0], [1]])[:, 1]


@pytest.mark.parametrize("unit", [1e6, 1e30])
def test_heavy_rows_keep_their_ratio_in_a_plain_booster(unit):
    shares = shares_beside_two_heavy_rows(Classifier(100), unit)
    assert shares == pytest.approx([0.1, 0.5], abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_heavy_rows_that_are_kept_get_their_ratio_and_spoil_no_other(seed):
    shares = shares_beside_two_heavy_rows(Classifier(screen_outliers=False, random_state=seed), 1e6)
    assert shares == pytest.approx([0.1, 0.5], abs=0.05)


def test_the_default_takes_two_absurd_weights_for_slips():
    """Lowered, they are two ordinary rows: too few to move a penalised model to their 0.1."""
    with pytest.warns(kigi.OutlierWarning, match="rows 0, 1"):
        lowered = shares_beside_two_heavy_rows(Classifier(), 1e6)
    assert lowered == pytest.approx(shares_beside_two_heavy_rows(Classifier(), 1 / 9))


def test_counts_summed_into_rows_give_the_rates_behind_them():
    rng = np.random.default_rng(0)
    X = (rng.random((300_000, 8)) < 0.04) * 1.0
    rates = 1 / (1 + np.exp(3 - X @ rng.uniform(0.3, 1.5, 8)))
    y = rng.random(len(X)) < rates
    _, rows, counts = np.unique(X @ 2 ** np.arange(1, 9) + y, True, return_counts=True)
    predicted = Classifier().fit(X[rows], y[rows], counts).predict_proba(X[rows])[:, 1]
    assert counts.max() > len(X) / 2
    assert predicted[0] == pytest.approx(rates[rows[0]], rel=0.15)
    assert np.average(abs(predicted / rates[rows] - 1), weights=counts) < 0.15


def test_time_ordered_folds_end_in_training_on_every_row():
    X, y = table(800)
    X[:, 5] = np.arange(800)
    model = Regressor(cv=TimeSeriesSplit(3)).fit(X, y + 9 * (X[:, 5] >= 750))
    assert {tree.rows[0] for tree in model.model_.trees} == {800}
    assert (model.predict(X) - y)[750:].mean() > 6


def test_members_take_the_users_folds_or_eval_set():
    X, y = table(600)
    assert {t.rows[0] for t in Regressor(cv=KFold(3)).fit(X, y).model_.trees} == {400}
    model = Regressor().fit(X[:450], y[:450], eval_set=(X[450:], y[450:]))
    assert {tree.rows[0] for tree in model.model_.trees} == {450}
    lower, upper = model.predict_interval(X[450:], 0.8)
    assert np.mean((lower <= y[450:]) & (y[450:] <= upper)) == pytest.approx(0.8, abs=0.04)


def test_a_copy_of_a_column_is_never_used():
    X, y = table(400, 4)
    assert Regressor().fit(np.c_[X, X], y).feature_importances_[4:].tolist() == [0] * 4


def test_an_interruption_stops_every_member():
    X, y = table(3000)
    calls, caller = [], threading.current_thread()

    def interrupt(done, total):
        calls.append(done)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt

    token = progress_listener.set(interrupt)
    with pytest.raises(KeyboardInterrupt):
        Regressor(learning_rate=1e-3, n_jobs=2).fit(X, y)
    progress_listener.reset(token)
    assert len(calls) < 1500


def test_the_trace_numbers_every_members_trees(traced):
    X, y, model, trace = traced
    assert [tree for told in trace.rounds for tree in told.trees] == [*range(model.n_estimators_)]
    count = trace.rounds[-1].member + 1
    assert f"averages {count} boosters" in str(trace)
    assert "linear starts" in str(trace)
    assert f"{count} 個のブースター" in str(model.trace(X, y, lang="ja"))


def test_the_model_is_the_mean_of_the_members_that_the_trace_tells_of(traced):
    """A member's first residuals give its start, and the trace names its trees."""
    X, y, model, trace = traced
    firsts = {told.member: told for told in reversed(trace.rounds)}
    starts = np.mean([y[:60] - told.residuals for told in firsts.values()], axis=0)
    linear = model.model_.linear
    rows = encode(X[:60], model.model_.schema).values
    shifts = model.model_.base + linear.offsets(rows) @ linear.coefficients[:, 0] - starts
    assert np.ptp(shifts) < 1e-9  # One constant, which keeps the target's total.
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.01 * y.std())


def test_rules_and_the_report_say_what_they_leave_out(traced):
    X, y, model, _ = traced
    assert "linear term" in model.rules()
    assert "linear term" in model.path(X[0])
    assert "averages several boosters" in str(model.report(X, y))


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_cover_their_share_and_follow_the_noise(coverage, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((14_000, 3))
    y = 10 * X[:, 0] + (0.2 + X[:, 0]) * rng.exponential(size=14_000)
    Regressor().fit(X[:4000], y[:4000]).save(tmp_path / "model.kigi")
    model, X, y = kigi.load(tmp_path / "model.kigi"), X[4000:], y[4000:]
    lower, upper = model.predict_interval(X, coverage)
    inside = (lower <= y) & (y <= upper)
    quiet, noisy, slack = inside[X[:, 0] < 0.3], inside[X[:, 0] > 0.7], 0.1 * (1.1 - coverage)
    assert noisy.mean() == pytest.approx(coverage, abs=slack)
    # Each side is judged alone. The noise has a sharp lower edge, which the lower bound may clear
    # for nearly every quiet row, and so cover more than is asked.
    below, above = (np.mean(missed[X[:, 0] < 0.3]) for missed in (y < lower, y > upper))
    assert above == pytest.approx((1 - coverage) / 2, abs=slack)
    assert below < (1 - coverage) / 2 + slack
    assert quiet.mean() > coverage - slack
    assert coverage == 0.9 or quiet.mean() < coverage + slack
    assert ((lower <= model.predict(X)) & (model.predict(X) <= upper)).all()
    assert model.model_.error_quantiles.errors.size < 1200


def test_intervals_of_counts_are_never_negative():
    X, y = table(600)
    counts = np.random.default_rng(0).poisson(np.exp(y / 2 - 1))
    lower, upper = Regressor(loss="poisson").fit(X, counts).predict_interval(X)
    assert lower.min() == 0
    assert np.mean((lower <= counts) & (counts <= upper)) > 0.88


@pytest.mark.parametrize("share", [0.01, 0.05, 0.3])
def test_poisson_loss_keeps_the_total_of_rare_large_amounts(share):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12_000, 5))
    y = np.exp(X[:, 0] / 2) * (rng.random(12_000) < share) * rng.lognormal(8, 1.5, 12_000)
    model, mean = Regressor(loss="poisson").fit(X[:2000], y[:2000]), y[:2000].mean()
    assert model.predict(X[:2000]).mean() == pytest.approx(mean)
    X, y = X[2000:], y[2000:]
    assert model.predict(X).mean() == pytest.approx(mean, rel=0.1)
    constant = metrics.mean_poisson_deviance(y, np.full(len(y), mean))
    assert metrics.mean_poisson_deviance(y, model.predict(X)) < 1.03 * constant
    lower, upper = model.predict_interval(X)
    assert np.mean((lower <= y) & (y <= upper)) > 0.88


def test_the_default_under_poisson_loss_is_the_same_in_any_unit():
    X, y = table(500)
    weights = np.random.default_rng(0).uniform(0.5, 2, 500)
    plain, scaled = (
        Regressor(loss="poisson").fit(X, np.exp(y) * unit, weights * unit).predict(X) / unit
        for unit in (1, 2.0**20)
    )
    assert scaled == pytest.approx(plain, rel=1e-4)


def test_intervals_need_held_out_rows_and_a_share(traced):
    X, y, model, _ = traced
    with pytest.raises(ValueError, match="pass eval_set"):
        Regressor(3).fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="coverage should be"):
        model.predict_interval(X, 90)


def test_a_wide_sparse_table_of_rare_columns_is_learnt():
    X = sparse.random_array((1500, 2000), density=0.005, rng=0, format="csr")
    y = X[:, :30].sum(axis=1) > 0
    model = Classifier(learning_rate=1, max_leaf_nodes=8, n_iter_no_change=4).fit(X, y)
    assert model.score(X, y) > 0.95 > 1 - y.mean()


def test_a_wide_table_of_noise_does_not_fool_the_linear_start():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 1000)), rng.standard_normal(100)
    assert Regressor(max_leaf_nodes=4).fit(X[:100], y).predict(X[100:]).var() < 0.08
