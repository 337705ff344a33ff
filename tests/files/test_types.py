"""Types come from the whole column, and real ambiguity is an error that says how to settle it."""

import datetime as dt

import polars as pl
import pytest
from table_files import as_csv

import kigi
from kigi.io.formats import delimited

NUMBERS = [str(n) for n in range(100, 130)]


@pytest.mark.parametrize("count", [3, 3000])
def test_the_longest_blank_word(tmp_path, count):
    start = dt.datetime(2024, 1, 5)
    moments = [start + dt.timedelta(hours=hour) for hour in range(count)]
    path = tmp_path / "dump.csv"
    path.write_text("\n".join(["at", "0000-00-00 00:00:00", *map(str, moments)]))
    assert kigi.read_table(path, header_row=1)["at"].to_list() == [None, *moments]


def column(cells, separator=","):
    return as_csv([["key", "x"], *(["k", cell] for cell in cells)], separator)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.3%", "0", "100 %"], [0.123, 0, 1]),
        (["1.5万円", "2億円", "300円"], [15_000, 200_000_000, 300]),
        (["1億2,000万円", "1万2千円", "▲3万50円", "980万円", "", "1.5兆円"],
         [120_000_000, 12_000, -30_050, 9_800_000, None, 1.5e12]),
        (["¥1,200-", "\\300.-", "-¥5"], [1200, 300, -5]),
        (["12,-", "12,50", "3,5-"], [12, 12.5, -3.5]),
        (["1,200円（税込）", "300円（税込）"], [1200, 300]),
        (["令和元年度", "平成30年度", "2024年度"], [2019, 2018, 2024]),
        (["R06-01-05", "㍻30年1月1日", "0000-00-00"],
         [dt.date(2024, 1, 5), dt.date(2018, 1, 1), None]),
        (["1,234", "12,34,567"], [1234, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["-$5", "$-6", "($7.50)", "$ (8)"], [-5, -6, -7.5, -8]),
        (["$5", "$ -", "$6"], [5, 0, 6]),
        (["1", "inf", "-Infinity"], [1, float("inf"), float("-inf")]),
        (["0.1", "1e-300", "0.30000000000000004"], [0.1, 1e-300, 0.1 + 0.2]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", ""], [True, False, None]),
        (["9:30", "午後1時5分", "11:00:01 PM"],
         [dt.time(9, 30), dt.time(13, 5), dt.time(23, 0, 1)]),
        (["36:00:00", "0:00:01"], [dt.timedelta(hours=36), dt.timedelta(seconds=1)]),
        (["2024-01-05T09:00:00+09:00", "2024-01-05 1:30 UTC"],
         [dt.datetime(2024, 1, 5, tzinfo=dt.UTC), dt.datetime(2024, 1, 5, 1, 30, tzinfo=dt.UTC)]),
        (["2024-01-05T01:30:00Z"], [dt.datetime(2024, 1, 5, 1, 30, tzinfo=dt.UTC)]),
        (["31 Dec 29", "1 Jan 30"], [dt.date(2029, 12, 31), dt.date(1930, 1, 1)]),
        (["2024年1月5日9時30分"], [dt.datetime(2024, 1, 5, 9, 30)]),
        (["令和元年5月1日", "H31.4.30", "昭和64年1月7日"],
         [dt.date(2019, 5, 1), dt.date(2019, 4, 30), dt.date(1989, 1, 7)]),
        (["2024-01", "2024-02"], [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]),
        (["2024年1月", "Feb 2024"], [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]),
        (["01.02.2024"], [dt.date(2024, 2, 1)]),
        (["2024-01-05", "9999-12-31"], [dt.date(2024, 1, 5), dt.date(9999, 12, 31)]),
        (["300", "50-", "20"], [300, -50, 20]),
        (["1,5", "2,0"], [1.5, 2]),
        (["OK", "NG", "NA"], ["OK", "NG", None]),
        (["1:23.45", "0:59"], [dt.time(0, 1, 23, 450_000), dt.time(0, 0, 59)]),
        (["9:30", "25:00:00"], [dt.timedelta(hours=9.5), dt.timedelta(hours=25)]),
        (["2024-01-05", "45297", "2024-01-07"], [dt.date(2024, 1, day) for day in (5, 6, 7)]),
        (["¥5", "6円", "7 JPY"], [5, 6, 7]),
        (["red", "NA", "None", "-", "#N/A"], ["red", None, "None", "-", None]),
    ],
)  # fmt: skip
def test_values(read, cells, expected):
    assert read(column(cells))["x"].to_list() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["060-0001", "100-0005"],
        ["1.2.10", "1.3.11", "2.0.1"],
        ["2010-11", "2011-12", "2012-13"],
        ["1-5", "6-10", "11-20"],
        ["16:9", "4:3"],
        ["1st", "2nd", "3rd"],
        ["(1)", "(2)"],
        ["①", "②"],
        ["1", "2", "3", "4+", "4+"],
        ["EU", "NA", "AS"],
        ["AF", "NA", "AS", "OC", "SA"],
        ["-19", "20", "30", "40", "50-"],
        ["20", "30", "40", "50-"],
        ["1935-", "1940-", "1945-"],
        ["20歳", "30歳", "40歳-"],
        ["1,2", "1,3", "2", "2,3", "1"],
        ["3,1", "2", "1,2,4", "1"],
        ["4,6", "20,22", "14"],
        ["L", "2L", "3L", "2L", "3L"],
        [*(f"537{n}" for n in NUMBERS), "C537893"],
        [*NUMBERS, "120a", "120b"],
        ["1:5", "6:10", "11:15", "16:20", "21:25"],
        [*NUMBERS * 2, *"ABCD"],
        ["1:75", "9:305"],
        ["なし", "-"],
        ["あり", "なし"],
        ["192.168.100.200", "10.0.0.1", "10.0.0.2"],
        [*NUMBERS, *(f"PC {n}" for n in range(10))],
    ],
)
def test_labels_that_resemble_values(read, cells):
    assert read(column(cells))["x"].to_list() == cells


@pytest.mark.parametrize("last", ["007", "1.5", "1,200"])
def test_the_last_row_counts_however_far_down(read, last, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2000)
    cells = read(column([*NUMBERS * 100, last]))["x"]
    expected = {"007": ("100", "007"), "1.5": (100, 1.5), "1,200": (100, 1200)}[last]
    assert (cells[0], cells[-1], len(cells)) == (*expected, 3001)


def test_an_invalid_cell_is_named_with_its_remedies(read):
    text = "Title\n\n" + column([*NUMBERS, "about 5", *NUMBERS])
    with pytest.raises(ValueError, match=r"(?s)row 34: column 'x'.*--blank 'about 5'.*--text 'x'"):
        read(text)
    assert read(text, blank="about 5")["x"].null_count() == 1
    assert read(text, text="x")["x"].dtype == pl.String


def test_a_number_can_stand_for_a_blank(read):
    assert read(column(["1", "-999", ""]), blank=[-999])["x"].to_list() == [1, None, None]


def test_ambiguous_dates(read):
    text = column(["01/02/03", "04/05/06"])
    with pytest.raises(ValueError, match=r"(?s)row 2: '01/02/03' in column 'x'.*--dates dmy"):
        read(text)
    firsts = [read(text, dates=order)["x"][0] for order in ("ymd", "dmy", "mdy")]
    assert firsts == [dt.date(2001, 2, 3), dt.date(2003, 2, 1), dt.date(2003, 1, 2)]


def test_ambiguous_times(read):
    text = column(["58:30", "59:59", "1:00:05"])
    with pytest.raises(ValueError, match=r"(?s)row 2: '58:30' in column 'x'.*--times m:ss"):
        read(text)
    assert read(text, times="m:ss")["x"][1:].to_list() == [dt.time(0, 59, 59), dt.time(1, 0, 5)]
    assert read(text, times="h:mm")["x"][0] == dt.timedelta(hours=58.5)


@pytest.mark.parametrize("typo", ["12O", "105a", "100K", "<5", "X"])
def test_a_typo_does_not_make_labels(read, typo):
    with pytest.raises(ValueError, match=f"holds numbers, but this cell is '{typo}'"):
        read(column([*NUMBERS, typo]))


@pytest.mark.parametrize(
    "cells", [[*"3468" * 10, "rotary"], [*map(str, range(1, 17)), "C", "D"]], ids=["scale", "boats"]
)
def test_a_rare_word_among_few_numbers_is_a_label(read, cells):
    with pytest.warns(UserWarning, match=r"'x' is read as labels.* row \d+ has '(rotary|C)'"):
        table = read(column(cells))
    assert table["x"].to_list() == cells
    tree = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(table, range(len(cells)))
    assert tree.model_.schema.columns[0].kind == "text"


@pytest.mark.parametrize("words", [["X"], ["X", "Y", "Z"], ["about 5"] * 30])
def test_typos_among_thousands_of_numbers_are_refused(read, words):
    with pytest.raises(ValueError, match="holds numbers"):
        read(column([*map(str, range(3000)), *words]))


@pytest.mark.parametrize(
    ("written", "plain", "word"),
    [
        ([f"{n / 4:g}" for n in range(100)], [f"{n / 4:g}" for n in range(100)], "T"),
        ([f"¥{n},000" for n in range(1, 101)], [f"{n}000" for n in range(1, 101)], "ask"),
        (
            [f"1/{n}/1953" for n in range(1, 32)] * 4,
            [f"1953-01-{n:02}" for n in range(1, 32)] * 4,
            "1/-9/1953",
        ),
    ],
)
def test_many_words_leave_text_that_fit_refuses(read, written, plain, word):
    with pytest.warns(UserWarning, match=f"'x' is left as text: 10 .* '{word}'"):
        table = read(column([*written, *[word] * 10]))
    assert table["x"].to_list() == [*plain, *[word] * 10]
    with pytest.raises(ValueError, match=f"but row {len(written)} .* has '{word}'"):
        kigi.DecisionTreeRegressor().fit(table, range(len(table)))


def test_a_cell_in_another_convention_stays_as_written_among_many_words(read):
    cells = [*(f"{n}.5" for n in range(150)), "5,3", *["tall"] * 10]
    with pytest.warns(UserWarning, match="left as text: 11 "):
        assert read(column(cells))["x"].to_list() == cells


def test_many_words_do_not_hide_mixed_units(read):
    with pytest.raises(ValueError, match="one unit"):
        read(column([*(f"{n} kg" for n in NUMBERS * 4), "300 g", *["ask"] * 10]))


def test_a_comma_is_decimal_where_the_file_shows_it(read):
    assert read('a,b\n"1,2","0,5"\n')["a"][0] == 1.2
    assert read(column(["1,2"], ";"))["x"][0] == 1.2
    assert read(column(["1,2"]), decimal="comma")["x"][0] == 1.2


def test_one_column_settles_another(read):
    assert read("a,b\n01/02/2024,13/02/2024\n")["a"][0] == dt.date(2024, 2, 1)
    assert read("a;b\n1.234;5,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;5.5\n")["a"][0] == 1.234


def test_an_ambiguous_decimal_mark(read):
    text = column(["1.234", "567"], ";")
    with pytest.raises(ValueError, match=r"--decimal point / --decimal comma"):
        read(text)
    assert [read(text, decimal=mark)["x"][0] for mark in ("point", "comma")] == [1.234, 1234]


@pytest.mark.parametrize(
    "cells",
    [
        ["13/01/2024", "01/13/2024"],
        ["1.5", "2.5", "3,5"],
        ["2 kg", "300 g"],
        ["5%", "6"],
        ["2024-01-05", "2024-01-06", "2024-01-07", "2024-02-30"],
    ],
)
def test_cells_that_contradict_each_other(read, cells):
    with pytest.raises(ValueError, match=r"row \d: column 'x'"):
        read(column(cells))
