"""Rows that are not data: empty ones, repeated headers, totals and footnotes.

A row is a total only if its figures are the sums, and it says so or stands apart.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.io.formats.grid import ROW
from kigi.io.layout.header import is_value
from kigi.io.layout.totals import figures_of, summarise, true_totals
from kigi.io.request import Request
from kigi.table.text.cleaning import SPACES, trimmed

_LABEL_COLUMNS, _HEAD_ROWS, _FOOTER_ROWS, _FEWEST_SUMMED = 3, 1_000, 30, 5
_TOTAL = (
    r"(?i)(sub[- ]?totals?|grand ?totals?|\btotals?|^(?:sum|summe|gesamt|総数|全国|全体)"
    r"|(?:総\s*)?合\s*計|[小中総]\s*計|(?:^|[\W月])計)\W*$"
)
_TOTAL_SIGN = "(?i:total|sum|gesamt)|[計総全]"  # Far quicker to look for.
_LABEL = re.compile(r"[^\W\d]|\d[-/.]\d+[-/.]")  # A word or a date.
_MEAN = re.compile(r"\W*(?:average|mean|平\s*均値?)\W*", re.IGNORECASE)
_FOOTNOTE = re.compile(
    r"```|※|以\s*上$|[*#] |[(（]?(?:注\d*|出典|資料|出所|備考)[)）:：\s]"
    r"|(?:source|notes?) ?:|\(\d+ rows?",
    re.IGNORECASE,
)


class RowFilter:
    """Finds them in the batches that `read` gives. These flow on until one speaks of a total."""

    def __init__(
        self, read: Callable[[], Iterator[pl.DataFrame]], names: list[str], request: Request
    ) -> None:
        self._read, self._names, self._request = read, names, request
        self._held: list[pl.DataFrame] = []
        self._n_yielded = 0
        self._kept: list[pl.DataFrame] = []
        self._empty: list[int] = []  # These three are row numbers.
        self._headers: list[int] = []
        self._totals: list[int] = []

    def batches(self) -> Iterator[pl.DataFrame]:
        """With `every_row`, only the footer is cut off, and other such rows get a null `ROW`."""
        has_totals = False
        for frame in self._read():
            n_empty = self._find_empty_and_headers(frame)
            has_totals = has_totals or self._mentions_totals(frame)
            if not has_totals and frame.height - n_empty > _FOOTER_ROWS:  # No footer yet.
                yield from map(self._filtered, self._held)
                if not self._request.only_wanted:  # The caller then holds them all anyway.
                    self._kept += self._held
                self._n_yielded, self._held = self._n_yielded + len(self._held), []
            self._held.append(frame)
        words = self._words_for_totals() if has_totals else {}
        if words:
            places = dict(zip(self._rows.searchsorted(list(words)), words.values(), strict=True))
            self._totals = self._rows[true_totals(self._figures, places, self._is_data())].tolist()
        last, footer = self._find_footer()
        for frame in self._held:
            is_above = not frame.height or frame[ROW][-1] <= last
            yield self._filtered(
                frame if is_above else frame.head(max(0, last + 1 - frame[ROW][0]))
            )
        if left_out := sorted({*self._headers, *self._totals, *footer}):
            self._request.warn("files.skipped_rows", count=len(left_out), row=left_out[0])
        if last in words:
            self._request.note("files.not_a_total", row=last)

    def _filtered(self, frame: pl.DataFrame) -> pl.DataFrame:
        skipped = [*self._headers, *self._totals]
        # In a single column, an empty line is a blank cell.
        if len(self._names) > 1 and not self._request.empty_rows:
            skipped += self._empty
        if skipped and self._request.every_row:
            return frame.with_columns(frame[ROW].set(frame[ROW].is_in(skipped), None))
        return frame.filter(~frame[ROW].is_in(skipped)) if skipped else frame

    def _find_empty_and_headers(self, frame: pl.DataFrame) -> int:
        """Empty rows, which are counted, and the header where joined files repeat it."""
        is_suspect = frame["0"].is_null()
        if frame["0"].dtype == pl.String:
            name = pl.escape_regex(self._names[0])
            is_suspect |= frame["0"].str.contains(f"^[{SPACES}]*(?:{name})?[{SPACES}]*$")
        if not is_suspect.any():
            return 0
        cells = _as_text(frame.filter(is_suspect))
        empty = cells.filter(pl.all_horizontal(pl.exclude(ROW).is_null()))[ROW]
        self._empty += empty.to_list()
        if len(self._names) > 1 and any(self._names) and not self._request.all_rows:
            same = (pl.col(str(i)).eq_missing(name or None) for i, name in enumerate(self._names))
            self._headers += cells.filter(pl.all_horizontal(same))[ROW].to_list()
        return len(empty)

    def _mentions_totals(self, frame: pl.DataFrame) -> bool:
        if self._request.all_rows or len(self._names) == 1:
            return False
        first, *others = (frame.to_series(i) for i in range(min(_LABEL_COLUMNS, frame.width - 1)))
        labels = [first, *(cells.head(_HEAD_ROWS) for cells in others)]
        if first.has_nulls():
            labels += frame.filter(first.is_null()).get_columns()
        return any(_total_words(cells) for cells in labels if cells.dtype == pl.String)

    def _words_for_totals(self) -> dict[int, str]:
        """By row: the word that ends one of its first cells, or the first that is filled."""
        words: dict[int, str] = {}
        for frame in self._whole:
            text = [cells for cells in frame if cells.dtype == pl.String]
            labels = [frame.to_series(i) for i in range(min(_LABEL_COLUMNS, frame.width - 1))]
            if text and text[0].has_nulls():
                labels.append(pl.select(pl.coalesce(text)).to_series())
            for cells in labels:
                if cells.dtype == pl.String and (found := _total_words(cells)):
                    says = cells.is_in(list(found)).fill_null(False)
                    said = map(found.__getitem__, cells.filter(says).to_list())
                    words.update(zip(frame[ROW].filter(says).to_list(), said, strict=True))
        headers = set(self._headers)
        return {row: words[row] for row in sorted(words) if row not in headers}

    def _find_footer(self) -> tuple[int, list[int]]:
        """The number of the last row of data, and of the totals and notes under it."""
        known = [*self._empty, *self._headers, *self._totals]
        footer: list[int] = []
        for frame in reversed(self._held):
            rest = frame.filter(~frame[ROW].is_in(known)) if known else frame
            for index in reversed(range(rest.height)):
                *values, row = rest.row(index)
                may_go = (
                    not self._request.all_rows and len(footer) < _FOOTER_ROWS and len(values) > 1
                )
                cells = _filled(values)
                if not (may_go and (self._is_note(row, cells) or self._is_summary(row, cells))):
                    return row, footer
                footer.append(row)
        return 0, footer

    def _is_note(self, row: int, cells: dict[int, str]) -> bool:
        """A lone remark, marked as one or set apart from the table by an empty row."""
        remark = next(iter(cells.values()), "")
        if len(cells) > 1 or is_value(remark):
            return False
        if _FOOTNOTE.match(remark):
            return True
        if " " not in remark and len(remark.encode()) <= 20:
            return False
        sizes = (len(other) for other in reversed(self._above(row)))
        return next((size == 0 for size in sizes if size != 1), False)

    def _is_summary(self, row: int, cells: dict[int, str]) -> bool:
        """Means that say so, or sums that stand apart: under an empty row, or with no label."""
        labels = [cell for cell in cells.values() if not is_value(cell)]
        is_mean = len(labels) == 1 and _MEAN.fullmatch(labels[0]) is not None
        if is_mean and row - 1 in self._totals:
            return True
        is_apart = row - 1 in self._empty and len(labels) <= 1
        if not (is_mean or is_apart or (not labels and self._lacks_a_label(row, cells))):
            return False
        is_data, place = self._is_data() & (self._rows <= row), self._rows.searchsorted([row])
        if is_data.sum() <= _FEWEST_SUMMED:
            return False
        return bool(summarise(self._figures, place, is_data, np.array([True]), is_mean)[0])

    def _lacks_a_label(self, row: int, cells: dict[int, str]) -> bool:
        """Whether the row leaves blank a column in which those above all have a name or a date."""
        if len(cells) == len(self._names):
            return False
        above = list(filter(None, self._above(row)))
        gaps = (index for index in range(len(self._names)) if index not in cells)
        return any(all(_LABEL.search(other.get(gap, "")) for other in above) for gap in gaps)

    def _above(self, row: int) -> list[dict[int, str]]:
        """The filled cells of the nearest rows."""
        near = (
            frame.filter(pl.col(ROW).is_between(row - _FOOTER_ROWS, row - 1))
            for frame in self._held
        )
        return [_filled(other[:-1]) for frame in near for other in frame.rows()]

    @cached_property
    def _whole(self) -> list[pl.DataFrame]:
        """Once all has been read. Batches that were handed on and not kept are read again."""
        return [*(self._kept or islice(self._read(), self._n_yielded)), *self._held]

    @cached_property
    def _rows(self) -> Array:
        return np.concatenate([frame[ROW].to_numpy() for frame in self._whole])

    @cached_property
    def _figures(self) -> list[Array]:
        columns = range(len(self._names))
        return [figures_of([frame.to_series(i) for frame in self._whole]) for i in columns]

    def _is_data(self) -> Array:
        return ~np.isin(self._rows, [*self._empty, *self._headers, *self._totals])


def _total_words(cells: pl.Series) -> dict[str, str]:
    """The cells that end in a word for a total, each with that word."""
    labels = cells.filter(cells.str.contains(_TOTAL_SIGN))
    if labels.is_empty():
        return {}
    labels = labels.unique()
    pairs = zip(labels.to_list(), labels.str.extract(_TOTAL).to_list(), strict=True)
    return {label: word.lower() for label, word in pairs if word}


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(trimmed(pl.exclude(ROW).cast(pl.String)).replace("", None), ROW)


def _filled(row: Sequence[object]) -> dict[int, str]:
    cells = ("" if cell is None else str(cell).strip(SPACES) for cell in row)
    return {index: cell for index, cell in enumerate(cells) if cell}
