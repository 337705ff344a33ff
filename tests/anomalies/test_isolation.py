"""Isolation forests find planted rows, leave clean ones alone, and say why."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
from command_line import run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.utils.estimator_checks import parametrize_with_checks

import kigi
from kigi.kernels.predict.route import LEAF
from kigi.learn.anomaly.isolation import usual_lengths
from kigi.model.checks import check_model
from kigi.model.serving.predict import leaves_of

PLANTED = [
    ("body_mass_g", 38_000),
    ("body_mass_g", -999),
    ("bill_length_mm", 0.0),
    ("bill_depth_mm", float("inf")),
    ("year", 2090),
    ("island", "Biscoo"),
    ("sex", "?"),
]


@pytest.fixture(scope="module")
def penguins():
    return kigi.read_table("examples/penguins.csv")


@pytest.fixture(scope="module")
def forest(penguins):
    return kigi.IsolationForest().fit(penguins)


def planted(table, column, value, row=200):
    columns = table.to_dict(as_series=False)
    columns[column][row] = value
    return columns


@parametrize_with_checks(
    [kigi.IsolationForest(10, contamination=0.1)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "A row is drawn at most once a tree."
        for kind in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("column", "value"), PLANTED)
@pytest.mark.parametrize("in_training", [False, True])
def test_a_planted_value_is_the_oddest_and_is_named(penguins, forest, column, value, in_training):
    X = planted(penguins, column, value)
    found = (kigi.IsolationForest().fit(X) if in_training else forest).anomalies(X)
    assert found[0].row == 200
    assert found[0].reasons[0].column == column
    assert str(value).removesuffix(".0") in found[0].reasons[0].value
    assert len(found) <= 4


def test_one_outlier_among_many_columns_and_several_at_once():
    X = np.random.default_rng(0).normal(size=(2000, 100))
    X[:5, 7], X[5, 50], X[6, 99] = [30, 31, 32, 300, 3e6], -20, 25
    flagged = kigi.IsolationForest().fit_predict(X) < 0
    assert np.flatnonzero(flagged).tolist() == list(range(7))


def test_the_farther_out_the_odder(forest, penguins):
    row = penguins.row(200, named=True)
    masses = [5_000, 7_500, 9_000, 11_000, 16_000, 30_000, 1e9]
    scores = forest.score_samples([{**row, "body_mass_g": mass} for mass in masses])
    assert (np.diff(scores) < 0).all()


def test_an_unseen_label_is_not_a_blank(forest, penguins):
    row = penguins.row(200, named=True)
    assert [forest.predict_one({**row, "island": label}) for label in (None, "Skye")] == [1, -1]
    assert forest.predict_one({**row, "year": None}) == 1


def test_a_new_name_is_no_surprise():
    X = {"name": [f"n{i}" for i in range(1000)], "x": np.random.default_rng(0).normal(size=1000)}
    assert kigi.IsolationForest().fit(X).predict_one({"name": "new", "x": 0}) == 1


def test_a_rare_combination_of_common_values():
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=200)
    X = {"kind": np.array(["cat", "cow"])[side], "kg": rng.normal(5 + 600 * side, 1 + 40 * side)}
    X["kind"][0], X["kg"][0] = "cat", 600
    (oddest,) = kigi.IsolationForest().fit(X).anomalies(X, top=1)
    assert oddest.row == 0
    assert "common, but not in such a row" in str(oddest)


CLEAN = {
    "a line": lambda rng: np.arange(100.0)[:, None] * [1, 2],
    "one normal column": lambda rng: rng.normal(size=(1000, 1)),
    "many normal columns": lambda rng: rng.normal(size=(1000, 50)),
    "skewed": lambda rng: rng.lognormal(size=(1000, 5)),
    "a flag set in a tenth": lambda rng: rng.random((1000, 1)) < 0.1,
    "many rare flags": lambda rng: rng.random((1000, 200)) < 0.005,
    "a third blank": lambda rng: np.where(rng.random((500, 4)) < 0.3, np.nan, rng.random((500, 4))),
    "often infinite": lambda rng: rng.choice([1, 2, 3, np.inf], (500, 2)),
    "long-tailed labels": lambda rng: {"shop": [f"s{k}" for k in rng.zipf(1.5, 1000)]},
    "all alike": lambda rng: np.ones((50, 3)),
    "one row": lambda rng: np.ones((1, 3)),
}


@pytest.mark.parametrize("name", CLEAN)
def test_few_clean_rows_are_flagged(name):
    flagged = kigi.IsolationForest().fit_predict(CLEAN[name](np.random.default_rng(0))) < 0
    assert flagged.mean() <= 0.03


def test_a_constant_column_notices_a_change_but_not_rounding():
    forest = kigi.IsolationForest().fit(np.c_[np.arange(100), np.full(100, 0.1), np.zeros(100)])
    rows = [[50, 0.1, 0], [50, np.float32(0.1), 0], [50, 0.2, 0], [50, 0.1, -1]]
    assert forest.predict(rows).tolist() == [1, 1, -1, -1]


def test_scores_of_plain_numbers_are_scikit_learns():
    X = np.random.default_rng(0).normal(size=(500, 3))
    ours = kigi.IsolationForest(500).fit(X).score_samples(X)
    theirs = ensemble.IsolationForest(n_estimators=500, random_state=0).fit(X).score_samples(X)
    assert_allclose(ours, theirs, atol=0.04)
    assert_allclose(usual_lengths(4)[1:], [0, 1, 5 / 3, 13 / 6], atol=1e-14)


EXTREMES = [np.nan, np.inf, -np.inf, 0, 1, 1 + 2**-52, 5e-324, 1.7e308, -1.7e308, 20180131, 0.1]


@pytest.mark.filterwarnings("error")
@given(arrays(float, st.tuples(st.integers(1, 40), st.just(2)), elements=st.sampled_from(EXTREMES)))
def test_every_tree_holds_the_rows_that_it_counts(numbers):
    labels = [None if value != value else f"v{value}" for value in numbers[::-1, 0]]
    X = {"a": numbers[:, 0], "b": numbers[:, 1], "label": labels}
    forest = kigi.IsolationForest(3).fit(X)
    check_model(forest.model_)
    for tree in forest.model_.trees:
        reached = np.bincount(leaves_of(tree, forest._encode(X)), minlength=len(tree))
        assert_array_equal(reached, np.where(tree.feature == LEAF, tree.rows, 0))
    assert len(forest.anomalies(X, top=2)) == min(2, len(numbers))


def test_contamination_is_the_share_flagged():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    forest = kigi.IsolationForest(contamination=0.05).fit(X)
    assert (forest.predict(X) < 0).sum() == len(forest.anomalies(X)) == 50
    assert_array_equal(forest.decision_function(X) < 0, forest.predict(X) < 0)


def test_weights(penguins, forest):
    outlier = pl.DataFrame(planted(penguins, "island", "Skye", 0)).head(1)
    weighted = kigi.IsolationForest().fit(pl.concat([penguins, outlier]), None, [2] * 344 + [0])
    assert_array_equal(weighted.score_samples(penguins), forest.score_samples(penguins))
    X = np.random.default_rng(0).normal(np.repeat([0, 10], 1000))[:, None]
    near, far = (
        kigi.IsolationForest().fit(X, None, np.repeat([99, 1], 1000)).predict_raw([[0], [10]])
    )
    assert far < 0.6 * near


def test_threads_and_sparse_input():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 6)) * (rng.random((12_000, 6)) < 0.3)
    X[0, 2] = -50
    expected = kigi.IsolationForest(20, n_jobs=1).fit(X)
    for table in (X, sparse.csr_array(X)):
        found = kigi.IsolationForest(20, n_jobs=7).fit(table)
        assert_array_equal(found.score_samples(table), expected.score_samples(X))
        assert found.anomalies(table)[0] == expected.anomalies(X)[0]


def test_reasons_read_in_the_columns_own_terms():
    days = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(101)]
    X = {"日付": days, "店": ["東京"] * 60 + ["大阪"] * 41}
    forest = kigi.IsolationForest().fit(X)
    (late,) = forest.anomalies({"日付": dt.date(2204, 1, 1), "店": "大阪"})
    assert str(late) == "日付 = 2204-01-01 (usually 2024-01-06 to 2024-04-05)"
    (new,) = forest.anomalies({"日付": days[50], "店": "東亰"}, lang="ja")
    assert "東亰" in str(new)
    assert "通常は 東京 / 大阪" in str(new)


def test_it_is_a_model_like_any_other(forest, penguins, tmp_path):
    X = planted(penguins, "body_mass_g", 38_000)
    forest.save(tmp_path / "forest.kigi")
    for copy in (kigi.load(tmp_path / "forest.kigi"), pickle.loads(pickle.dumps(forest))):
        assert copy.anomalies(X, top=5) == forest.anomalies(X, top=5)
    explanation = forest.explain(X)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, forest.predict_raw(X))
    assert "body_mass_g = 38000 lowers" in explanation.sentence(200)
    for tree in (0, 100, -1):
        assert "path length" in forest.rules(tree)
        assert str(forest.plot(tree)).startswith("<svg")
    assert "<html" in str(forest.report(X))


def test_the_command(penguins, tmp_path):
    data, out, model = tmp_path / "birds.csv", tmp_path / "out.csv", tmp_path / "birds.kigi"
    table = pl.DataFrame(planted(penguins, "body_mass_g", 38_000))
    table.with_columns(id=pl.format("N{}", pl.row_index())).write_csv(data)
    done = run("anomalies", data, "--model", "isolation", "--out", out, "--save", model)
    assert "body_mass_g = 38000 (usually 3150 to 5700)" in done.out
    assert "'id'" in done.err
    written = pl.read_csv(out)
    assert written["anomaly_score"].arg_min() == 200
    assert written["anomaly"][200]
    assert written["reasons"][200].startswith("body_mass_g = 38000")
    assert run("predict", model, data).out.splitlines()[201].endswith(",-1")
    assert "38000" not in run("anomalies", data, "--ignore", "body_mass_g", "--top", 9).out
    before = data.read_bytes()
    assert run("anomalies", data, "--save", data).status == 1
    assert data.read_bytes() == before
    assert "contamination" in run("anomalies", data, "--set", "contamination=0.9").err
