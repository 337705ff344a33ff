"""`kigi evaluate`, thresholds by the command, and the ranked list."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from customers import customers
from orders import orders

import kigi

X, Y = customers(2000)
NEW, NEW_Y = customers(1500, seed=1)
NAMED = NEW.with_columns(name=pl.format("=c{}", pl.int_range(pl.len())))
FIT = "fit", "old.csv", "-t", "churn", "--model", "boost", "--set", "n_estimators=25"


@pytest.fixture
def model():
    X.with_columns(Y).write_csv("old.csv")
    NAMED.with_columns(NEW_Y).write_csv("new.csv")
    fitted = kigi.GradientBoostingClassifier(25, n_jobs=1).fit(X, Y)
    fitted.save("m")
    return fitted


def predicted(*options, data="new.csv"):
    return pl.read_csv(io.StringIO(run("predict", "m", data, *options).out))


def test_evaluate_prints_what_python_does(model):
    status, out, _ = run("evaluate", "m", "new.csv", "--report", "page.html")
    assert (status, out.strip()) == (0, str(model.evaluate(NEW, NEW_Y)))
    assert f"{model.evaluate(NEW, NEW_Y).metrics['roc_auc']:.3f}" in Path("page.html").read_text(
        "utf-8"
    )


def test_answers_may_be_absent_blank_or_renamed(model):
    NEW.write_csv("none.csv")
    NEW.with_columns(churn=None).write_csv("blank.csv")
    NEW.with_columns(truth=NEW_Y.clone().scatter([0, 1], None)).write_csv("some.csv")
    for name in "none.csv", "blank.csv":
        status, out, err = run("evaluate", "m", name)
        assert (status, "No column has clearly shifted" in out) == (0, True)
        assert "no answers under 'churn'" in err
    assert "1,498 rows were scored" in run("evaluate", "m", "some.csv", "-t", "truth").out
    assert run("evaluate", "m", "none.csv", "-t", "truth").status == 1


@pytest.mark.parametrize("spelled", ["{}%", "¥{}", "{}万円"])
def test_a_target_is_read_as_it_was_in_training(spelled):
    X.with_columns(y=pl.format(spelled, "months")).write_csv("data.csv")
    run("fit", "data.csv", "-t", "y", "-o", "m")
    assert re.search(r"R² +1\.000", run("evaluate", "m", "data.csv").out)


def test_a_threshold_from_a_recall_holds_on_new_rows(model):
    out = run(*FIT, "--recall", 0.7, "-o", "m").out
    assert float(re.search(r"finds ([\d.]+)% of leaves", out)[1]) == pytest.approx(70, abs=1)
    found = predicted().filter(churn="leaves")["prediction"] == "leaves"
    assert found.mean() == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize("positive", ["leaves", "stays"])
def test_a_threshold_by_hand_is_that_of_the_class_to_find(model, positive):
    before = Path("m").read_bytes()
    run("evaluate", "m", "new.csv", "--threshold", 0.3, "--positive", positive, "-o", "m2")
    shares = model.predict_proba(NEW)[:, list(model.classes_).index(positive)]
    assert ((kigi.load("m2").predict(NEW) == positive) == (shares >= 0.3)).all()
    assert Path("m").read_bytes() == before


def test_no_threshold_is_chosen_on_the_training_rows(model):
    assert "learned from old.csv" in run("evaluate", "m", "old.csv", "--costs", "5,1").err


def test_the_list_is_ranked_and_its_reasons_are_the_largest_shap_values(model, monkeypatch):
    monkeypatch.setattr("kigi.cli.ranked._ROWS_AT_ONCE", 700)
    table = predicted("--sort", "--reasons", 2)
    rows = table["name"].str.strip_prefix("'=c").cast(int).to_numpy()
    shares, shap = model.predict_proba(NEW)[:, 0], -model.explain(NEW).values
    assert table.columns[:3] == ["rank", "name", "churn"]
    assert table["rank"].to_list() == list(range(1, len(NEW) + 1))
    assert rows.tolist() == np.argsort(-shares, kind="stable").tolist()
    assert table["probability_leaves"].to_list() == pytest.approx(shares[rows])
    for row, reason in zip(rows.tolist(), table["reason_1"], strict=True):
        sign = np.sign(shap[row].sum())
        name = NEW.columns[(sign * shap[row]).argmax()]
        assert reason.startswith(f"{'Higher' if sign > 0 else 'Lower'} because {name} is ")
        assert name == "noise" or str(NEW[row, name]).removesuffix(".0") in reason.replace(",", "")
    assert predicted("--top", 5, "--reasons", 2).equals(table[:5])
    unsorted = predicted("--reasons", 2)
    assert unsorted["reason_2"][rows].to_list() == table["reason_2"].to_list()


def test_the_workbook_is_in_japanese_and_its_text_stays_text():
    hostile = {"months": "=1+1", "calls": "@SUM(A1)"}
    labels = Y.replace("leaves", "=leaves")
    kigi.DecisionTreeClassifier(max_depth=3).fit(X.rename(hostile), labels).save("m")
    table = NAMED[:50].rename(hostile).with_columns(code=pl.lit("007"), 順位=pl.lit("http://a.b"))
    table.write_csv("new.csv")
    run("predict", "m", "new.csv", "--sort", "--reasons", 2, "--lang", "ja", "-o", "list.xlsx")
    read = pl.read_excel("list.xlsx")
    names = ["順位_2", "name", "code", "順位", "予測", "=leavesの確率", "理由1", "理由2"]
    assert read.columns[:8] == names
    assert (read[0, "code"], read[0, "name"][:2]) == ("007", "=c")
    assert read[0, "理由1"].startswith(("=1+1が", "@SUM(A1)が", "planが"))
    with zipfile.ZipFile("list.xlsx") as book:
        sheet, styles = (book.read(f"xl/{n}.xml").decode() for n in ("worksheets/sheet1", "styles"))
    assert not re.search("<f>|<f |<hyperlink", sheet)
    assert '<autoFilter ref="A1:M51"' in sheet
    assert re.search(r'<c r="A1" s="\d+".*<c r="F2" s="\d+"', sheet)
    assert 'formatCode="0.0%"' in styles


def test_a_quantity_is_ranked_with_words_and_weekdays_as_reasons():
    table = orders()
    table.write_parquet("orders.parquet")
    kigi.DecisionTreeRegressor(max_depth=4).fit(table.drop("score"), table["score"]).save("m")
    ranked = predicted("--sort", "--reasons", 3, data="orders.parquet")
    assert ranked["prediction"].is_sorted(descending=True)
    assert any('"返品"' in reason for reason in ranked["reason_1"].drop_nulls())


def test_many_classes_need_one_to_rank_by():
    kigi.DecisionTreeClassifier(max_depth=2, ccp_alpha=0).fit(X.drop("plan"), X["plan"]).save("m")
    NEW.write_csv("new.csv")
    assert "basic, plus, pro" in run("predict", "m", "new.csv", "--sort").err
    assert predicted("--sort", "--positive", "pro")["probability_pro"].is_sorted(descending=True)
    assert predicted("--reasons", 1).columns[-3:] == ["prediction", "probability", "reason_1"]


def test_a_total_and_an_empty_file_have_no_rank(model):
    total = NAMED[:20].select(pl.col("months", "fee", "calls", "noise").sum(), name=pl.lit("Total"))
    pl.concat([NAMED[:20], total], how="diagonal_relaxed").select("name", *NEW.columns).write_csv(
        "new.csv"
    )
    assert len(predicted("--sort", "--reasons", 1)) == 20
    NEW[:0].write_csv("new.csv")
    assert predicted("--sort", "--reasons", 1).shape == (0, 9)


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_predict_mentions_gross_shifts_and_counts_new_labels(model, name):
    def notes(table):
        table = table.cast({"plan": pl.Categorical})
        table.write_csv(name) if name.endswith("csv") else table.write_parquet(name)
        return run("predict", "m", name).err

    assert notes(NEW.sort("fee")) == notes(NEW.with_columns(pl.col("fee") * 1.15)) == ""
    plan = NEW["plan"].clone().scatter([3, 50, 900], "max")
    err = notes(NEW.with_columns(plan, pl.col("months") * 30))
    assert "such as 'max', in 3 rows" in err
    assert "'months' is far from" in err
