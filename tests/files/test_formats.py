"""One table in every format that kigi reads, and what each format has of its own."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import os
import sys
import zipfile
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xlwt
from command_line import run
from polars.testing import assert_frame_equal
from pyarrow import feather, parquet
from table_files import open_document

import kigi
from kigi.estimators.fitted import Opened
from kigi.io import write
from kigi.io.formats import unpacking

TABLE = pl.DataFrame(
    {
        "日付": [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(40)],
        "天気": ["晴れ", "雨", None, "晴れ"] * 10,
        "売上": [0.123456789012 + day % 4 for day in range(40)],
    }
)
CSV = TABLE.write_csv().encode("cp932")


def written(save, *arguments):
    save(*arguments, content := io.BytesIO())
    return content.getvalue()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, held in files.items():
            archive.writestr(name, held)
    return content.getvalue()


def old_excel():
    book = xlwt.Workbook()
    sheet, date = book.add_sheet("表"), xlwt.easyxf(num_format_str="yyyy/m/d")
    for row, cells in enumerate([TABLE.columns, *TABLE.rows()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[date] * (column == 0))
    return written(book.save)


FORMATS = {
    "csv.gz": lambda: gzip.compress(CSV),
    "csv.bz2": lambda: bz2.compress(CSV),
    "csv.xz": lambda: lzma.compress(CSV),
    "zip": lambda: zipped({"表/": "", "表/売上.csv": CSV, "__MACOSX/._売上.csv": "x"}),
    "xlsx.gz": lambda: gzip.compress(written(TABLE.write_excel)),
    "parquet.gz": lambda: gzip.compress(written(TABLE.write_parquet)),
    "xls": old_excel,
    "ods": lambda: open_document([TABLE.columns, *TABLE.rows()]),
    "feather": lambda: written(feather.write_feather, TABLE.to_arrow()),
    "jsonl": lambda: TABLE.write_ndjson().encode("utf-8-sig"),
    "jsonl.gz": lambda: gzip.compress(TABLE.write_ndjson().encode()),
    "json": lambda: json.dumps(TABLE.to_dicts(), indent=2, default=str).encode(),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_table(read, form):
    expected = TABLE.cast({"日付": pl.String}) if "json" in form else TABLE
    assert_frame_equal(read(FORMATS[form]()), expected, check_exact=True)


@pytest.mark.parametrize("form", ["csv.gz", "xls", "ods", "feather", "jsonl"])
def test_commands_answer_as_for_a_csv_file(tmp_path, form):
    def answers(name, content):
        (data := tmp_path / name).write_bytes(content)
        model = tmp_path / f"{name}.kigi"
        assert run("fit", data, "--target", "売上", "--out", model).status == 0
        forecast = run("forecast", data, "--time", "日付", "--target", "売上", "--horizon", 2)
        return run("predict", model, data).out, forecast.out

    expected = answers("plain.csv", CSV)
    assert [text.count("\n") for text in expected] == [41, 3]
    assert answers(f"table.{form}", FORMATS[form]()) == expected


@pytest.mark.parametrize("form", FORMATS)
def test_a_file_cut_short_is_refused(read, form):
    with pytest.raises(ValueError, match=r"table\.csv"):
        read((content := FORMATS[form]())[: len(content) // 4])


def test_archives_that_are_refused(read, monkeypatch):
    with pytest.raises(ValueError, match="several files"):
        read(zipped({"a.csv": CSV, "b.csv": CSV}))
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", len(CSV) - 1)
    with pytest.raises(ValueError, match="limit for a compressed file"):
        read(gzip.compress(CSV))


def test_a_forecast_keeps_the_types_of_any_typed_file(tmp_path):
    TABLE.write_ipc(data := tmp_path / "sales")
    options = ["--time", "日付", "--target", "売上", "--horizon", 1]
    assert run("forecast", data, *options, "--out", out := tmp_path / "out.parquet").status == 0
    assert pl.read_parquet(out)["日付"].to_list() == [dt.date(2024, 2, 10)]


def test_a_key_may_first_appear_late(read):
    table = read('{"a": 1}\n' * 500 + '{"a": 1.5, "b": "007"}\n')
    assert table.rows()[-2:] == [(1, None), (1.5, "007")]


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather])
def test_only_an_index_with_a_name_is_a_column(read, save):
    frame = pd.DataFrame({"x": [1, 2, 3]}).iloc[[2, 0, 1]]
    assert read(written(save, pa.table(frame))).columns == ["x"]
    assert read(written(save, pa.table(frame.rename_axis("id")))).columns == ["x", "id"]


def test_a_folder_has_no_index_though_only_some_files_store_one(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3]})
    frame.to_parquet(tmp_path / "1.parquet")
    frame.iloc[[2, 0, 1]].to_parquet(tmp_path / "2.parquet")
    assert kigi.read_table(tmp_path).to_dict(as_series=False) == {"x": [1, 2, 3, 3, 1, 2]}


MIDNIGHT = dt.datetime(2024, 1, 5, tzinfo=dt.timezone(dt.timedelta(hours=5.5)))
ODD_COLUMNS = {
    "zone": (pa.array([MIDNIGHT, None]), [MIDNIGHT, None]),
    "narrow": (pa.array([Decimal("1.15"), None], pa.decimal256(9, 2)), [Decimal("1.15"), None]),
    "wide": (pa.array([Decimal("1.15"), None], pa.decimal256(76, 38)), [1.15, None]),
    "period": (
        pa.array(pd.PeriodIndex(["2024-02"], freq="M")),
        [dt.datetime(2024, 2, 1)],
    ),
    "view": (pa.array([[1], None], pa.list_view(pa.int8())), [[1], None]),
}


@pytest.mark.parametrize("kind", ODD_COLUMNS)
def test_types_that_polars_lacks(read, tmp_path, kind):
    column, expected = ODD_COLUMNS[kind]
    table = pa.table({"^c$": column})
    for save in (parquet.write_table, feather.write_feather):
        assert read(written(save, table)).to_series().to_list() == expected
    parquet.write_table(table, tmp_path / "part.parquet")
    assert kigi.read_table(tmp_path).to_series().to_list() == expected


def test_runs_are_read_without_a_panic(read, capfd):
    table = pa.table({"c": pc.run_end_encode(pa.array(["a", "a", None]))})
    assert read(written(feather.write_feather, table))["c"].to_list() == ["a", "a", None]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather])
def test_without_pyarrow(read, monkeypatch, save):
    zoned, wide = (written(save, pa.table({"c": ODD_COLUMNS[k][0]})) for k in ("zone", "wide"))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    environment = dict(os.environ)
    assert read(zoned)["c"].to_list() == [MIDNIGHT, None]
    assert os.environ == environment
    with pytest.raises(ValueError, match="pip install pyarrow"):
        read(wide)


@pytest.mark.parametrize("save", ["write_parquet", "write_ipc"])
def test_a_file_larger_than_a_buffer_needs_no_pyarrow(read, tmp_path, monkeypatch, save):
    table = pl.DataFrame({"x": pl.int_range(50_000, eager=True).sqrt(), "*": "a"})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    content = written(getattr(table, save))
    assert read(content).equals(table)
    assert read(gzip.compress(content, 1)).equals(table)
    (tmp_path / "part.parquet").write_bytes(content)
    assert kigi.read_table(tmp_path).equals(table)


def test_full_width_formulas_stay_text(tmp_path):
    formulas = ["＝1+1", "＋1+1", "＠SUM(1)", "－1+1", "−1+1", "\u3000＝1+1"]
    harmless = ["－", "－５", "＋１．５％", "あ＝1"]
    table = pl.DataFrame({"＝名前": formulas + harmless})
    write.write_file([table], path := tmp_path / "out.csv", write.Style())
    cells = [cell for (cell,) in csv.reader(path.read_text("utf-8-sig").splitlines())]
    assert cells == ["'＝名前", *("'" + cell for cell in formulas), *harmless]
    assert kigi.read_table(path)["＝名前"].to_list()[:5] == formulas[:5]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_too_many_rows_for_a_sheet_are_refused_before_any_is_predicted(
    tmp_path, monkeypatch, suffix
):
    kigi.DecisionTreeRegressor().fit({"x": [0, 1]}, [0, 1]).save(model := tmp_path / "m.kigi")
    table = pl.DataFrame({"x": pl.int_range(1_048_576, eager=True)})
    getattr(table, f"write_{suffix}")(data := tmp_path / f"long.{suffix}")
    monkeypatch.setattr(Opened, "predict", lambda *_: pytest.fail("Predicted"))
    done = run("predict", model, data, "--out", tmp_path / "out.xlsx")
    assert done.status != 0
    assert "1,048,576" in done.err
    write.check_room("out.xlsx", [1_048_574, 1])


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_counting_the_rows_neither_loses_nor_repeats_a_note(tmp_path, out):
    kigi.DecisionTreeRegressor().fit({"x": [0, 1]}, [0, 1]).save(model := tmp_path / "m.kigi")
    (data := tmp_path / "data.csv").write_text("shop,x\na,1\nb,2\nc,4\nTotal,7\n")
    assert run("predict", model, data, "--out", tmp_path / out).err.count("row 5") == 1
