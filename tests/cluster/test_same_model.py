"""A cluster gives the model of one machine, bit for bit."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from boosted import table
from clusters import assert_same, cut, mixed_table
from raw_tables import shop_table
from scipy import sparse
from sklearn.base import clone

import kigi

pytestmark = pytest.mark.usefixtures("client")

UNEVEN = [0, 0, 1, 700, 700, 1500, 1900, 3400, 4000, 4000]


def check(estimator, X, y, bounds=UNEVEN, **columns):
    local = clone(estimator).fit(X, y, **columns)
    columns = {name: cut(values, bounds) for name, values in columns.items()}
    spread = estimator.fit(cut(X, bounds), cut(y, bounds), **columns)
    assert_same(spread, local)
    return spread, local


@pytest.mark.parametrize("bounds", [[0, 4000], [0, 2500, 2500, 4000], UNEVEN], ids="123")
def test_one_two_and_three_workers(bounds, monkeypatch):
    from kigi.cluster import fit

    attempts, start = [], fit._start_actors
    monkeypatch.setattr(
        fit, "_start_actors", lambda *args: attempts.append(start(*args)) or attempts[-1]
    )
    X, y = mixed_table(4000)
    check(kigi.GradientBoostingClassifier(4, subsample=0.7, max_features=0.6), X, y > 0, bounds)
    assert len(attempts[-1]) == min(3, np.count_nonzero(np.diff(bounds)))


def test_a_small_table_is_fitted_on_one_worker(gathered):
    X, y = mixed_table(4000)
    X["note"] = np.where(np.arange(4000) < 1500, "2024-01-05", "later")
    weights = pd.Series(np.random.default_rng(0).random(4000) * (X["city"] != "札幌"))
    estimator = hasty(kigi.GradientBoostingClassifier)
    check(estimator, X, y > 0, sample_weight=weights, groups=pd.Series(np.arange(4000) % 37))
    local = clone(estimator).fit(X, y > 0, eval_set=(X[:300], y[:300] > 1))
    given = tuple(cut(part, [0, 100, 300]) for part in (X[:300], y[:300] > 1))
    assert_same(estimator.fit(cut(X, UNEVEN), cut(y > 0, UNEVEN), eval_set=given), local)
    X, y = table(160_000, 4)
    check(estimator, sparse.csr_matrix(X), y > 0, [0, 10, 70_000, 160_000])
    assert list(map(len, gathered)) == [1, 1, 1]


def test_a_table_that_one_worker_has_no_room_for_stays_spread(gathered, monkeypatch):
    monkeypatch.setattr("kigi.cluster.fit._BYTES_PER_CELL", 10**12)
    check(kigi.GradientBoostingRegressor(1), *table(4000))
    assert len(gathered[-1]) == 3


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "quantile", "poisson"]
)
def test_every_loss(loss, is_weighted):
    X, y = table(4000)
    weights = {"sample_weight": np.random.default_rng(0).random(4000)} if is_weighted else {}
    estimator = kigi.GradientBoostingRegressor(3, loss=loss, quantile=0.8, max_leaf_nodes=6)
    check(estimator.set_params(monotonic_cst={0: 1}), X, np.exp(y / 3), **weights)


@pytest.mark.parametrize("rounds", [3, "auto"])
@pytest.mark.parametrize("loss", ["quantile", "squared_error", "huber", "poisson"])
def test_vector_leaves(loss, rounds):
    X, y = table(4000)
    estimator = hasty(kigi.GradientBoostingRegressor).set_params(n_estimators=rounds, loss=loss)
    if loss == "quantile":
        estimator.set_params(quantile=[0.2, 0.7], subsample=0.8)
    else:
        y = np.exp(np.column_stack([y, np.roll(y, 1) - y]) / 5)
    check(estimator, X, y, sample_weight=np.random.default_rng(0).random(4000))


@pytest.mark.parametrize("bounds", [[0, 4000], UNEVEN], ids="13")
def test_a_forest_of_several_targets(bounds):
    X, y = mixed_table(4000)
    Y = pd.DataFrame({"a": np.asarray(y), "b": 1e6 * np.roll(y, 1)})
    forest = kigi.RandomForestRegressor(6, max_depth=4)
    spread, local = check(forest, X, Y, bounds)
    frame = dd.from_pandas(X, npartitions=3)
    predicted = spread.predict(frame).compute()
    assert list(predicted) == ["a", "b"]
    np.testing.assert_array_equal(predicted, local.predict(X))
    score = spread.score(frame, dd.from_pandas(Y[["b", "a"]], npartitions=3))
    assert score == pytest.approx(local.score(X, Y))


@pytest.mark.parametrize("settings", [{}, {"n_estimators": 10, "target_transform": "log"}])
def test_a_log_target(settings):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 3))
    y = np.exp(X[:, 0] + X[:, 1] + np.where(X[:, 2] > 0, 0.5, 0.05) * random.normal(size=4000))
    estimator = hasty(kigi.GradientBoostingRegressor).set_params(**settings)
    spread, _ = check(estimator, X, y, sample_weight=1 + random.random(4000))
    assert spread.target_transform_ == "log"


def test_classes_and_labels_that_few_partitions_hold_and_rows_without_weight():
    X, y = mixed_table(4000)
    classes = pd.Series(np.where(y > 0, "high", "low"), name="band")
    classes[3950:] = "rare"
    weights = pd.Series(np.random.default_rng(0).random(4000) * (X["city"] != "札幌"))
    weights[1900:3400] = 0  # All that one worker has.
    estimator = kigi.GradientBoostingClassifier(2, class_weight="balanced", max_leaf_nodes=6)
    spread, _ = check(estimator, X, classes, sample_weight=weights)
    assert spread.classes_.tolist() == ["high", "low", "rare"]
    assert spread.model_.schema.columns[5].labels == ("大阪", "東京", "那覇")


def test_a_column_whose_kind_differs_between_partitions():
    X, y = mixed_table(4000)
    X["note"] = np.where(np.arange(4000) < 1500, "2024-01-05", "later")
    X.loc[3999, "day"] += pd.Timedelta(hours=1)
    X["code"] = np.arange(4000) // 900
    spread, _ = check(kigi.GradientBoostingRegressor(2, categorical_features=["code"]), X, y)
    kinds = [column.kind for column in spread.model_.schema.columns[-4:]]
    assert kinds == ["datetime", "number", "text", "code"]


def test_declared_orders():
    X, y = mixed_table(4000)
    sizes = ["S", "M", "L", "XL"]
    X["size"] = pd.Categorical.from_codes(np.digitize(y, [-1, 1]), sizes, ordered=True)
    X.loc[:699, "size"] = None
    X["grade"] = np.array(["low", "high"])[np.arange(4000) // 2000]
    estimator = kigi.GradientBoostingRegressor(2, category_order={"grade": ["low", "high"]})
    ordered = [c.labels for c in check(estimator, X, y)[0].model_.schema.columns if c.ordered]
    assert ordered == [tuple(sizes), ("low", "high")]


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_sparse_chunks(loss):
    X, y = table(4000, blanks=0)
    X[np.abs(X) < 0.8] = 0
    check(kigi.GradientBoostingRegressor(2, loss=loss, max_leaf_nodes=8), sparse.csr_matrix(X), y)


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_a_table_larger_than_the_sample_with_threads_on_each_worker(loss):
    X, y = table(170_000, 4)
    estimator = kigi.GradientBoostingRegressor(2, loss=loss, max_leaf_nodes=4, n_jobs=2)
    check(estimator, X.astype(np.float32), y, [0, 10, 30_000, 70_000, 100_000, 140_000, 170_000])


@pytest.mark.parametrize("is_spread", [False, True])
def test_early_stopping_on_given_rows(is_spread):
    X, y = mixed_table(4300)
    X, y, held_out = X[:4000], y[:4000] > 0, (X[4000:], y[4000:] > 0)
    estimator = kigi.GradientBoostingClassifier(
        40, learning_rate=1, max_leaf_nodes=6, n_iter_no_change=2, class_weight="balanced"
    )
    local = clone(estimator).fit(X, y, eval_set=held_out)
    given = tuple(cut(part, [0, 100, 300]) for part in held_out) if is_spread else held_out
    assert_same(estimator.fit(cut(X, UNEVEN), cut(y, UNEVEN), eval_set=given), local)
    assert estimator.n_estimators_ < 30


def hasty(kind):
    return kind(learning_rate=1, max_leaf_nodes=3, n_iter_no_change=1)


@pytest.mark.parametrize("constraint", [2, "pairwise"])
def test_interaction_constraints(constraint):
    estimator = hasty(kigi.GradientBoostingRegressor).set_params(interaction_cst=constraint)
    spread, local = check(estimator, *mixed_table(4000))
    assert spread.rules() == local.rules()


def test_a_budget_of_leaves():
    estimator = kigi.GradientBoostingRegressor(4, max_total_leaves=40)
    spread, _ = check(estimator, *table(4000), [0, 2500, 2500, 4000])
    assert spread.model_.trees.n_leaves <= 40 < spread.model_.grown_leaves


def test_the_default_under_poisson_loss():
    X, y = table(4000)
    check(hasty(kigi.GradientBoostingRegressor).set_params(loss="poisson"), X, np.exp(y))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_the_default(is_grouped):
    X, y = mixed_table(4000)
    groups = {"groups": pd.Series(np.arange(4000) % 37).map("shop {}".format)} if is_grouped else {}
    check(hasty(kigi.GradientBoostingRegressor), X, y, **groups)


def test_the_default_with_a_heavy_row_on_one_worker():
    weights = np.append(1e9, np.ones(3999))
    check(hasty(kigi.GradientBoostingRegressor), *table(4000), sample_weight=weights)


@pytest.mark.parametrize("is_forest", [False, True])
def test_outliers_on_several_workers(is_forest):
    X, y = table(4000)
    y[[0, 1600, 3999]], weights = (9999, -1e6, 5000), np.arange(4000) % 7 * 1.0 + 1
    X[100:110, 5], y[100:110], weights[[3, 2000]] = 100, 4000, (0, 1e9)
    estimator = kigi.RandomForestRegressor(3, max_depth=4)
    estimator = estimator if is_forest else hasty(kigi.GradientBoostingRegressor)
    with pytest.warns(kigi.OutlierWarning) as caught:
        spread, _ = check(estimator, X, y, sample_weight=weights)
    assert (spread.outlier_rows_, spread.heavy_rows_) == ([0, 1600, 3999], [2000])
    assert sum(warning.category is kigi.OutlierWarning for warning in caught) == 4


def test_the_default_on_a_table_larger_than_the_sample():
    X, y = table(160_000, 4)
    y = np.random.default_rng(0).random(len(y)) < np.where(X[:, 2] > 0, 0.6, 0.4)
    bounds = [0, 10, 30_000, 70_000, 100_000, 140_000, 160_000]
    check(hasty(kigi.GradientBoostingClassifier), X, y, bounds)


def test_targets_in_memory_or_cut_differently():
    X, y = table(4000)
    estimator, weights = kigi.GradientBoostingRegressor(2), np.linspace(1, 2, 4000)
    weights[[5, 3000]] = 1e9, 1e15
    local = clone(estimator).fit(X, y, weights)
    chunked = cut(X, UNEVEN).rechunk({1: 3})
    assert_same(estimator.fit(chunked, cut(y, [0, 999, 4000]), weights.tolist()), local)


def test_rows_keep_their_targets_through_a_shuffle():
    frame = pd.DataFrame({"x": np.arange(4000) % 7, "key": np.arange(4000)})
    shuffled = dd.from_pandas(frame.assign(y=frame["x"] * 10.0), 5).shuffle("key")
    estimator = kigi.GradientBoostingRegressor(1, learning_rate=1)
    estimator.fit(shuffled[["x"]], shuffled["y"])
    assert estimator.predict(frame) == pytest.approx(frame["x"] * 10.0, abs=1e-4)


@pytest.mark.parametrize("bounds", [[0, 4000], UNEVEN], ids=["idle workers", "uneven"])
def test_forests(bounds):
    X, y = mixed_table(4000)
    weights = pd.Series(np.arange(4000) % 3)
    forest = kigi.RandomForestClassifier(7, max_depth=4, oob_score=True)
    spread, local = check(forest, X, y > 0, bounds, sample_weight=weights)
    np.testing.assert_equal(spread.oob_decision_function_, local.oob_decision_function_)


@pytest.mark.parametrize("kind", ["boost", "forest"])
def test_features_are_derived_as_on_one_machine(kind):
    X, y = shop_table(1200)
    X["ordered"] = X.ordered.dt.tz_localize("Asia/Tokyo")
    estimator = hasty(kigi.GradientBoostingRegressor)
    if kind == "forest":
        estimator = kigi.RandomForestRegressor(3)
    spread, local = check(estimator, X, y, [0, 0, 300, 700, 1200])
    assert "weekday of ordered" in spread.model_.schema.names
    assert ("usual price for this postcode" in spread.model_.schema.names) == (kind == "boost")
    np.testing.assert_array_equal(
        spread.predict(cut(X, [0, 500, 1200])).compute(), local.predict(X)
    )


def test_offsets_exposures_and_custom_losses():
    X, y = mixed_table(4000)
    X["years"] = np.random.default_rng(0).uniform(0.1, 2, 4000)
    amounts, offset = y.clip(0) * X["years"], np.log(X["years"])
    kind = kigi.GradientBoostingRegressor
    check(kind(3, loss="tweedie", exposure_column="years"), X, amounts)
    check(kind(3, loss=lambda y, raw: (raw - y, np.ones(len(y)))), X, y)
    spread, local = check(kigi.GradientBoostingClassifier(3), X, y > 0, offset=offset)
    held, parts = (X, y > 0, None, offset), [cut(own, UNEVEN) for own in (X, y > 0, offset)]
    local.fit(X, y > 0, eval_set=held, offset=offset)
    spread.fit(*parts[:2], eval_set=(*parts[:2], None, parts[2]), offset=parts[2])
    np.testing.assert_array_equal(spread.validation_loss_, local.validation_loss_)
    with pytest.raises(ValueError, match="offset_column"):
        spread.predict(parts[0], parts[2])
    with pytest.raises(ValueError, match="GradientBoostingRanker"):
        kigi.GradientBoostingRanker().fit(*parts[:2], groups=parts[1])


def test_a_named_score_and_several_evaluation_sets():
    X, y = mixed_table(4000)
    sets = [(X[:3000], y[:3000] > 0), (X[3000:], y[3000:] > 0)]
    parts = [tuple(cut(own, [0, 300, len(own)]) for own in rows) for rows in sets]
    local = kigi.GradientBoostingClassifier(5, scoring="roc_auc", l1_regularization=1)
    spread = clone(local).fit(*parts[0], eval_set=parts)
    assert_same(spread, local.fit(*sets[0], eval_set=sets))
    np.testing.assert_array_equal(spread.eval_scores_, local.eval_scores_)
    check(clone(local), X, y > 0)
    with pytest.raises(ValueError, match="callbacks is not available"):
        spread.fit(*parts[0], callbacks=[print])
    with pytest.raises(ValueError, match="warm_start is not available"):
        spread.set_params(warm_start=True, n_estimators=9).fit(*parts[0])
