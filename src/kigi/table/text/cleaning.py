"""Spaces, widths and the words that stand for a blank."""

import polars as pl

from kigi.table.blanks import BLANKS

SPACES = " \t\r\n\0\x1a\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
FORMULA_SIGN = "[-=+@－−＝＋＠]"  # Japanese Excel takes the full-width signs for these too.
_NARROW = {
    **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},
    **dict.fromkeys("\xa0\u2009\u202f\u3000", " "),
    **dict.fromkeys("−–‐", "-"),
    **dict(zip("㋿㍻㍼", ("令和", "平成", "昭和"), strict=True)),
    "￥": "¥",
    "’": "'",
}

_MARKS = r"[\p{M}\u1100-\u11ff]"
_UNTIDY = rf"^[='{SPACES}]|[{SPACES}]$|{_MARKS}"


def trimmed(cell: pl.Expr) -> pl.Expr:
    return cell.str.strip_chars(SPACES)


def cleaned(cells: pl.Series) -> pl.Series:
    """Without padding or a spreadsheet's marks for text, and with accents composed."""
    if not cells.str.contains(_UNTIDY).any():
        return cells
    cells = cells.str.strip_chars(SPACES).str.replace(r'^="([^"]*)"$', "$1")
    cells = cells.str.replace(rf"^'(\s*{FORMULA_SIGN}|\d+$)", "$1").str.strip_chars(SPACES)
    has_marks = cells.str.contains(_MARKS)  # NFC throughout would replace some kanji of names.
    return cells.str.normalize("NFC").zip_with(has_marks, cells) if has_marks.any() else cells


def value_text(cells: pl.Series) -> pl.Series:
    """Cells ready to be read as numbers or dates: cleaned, half-width, and null where blank."""
    cells = cleaned(cells)
    if cells.str.contains(r"[^\x00-\x7f]").any():
        cells = cells.str.replace_many(_NARROW)
    return cells.set(cells.str.to_lowercase().is_in(BLANKS), None)
