"""Output lines up with input, units are kept, and unused columns stop nothing."""

import csv
import io
from pathlib import Path

import polars as pl
import pytest
from command_line import run
from table_files import save_workbook

import kigi
from kigi.io.formats import delimited


def lines(*args):
    status, out, err = run(*args)
    assert status == 0, err
    return list(csv.reader(io.StringIO(out)))[1:]


@pytest.fixture
def fit(save):
    """A model of whether x, from 1 to 40 and spelled as given, is over 20."""

    def fit(spell=str, top=(), *options):
        rows = [[spell(n), n % 2, "high" if n > 20 else "low"] for n in range(40, 0, -1)]
        path = save([["x", "noise", "y"], *top, *rows], "train.csv")
        found = run("fit", path, "-t", "y", "-o", "m", *options)
        assert found.status == 0, found.err

    return fit


def test_every_row_between_the_first_and_the_last_has_a_line(fit, save):
    fit()
    header = ["shop", "x", "noise"]
    body = [["a", "3", "1"], [""] * 3, ["b", "30", "1"], ["Subtotal", "33", "2"], header]
    path = save([header, *body, [], ["c", "4", "0"], [], [""] * 3])
    blank = kigi.load("m").predict_one({"x": None, "noise": None})
    expected = ["low", blank, "high", "", "", blank, "low"]
    written = lines("predict", "m", path)
    assert ([row[:3] for row in written[:5]], [row[3] for row in written]) == (body, expected)
    run("predict", "m", path, "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["prediction"].fill_null("").to_list() == expected


def test_a_total_is_checked_against_rows_long_answered(fit, save, monkeypatch):
    fit()
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    rows = [["shop", "x", "noise"], *[["a", 3, 1]] * 2000]
    assert len(lines("predict", "m", save([*rows, ["Total", 6000, 2000]]))) == 2000
    assert len(lines("predict", "m", save([*rows, ["Total", 900, 300]]))) == 2001


def test_an_empty_row_is_no_anomaly(save):
    path = save([["a", "b"], *([n, n % 7] for n in range(30)), ["", ""], [3, 3]])
    run("anomalies", path, "-o", "out.csv")
    assert Path("out.csv").read_text("utf-8").splitlines()[31] == ",,,,"


def percent(n):
    return f"{n}%"


def hours(n):
    return f"{n // 30}:{2 * n % 60:02}:05"


@pytest.mark.parametrize(
    ("spell", "given", "message"),
    [
        (percent, "30", "was in % in training, but this cell is '30'"),
        (percent, "1", "was in %"),
        (str, "30%", "without a unit in training"),
        ("{} kg".format, "30 g", "was in kg"),
        ("¥{}".format, "$30", "was in ¥"),
        ("{}千円".format, "30", "was in 千円"),
        (str, "30千円", "without a unit in training"),
        (hours, "59:59", "--times m:ss"),
        ("{}:30".format, "1:00:05", "--times m:ss"),
    ],
)
def test_another_unit_is_named(fit, save, spell, given, message):
    fit(spell)
    status, out, err = run("predict", "m", save([["x", "noise"], [given, 0]]))
    assert (status, out) == (1, "")
    assert "row 2: column 'x'" in err
    assert message in err


@pytest.mark.parametrize(
    ("spell", "low", "high"),
    [
        (percent, "3%", "30 ％"),
        (percent, "0.03", "0.3"),
        (lambda n: n / 100, "3%", "30%"),
        ("{} kg".format, "3", "30"),
        ("¥{}".format, "3円", "30円"),
        ("{}千円".format, "3,000円", "3万円"),
        ("{}千円".format, "3000", "30000"),
        (hours, "0:06:00", "1:00:00"),
        ("{}:10.5".format, "3:10", "30:10"),
    ],
)
def test_the_same_unit_in_another_spelling(fit, save, spell, low, high):
    fit(spell)
    path = save([["x", "noise"], [low, 0], [high, 0]])
    assert [row[-1] for row in lines("predict", "m", path)] == ["low", "high"]


def test_percentages_in_typed_files(fit):
    fit(percent)
    save_workbook("new.xlsx", {"s": [["x", "noise"], [0.03, 0], [0.3, 0]]})
    assert [row[-1] for row in lines("predict", "m", "new.xlsx")] == ["low", "high"]
    assert "is read as 30%" in run("predict", "m", "new.xlsx").err
    pl.DataFrame({"x": [3, 30], "noise": 0}).write_parquet("new.parquet")
    assert "was in %" in run("predict", "m", "new.parquet").err


def test_a_row_of_units(fit, save):
    fit(str, [["(kg)", "", ""]])
    assert lines("predict", "m", save([["x", "noise"], ["kg", ""], [30, 0]]))[0][-1] == "high"
    assert "was in kg" in run("predict", "m", save([["x", "noise"], ["g", ""], [30, 0]])).err


def test_the_model_keeps_the_meaning_of_a_time(fit, save):
    fit(lambda n: f"{n + 30}:00" if n < 30 else f"1:{n - 30:02}:05", (), "--times", "m:ss")
    path = save([["x", "noise"], ["35:00", 0], ["59:00", 0]])
    assert [row[-1] for row in lines("predict", "m", path)] == ["low", "high"]


def test_bad_cells_in_a_column_that_no_tree_reads(fit, save):
    fit()
    path = save([["x", "noise", "memo", "memo"], [30, "loud", "a", "b"]])
    assert lines("predict", "m", path) == [["30", "loud", "a", "b", "high"]]


@pytest.mark.parametrize(
    "command",
    [
        ["forecast", "--time", "day", "-t", "sales", "--horizon", 2],
        ["fit", "-t", "sales", *(f"--ignore={name}" for name in ("due", "cost", "memo"))],
        ["anomalies", *(f"--ignore={name}" for name in ("due", "cost", "memo"))],
    ],
    ids=lambda command: command[0],
)
def test_bad_cells_in_columns_that_go_unused(save, command):
    rows = [[f"2024-01-{n:02}", 9 + n % 7, n, "01/02/03", n, 1, 2] for n in range(1, 31)]
    rows[4][2] = rows[9][4] = "ask Ann"
    path = save([["day", "sales", "order id", "due", "cost", "memo", "memo"], *rows])
    found = run(command[0], path, *command[1:])
    assert found.status == 0, found.err


def test_labels_stay_labels_in_every_fit(fit):
    fit(lambda n: "about 5" if n == 5 else n / 2, (), "--text", "x", "--keep", "x")
    assert kigi.load("m").model_.schema.columns[0].kind == "text"
    assert run("trace", "m", "train.csv").status == 0


def test_times_with_an_offset_are_marked_as_utc(fit):
    fit(lambda n: f"2024-01-05T09:{n:02}:00+09:00", (), "--keep", "x")
    assert "2024-01-05 00:2" in (rules := str(kigi.load("m").rules()))
    assert "UTC" in rules
    assert run("trace", "m", "train.csv").status == 0
    run("predict", "m", "train.csv", "-o", "out.parquet")
    written = pl.read_parquet("out.parquet")
    assert written["x"].dtype == pl.Datetime("us", "UTC")
    assert written["prediction"].equals(written["y"])


def test_many_words_stop_a_command_that_uses_their_column(save):
    path = save([["x", "y"], *([n / 4 if n % 20 else "T", n % 2] for n in range(400))])
    assert "--blank 'T'" in run("fit", path, "-t", "y").err
