"""Headers, quotes and limits; and rows that only look like totals or notes."""

import gzip

import pytest

import kigi
from kigi.io.formats import delimited


def test_a_very_long_first_name(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("長(" * 60_000 + ",b\nx,1\ny,2\n", "utf-8")
    assert kigi.read_table(path).rows() == [("x", 1), ("y", 2)]


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("land,2019,2020\nJP,1,2\nFR,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n5,3,1\n2,2,2\n", ["0", "1", "2"], 2),
        ("店,4月,3月\n北,1,2\n南,3,4\n", ["店", "4月", "3月"], 2),
        (",a,b\n0,x,1\n1,y,2\n", ["column_1", "a", "b"], 2),
        (",a,b\nr,x,u\ns,y,v\n", ["column_1", "a", "b"], 2),
        ("a,b\n\nx,y\nu,v\n", ["a", "b"], 2),
        ('"a\nb",*,^c$\n1,2,3\n', ["a b", "*", "^c$"], 1),
        ("x\n1\n\n3\n\n", ["x"], 3),
        ("a,b\n", ["a", "b"], 0),
        ("a,b,c\n1\n1,2,3\n", ["a", "b", "c"], 2),
        ("a,b,c\nx,NA,NA\ny,1,2\n", ["a", "b", "c"], 2),
        ("a,b,c\nNA,NA,NA\ny,1,2\n", ["a", "b", "c"], 2),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        (",男,,女,\n町,人数,割合,人数,割合\n北,1,2,3,4\n",
         ["町", "男 人数", "男 割合", "女 人数", "女 割合"], 1),
        ("kind,n\nTotal,1\nPart,2\nPart,3\nTotal,4\n", ["kind", "n"], 4),
        ("県,人口,率\n全国,60,2\n北,10,1\n中,20,2\n南,30,3\n", ["県", "人口", "率"], 3),
        ("県,人口\n全国,7\n北,10\n中,20\n南,30\n", ["県", "人口"], 4),
        ("店,額\n北,1\n南,2\n東京 計,3\n時計,4\n西,5\n大阪小計,9\n以上,\n", ["店", "額"], 4),
        ("grade,n\nGood,1\nPoor,2\nAverage,7\n", ["grade", "n"], 3),
        ("a,b\n1,1\n2,2\n3,3\n", ["a", "b"], 3),
        ("name,age\nAl,3\nBo,4\nCy Young,\n", ["name", "age"], 3),
    ],
)  # fmt: skip
def test_shapes(read, text, names, n_rows):
    table = read(text)
    assert (table.columns, table.height) == (names, n_rows)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp932", ["ﾔﾏﾀﾞ ﾀﾛｳ", "ｽｽﾞｷ ﾊﾅｺ", "ｻﾄｳ ｹﾝ"]),
        ("cp1251", ["Иванов Петр", "МОСКВА", "Сидоров", "Новосибирск", "США"]),
        ("cp949", ["서울특별시", "부산광역시", "경기도", "강원도"]),
    ],
)
def test_half_width_katakana_and_its_lookalikes(read, encoding, names):
    text = "name,n\n" + "".join(f"{name},1\n" for name in names)
    assert read(text.encode(encoding))["name"].to_list() == names


def test_no_header(read):
    text = "5.1,3.5,setosa\n4.9,3.0,setosa\n"
    with pytest.raises(ValueError, match="--header-row 0"):
        read(text)
    assert read(text, header_row=0).row(0, named=True)["column_1"] == 5.1
    assert read(text, header_row=1).columns == ["5.1", "3.5", "setosa"]


@pytest.mark.parametrize("block", [7, 50, 1 << 20])
def test_quotes(read, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    table = read("a,b\n" + '"x\n\ny ""z""",1\n' * 20 + '5" disk,2\n"p,q",3\n')
    assert table["a"].to_list() == ['x\n\ny "z"'] * 20 + ['5" disk', "p,q"]


@pytest.mark.parametrize("rows_above", [1, 500])
@pytest.mark.parametrize(
    ("row", "problem"),
    [("x,1,234\n", "more cells"), ('"x,1\n', "quotation"), ('"x,1\ny,2\n"z,3\n', "quotation")],
)
def test_a_broken_row_is_named(read, rows_above, row, problem):
    with pytest.raises(ValueError, match=f"row {rows_above + 2}.*{problem}"):
        read("a,b\n" + "x,1\n" * rows_above + row + "y,2\n" * 3)


@pytest.mark.parametrize(
    ("content", "options", "problem"),
    [
        ("", {}, "is empty"),
        (" \n,,\n", {}, "is empty"),
        ("a,b,a\n1,2,3\n", {}, "Two columns are named 'a'"),
        (gzip.compress(b"a\n1\n", mtime=0)[:-9], {}, "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), {}, "xls"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "does not look like a table"),
        (b"PK\x03\x04" + bytes(50), {}, "damaged"),
        (b"PAR1\x15" + bytes(50), {}, "damaged"),
        ('{"a": [1, 3], "b": [2, 4]}', {}, "does not look like a table"),
        ("<!DOCTYPE html>\n<html>\n</html>", {}, "does not look like a table"),
        ("a\n晴れ\n".encode("cp932"), {"encoding": "utf-8"}, "not utf-8 text"),
        ("a\n1\n", {"encoding": "rot13"}, "no encoding"),
        ("a\n1\n", {"separator": "::"}, "one ASCII character"),
        ("a\n1\n", {"header_row": 9}, "nothing in spreadsheet row 9"),
        ("age\n1\n", {"text": "agee"}, "Did you mean 'age'"),
        ("a," * 100_001, {}, "limit for a file is 100,000"),
        ("a\n" + "x" * 200_000, {}, "row 2: a cell is longer"),
    ],
    ids=range(17),
)
def test_refusals(read, content, options, problem):
    with pytest.raises(ValueError, match=problem):
        read(content, **options)


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 1000)
    with pytest.raises(ValueError, match="line longer"):
        read("a,b" * 1000)


def test_an_address_is_only_a_path():
    with pytest.raises(OSError, match=r"table\.csv"):
        kigi.read_table("nowhere://folder/table.csv")
