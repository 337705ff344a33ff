"""`kigi anomalies`, and the other commands with the detector that it saves."""

import re
from pathlib import Path

import polars as pl
import pytest
from anomaly_tables import expenses, readings
from command_line import run

from kigi.words import say


@pytest.fixture
def sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = expenses(600)
    table.loc[5, ["社員", "科目", "金額"]] = ["<script>x</script>", "交通費", 42_000]
    table.to_csv("expenses.csv", index=False, encoding="cp932")
    return "expenses.csv"


def test_a_sheet_is_checked_saved_and_used_again(sheet):
    done = run("anomalies", sheet, "--save", "m", "--out", "all.csv", "--set", "n_estimators=20")
    reason = "金額 is 42,000; where 科目 is 交通費 it is usually"
    assert reason in done.out.splitlines()[4]
    written = pl.read_csv("all.csv")
    predicted = pl.read_csv(run("predict", "m", sheet).out.encode())
    assert (written["anomaly"][5], predicted["prediction"][5]) == (True, -1)
    assert predicted["anomaly_score", "reasons"].equals(written["anomaly_score", "reasons"])
    assert predicted["reasons"][5].startswith(reason)
    oddest = pl.read_csv(run("predict", "m", sheet, "--top", 3).out.encode())
    assert oddest["伝票"].equals(predicted.sort("anomaly_score")["伝票"][:3])
    assert say("evaluate.other_task") in run("evaluate", "m", sheet).err
    assert "Leave out --positive" in run("predict", "m", sheet, "--positive", "x").err
    assert reason in run("explain", "m", sheet, "--row", 5).out
    assert "is not an anomaly" in run("explain", "m", sheet, "--row", 6).out
    assert "金額" in run("explain", "m", sheet).out
    assert re.search(r"金額 +[\d,]+ to [\d,]+ +科目\n", run("show", "m").out)
    assert "の場合、通常は" in run("export", "m", "--to", "javascript", "--lang", "ja").out
    for refused in (["show", "m", "-o", "t.svg"], ["export", "m", "--to", "onnx", "-o", "m.onnx"]):
        assert "--model isolation" in run(*refused).err


@pytest.mark.parametrize(("lang", "says"), [("en", "holds rows"), ("ja", "表の行がそのまま")])
def test_the_report_says_that_it_holds_rows_and_keeps_them_as_text(sheet, lang, says):
    run("anomalies", sheet, "--report", "page.html", "--lang", lang, "--set", "n_estimators=20")
    page = Path("page.html").read_text("utf-8")
    assert says in page
    assert "D0-00005" in page
    assert "D0-00006" not in page
    assert "&lt;script&gt;x" in page
    assert "<script" not in page


def test_a_log_is_judged_in_time_and_a_stuck_run_is_listed_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = readings(21)
    table.loc[100:139, "warmth"] = table.loc[100, "warmth"]
    table.to_csv("log.csv", index=False)
    series = ["--time", "at", "--by", "room"]
    done = run("anomalies", "log.csv", *series, "--save", "m", "--report", "page.html")
    assert done.out.count("stuck") == 1
    predicted = pl.read_csv(run("predict", "m", "log.csv").out.encode())
    assert predicted["prediction"][100:140].to_list() == [1] + [-1] * 39
    assert "for 40 rows" in run("explain", "m", "log.csv", "--row", 120).out
    assert "--time" in run("anomalies", "log.csv", "--by", "room").err
    assert "--time" in run("anomalies", "log.csv", *series, "--model", "isolation").err
