import datetime as dt
import zipfile

import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from table_files import open_document, sample, save_workbook

import kigi
from kigi.io.formats import workbook_size

TABLE = sample("ja")
ROWS = [TABLE.columns, *TABLE.rows()]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_typed_cells(path, corner):
    assert_frame_equal(kigi.read_table(save_workbook(path, {"s": ROWS}, corner=corner)), TABLE)


def test_numbers_keep_every_digit(path):
    numbers = [0.123456789012345, 1.5e-12, 1.234, 1e20]
    save_workbook(path, {"s": [["x", "y", "z"], *([n, 1.234, "1,5"] for n in numbers)]})
    assert kigi.read_table(path).rows() == [(n, 1.234, "1,5") for n in numbers]


def test_numbers_typed_as_text_follow_the_sheets_decimal_comma(path):
    save_workbook(path, {"s": [["heat", "sales"], ["-9,9", "8.439"], ["4,5", "39.434"]]})
    assert kigi.read_table(path).rows() == [(-9.9, 8439), (4.5, 39434)]


def test_times_truth_and_errors(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["at", "clock", "span", "ok", "ratio"])
        for row in (1, 2):
            sheet.write(row, 0, dt.datetime(2024, 1, row, 9), book.add_format({"num_format": 22}))
            sheet.write(row, 1, dt.time(row, 30), book.add_format({"num_format": "h:mm"}))
            sheet.write(row, 2, row * 0.75, book.add_format({"num_format": "[h]:mm"}))
            sheet.write(row, 3, row == 1)
            sheet.write_formula(row, 4, "=A1", None, 0.5 if row == 1 else "#DIV/0!")
    assert kigi.read_table(path).rows() == [
        (dt.datetime(2024, 1, 1, 9), dt.time(1, 30), dt.timedelta(hours=18), True, 0.5),
        (dt.datetime(2024, 1, 2, 9), dt.time(2, 30), dt.timedelta(hours=36), False, None),
    ]


def test_the_only_table_is_found(path):
    sheets = {"empty": [], "notes": [["About"], ["By", "us"]], "old": ROWS, "data": ROWS}
    assert_frame_equal(kigi.read_table(save_workbook(path, sheets, hidden=["old"])), TABLE)


def test_several_tables(path):
    save_workbook(path, {"2023": ROWS[:21], "2024": ROWS})
    with pytest.raises(ValueError, match=r"'2023', '2024'.*--sheet"):
        kigi.read_table(path)
    assert [len(kigi.read_table(path, sheet=s)) for s in ("2023", 2024, 1)] == [20, 40, 20]
    with pytest.raises(ValueError, match="no sheet 'x'"):
        kigi.read_table(path, sheet="x")


def test_rows_are_numbered_as_on_the_sheet(path):
    save_workbook(path, {"s": [*ROWS, [*ROWS[1][:3], "lots", *ROWS[1][4:]]]}, corner=(3, 0))
    with pytest.raises(ValueError, match="row 45: column '売上'"):
        kigi.read_table(path)


def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(ValueError, match="row 1,048,576 and column 16,384"):
        kigi.read_table(path)


@pytest.mark.parametrize("far", ["XFD9999", "Z9999999", "ZZ99999"])
def test_a_sheet_is_not_taken_at_its_word_for_its_size(path, far):
    with zipfile.ZipFile(save_workbook(path, {"s": [["a", "b"], [1, 2]]})) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b'<c r="B2"', f'<c r="{far}"'.encode()))
    with pytest.raises(ValueError, match="and column"):
        kigi.read_table(path)


def test_far_formatting_is_no_reason_to_refuse(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert kigi.read_table(path).rows() == [(1,)]


def test_unpacked_size(path, monkeypatch):
    monkeypatch.setattr(workbook_size, "MAX_WORKBOOK_BYTES", 1 << 20)
    save_workbook(path, {"s": [["x" * 30_000]] * 100})  # One shared text, a hundred times.
    with pytest.raises(ValueError, match="limit for a workbook"):
        kigi.read_table(path)
    with zipfile.ZipFile(save_workbook(path, {"s": ROWS}), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", bytes(2 << 20))
    with pytest.raises(ValueError, match="limit for a workbook"):
        kigi.read_table(path)


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("corner", [(0, 0), (2, 1)])
def test_long_durations_and_early_dates(path, date_1904, corner):
    hours = [-1.5, 767.5, 768, 59.5 * 24, 60.5 * 24, 123_456.25]
    born = [dt.date(1905 + 5 * row, 3, 4) for row in range(len(hours))]
    top, left = corner
    with xlsxwriter.Workbook(path, {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(top, left, ["worked", "clock", "born"])
        looks = [book.add_format({"num_format": f}) for f in ("[h]:mm", "h:mm", "yyyy-mm-dd")]
        for row, (worked, day) in enumerate(zip(hours, born, strict=True)):
            for column, value in enumerate([worked / 24, row / 8, day]):
                sheet.write(top + 1 + row, left + column, value, looks[column])
            sheet.write_formula(top + 1 + row, left + 3, "=x", None, "#NAME?")
    assert kigi.read_table(path).to_dict(as_series=False) == {
        "worked": [dt.timedelta(hours=worked) for worked in hours],
        "clock": [dt.time(3 * row) for row in range(len(hours))],
        "born": born,
    }


def test_times_in_an_open_document(read):
    rows = [["clock", "worked", "at"]]
    rows += [[("PT09H30M00S",), ("PT800H30M00.5S",), dt.datetime(2024, 1, 5, 9)]]
    rows += [[("PT23H",), ("P1DT2H",), dt.datetime(2024, 1, 6)]]
    assert read(open_document(rows)).rows() == [
        (dt.time(9, 30), dt.timedelta(hours=800.5, seconds=0.5), dt.datetime(2024, 1, 5, 9)),
        (dt.time(23), dt.timedelta(hours=26), dt.datetime(2024, 1, 6)),
    ]


@pytest.mark.parametrize(("top", "left"), [(0, 0), (2, 27)])
def test_a_cell_merged_down_a_column_fills_its_rows(path, top, left):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("表紙").merge_range(top + 4, left, top + 5, left, "")
        sheet = book.add_worksheet("売上 & 客数")
        sheet.write_row(top, left, ["地域", "店", "売上"])
        for row in range(1, 8):
            sheet.write_row(top + row, left + 1, [f"店{row}", row * row])
        sheet.merge_range(top + 1, left, top + 3, left, "東")
        sheet.write(top + 4, left, "北")
        sheet.merge_range(top + 6, left, top + 7, left, "西")
        sheet.merge_range(top + 30, left, top + 31, left, "")
    table = kigi.read_table(path)
    assert table["地域"].to_list() == ["東", "東", "東", "北", None, "西", "西"]
    assert table["売上"].to_list() == [1, 4, 9, 16, 25, 36, 49]


def test_a_short_negative_time_is_a_duration(read):
    lengths = [dt.timedelta(minutes=minutes) for minutes in (90, -15, -150)]
    assert read("n,owed\n1,1:30\n2,-0:15\n3,-2:30\n")["owed"].to_list() == lengths
