"""Ordinary inputs that tree libraries tend to get wrong, on every estimator."""

import datetime as dt
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimators import CLASSIFIERS, REGRESSORS
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kigi


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    return CLASSIFIERS[request.param]


@pytest.fixture(params=REGRESSORS)
def regressor(request):
    return REGRESSORS[request.param]


@pytest.fixture(params=[*CLASSIFIERS.items(), *REGRESSORS.items()], ids=lambda item: item[0])
def either(request):
    return request.param[1]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mixed(rng):
    X = pd.DataFrame(
        {"x": rng.normal(size=300), "shop": rng.choice(list("abcd"), 300, p=[0.1, 0.2, 0.2, 0.5])}
    )
    return X, ((X["x"] > 0.5) | (X["shop"] == "a")).astype(int)


def used_columns(model):
    schema = model.model_.schema
    read = {int(feature) for tree in model.model_.trees for feature in tree.feature[tree.inner]}
    return {own for i in read for own in getattr(schema.feature_at(i), "sources", [i])}


def all_rules(model):
    return "\n".join(model.rules(tree) for tree in range(min(5, len(model.model_.trees))))


def unpruned(model):
    whole = {"ccp_alpha": 0, "prune": False}
    return model.set_params(**{k: v for k, v in whole.items() if k in model.get_params()})


def test_five_rows_are_enough(classifier):
    model = classifier().fit([(2, 3), (10, 15), (4, 5), (8, 9), (3, 4)], [0, 1, 0, 1, 0])
    assert model.predict([(3, 5), (8, 10), (1, 1)]).tolist() == [0, 1, 0]


def test_twenty_rows_on_a_line_are_learned(regressor):
    x = np.arange(20.0)
    assert regressor().fit(x[:, None], x).score(x[:, None], x) > 0.9


def test_the_scale_of_a_column_does_not_matter(either, rng):
    X = rng.normal(5, 3, size=(200, 3))
    y = (X[:, 0] * X[:, 1] + rng.normal(size=200) > 25).astype(int)
    stretched = np.where(X.max(axis=0) == X, X * 1e6, X)
    first, *others = (
        unpruned(either()).fit(table, y).model_.trees[0]
        for table in (X, (X - X.mean(axis=0)) / X.std(axis=0), stretched)
    )
    for other in others:
        assert_array_equal(first.rows, other.rows)
        assert_array_equal(first.feature, other.feature)


def test_the_printed_threshold_is_the_one_compared(classifier):
    model = classifier().fit([[0.1]] * 20 + [[0.2]] * 20, [0] * 20 + [1] * 20)
    threshold = float(model.model_.trees[0].threshold[0])
    around = [[np.nextafter(threshold, 0)], [threshold], [np.nextafter(threshold, 1)]]
    assert f" {threshold!r}" in model.rules()
    assert len(repr(threshold)) <= 4
    assert model.predict(around).tolist() == [model.predict_one(r) for r in around] == [0, 0, 1]


@pytest.mark.parametrize("pair", [(0, 1e-8), (20180131, 20180132), (1700000000, 1700000001)])
def test_close_values_are_parted(classifier, pair):
    model = classifier().fit({"x": pair * 20}, [0, 1] * 20)
    assert model.predict({"x": pair}).tolist() == [0, 1]
    printed = model.rules().replace(",", "").split("<=")[1].split()[0]
    assert float(printed) == model.model_.trees[0].threshold[0]


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_scale_of_the_target_does_not_matter(regressor, rng, factor):
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + X[:, 1] ** 2
    plain, scaled = (regressor().fit(X, target).predict(X) for target in (y, y * factor))
    assert_allclose(scaled / factor, plain, atol=1e-5)


def test_columns_and_labels_match_by_name(either, mixed):
    X, y = mixed
    model = either().fit(X.astype({"shop": pd.CategoricalDtype(list("abcd"))}), y)
    shuffled = X[["shop", "x"]].astype({"shop": pd.CategoricalDtype(list("dcbaz"))}).assign(extra=1)
    for other in (shuffled, pl.from_pandas(shuffled), X.to_dict("records"), X.to_dict("list")):
        assert_array_equal(model.predict_raw(other), model.predict_raw(X))
    with pytest.raises(ValueError, match=r"no column 'shop'.*'Shop '"):
        model.predict(X.rename(columns={"shop": "Shop "}))


def test_what_training_never_saw_is_routed_as_missing(classifier, mixed):
    model = classifier().fit(*mixed)
    unseen, blank, first = model.predict_proba({"x": [0] * 3, "shop": ["new", None, "a"]})
    assert_array_equal(unseen, blank)
    assert blank[1] < 0.5 < first[1]
    by_size = classifier().fit({"x": np.arange(100.0)}, np.arange(100) >= 20)
    assert by_size.predict({"x": [None, 0]}).tolist() == [True, False]


def test_blank_and_constant_columns_are_accepted(classifier):
    X = {"empty": [None] * 90, "same": [1] * 90, "word": ["x"] * 90, "text": ["a", None, "b"] * 30}
    model = classifier().fit(X, [0, 1, 1] * 30)
    assert used_columns(model) == {3}
    assert model.score({**X, "empty": ["now filled"] * 90}, [0, 1, 1] * 30) == 1


@pytest.mark.parametrize(("n_labels", "n_classes"), [(300, 3), (5000, 3), (1000, 6)])
def test_a_noise_column_of_many_labels_does_not_win(classifier, rng, n_labels, n_classes):
    signal = rng.normal(size=6000)
    y = np.digitize(signal + 2 * rng.normal(size=6000), np.linspace(-1.5, 1.5, n_classes - 1))
    X = {"noise": [f"id{code}" for code in rng.integers(0, n_labels, 6000)], "signal": signal}
    model = classifier()
    if "max_features" in model.get_params():
        model.set_params(max_features=1.0)
    tree = model.fit(X, y).model_.trees[0]
    assert tree.feature[0] == 1


DAYS = [dt.date(2024, 1, 5), dt.date(2024, 3, 1), None]
TIMES = [dt.datetime(2024, 1, 5, 9), dt.datetime(2024, 1, 5, 17, 30), None]
SPANS = [dt.timedelta(minutes=5), dt.timedelta(days=2), None]
DECIMALS = [Decimal("1.10"), Decimal("2.25"), None]
COLUMNS = {
    "pandas Int64": pd.Series([1, 2, None], dtype="Int64"),
    "pandas Float32": pd.Series([1, 2, None], dtype="Float32"),
    "pandas boolean": pd.Series([False, True, None], dtype="boolean"),
    "pandas object booleans": pd.Series([False, True, np.nan]),
    "pandas string": pd.Series(["a", "b", None], dtype="string"),
    "pandas mixed": pd.Series([1, "b", None]),
    "pandas ordered": pd.Series(pd.Categorical(["a", "b", None], ["b", "a"], ordered=True)),
    "pandas numeric categories": pd.Series([10, 20, None], dtype="category"),
    "pandas intervals": pd.Series(pd.cut([1, 7, np.nan], [0.5, 5, 10])),
    "pandas decimal": pd.Series(DECIMALS),
    "pandas date objects": pd.Series(DAYS),
    "pandas date text": pd.Series(["2024-01-05", "2024-03-01", None]),
    "pandas date zoned": pd.Series(TIMES).dt.tz_localize("Asia/Tokyo"),
    "pandas date arrow": pd.Series(DAYS, dtype="date32[pyarrow]"),
    "pandas period": pd.Series(["2024-01", "2024-03", None], dtype="period[M]"),
    "pandas duration": pd.Series(SPANS),
    "pandas sparse": pd.Series([0, 2, np.nan], dtype="Sparse[float]"),
    "polars UInt8": pl.Series([1, 2, None], dtype=pl.UInt8),
    "polars boolean": pl.Series([False, True, None]),
    "polars categorical": pl.Series(["a", "b", None], dtype=pl.Categorical),
    "polars enum": pl.Series(["a", "b", None], dtype=pl.Enum(["z", "b", "a"])),
    "polars decimal": pl.Series(DECIMALS),
    "polars date": pl.Series(DAYS),
    "polars date zoned": pl.Series(TIMES).dt.replace_time_zone("Asia/Tokyo"),
    "polars time": pl.Series(TIMES).dt.time(),
    "polars duration": pl.Series(SPANS),
    "arrow dictionary": pa.array(["a", "b", None]).dictionary_encode(),
    "arrow decimal": pa.array(DECIMALS),
    "arrow date": pa.array(DAYS),
    "arrow date zoned": pa.array(TIMES, pa.timestamp("ms", "Europe/Paris")),
    "arrow duration": pa.array(SPANS),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_ordinary_type_of_column(classifier, name):
    column, rows = COLUMNS[name], [0, 1] * 20 + [2] * 2
    if name.startswith("pandas"):
        X = column.iloc[rows].to_frame("c")
        raw = column.tolist()
    elif name.startswith("polars"):
        X, raw = column.gather(rows).to_frame("c"), column.to_list()
    else:
        X, raw = pa.table({"c": column.take(rows)}), column.to_pylist()
    model = classifier().fit(X, ["low", "high"] * 20 + ["high"] * 2)
    assert model.predict(X)[:2].tolist() == ["low", "high"]
    assert_array_equal(
        [model.predict_proba_one({"c": v}) for v in raw], model.predict_proba(X)[[0, 1, -1]]
    )
    assert ("2024-0" in model.rules()) == ("date" in name or "period" in name)


def test_awkward_names_and_labels(classifier, tmp_path):
    name, labels = 'a,[b] "c" <d> & */ 年齢', ["x'y, {z}", "<b>髙橋</b>\n*/"]
    classifier().fit({name: labels * 20}, labels * 20).save(tmp_path / "model")
    model = kigi.load(tmp_path / "model")
    assert model.predict({name: labels}).tolist() == labels
    assert all(text in model.rules() for text in (name, labels[0], "<b>髙橋</b>"))


@pytest.mark.parametrize(
    ("X", "y", "weights", "cause"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [0], None, "Two columns are named 'a'"),
        (pa.table([[1], [2]], ["a", "a"]), [0], None, "named 'a'"),
        ([[1], [2]], [0], None, "X has 2 rows but y has 1"),
        ({"a": [1, 2], "b": [1]}, [0, 1], None, "'b' has 1 values"),
        (pl.DataFrame({"a": []}), [], None, "no rows"),
        ([[1], [2]], [0, None], None, "blank .* row 1"),
        ([[1], [2]], pd.Series([0, np.inf], name="price"), None, "'price' is inf at row 1"),
        ([[1], [2]], [0, 1], [1, -2], "-2.0 at row 1.*cannot be negative"),
    ],
)
def test_bad_input_names_its_cause_and_keeps_the_old_fit(either, X, y, weights, cause):
    model = either().fit([[0, 0]] * 2, [1, 1])
    with pytest.raises(ValueError, match=cause):
        model.fit(X, y, sample_weight=weights)
    assert_allclose(model.predict([[0, 0]]), [1])


def test_an_infinity_is_an_extreme_value(classifier):
    model = classifier().fit({"x": [-np.inf, 1, np.inf] * 20}, list("abc") * 20)
    assert model.predict({"x": [-np.inf, 1, np.inf]}).tolist() == list("abc")
    assert all(np.isfinite(tree.threshold).all() for tree in model.model_.trees)


def test_rows_of_no_weight_change_nothing(either, mixed):
    X, y = mixed
    extra = pd.DataFrame({"x": np.linspace(-9, 9, 40), "shop": ["0 only here", None] * 20})
    both = pd.concat([extra, X]), [1, 0] * 20 + y.tolist(), [0] * 40 + [1] * 300
    with_them, without = either().fit(*both), either().fit(X, y.tolist())
    assert with_them.rules() == without.rules()
    assert_array_equal(with_them.predict_raw(both[0]), without.predict_raw(both[0]))


@pytest.mark.parametrize(
    "y",
    [["する", "しない"] * 30, [1, 2] * 30, [True, False] * 30, [5, 7] * 29 + [5, 9], ["only"] * 60],
    ids=["text", "1 and 2", "booleans", "a class of one row", "one class"],
)
def test_any_classes_come_back_as_they_went_in(classifier, y):
    model = classifier().fit([[0], [1]] * 30, y)
    predicted = model.predict([[0], [1]]).tolist()
    assert predicted == y[:2]
    assert type(predicted[0]) is type(y[0])
    assert model.predict_proba([[0]]).shape == (1, len(set(y)))
    assert model.predict_proba([[0]]).sum() == pytest.approx(1)


def test_a_blank_can_be_the_signal(classifier, rng):
    if type(classifier()).__name__ == "C45Classifier":
        pytest.skip("C4.5 shares blanks among its branches, and never splits on them")
    y = rng.random(200) < 0.3
    model = classifier().fit({"x": np.where(y, np.nan, rng.normal(size=200))}, y)
    assert "is missing" in model.rules()
    assert "inf" not in all_rules(model)
    assert model.predict({"x": [None, 1e300]}).tolist() == [True, False]


def test_of_two_identical_columns_the_first_is_chosen(either, rng):
    x, model = rng.normal(size=300), either()
    if "max_features" in model.get_params():
        model.set_params(max_features=1.0)
    assert used_columns(model.fit(np.c_[x, x], (x + rng.normal(size=300) > 0).astype(int))) == {0}


def test_a_tree_as_deep_as_its_table_is_long(tmp_path):
    X, y = np.arange(5001.0)[:, None], np.arange(5001) % 2
    model = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, y)
    model.save(tmp_path / "deep")
    assert model.get_depth() == 5000
    assert len(model.rules().splitlines()) > 10_000
    for copy in (kigi.load(tmp_path / "deep"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), y)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_is_the_same_as_dense(either, rng, form):
    X = (rng.random((200, 20)) < 0.2) * rng.normal(size=(200, 20))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    assert_allclose(
        either().fit(form(X), y).predict_raw(form(X)), either().fit(X, y).predict_raw(X)
    )


@pytest.mark.parametrize(("name", "make"), REGRESSORS.items())
def test_repeated_noise_is_not_taken_for_signal(name, make, rng):
    if "cv" not in make().get_params() or make().get_params().get("n_estimators", "auto") != "auto":
        pytest.skip("it does not choose its own size")
    X, y = np.tile(rng.normal(size=(200, 5)), (10, 1)), np.tile(rng.normal(size=200), 10)
    assert make().fit(X, y).predict(rng.normal(size=(500, 5))).std() < 0.3


def test_rows_that_repeat_by_chance_still_teach(classifier):
    # Counts of the Titanic's passengers, from R's `Titanic` table: died, survived.
    counts = {
        ("1st", "male", "child"): (0, 5), ("2nd", "male", "child"): (0, 11),
        ("3rd", "male", "child"): (35, 13), ("1st", "female", "child"): (0, 1),
        ("2nd", "female", "child"): (0, 13), ("3rd", "female", "child"): (17, 14),
        ("1st", "male", "adult"): (118, 57), ("2nd", "male", "adult"): (154, 14),
        ("3rd", "male", "adult"): (387, 75), ("1st", "female", "adult"): (4, 140),
        ("2nd", "female", "adult"): (13, 80), ("3rd", "female", "adult"): (89, 76),
    }  # fmt: skip
    rows = [
        (key, fate) for key, pair in counts.items() for fate in (0, 1) for _ in range(pair[fate])
    ]
    X, y = zip(*rows, strict=True)
    assert used_columns(classifier().fit(X, y)) == {0, 1, 2}


def _fit_and_predict(make):
    X = np.random.default_rng(1).normal(size=(20_000, 6))
    model = make().set_params(n_jobs=2)
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=4)
    return model.fit(X, X[:, 0] * X[:, 1] > 0.2).predict_raw(X)


def test_eight_threads_at_once(classifier):
    expected = _fit_and_predict(classifier)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(_fit_and_predict, [classifier] * 8):
            assert_array_equal(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_fit_then_fork_then_fit(classifier):
    expected = _fit_and_predict(classifier)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(_fit_and_predict(classifier), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
