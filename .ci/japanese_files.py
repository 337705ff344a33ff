"""Write one table as Japanese Excel saves it, in a CSV and a workbook, and read both back."""

import datetime as dt
from pathlib import Path

import xlsxwriter

import kigi

NAMES = ["日付", "担当", "金額", "成約"]
STAFF = ["髙橋", "佐藤", "山﨑"]
ROWS = [
    (
        dt.date(2024, 4, 1) + dt.timedelta(i),
        STAFF[i % 3],
        1000 + 37 * i,
        "あり" if i % 3 else "なし",
    )
    for i in range(60)
]
JAPANESE_DATE = 31  # Excel's own number for yyyy年m月d日, which it does not spell out in the file.

lines = [f'{day:%Y/%m/%d},{name},"{amount:,}",{won}' for day, name, amount, won in ROWS]
Path("商談.csv").write_bytes("\r\n".join([",".join(NAMES), *lines, ""]).encode("cp932"))
with xlsxwriter.Workbook("商談.xlsx") as book:
    sheet, style = book.add_worksheet("一覧"), book.add_format({"num_format": JAPANESE_DATE})
    sheet.write_row(0, 0, NAMES)
    for number, (day, *others) in enumerate(ROWS, 1):
        sheet.write_datetime(number, 0, day, style)
        sheet.write_row(number, 1, others)

for path in ("商談.csv", "商談.xlsx"):
    table = kigi.read_table(path)
    assert (table.columns, table.rows()) == (NAMES, ROWS), table
