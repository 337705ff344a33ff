import csv
import datetime as dt
import io
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from table_files import DAY, POSTCODE, TEMP, rows_of, sample, save_workbook

import kigi
from kigi.io import write
from kigi.io.formats import delimited

ROWS = rows_of(sample())


def predicted(*args, separator=","):
    status, out, err = run("predict", *args)
    assert status == 0, err
    return list(csv.reader(io.StringIO(out, newline=""), delimiter=separator))


def answers(*args):
    return [row[-1] for row in predicted(*args)[1:]]


@pytest.mark.parametrize("block", [200, 1 << 20])
def test_cells_and_order_are_kept(outings, save, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    rows = rows_of(sample(n_rows=400), day="{:%Y年%m月%d日}".format, temp="{:.2f} ".format)
    rows = [[*reversed(row), f'a "b",\n{i}' if i else "note"] for i, row in enumerate(rows)]
    written = predicted(outings, save(rows))
    assert [row[:-1] for row in written] == rows
    expected = kigi.load(outings).predict(sample(n_rows=400))
    assert [float(row[-1]) for row in written[1:]] == expected.tolist()


def test_one_row_alone_gets_the_same_answer(save):
    rows = rows_of(sample(), day="{:%d/%m/%Y}".format)
    run("fit", save(rows), "-t", "sales", "-o", "m", "--set", "ccp_alpha=0")
    together = answers("m", "data.csv")
    alone = [answers("m", save([rows[0], row], "one.csv"))[0] for row in rows[1:]]
    assert alone == together
    assert "--dates dmy" in run("predict", "m", save(rows[:2])).err


def test_what_a_spreadsheet_does_to_a_file(outings, save):
    """It drops leading zeros and may leave dates as serial numbers; people retype names."""
    expected, rows = answers(outings, "data.csv"), [row.copy() for row in ROWS]
    rows[0] = [name.upper() for name in rows[0]]
    for row in rows[1:]:
        row[DAY] = (dt.date.fromisoformat(row[DAY]) - dt.date(1899, 12, 30)).days
        row[POSTCODE] = int(row[POSTCODE])
    assert answers(outings, save(rows)) == expected


def test_blank_columns_and_new_labels(outings, save):
    table = sample().with_columns(day=None, temp=None, postcode=None, weather=pl.lit("snow"))
    path = save(rows_of(table))
    assert list(map(float, answers(outings, path))) == kigi.load(outings).predict(table).tolist()
    assert "'snow'" in run("predict", outings, path).err


def test_no_rows(outings, save):
    assert predicted(outings, save(ROWS[:1])) == [[*ROWS[0], "prediction"]]


def test_the_sheet_with_the_models_columns(outings):
    save_workbook("b.xlsx", {"other": [["a", "b"], *[[1, 2]] * 99], "new": ROWS})
    assert answers(outings, "b.xlsx") == answers(outings, "data.csv")


def test_a_model_without_column_names(save):
    kigi.DecisionTreeRegressor().fit(np.array([[0, 0], [0, 1]]), [5, 7]).save("m")
    assert answers("m", save([["a", "b"], [0, 1]])) == ["7.0"]
    assert "exactly its 2" in run("predict", "m", save([["a"], [0]])).err


def test_probabilities_and_a_name_already_taken(save):
    run("fit", save(ROWS), "-t", "outing", "-o", "m")
    run("predict", "m", "data.csv", "-o", "once.csv")
    header, *rows = predicted("m", "once.csv", "--proba")
    assert header[-4:] == ["prediction", "prediction_2", "probability_no", "probability_yes"]
    shares = kigi.load("m").predict_proba(sample())
    assert [list(map(float, row[-2:])) for row in rows] == shares.tolist()


def test_output_suits_the_spreadsheet_that_wrote_the_input(outings, save):
    rows = rows_of(sample(), temp=lambda value: str(value).replace(".", ","))
    run("predict", outings, save(rows, "de.csv", ";"), "-o", "out.csv")
    first, second = Path("out.csv").read_text("utf-8").splitlines()[:2]
    assert first.startswith("\ufeffday;")
    assert second == ";".join([*rows[1], f"{rows[1][3]},0"])


def test_text_never_becomes_a_formula(save):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "{=A1}", "<r><t>x</t></r>", "-5", "-"]
    path = save([["=note", "y"], *([cell, f"={i % 2}"] for i, cell in enumerate(cells * 3))])
    run("fit", path, "-t", "y", "-o", "m", "--text", "=note", "--set", "ccp_alpha=0")
    header, *rows = predicted("m", path)
    assert header[0] == "'=note"
    assert [row[0] for row in rows[:9]] == [f"'{cell}" for cell in cells[:5]] + cells[5:]
    assert {row[2] for row in rows} == {"'=0", "'=1"}
    for out in ("out.csv", "out.xlsx"):
        run("predict", "m", path, "-o", out)
        assert kigi.read_table(out).drop("prediction").equals(kigi.read_table(path))
    with zipfile.ZipFile("out.xlsx") as book:
        assert b"</f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("out", ["o.csv", "o.TSV", "o.xlsx", "o.parquet"])
def test_formats_by_extension(outings, out):
    assert run("predict", outings, "data.csv", "--out", out).status == 0
    table = kigi.read_table(out)
    assert table.drop("prediction", "sales").rows() == sample().drop("sales").rows()
    assert table["prediction"].to_list() == sample()["sales"].to_list()


def test_a_late_error_leaves_the_old_output(outings, save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    rows = rows_of(sample(n_rows=1000))
    rows[-1][TEMP] = "warm"
    save(rows)
    for out in ("o.csv", "o.xlsx", "o.parquet"):
        Path(out).write_text("old")
        status, _, err = run("predict", outings, "data.csv", "-o", out)
        assert (status, Path(out).read_text()) == (1, "old")
        assert "row 1001: column 'temp'" in err
    assert not list(Path().glob(".*"))


def test_refusals(outings, save, monkeypatch):
    Path("link.csv").hardlink_to("data.csv")
    monkeypatch.setattr(write, "SHEET_ROWS", 40)
    for args, message in [
        ([outings, "data.csv", "-o", "link.csv"], "would replace"),
        ([outings, "data.csv", "-o", outings], "would replace"),
        ([outings, "data.csv", "-o", "o.xls"], "cannot write"),
        ([outings, "data.csv", "-o", "o.xlsx"], "does not fit"),
        ([outings, "data.csv", "--proba"], "no probabilities"),
        ([outings, save([row[1:] for row in ROWS], "less.csv")], "no column 'day'"),
        ([outings, "absent.csv"], "no file absent.csv"),
        (["data.csv", outings], "not a kigi model"),
    ]:
        status, out, err = run("predict", *args)
        assert (status, out, message in err) == (1, "", True), err
