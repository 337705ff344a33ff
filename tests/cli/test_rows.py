"""Every command numbers rows in one way, and says where a spreadsheet shows them."""

import re

import polars as pl
from command_line import run


def test_the_row_that_anomalies_names_is_the_one_that_others_take(save):
    body = [[f"佐藤{i % 70}", str(1000 + i % 7), "ab"[i % 2]] for i in range(100)]
    body[60][1] = "99999"
    top = [["顧客一覧", "", ""], ["氏名", "料金", "区分"]]
    path = save([*top, *body[:50], ["", "", ""], *body[50:]])
    found = run("anomalies", path, "--save", "m")
    assert re.search(r"64 +60 +\S+ +料金 is 99,999", found.out)
    assert "--keep '氏名'" in found.err
    assert "料金 is 99,999" in run("explain", "m", path, "--row", 60).out
    for command in ("explain", "trace"):
        told = run(command, "m", path, "--row", 60).err
        assert "Row 60 (counting from 0) is spreadsheet row 64" in told
        assert "has 100, numbered from 0" in run(command, "m", path, "--row", 100).err


def test_blank_targets_do_not_renumber_the_rows(save):
    path = save([["x", "y"], [5, ""], [6, 1.5], [7, "inf"]])
    assert f"'y' is inf in spreadsheet row 4 of {path}" in run("fit", path, "-t", "y").err


def test_a_row_is_found_again_after_sorting_by_time(save):
    rows = [[9 - i, i % 3, i + 0.5] for i in range(9)]
    rows[1][2], rows[6][2] = "", "1e200"
    path = save([["t", "x", "y"], *rows])
    assert "at spreadsheet row 8 of" in run("fit", path, "-t", "y", "--time", "t").err
    assert "の 8 行目: " in run("fit", path, "-t", "y", "--lang", "ja").err


def test_a_file_that_no_spreadsheet_shows_counts_from_0(tmp_path):
    pl.DataFrame({"x": [5, 6, 7, 8], "y": [None, 1.5, 1e200, 2]}).write_parquet(tmp_path / "t")
    assert "at row 2 (counting from 0) of" in run("fit", tmp_path / "t", "-t", "y").err


def test_evaluate_and_trace_give_spreadsheet_rows(save):
    rows = [["x", "y"], [0, ""], [1, 1.5], [2, 1.5], [8, 9.5], [9, 9.5]]
    run("fit", save(rows), "-t", "y", "--out", "m")
    assert "Spreadsheet rows 5, 6" in run("trace", "m", save(rows)).out
    assert "at spreadsheet row 7 of" in run("evaluate", "m", save([*rows, [3, "1e200"]])).err


def test_a_forecast_names_the_row_and_its_file(save, tmp_path):
    months = [[f"{2020 + i // 12}-{i % 12 + 1:02}", 10 + i % 5, i % 3] for i in range(36)]
    top = [["売上表", "", ""], ["month", "sales", "price"]]
    options = "--time", "month", "-t", "sales", "--horizon", 1
    twice = run("forecast", save([*top, *months, months[2]]), *options).err
    assert re.findall(r"spreadsheet row (\d+)", twice)[-2:] == ["5", "39"]
    (later := tmp_path / "later.csv").write_text("month,price\n2023-01,1e200\n")
    failed = run("forecast", save([*top, *months]), *options, "--known", "price", "--future", later)
    assert f"in spreadsheet row 2 of {later}" in failed.err
