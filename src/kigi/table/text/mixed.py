"""Words among numbers or dates: are they slips to be corrected, or is it a column of labels?

Files and tables in memory are judged by this one rule.
"""

from collections.abc import Callable
from typing import Any

import polars as pl

FEW_VALUES = 12  # So few numbers beside a word, as in 1, 2, 3, "4+", make a scale of labels.
# A prefix, a branch letter or a postcode's second part: C537893, 207a, 98115-4820.
_CODE = r"^(?:[A-Za-z]{1,3}-?\d{2,}[A-Za-z]?|\d+[A-Fa-f]|\d{5,}[A-Z]{1,2}|(?:\d{3}|\d{5})-\d{4})$"
_LONG_CODE = r"\d{5}"


def has_few_values(values: pl.Series) -> bool:
    return values.drop_nulls().head(10_000).n_unique() <= FEW_VALUES


def are_labels(text: pl.Series, strays: pl.Series, n_rows: Callable[[pl.Series], Any]) -> bool:
    """`strays` marks the cells that are no values. `n_rows` counts the rows of marked cells."""
    words, values = text.filter(strays).unique(), text.filter(~strays).drop_nulls()
    n_words, n_filled = n_rows(strays), n_rows(text.is_not_null())
    if values.str.contains(r"^\d+$").all():
        codes = words.filter(words.str.contains(_CODE))
        is_no_slip = n_words > 1 or codes.str.contains(_LONG_CODE).any()
        if is_no_slip and 2 * len(codes) > len(words):
            return True
    if words.str.contains(r"^\d+:\d$").any():  # A ratio, so 16:10 is one too.
        return True
    if has_few_values(values):
        are_sizes = values.str.contains(r"^\d[A-Z]+$").all()  # L, 2L, 3L
        return n_words > 1 or n_filled < 4 or are_sizes
    are_letters = words.str.contains("^[A-Z]$").all()  # Sections of a code, as in A, 01, 01.1
    return len(words) > 3 and (n_words > n_filled / 10 or are_letters)
