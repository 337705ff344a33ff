"""A small table in English and Japanese, and ways of saving it."""

import csv
import datetime as dt
import io
import random
import zipfile

import polars as pl
import xlsxwriter

WORDS = {
    "en": (["day", "weather", "temp", "sales", "postcode", "outing"], ["sun", "cloud", "rain"]),
    "ja": (["日付", "天気", "気温", "売上", "郵便番号", "外出"], ["晴れ", "曇り", "雨"]),
}
DAY, WEATHER, TEMP, SALES, POSTCODE, OUTING = range(6)


def sample(lang="en", n_rows=40):
    names, weathers = WORDS[lang]
    rng, rows = random.Random(0), []
    for i in range(n_rows):
        weather, temp = rng.choice(weathers), rng.randint(-99, 250) / 10
        outing = "yes" if weather != weathers[2] and temp > 5 else "no"
        day = dt.date(2024, 1, 5) + dt.timedelta(3 * i)
        postcode = rng.choice(["0600001", "1000005", "5300001"])
        temp = None if i in (7, 20) else temp
        rows.append((day, weather, temp, rng.randint(500, 90_000), postcode, outing))
    return pl.DataFrame(rows, names, orient="row")


def rows_of(table, **spellings):
    """The header and the rows as text. `spellings` are functions by English column name."""
    spell = [spellings.get(name, str) for name in WORDS["en"][0]]
    body = [
        ["" if cell is None else f(cell) for f, cell in zip(spell, row, strict=True)]
        for row in table.iter_rows()
    ]
    return [list(table.columns), *body]


def as_csv(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def save_workbook(path, sheets, hidden=(), corner=(0, 0)):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy/m/d"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return path


def open_document(rows):
    """The bytes of an ods workbook. A cell that is a tuple holds the text of a time."""

    def cell(value):
        if value is None:
            return "<table:table-cell/>"
        kind, stored = "float", f'office:value="{value}"'
        if isinstance(value, str):
            kind, stored = "string", ""
        elif isinstance(value, dt.date):
            kind, stored = "date", f'office:date-value="{value.isoformat()}"'
        elif isinstance(value, tuple):
            kind, stored = "time", f'office:time-value="{value[0]}"'
        opening = f'<table:table-cell office:value-type="{kind}" {stored}>'
        return f"{opening}<text:p>{value}</text:p></table:table-cell>"

    lines = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{lines}</table:table>')
    return content.getvalue()
