"""Words among numbers or dates: are they mistakes to be corrected, or is it a column of labels?

Files and tables in memory are judged by this one rule.
"""

import polars as pl

FEW_VALUES = 12  # So few numbers beside a word, as in 1, 2, 3, "4+", make a scale of labels.
# A prefix, a branch letter or a postcode's second part: C537893, 207a, 98115-4820.
_CODE = r"^(?:[A-Za-z]{1,3}-?\d{2,}[A-Za-z]?|\d+[A-Fa-f]|\d{5,}[A-Z]{1,2}|(?:\d{3}|\d{5})-\d{4})$"
_LONG_CODE = r"\d{5}"
_PLAIN = r"^-?\d+(?:\.\d+)?$"


def has_few_values(values: pl.Series) -> bool:
    return values.drop_nulls().head(10_000).n_unique() <= FEW_VALUES


def are_labels(text: pl.Series, is_word: pl.Series, word_rows: int, filled_rows: int) -> bool:
    """`text` has each cell of the column at least once, and `is_word` marks those of no value."""
    words, values = text.filter(is_word).unique(), text.filter(~is_word).drop_nulls()
    if values.str.contains(r"^\d+$").all():
        codes = words.filter(words.str.contains(_CODE))
        is_no_typo = word_rows > 1 or codes.str.contains(_LONG_CODE).any()
        if is_no_typo and 2 * len(codes) > len(words):
            return True
    if words.str.contains(r"^\d+:\d$").any():  # A ratio, so 16:10 is one too.
        return True
    if has_few_values(values):
        are_sizes = values.str.contains(r"^\d[A-Z]+$").all()  # L, 2L, 3L
        # Numbers that are few and repeat lose nothing as labels. Later dates would all be unseen.
        is_scale = values.str.contains(_PLAIN).all() and filled_rows > 3 * values.n_unique()
        return word_rows > 1 or filled_rows < 4 or are_sizes or is_scale
    if words.str.contains("^[A-Z]$").all() and len(words) > min(3, values.n_unique() / 10):
        return True  # Part of the numbering: sections A, 01, 01.1, or boats 1 to 16, C and D.
    return len(words) > 3 and word_rows > filled_rows / 10
