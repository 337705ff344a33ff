"""A few words among numbers or dates are judged in memory as they are in a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kigi
from kigi.table.encode import encode, encode_new

NUMBERS = np.random.default_rng(0).normal(size=600).round(4).tolist()
TEXT = list(map(str, NUMBERS))
DATES = list(map(str, np.datetime64("2022-01-01") + np.arange(600)))
TABLES = {
    "pandas": lambda cells: pd.DataFrame({"x0": cells}),
    "polars": lambda cells: pl.DataFrame({"x0": cells}),
    "arrow": lambda cells: pa.table({"x0": cells}),
    "dict": lambda cells: {"x0": cells},
    "rows": lambda cells: [[cell] for cell in cells],
}
tables = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


def with_word(cells, word):
    return [*cells[:7], word, *cells[8:]]


def kind(X, **options):
    return encode_new(X, **options).schema.columns[0].kind


@tables
def test_a_word_for_a_blank(table):
    values = encode_new(table(with_word(TEXT, "?"))).values[:, 0]
    np.testing.assert_array_equal(values, with_word(NUMBERS, np.nan))
    assert kind(table(with_word(DATES, "不明"))) == "date"


def test_a_word_among_numbers_that_are_not_text():
    X, y = pd.DataFrame({"x": with_word(NUMBERS, "?")}), np.array(NUMBERS) > 0
    assert kigi.DecisionTreeClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.97


def test_the_word_may_fall_among_the_rows_held_out():
    schema = encode_new({"x": TEXT}).schema
    np.testing.assert_array_equal(encode({"x": ["0.5", "?"]}, schema).values, [[0.5], [np.nan]])


@tables
@pytest.mark.parametrize(
    ("cells", "word", "held"), [(TEXT, "about 5", "numbers"), (DATES, "2022-02-30", "dates")]
)
def test_any_other_word_is_named(table, cells, word, held):
    X = table(with_word(cells, word))
    with pytest.raises(ValueError, match=f"'x0' holds {held}, but row 7 .* has '{word}'"):
        encode_new(X)
    assert kind(X, categorical_features=[0]) == "text"


@pytest.mark.parametrize("word", ["?", "about 5"])
def test_declared_categories_stay_labels(word):
    cells = with_word(TEXT, word)
    for column in (
        pd.Series(cells, dtype="category"),
        pl.Series(cells, dtype=pl.Categorical),
        pl.Series(cells, dtype=pl.Enum(sorted(set(cells)))),
        pa.array(cells).dictionary_encode(),
    ):
        assert kind({"x": column}) == "text"


@pytest.mark.parametrize(
    "cells",
    [
        [1, 2, "a", 3, 1],
        [True, "?", False],
        ["1", "2", "3", "missing"],
        [str(n) for n in range(100)],
        [*(f"{n:03}" for n in range(100)), "?"],
        [*range(537_800, 537_890), "C537893"],
        [*range(50), *(f"room {n}" for n in range(10))],
    ],
)
def test_mixed_labels_and_codes_stay_labels(cells):
    assert kind({"x": cells}) == "text"
