"""`kigi fit` scores on the rows that matter, and names what would flatter it."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from command_line import run
from customers import customers

import kigi
from kigi.inspection.copies import scored_by_copies

X, Y = customers(1500)
TABLE = X.with_columns(Y)


def fit(table, *options, target="y"):
    table.write_csv("data.csv")
    return run("fit", "data.csv", "-t", target, "-o", "m", *options)


def lead(out):
    return float(re.search(r"Held-out [^:]*: ([\d.]+)", out)[1])


def dated(n=1200, slope=0.05):
    """Shuffled, so that only the dates tell the order."""
    random, days = np.random.default_rng(0), np.arange(n) // 2
    x = random.normal(size=n)
    return pl.DataFrame({
        "day": [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in days],
        "x": x,
        "y": slope * days + 2 * x + random.normal(size=n),
    })  # fmt: skip


def test_a_model_that_leans_on_a_date_is_scored_on_later_rows():
    table = dated(1500)
    past, future = table[:1200].sample(fraction=1.0, shuffle=True, seed=0), table[1200:]
    out = fit(past).out
    later = kigi.load("m").evaluate(future, future["y"]).metrics["root_mean_squared_error"]
    assert "leans on 'day'" in out
    assert lead(out) == pytest.approx(later, rel=0.25)
    assert lead(fit(past, "--shuffle").out) < later / 2


@pytest.mark.parametrize("options", [[], ["--model", "forest", "--set", "n_estimators=10"]])
def test_a_date_that_means_nothing_leaves_the_folds_shuffled(options):
    assert "later" not in fit(dated(slope=0), *options).out


@pytest.mark.parametrize(
    "options", [[], ["--ignore", "day"], ["--model", "boost", "--set", "learning_rate=0.5"]]
)
def test_time_sets_the_folds_of_the_fit_and_the_trace_still_works(options):
    table = dated(400).sample(fraction=1.0, shuffle=True, seed=0)
    out = fit(table, "--time", "day", *options).out
    model = kigi.load("m")
    assert "later rows, with 'day' from 2020-" in out
    assert type(model.cv).__name__ == "TimeSeriesSplit"
    assert ("day" in model.feature_names_in_) != ("--ignore" in options)
    assert run("trace", "m", "data.csv").status == 0


def test_an_outlier_keeps_its_row_number_under_time():
    table = dated(400).reverse()
    table[7, "y"] = 1e7
    assert "spreadsheet row 9: 10000000" in fit(table, "--time", "day").err


def patients():
    """Five almost equal rows for each, and a target that nothing predicts."""
    random, who = np.random.default_rng(0), np.arange(200).repeat(5)
    values = random.normal(size=(200, 5))[who] + random.normal(0, 0.01, (1000, 5))
    own = {"patient": who * 37 % 1009, "y": random.choice(["a", "b"], 200)[who]}
    return pl.DataFrame(values).with_columns(pl.DataFrame(own))


def test_near_copies_are_named_and_groups_undo_them():
    out = fit(patients(), "--report", "page.html").out
    first, second = map(int, re.findall(r"spreadsheet row (\d+)", out))
    assert lead(out) > 80
    assert (first - 2) // 5 == (second - 2) // 5
    assert "--group 'patient'" in out
    assert "alone gives" not in out
    out = fit(patients(), "--group", "patient", "--report", "page.html").out
    assert lead(out) < 62
    assert "Warning" not in out
    assert kigi.load("m").get_n_leaves() < 10
    assert run("trace", "m", "data.csv").status == 0


def test_a_report_takes_the_copies_that_gave_the_score(monkeypatch):
    table, found = dated(300).drop("day"), []
    table[7, "y"] = 1e12  # Screened out, so that the copies number the later rows differently.

    def noting(copies, given):
        found.append(scored_by_copies(copies, given))
        return found[-1]

    monkeypatch.setattr("kigi.inspection.report.scored_by_copies", noting)
    monkeypatch.setattr("kigi.inspection.copies._folds", None)  # It may fit none of its own.
    out = fit(table, "--report", "page.html").out
    assert sorted(found[0].actual) == pytest.approx(sorted(table["y"])[:-1])
    error = np.sqrt(np.square(found[0].actual - found[0].predicted).mean())
    assert error == pytest.approx(lead(out), rel=0.001)


LEFT = pl.col("churn") == "leaves"


@pytest.mark.parametrize(
    "leak",
    [pl.when(LEFT).then("fee"), LEFT * 100 + pl.col("noise"), pl.when(LEFT).then("plan"), LEFT],
)
def test_every_column_that_gives_the_answer_away_is_named(leak):
    out = fit(TABLE.with_columns(first=leak, second=leak), target="churn").out
    assert re.findall(r"'(\w+)' alone gives", out) == ["first", "second"]


def test_a_quantity_in_another_form_is_a_leak():
    table = X.with_columns(y=pl.col("fee") * pl.col("months"))
    assert "Warning" not in fit(table).out
    assert "'tax' alone gives" in fit(table.with_columns(tax=pl.col("y") // 10)).out


def test_a_counter_is_named_only_if_the_target_follows_it():
    serial = pl.int_range(pl.len()) * 3 + 5000
    assert "Warning" not in fit(TABLE.with_columns(entry=serial), target="churn").out
    out = fit(TABLE.sort("churn").with_columns(entry=serial), target="churn").out
    assert "'entry' looks like a counter" in out


def test_a_rare_class_leads_with_auc():
    out = fit(TABLE, target="churn").out
    on_new_rows = kigi.load("m").evaluate(*customers(seed=1)).metrics["roc_auc"]
    assert "Held-out AUC: " in out
    assert lead(out) == pytest.approx(on_new_rows, abs=0.06)
    assert "The class to find is leaves" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--time", "plan"], "needs dates or numbers"),
        (["--time", "month"], "Did you mean 'months'"),
        (["--group", "churn"], "is the target"),
        (["--group", "plan", "--time", "months"], "only one of"),
        (["--recall", "80"], "such as 0.8"),
        (["--costs", "5"], "two positive numbers"),
        (["--costs", "5,1", "--threshold", "0.2"], "only one of"),
        (["--positive", "gone"], "leaves, stays"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    status, _, err = fit(TABLE[:200], *options, target="churn")
    assert status == 1
    assert message in err


def test_a_threshold_needs_two_classes():
    status, _, err = fit(TABLE[:200], "--recall", "0.8", target="plan")
    assert status == 1
    assert "exactly two classes" in err
