"""Rows that are not data: empty ones, repeated headers, totals and footnotes."""

import math
import re

import polars as pl

from kigi.table.files.cleaning import BLANKS, SPACES, trimmed, value_text
from kigi.table.files.header import is_value
from kigi.table.files.names import folded
from kigi.table.files.numbers import number_readings
from kigi.table.files.request import Request

ROW = "row"  # The column of row numbers, as a spreadsheet shows them.
_SUBTOTAL = r"(?i)(?:\bsub[- ]?total|小\s*計|[^合総小\s]\s+合?計)$"  # As in "東京 計".
_TOTAL = re.compile(r"\W*(?:(?:grand)?totals?|sum|summe|gesamt|総?合計|総計|総数|計)\W*")
_FOOTNOTE = re.compile(
    r"```|※|以\s*上$|[*#] |[(（]?(?:注\d*|出典|資料|出所|備考)[)）:：\s]"
    r"|(?:source|notes?) ?:|\(\d+ rows?",
    re.IGNORECASE,
)
_FOOT_ROWS = 30


def without_fillers(frame: pl.DataFrame, names: list[str], request: Request) -> pl.DataFrame:
    """Drop empty rows, subtotals, and the header where joined files repeat it."""
    if len(names) == 1:  # An empty line is then a blank cell.
        return frame
    is_suspect = frame["0"].is_null()
    if frame["0"].dtype == pl.String:
        # One loose pattern over all the rows, and then the exact tests over the few that it finds.
        whole = f"^[{SPACES}]*(?:{pl.escape_regex(names[0])})?[{SPACES}]*$"
        is_suspect |= frame["0"].str.contains(f"{whole}|(?i:total)|計")
    if not is_suspect.any():
        return frame
    text = trimmed(pl.exclude(ROW).cast(pl.String)).replace("", None)
    cells = frame.filter(is_suspect).select(text, ROW)
    lead = pl.coalesce(pl.exclude(ROW))
    is_header = pl.all_horizontal(
        pl.col(str(index)).eq_missing(name or None) for index, name in enumerate(names)
    )
    extras = cells.filter((lead.str.contains(_SUBTOTAL) | is_header) & (not request.all_rows))[ROW]
    if len(extras):
        request.note("files.skipped_rows", count=len(extras), row=extras[0])
    dropped = pl.concat([extras, cells.filter(lead.is_null())[ROW]])
    return frame.filter(~pl.col(ROW).is_in(dropped.implode())) if len(dropped) else frame


def without_foot(frame: pl.DataFrame, request: Request) -> pl.DataFrame:
    """Drop the totals and notes under the last rows of a table."""
    if frame.width == 2:
        filled = (frame.select(trimmed(pl.col("0"))).to_series() != "").arg_true()
        return frame.head(filled[-1] + 1 if len(filled) else 0)
    end = frame.height
    while not request.all_rows and end > max(1, frame.height - _FOOT_ROWS):
        if not (_is_note(frame.head(end)) or _is_total(frame.head(end))):
            break
        end -= 1
    if end < frame.height:
        request.note("files.skipped_foot", count=frame.height - end, row=frame[ROW][end])
    return frame.head(end)


def without_top_total(frame: pl.DataFrame, request: Request) -> pl.DataFrame:
    """Official statistics put the total first. `frame` is the whole table, to check it by."""
    if request.all_rows or frame.height < 4:
        return frame
    cells = _last_cells(frame.head(1).cast(pl.String))
    figures = {key: cell for key, cell in cells.items() if is_value(cell)}
    labels = [folded(cell) for key, cell in cells.items() if key not in figures]
    if not any(_TOTAL.fullmatch(label) or label in ("全国", "全体") for label in labels):
        return frame
    below = frame.slice(1).cast(pl.String)
    if not any(_summarises({key: cell}, below, "sum") for key, cell in figures.items()):
        return frame
    request.note("files.skipped_foot", count=1, row=frame[ROW][0])
    return frame.slice(1)


def _last_cells(frame: pl.DataFrame, back: int = 1) -> dict[str, str]:
    row = frame.row(-back, named=True)
    return {key: cell.strip() for key, cell in row.items() if key != ROW and (cell or "").strip()}


def _is_note(frame: pl.DataFrame) -> bool:
    """A lone remark, marked as one or set apart from the table by an empty row."""
    cells = list(_last_cells(frame).values())
    if len(cells) != 1 or is_value(cells[0]):
        return False
    if _FOOTNOTE.match(cells[0]):
        return True
    for back in range(1, min(frame.height, _FOOT_ROWS)):
        if len(_last_cells(frame, back)) > 1:
            break
        if frame[ROW][-back] - frame[ROW][-back - 1] > 1:
            return " " in cells[0] or len(cells[0].encode()) > 20
    return False


def _is_total(frame: pl.DataFrame) -> bool:
    """Numbers under a word for a total, or numbers that are the sums or means of those above."""
    cells = {key: cell for key, cell in _last_cells(frame).items() if cell.lower() not in BLANKS}
    labels = {key: cell for key, cell in cells.items() if not is_value(cell)}
    above = frame.head(-1)
    if len(labels) > 1 or len(cells) == len(labels) or above.height < 2:
        return False
    figures = {key: cell for key, cell in cells.items() if key not in labels}
    for key, label in labels.items():
        if (above[key] == frame[key][-1]).any():  # An ordinary label of its column.
            return False
        if _TOTAL.fullmatch(folded(label)):
            return True
        if folded(label) in ("average", "mean", "平均", "平均値"):
            return _is_total(above) or _summarises(figures, above, "mean")
    gaps = [key for key in frame.columns if key != ROW and key not in cells]
    stands_out = any(above[key].null_count() == 0 for key in gaps)
    return stands_out and above.height > 4 and _summarises(figures, above, "sum")


def _summarises(figures: dict[str, str], above: pl.DataFrame, statistic: str) -> bool:
    def matches(key: str) -> bool:
        text = value_text(pl.concat([above[key], pl.Series([figures[key]])]))
        for numbers in number_readings(text).values():
            rest, figure = numbers.head(-1), numbers[-1]
            if figure and (rest != 0).sum() > 1:
                tolerance = 1e-2 if statistic == "mean" else 1e-6
                if math.isclose(getattr(rest, statistic)(), figure, rel_tol=tolerance):
                    return True
        return False

    return all(map(matches, figures))
