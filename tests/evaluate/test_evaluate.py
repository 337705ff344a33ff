"""`evaluate`: scores, weak segments and drift."""

import datetime as dt
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from customers import customers
from scipy import sparse
from sklearn import metrics

import kigi

X, Y = customers()
NEW, NEW_Y = customers(seed=1)


@pytest.fixture(scope="module")
def model():
    return kigi.GradientBoostingClassifier(30, max_leaf_nodes=6, n_jobs=1).fit(X, Y)


def test_scores_are_scikit_learns_for_the_class_to_find(model):
    shares = dict(zip(model.classes_, model.predict_proba(NEW).T, strict=True))
    for positive, label in (None, "leaves"), ("stays", "stays"):
        found = model.evaluate(NEW, NEW_Y, positive).metrics
        expected = metrics.average_precision_score(label == NEW_Y, shares[label])
        assert found["average_precision"] == pytest.approx(expected)
        assert found["accuracy"] == pytest.approx(model.score(NEW, NEW_Y))
    with pytest.raises(ValueError, match="leaves, stays"):
        model.evaluate(NEW, NEW_Y, "left")


def test_the_training_rows_are_called_so(model):
    assert "flatter" in str(model.evaluate(X, Y))
    assert "flatter" not in str(model.evaluate(NEW, NEW_Y))


def test_a_noisy_segment_is_found_and_none_is_made_up():
    random = np.random.default_rng(0)
    noise, tree = random.normal(size=len(X)), kigi.DecisionTreeRegressor().fit(X, X["calls"])
    assert tree.evaluate(NEW, NEW["calls"] + noise).segments == []
    is_pro = (NEW["plan"] == "pro").to_numpy()
    worst = tree.evaluate(NEW, NEW["calls"] + noise + 5 * is_pro).segments[0]
    assert (worst.conditions, worst.rows) == ("plan = pro", is_pro.sum())
    assert worst.bias == pytest.approx(-5, abs=0.1)


def test_coverage_is_that_of_predict_interval():
    booster = kigi.GradientBoostingRegressor(learning_rate=0.5, n_jobs=1)
    lower, upper = booster.fit(X.drop("fee"), X["fee"]).predict_interval(NEW)
    inside = NEW["fee"].is_between(pl.Series(lower), pl.Series(upper)).mean()
    assert booster.evaluate(NEW, NEW["fee"]).metrics["coverage"] == pytest.approx(inside)


def test_like_rows_raise_no_alarm(model):
    for seed in range(2, 42):
        assert model.evaluate(customers([5, 40, 300, 4000][seed % 4], seed)[0]).drifted == []


SOME = pl.int_range(pl.len()) % 5 == 0


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"fee": pl.col("fee") / 1000}, "about 0.001 times"),
        ({"months": pl.col("noise"), "noise": pl.col("months")}, "swapped with noise"),
        ({"plan": pl.when(SOME).then(pl.lit("max")).otherwise("plan")}, "new label max is 20%"),
        ({"plan": pl.when(SOME).then(pl.lit("pro")).otherwise("plan")}, "pro went from 3"),
        ({"calls": pl.when(~SOME).then("calls")}, "Blanks went from 0% to 20%"),
    ],
)
def test_a_shift_is_named_and_described(model, changes, phrase):
    evaluation = model.evaluate(NEW.with_columns(**changes))
    assert evaluation.drifted == list(changes)
    assert phrase in str(evaluation)


def test_shifts_are_ranked_by_what_they_do_to_predictions(model):
    changed = NEW.with_columns(pl.col("noise") * 1000, pl.col("months") + 20)
    first, second = model.evaluate(changed).shifts
    assert (first.column, second.column) == ("months", "noise")
    assert first.size < second.size
    undone = changed.with_columns(NEW["months"])
    moved = np.abs(model.predict_proba(changed) - model.predict_proba(undone)).mean()
    assert first.effect == pytest.approx(moved, rel=0.2)


def test_later_dates_and_new_names_are_no_drift_but_earlier_dates_are():
    def rows(year):
        days = [dt.date(year, 1, 1) + dt.timedelta(k % 365) for k in range(len(X))]
        return X.with_columns(day=pl.Series(days), name=pl.format(f"n{year}-{{}}", "noise"))

    tree = kigi.DecisionTreeClassifier(max_depth=2).fit(rows(2024), Y)
    assert tree.evaluate(rows(2025)).drifted == []
    assert tree.evaluate(rows(1970)).drifted == ["day"]


def test_a_wide_sparse_table_keeps_the_columns_that_matter():
    values = sparse.random_array((600, 1000), density=0.01, rng=0).tolil()
    values[:, 900] = np.random.default_rng(0).random((600, 1))
    values = values.tocsr()
    tree = kigi.DecisionTreeRegressor(max_depth=2).fit(values, values[:, [900]].toarray()[:, 0])
    assert len(tree.model_.summary.columns) == 256
    assert tree.evaluate(values).drifted == []
    assert tree.evaluate(values * 100).drifted[0] == "x900"


def test_the_summary_is_saved_and_holds_no_cell_of_a_row(model, tmp_path):
    model.save(path := tmp_path / "m.kigi")
    changed = NEW.with_columns(pl.col("fee") * 3)
    for copy in kigi.load(path), pickle.loads(pickle.dumps(model)):
        assert copy.evaluate(changed).shifts == model.evaluate(changed).shifts != []
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(cell.tobytes() in content for cell in X["noise"].to_numpy())


def test_a_damaged_summary_is_refused(model, tmp_path):
    broken, summary = pickle.loads(pickle.dumps(model)), model.model_.summary
    for change in {"columns": summary.columns + 1}, {"values": summary.values + 9}, {"rows": 0}:
        broken.model_ = replace(model.model_, summary=replace(summary, **change))
        broken.save(tmp_path / "m.kigi")
        with pytest.raises(ValueError, match="bad summary"):
            kigi.load(tmp_path / "m.kigi")


def test_users_text_stays_text_in_a_notebook():
    named = X.rename({"fee": "<b>fee"})
    tree = kigi.DecisionTreeClassifier(max_depth=2).fit(named, Y.replace("leaves", "<i>"))
    page = tree.evaluate(named.with_columns(pl.col("<b>fee") * 9), Y.replace("leaves", "<i>"))
    assert "&lt;b&gt;fee" in (html := page._repr_html_())
    assert "<b>" not in html
    assert "<i>" not in html
