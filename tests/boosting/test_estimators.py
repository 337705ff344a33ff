"""What users can ask of the boosting estimators."""

import numpy as np
import polars as pl
import pytest
from boosted import same_model, table
from scipy import sparse
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor
from kigi.learn.progress import progress_listener
from kigi.model.checks import check_model
from kigi.model.serving.predict import leaves_of
from kigi.table.encode import encode_new

FIVE_ROWS, FIVE_LABELS = [[2, 3], [10, 15], [4, 5], [8, 9], [3, 4]], np.array([0, 1, 0, 1, 0])
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]


def test_five_rows_are_enough_to_learn_from():
    model = Classifier().fit(FIVE_ROWS, FIVE_LABELS)
    assert model.predict([[3, 5], [8, 10], [1, 1]]).tolist() == [0, 1, 0]


def test_every_residual_shrinks_by_the_rate_and_the_trace_says_so():
    model = Regressor(100, min_samples_leaf=1).fit(FIVE_ROWS, FIVE_LABELS)
    assert model.model_.base == pytest.approx([0.4])
    rounds = model.trace(FIVE_ROWS, FIVE_LABELS).rounds
    assert len(rounds) == 100
    for number, told in enumerate(rounds):
        assert told.residuals == pytest.approx((FIVE_LABELS - 0.4) * 0.9**number, rel=1e-6)
        assert told.loss == pytest.approx(0.24 * 0.81 ** (number + 1), rel=1e-6)
    assert {tree.n_leaves for tree in model.model_.trees} == {2}


def test_the_trace_ranks_each_columns_best_with_the_real_split_first():
    X, y = table(600, 5)
    frame = pl.DataFrame(X).with_columns(kind=pl.Series(np.where(y > 1, "a", X[:, 2].astype(str))))
    model = Regressor(2).fit(frame, y)
    root, tree = model.trace(frame, y).nodes[0], model.model_.trees[0]
    assert root.candidates[0].gain == pytest.approx(tree.gain[0] / 600)
    for candidate in root.candidates:
        stump = Regressor(1, max_depth=1).fit(frame.select(candidate.feature), y).model_.trees[0]
        assert candidate.gain == pytest.approx(stump.gain[0] / 600)
    assert len(root.candidates) == 6


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile", "poisson"])
def test_each_loss_does_as_well_as_scikit_learns(loss):
    X, y = table(12_000)
    y = np.random.default_rng(0).poisson(np.exp(y / 3)) if loss == "poisson" else y
    measure = {
        "squared_error": metrics.mean_squared_error,
        "absolute_error": metrics.mean_absolute_error,
        "quantile": lambda y, guess: metrics.mean_pinball_loss(y, guess, alpha=0.8),
        "poisson": metrics.mean_poisson_deviance,
    }[loss]
    ours = Regressor(40, loss=loss, quantile=0.8, n_iter_no_change=None)
    ours.fit(X[:6000], y[:6000], eval_set=(X[6000:], y[6000:]))
    peer = HistGradientBoostingRegressor(loss=loss, quantile=0.8, max_iter=40).fit(
        X[:6000], y[:6000]
    )
    reached = measure(y[6000:], ours.predict(X[6000:]))
    assert reached < 1.02 * measure(y[6000:], peer.predict(X[6000:]))
    assert ours.validation_loss_[-1] == pytest.approx(reached)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_quantile_leaf_is_the_weighted_quantile_of_its_residuals(form):
    X, y = table(900)
    weights = np.random.default_rng(0).uniform(0.1, 3, 900)
    model = Regressor(1, loss="quantile", quantile=0.3).fit(form(X), y, weights).model_
    tree, leaves = model.trees[0], leaves_of(model.trees[0], encode_new(X))
    for node, rows in [(0, leaves >= 0), *((leaf, leaves == leaf) for leaf in set(leaves))]:
        expected = np.quantile(y[rows], 0.3, weights=weights[rows], method="inverted_cdf")
        assert tree.value[node, 0] == pytest.approx(expected - model.base[0])


def test_huber_shrugs_off_wild_targets():
    X, y = table(4000)
    wild = np.where(np.arange(4000) % 40, y, 1e4)
    clean = Regressor(100).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
    robust = Regressor(100, loss="huber").fit(X[:3000], wild[:3000]).score(X[3000:], y[3000:])
    assert robust > clean - 0.05


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("scale", [1e-9, 1e9, 1e90])
def test_a_scaled_target_gives_the_same_fit_scaled(loss, scale):
    X, y = table(500)
    plain, scaled = (Regressor(10, loss=loss).fit(X, np.abs(y) * s) for s in (1, scale))
    assert scaled.predict(X) / scale == pytest.approx(plain.predict(X), rel=1e-6)


def test_one_wild_target_does_not_blind_the_other_rows():
    X, y = table(5000, blanks=0)
    X[:20, 5], y[:20] = 100, 1e6
    assert Regressor(300).fit(X, y).score(X[20:], y[20:]) > 0.8


@pytest.mark.parametrize("loss", LOSSES)
def test_monotone_columns_stay_monotone(loss):
    X, y = table(2000)
    model = Regressor(30, loss=loss, monotonic_cst={"x0": 1, 1: -1}).fit(X, y - y.min())
    for column, sign in ((0, 1), (1, -1)):
        grid = np.repeat(X[:50], 60, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 60), 50)
        steps = sign * np.diff(model.predict(grid).reshape(50, 60))
        assert steps.min() >= -1e-12
        assert steps.max() > 0


def test_limits_on_a_trees_size_hold():
    X, y = table(3000)
    trees = (
        Regressor(5, max_leaf_nodes=None, max_depth=6, min_samples_leaf=0.01).fit(X, y).model_.trees
    )
    assert {tree.depth.max() for tree in trees} == {6}
    assert min(tree.rows.min() for tree in trees) == 30
    assert (
        Regressor(1, max_leaf_nodes=None, min_samples_leaf=1).fit(X, y).model_.trees[0].n_leaves
        > 2900
    )
    coarse = Regressor(20, max_bins=4).fit(X[:, 4:5], y).model_.trees
    assert len({t for tree in coarse for t in tree.threshold[tree.inner]}) == 3


def test_rows_and_columns_are_sampled_by_the_seed():
    X, y = table(4000)
    first, again, other = (
        Regressor(30, subsample=0.5, max_features=1, random_state=seed).fit(X, y)
        for seed in (1, 1, 2)
    )
    sizes = [tree.rows[0] for tree in first.model_.trees]
    assert 1850 < min(sizes) < max(sizes) < 2150
    assert len({tree.feature[0] for tree in first.model_.trees}) >= 8
    assert same_model(first, again)
    assert not same_model(first, other)


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_sparse_input_gives_the_dense_model(loss):
    X, y = table(6000, 21)
    X[:, 4:] *= np.abs(X[:, 4:]) > 1.5
    model, weights = Regressor(20, loss=loss, subsample=0.8), np.abs(y) + 1
    dense = model.fit(X[:5000], y[:5000], weights[:5000], eval_set=(X[5000:], y[5000:]))
    twin = Regressor(20, loss=loss, subsample=0.8)
    twin.fit(sparse.csc_array(X[:5000]), y[:5000], weights[:5000], eval_set=(X[5000:], y[5000:]))
    assert twin.predict(X) == pytest.approx(dense.predict(X))
    assert twin.validation_loss_ == pytest.approx(dense.validation_loss_)


def test_a_sparse_matrix_too_large_to_be_dense_is_learnt():
    rows = np.arange(100_000)
    columns = np.where(rows % 10, rows, 7)
    X = sparse.csr_array((np.ones(100_000), (rows, columns)), shape=(100_000, 100_000))
    tree = Classifier(1).fit(X, columns == 7).model_.trees[0]
    assert tree.feature.tolist() == [7, -1, -1]


def with_categories(n_rows, n_categories, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_categories, size=n_rows)
    frame = pl.DataFrame({"shop": [f"s{code}" for code in codes], "x": rng.standard_normal(n_rows)})
    return frame, np.random.default_rng(1).standard_normal(n_categories)[codes]


@pytest.mark.parametrize("n_categories", [3, 40, 1000])
def test_any_number_of_categories_is_learnt(n_categories):
    frame, effect = with_categories(40_000, n_categories)
    model = Regressor(100).fit(frame, effect + frame["x"].to_numpy())
    check_model(model.model_)
    assert model.score(frame, effect + frame["x"].to_numpy()) > 0.98


@pytest.mark.parametrize("n_categories", [100, 300, 5000])
def test_a_column_of_noise_categories_loses_the_root_to_a_weak_signal(n_categories):
    frame, _ = with_categories(6000, n_categories)
    y = np.digitize(
        frame["x"].to_numpy() / 5 + np.random.default_rng(5).normal(size=6000), [-0.5, 0.5]
    )
    assert Classifier(1).fit(frame, y).model_.trees[0].feature[0] == 1


def test_held_out_rows_are_routed_as_the_model_routes_them():
    """Missing values and unseen categories, with weights that decide where they go."""
    frame, effect = with_categories(3000, 300)
    y, weights = effect + frame["x"].to_numpy() > 0, np.exp(frame["x"].to_numpy())
    other, _ = with_categories(1000, 400, seed=2)
    other = other.with_columns(x=pl.when(pl.col("x") > -1).then("x"))
    model = Classifier(15, min_samples_leaf=5, n_iter_no_change=None)
    model.fit(frame, y, weights, eval_set=[(other, y[:1000], weights[:1000])])
    loss = metrics.log_loss(y[:1000], model.predict_proba(other), sample_weight=weights[:1000])
    assert model.validation_loss_[-1] == pytest.approx(loss)
    for tree in model.model_.trees:
        left = tree.left[tree.inner]
        assert np.array_equal(tree.missing[tree.inner], tree.weight[left] < tree.weight[left + 1])


def test_early_stopping_keeps_the_best_round(tmp_path):
    X, y = table(1500)
    y = np.digitize(y, [-1, 1])
    model = Classifier(500, n_iter_no_change=7).fit(
        X[:1000], y[:1000], eval_set=(X[1000:], y[1000:])
    )
    history = model.validation_loss_
    assert model.n_estimators_ == history.argmin() + 1 == len(history) - 7
    assert history.min() == pytest.approx(metrics.log_loss(y[1000:], model.predict_proba(X[1000:])))
    assert same_model(model, Classifier(model.n_estimators_).fit(X[:1000], y[:1000]))
    model.save(tmp_path / "model.kigi")
    assert np.array_equal(kigi.load(tmp_path / "model.kigi").validation_loss_, history)


def test_auto_holds_out_a_fold_and_is_not_fooled_by_repeats_or_groups():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.random((200, 5)), 10, axis=0), np.repeat(rng.normal(size=200), 10)
    jittered, fresh = X + rng.normal(size=X.shape) * 1e-9, rng.random((1000, 5))
    assert Regressor().fit(X, y).predict(fresh).var() < 0.08
    assert Regressor().fit(jittered, y, groups=np.arange(2000) // 10).predict(fresh).var() < 0.08
    assert Regressor(learning_rate=0.5).fit(jittered, y).predict(fresh).var() > 0.15


def test_a_rare_class_does_not_blow_up():
    X, _ = table(50_000)
    model = Classifier(50).fit(X, np.arange(50_000) % 10_000 == 0)
    assert np.abs(model.decision_function(X)).max() < 40


def test_progress_is_reported_and_drawn_only_when_asked(capsys, monkeypatch):
    X, y = table(200)
    reports = []
    token = progress_listener.set(lambda *report: reports.append(report))
    Regressor(3).fit(X, y)
    progress_listener.reset(token)
    assert reports[:3] == [(1, 3), (2, 3), (3, 3)]
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    Regressor(3, verbose=1).fit(X, y)
    assert "Boosting" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (Regressor(loss="poisson"), {}, "cannot be negative"),
        (Regressor(monotonic_cst=[1]), {}, "has 1 entries"),
        (Regressor(monotonic_cst={"x": 2}), {}, "gives 2 for column 'x'"),
        (Regressor(monotonic_cst={"kind": 1}), {}, "'kind' holds categories"),
        (Regressor(monotonic_cst={"X": 1}), {}, "Did you mean 'x'"),
        (Classifier(monotonic_cst={"x": 1}), {}, "has 3 classes"),
        (Regressor(max_bins=256), {}, "max_bins should be"),
        (Regressor(), {"eval_set": [1, 2, 3]}, "eval_set should be"),
        (Classifier(), {"eval_set": ({"x": [1], "kind": ["a"]}, [5])}, "the class 5"),
    ],
)
def test_mistakes_are_named(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit({"x": [1, 2, 3], "kind": ["a", "b", "a"]}, [-1, 0, 1], **options)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_no_split_gives_two_leaves_of_one_value(cuts):
    X = np.random.default_rng(0).normal(size=(400, 4))
    model = Classifier(100).fit(X, np.digitize(X[:, 0] + X[:, 1], cuts))
    for tree in model.model_.trees:
        for node in tree.inner:
            first, second = tree.value[tree.branches(node), 0]
            assert first != pytest.approx(second, rel=1e-3)
