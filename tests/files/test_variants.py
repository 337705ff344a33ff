"""One table, saved in many ways, always reads the same."""

import csv
import unicodedata

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from table_files import SALES, TEMP, as_csv, rows_of, sample, save_workbook

import kigi
from kigi.io.formats import delimited

WIDE = str.maketrans("0123456789-.", "０１２３４５６７８９－．")
SPELLINGS = {
    "slashes": {"day": lambda d: f"{d.year}/{d.month}/{d.day}"},
    "kanji": {"day": lambda d: f"{d.year}年{d.month}月{d.day}日"},
    "weekday": {
        "day": lambda d: f"{d.year}年{d.month}月{d.day}日（{'月火水木金土日'[d.weekday()]}）"
    },
    "era": {"day": lambda d: f"令和{d.year - 2018}年{d.month}月{d.day}日"},
    "short era": {"day": lambda d: f"R{d.year - 2018}.{d.month}.{d.day}"},
    "day first": {"day": lambda d: f"{d:%d/%m/%Y}"},
    "month first": {"day": lambda d: f"{d.month}/{d.day}/{d:%y}"},
    "dots": {"day": lambda d: f"{d:%d.%m.%Y}"},
    "month name": {"day": lambda d: f"{d:%d-%b-%y}"},
    "long date": {"day": lambda d: f"{d:%A, %B} {d.day}, {d.year}"},
    "midnight": {"day": lambda d: f"{d:%Y/%m/%d} 0:00"},
    "midnight am": {"day": lambda d: f"{d:%m/%d/%Y} 12:00:00 AM"},
    "full width": dict.fromkeys(["day", "temp", "sales"], lambda v: str(v).translate(WIDE)),
    "yen": {"sales": "¥{:,}".format},
    "backslash": {"sales": "\\{:,}".format},
    "en": {"sales": "{:,}円".format},
    "accounting": {"sales": " $ {:,.2f} ".format, "temp": lambda v: f"({-v})" if v < 0 else v},
    "triangle": {"temp": lambda v: str(v).replace("-", "▲")},
    "minus sign": {"temp": lambda v: str(v).replace("-", "−")},
    "trailing minus": {"temp": lambda v: f"{-v}-" if v < 0 else v},
    "units": {"temp": "{} ℃".format},
    "exponent": {"temp": "{:E}".format, "sales": "{:E}".format},
    "decimal comma": {
        "temp": lambda v: str(v).replace(".", ","),
        "sales": lambda v: f"{v:,}".replace(",", "."),
    },
    "spaced thousands": {"sales": lambda v: f"{v:,}".replace(",", "\u202f")},
    "formula text": {"postcode": '="{}"'.format},
    "padded": dict.fromkeys(["day", "weather", "temp", "sales", "postcode"], " {}\u3000".format),
}


def total(rows, label):
    sums = [round(sum(float(row[i] or 0) for row in rows[1:]), 1) for i in (TEMP, SALES)]
    return [label, "", *sums, "", ""]


EMPTY = [""] * 6
LAYOUTS = {
    "title": lambda r: [["Outings", *EMPTY[1:]], EMPTY, *r],
    "bare title": lambda r: [["Outings, 2024"], ["Made: 2024-06-01"], [], *r],
    "details": lambda r: [["Made", "2024-06-01"], ["Rows", "40"], [], *r],
    "leading blank lines": lambda r: [[], [], *r],
    "groups": lambda r: [["When", "", "Figures", "", "", ""], *r],
    "merged header": lambda r: [
        [*r[0][:2], "Figures", "", *r[0][4:]], ["", "", *r[0][2:4], "", ""], *r[1:]
    ],
    "units": lambda r: [r[0], ["", "", "℃", "yen", "", ""], *r[1:]],
    "empty rows": lambda r: [r[0], [], *r[1:9], EMPTY, ["  "], *r[9:], EMPTY, []],
    "total": lambda r: [*r, total(r, "Total")],
    "goukei": lambda r: [*r, EMPTY, total(r, "合　計"), ["※ 速報値"]],
    "unlabelled total": lambda r: [*r, total(r, "")],
    "total and mean": lambda r: [*r, total(r, "計"), ["平均", "", 1, 2, "", ""]],
    "subtotal": lambda r: [*r[:9], total(r[:9], "小計"), *r[9:]],
    "source": lambda r: [*r, [], ["Collected by the front desk"]],
    "joined files": lambda r: [*r[:20], r[0], *r[20:]],
    "trailing separator": lambda r: [[*row, ""] for row in r],
    "trailing separator below": lambda r: [r[0], *([*row, ""] for row in r[1:])],
    "leading empty column": lambda r: [["", *row] for row in r],
}  # fmt: skip


@pytest.fixture(params=["en", "ja"])
def table(request):
    return sample(request.param)


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("separator", ",;\t")
def test_spellings(read, name, separator):
    table = sample("ja")
    assert_frame_equal(read(as_csv(rows_of(table, **SPELLINGS[name]), separator)), table)


@pytest.mark.filterwarnings("ignore:.*not .*data")
@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(read, table, name, tmp_path):
    rows = LAYOUTS[name](rows_of(table))
    assert_frame_equal(read(as_csv(rows)), table)
    assert_frame_equal(kigi.read_table(save_workbook(tmp_path / "t.xlsx", {"s": rows})), table)


@pytest.mark.filterwarnings("ignore:.*not .*data")
@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_in_small_blocks(read, name, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert_frame_equal(read(as_csv(LAYOUTS[name](rows_of(sample())))), sample())


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp932", "euc_jp", "iso2022_jp", "utf-16", "utf-16-be"]
)
def test_encodings_and_line_ends(read, table, encoding, ending):
    assert_frame_equal(read(as_csv(rows_of(table), lineterminator=ending).encode(encoding)), table)


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_japanese_that_begins_far_down_the_file(read, encoding):
    names = ["髙橋", "山﨑", "㈱東京①", "佐藤さん", "鈴木さん"]
    text = "n,name\n" + "1,none\n" * 60_000 + "".join(f"2,{name}\n" for name in names * 5)
    assert read(text.encode(encoding))["name"].tail(5).to_list() == names


def test_western_text(read):
    towns = ["Zürich", "Besançon", "Málaga", "Köln – Süd"]
    text = "town,price\n" + "".join(f"{town},€{i}\n" for i, town in enumerate(towns * 3))
    assert read(text.encode("cp1252")).head(4).rows() == list(zip(towns, range(4), strict=True))


@pytest.mark.parametrize("separator", [", ", " , ", "|", "; "])
def test_padded_quotes(read, table, separator):
    lines = (separator.join(f'"{cell}"' for cell in row) for row in rows_of(table))
    assert_frame_equal(read("\n".join(lines)), table)


def test_declared_separator_and_code_fence(read, table):
    text = as_csv(rows_of(table), ";", quoting=csv.QUOTE_ALL)
    assert_frame_equal(read("sep=;\n" + text), table)
    assert_frame_equal(read(f"```csv\n{text}```\n"), table)


@pytest.mark.parametrize("word", ["NA", "n/a", "#DIV/0!", "#N/A", "-", "?", "NaN", "不明", " "])
def test_words_for_a_blank(read, table, word):
    rows = [[cell or word for cell in row] for row in rows_of(table)]
    assert_frame_equal(read(as_csv(rows)), table)


def test_one_label_in_two_forms(read):
    labels = ["café", "café", unicodedata.normalize("NFD", "café"), "ガス", "ガス", "ｶﾞｽ", "﨑"]
    table = read(as_csv([["label", "n"], *([label, 1] for label in labels)]))
    assert table["label"].to_list() == ["café"] * 3 + ["ガス"] * 3 + ["﨑"]


def test_parquet_keeps_its_types(table, tmp_path):
    table = table.with_columns(pl.lit("1").alias("digits"))
    table.write_parquet(tmp_path / "[a].parquet")
    assert_frame_equal(kigi.read_table(tmp_path / "[a].parquet"), table)
