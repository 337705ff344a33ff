import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from polars.testing import assert_frame_equal, assert_series_equal
from table_files import rows_of, sample

import kigi
from kigi.cli.data import DataFile

PENGUINS = "fit", "penguins.csv", "--target", "species"


def scores(out):
    return [float(figure) for figure in re.findall(r"(?:accuracy|class): ([\d.]+)%", out)]


def test_the_example():
    status, out, err = run(*PENGUINS)
    table = kigi.read_table("penguins.csv")
    tree = kigi.DecisionTreeClassifier().fit(table.drop("species"), table["species"])
    assert status == 0
    assert tree.rules() in out
    assert kigi.load("penguins.kigi").rules() == tree.rules()
    assert run("show", "penguins.kigi").out.strip() == tree.rules()
    accuracy, baseline = scores(out)
    assert 92 < accuracy < 99
    assert baseline == round(100 * 152 / 344, 1)
    assert re.search(r"sex +text +female, male \(11 blank\)", err)
    assert "--model boost" in err


@pytest.mark.parametrize("model", ["c45", "boost", "forest"])
def test_other_models(model):
    settings = [] if model == "c45" else ["--set", "n_estimators=20"]
    status, out, _ = run(*PENGUINS, "--model", model, *settings)
    assert status == 0
    assert scores(out)[0] > 90
    assert "flipper_length_mm" in out


def test_the_report_and_the_picture():
    _, out, _ = run(*PENGUINS, "--report", "page.html")
    assert f"{scores(out)[0]}%" in Path("page.html").read_text("utf-8")
    assert run("show", "penguins.kigi", "--out", "tree.svg").status == 0
    assert "flipper_length_mm" in Path("tree.svg").read_text("utf-8")


def test_repeated_rows_do_not_flatter_the_score(save):
    rng = np.random.default_rng(0)
    rows = [[*rng.random(3), rng.choice(["a", "b"])] for _ in range(200)] * 10
    out = run("fit", save([["p", "q", "r", "y"], *rows]), "-t", "y", "--set", "ccp_alpha=0").out
    assert scores(out)[0] < 62


def test_a_long_tree_is_cut_off():
    _, out, err = run("fit", "penguins.csv", "-t", "Body Mass G", "--set", "ccp_alpha=0")
    assert len(out.splitlines()) < 50
    assert "RMSE" in out
    assert "kigi show penguins.kigi" in err
    assert "Left out 2 rows" in err


def test_no_earlier_model_is_replaced_by_default():
    run(*PENGUINS, "--set", "max_depth=1")
    for _ in range(2):
        assert "penguins-2.kigi" in run(*PENGUINS, "--set", "max_depth=2").err
    depths = {path.name: kigi.load(path).get_depth() for path in Path().glob("*.kigi")}
    assert depths == {"penguins.kigi": 1, "penguins-2.kigi": 2}


def test_identifiers_are_left_out(save):
    names = ["n", "Name", "顧客番号", "userId", "paid", "x", "y"]
    rows = [[i, f"p{i}", i * 7, 900 - i * 3, i * 11, i % 5, "ab"[i < 20]] for i in range(40)]
    path = save([names, *rows])
    err = run("fit", path, "-t", "y", "-o", "m").err
    assert list(kigi.load("m").feature_names_in_) == ["paid", "x"]
    assert all(f"--keep {name!r}" in err for name in names[:4])
    run("fit", path, "-t", "y", "-o", "m", "--keep", "n", "--ignore", "paid")
    assert list(kigi.load("m").feature_names_in_) == ["n", "x"]


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        ([0, 1], [], "Classifier"),
        ([1, 2, 3], ["--task", "regress"], "Regressor"),
        ([0.5, 1.5], [], "Regressor"),
        (range(20), [], "Regressor"),
        (range(20), ["--task", "classify"], "Classifier"),
        (["TRUE", "FALSE", ""], [], "Classifier"),
        (["01", "02"], ["--task", "regress"], "Regressor"),
        (["only"], [], "Classifier"),
    ],
)
def test_the_task_follows_the_target(save, cells, flags, expected):
    path = save([["x", "y"], *([i % 7, cells[i % len(cells)]] for i in range(60))])
    assert run("fit", path, "-t", "y", "-o", "m", *flags).status == 0
    assert type(kigi.load("m")).__name__.endswith(expected)
    assert run("trace", "m", path).status == 0


def test_training_rows_are_rebuilt(save):
    rows = rows_of(sample("ja"), sales="¥{:,}".format)
    rows[3][-1], rows[5][2], rows[6][1] = "", "測定不能", " 雨"
    path = save([["題"], *rows])
    run("fit", path, "-t", "外出", "-o", "m", "--blank", "測定不能")
    table = kigi.read_table(path, blank="測定不能").drop_nulls("外出")
    X, y = DataFile(Path(path), {}).training_rows(kigi.load("m"))
    assert_frame_equal(X, table.drop("外出"), check_dtypes=False)
    assert_series_equal(y, table["外出"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-t", "wether"], "Did you mean 'weather'?"),
        (["-t", "day"], "holds dates"),
        (["-t", "name"], "looks like an identifier"),
        (["-t", "id"], "looks like an identifier"),
        (["-t", "size"], "looks like a quantity"),
        (["-t", "temp", "--task", "classify"], "looks like a quantity"),
        (["-t", "weather", "--task", "regress"], "not a number"),
        (["-t", "temp", "--model", "c45"], "only classes"),
        (["-t", "outing", "--set", "max_dept=2"], "max_depth"),
        (["-t", "outing", "--set", "max_depth=deep"], "max_depth should be"),
        (["-t", "outing", "--set", "max_depth"], "NAME=VALUE"),
        (["-t", "outing", "--report", "data.csv"], "would replace data.csv"),
        (["-t", "outing", "--report", "absent/page.html"], "no folder absent"),
        (["-t", "outing", "--model", "oak"], "kigi fit --help"),
        ([], "--target"),
    ],
)
def test_errors_are_short_and_spare_the_old_model(save, args, message):
    header, *rows = rows_of(sample())
    more = ([*row, f"p{i}x", 7 * i, f"{10 + i} acres"] for i, row in enumerate(rows))
    Path("m").write_text("old")
    status, out, err = run("fit", save([[*header, "name", "id", "size"], *more]), "-o", "m", *args)
    error = err[err.index("Error: ") :]
    assert (bool(status), out, Path("m").read_text()) == (True, "", "old")
    assert message in error
    assert len(error.splitlines()) <= 2


def test_names_and_labels_stay_text(save):
    rows = [[f"\x1b[31m{i % 2}", i % 3, i % 4, "[/b]" if i % 2 else ":smile:"] for i in range(40)]
    path = save([["[bold]a\x1b]0;x\x07", "*", "^b.*$", "{y}"], *rows])
    status, out, err = run("fit", path, "-t", "{y}", "-o", "m")
    assert status == 0
    assert not re.search("[\x1b\x07]", out + err)
    assert all(text in out for text in ("[bold]a", "[/b]", ":smile:"))
    assert run("predict", "m", path).out.count("[/b]") == 40


def test_labels_that_look_alike_are_mentioned(save):
    path = save([["town", "y"], *[["Nara", 1], ["Kobe", 0]] * 9, ["nara.", 1]])
    assert "both 'Nara' and 'nara.'" in run("fit", path, "-t", "y").err


def test_parquet_with_every_type():
    table = sample().with_columns(
        pl.col("weather").cast(pl.Categorical),
        pl.col("outing").cast(pl.Enum(["yes", "no"])),
        pl.col("sales").cast(pl.Decimal(10, 2)),
        zoned=pl.col("day").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
        span=pl.col("day").diff(),
        nested=pl.concat_list("temp"),
        nothing=None,
    )
    table.write_parquet("t.parquet")
    for target in ("sales", "outing"):
        assert run("fit", "t.parquet", "-t", target, "-o", "m").status == 0
        assert run("trace", "m", "t.parquet").status == 0
    for out in ("o.csv", "o.xlsx", "o.parquet"):
        assert run("predict", "m", "t.parquet", "-o", out).status == 0
    assert_frame_equal(pl.read_parquet("o.parquet").drop("prediction"), table)


def test_two_rows_give_a_model_and_no_score(save):
    status, out, _ = run("fit", save([["x", "y"], [1, "a"], [2, "b"]]), "-t", "y")
    assert (status, "no score" in out) == (0, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "--target を指定してください"),
        (["-t", "species", "--model", "oak"], "'boost', 'forest' のいずれか"),
        (["--tagret", "species"], "--target の誤りではありませんか"),
        (["-t", "species", "--set", "max_depth=deep"], "1 以上の整数、None"),
    ],
)
def test_slips_of_usage_are_told_in_japanese(args, message):
    assert message in run("fit", "penguins.csv", "--lang", "ja", *args).err


@pytest.mark.parametrize("model", ["tree", "boost", "forest"])
def test_an_absurd_target_is_named_and_neither_fitted_nor_scored(save, model):
    rows = [[i % 7, 10 * (i % 7) + i / 100] for i in range(100)]
    clean = run("fit", save([["x", "price"], *rows]), "-t", "price", "--model", model)
    path = save([["x", "price"], [1, ""], *rows[:40], [1, 298_000], *rows[40:]])
    spoilt = run("fit", path, "-t", "price", "--model", model)
    assert spoilt.out == clean.out
    assert "spreadsheet row 43: 298000" in spoilt.err
    assert "fitted on 100 rows" in spoilt.err
    assert "screen_outliers" not in spoilt.err
    assert "Left out" not in clean.err


def test_an_absurd_target_in_japanese_and_with_the_flag_that_keeps_it(save):
    path = save([["x", "price"], *([i % 7, i] for i in range(99)), [1, 298_000]])
    assert "101 行目: 298000" in run("fit", path, "-t", "price", "--lang", "ja").err
    assert "fitted on all 100 rows" in run("fit", path, "-t", "price", "--keep-outliers").err
