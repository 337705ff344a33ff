"""Raw values to floats, checked by hand."""

import datetime as dt
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from kigi.table.encode import encode, encode_new

NAN = np.nan


def read_as(training, new):
    return encode({"c": new}, encode_new({"c": training}).schema).values[:, 0]


@pytest.mark.parametrize("order", "CF")
def test_float32_is_read_in_place(order):
    X = np.ones((5, 3), np.float32, order)
    assert np.shares_memory(encode_new(X).values, X)
    assert np.shares_memory(encode(X, encode_new(X).schema).values, X)


def test_labels_blanks_and_unseen_labels():
    assert_array_equal(read_as(["b", "a", ""], ["a", "b", "z", None, ""]), [0, 1, 2, NAN, NAN])
    known = uuid.UUID(int=1)
    assert_array_equal(read_as([known], [known, uuid.UUID(int=2)]), [0, 1])


def test_labels_that_another_reader_took_for_numbers_still_match():
    assert_array_equal(read_as(["007", "12", "x"], np.array([7, 12.0, 5, NAN])), [0, 1, 3, NAN])


def test_one_instant_however_it_is_spelled():
    tokyo = dt.timezone(dt.timedelta(hours=9))
    day = dt.date(1970, 1, 2)
    spellings = [day, "1970-01-02", "1970-01-02T09:00+09:00", np.datetime64(day), pd.Timestamp(day)]
    assert_array_equal(
        read_as([day], [*spellings, dt.datetime(1970, 1, 2, 9, tzinfo=tokyo)]), 864e8
    )
    zoned = pl.Series([dt.datetime(1970, 1, 2, 9)]).dt.replace_time_zone("Asia/Tokyo")
    assert_array_equal(read_as([day], zoned), 864e8)
    assert_array_equal(read_as([day], zoned.to_pandas()), 864e8)


@pytest.mark.parametrize(
    ("training", "new", "message"),
    [
        ([1.5], ["tall"], "'c' should hold numbers, but holds 'tall'"),
        ([1.5], np.array(["2024-01-05"], "M8[D]"), "'c' should hold numbers"),
        ([dt.date(2024, 1, 5)], [20240105], "'c' should hold dates"),
        ([True], [2], "'c' should hold true or false"),
        (["male"], [1], "'c' held text in training"),
    ],
)
def test_a_value_of_the_wrong_kind_is_an_error(training, new, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_as(training, new)


@pytest.mark.parametrize("marked", [["x1"], [1], [False, True], "x1"])
def test_numeric_codes(marked):
    table = encode_new(np.array([[5, 30], [6, 10], [7, NAN]]), marked)
    assert table.schema.columns[1].labels == (10, 30)
    assert_array_equal(table.values, [[5, 1], [6, 0], [7, NAN]])


def test_masked_cells_and_absent_keys_are_blank():
    assert_array_equal(encode_new(np.ma.masked_equal([[1], [9]], 9)).values, [[1], [NAN]])
    assert_array_equal(encode_new([{"a": 1}, {"b": 2}]).values, [[1, NAN], [NAN, 2]])


def _texts(count):
    """Of every size around a word's and a view's, and some that differ only in the middle."""
    odd = ["x" * size for size in range(1, 40)] + ["a\0b", "a\0c", "晴れ", "曇りのち雨", "🌲", ""]
    alike = [f"https://{number:05}/the/same/ending" for number in range(count)]
    rng = np.random.default_rng(count)
    return rng.choice(np.array([*odd, *alike, "long" * 9000, None], object), 4000).tolist()


def _in_chunks(texts):
    padded = pl.Series(["skipped"] * 3 + texts[:1001])
    return pl.concat([padded[3:], padded[:0], pl.Series(texts[1001:])], rechunk=False)


def _arrow(kind):
    return lambda texts: pd.Series(["skipped"] * 5 + texts, dtype=pd.ArrowDtype(kind))[5:]


HOLDERS = {
    "polars": pl.Series,
    "chunks": _in_chunks,
    "categorical": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "string": _arrow(pa.string()),
    "large_string": _arrow(pa.large_string()),
    "view": lambda texts: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(texts, "string_view"))),
    "dictionary": _arrow(pa.dictionary(pa.int32(), pa.string())),
    "pandas": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "python": lambda texts: pd.Series(texts, dtype="string[python]"),
    "objects": lambda texts: np.array(texts, object).repeat(2)[::2],
    "own_nans": lambda texts: np.array([text or float("nan") for text in texts], object),
    "fixed": lambda texts: np.array([text or "" for text in texts]),
}


@pytest.mark.kernels
@pytest.mark.parametrize("count", [3, 2000])
@pytest.mark.parametrize("holder", HOLDERS)
def test_long_text_is_numbered_alike_wherever_it_is_kept(holder, count):
    texts = [text and text[:60] for text in _texts(count)] if holder == "fixed" else _texts(count)
    labels = sorted(set(filter(None, texts)))
    codes = {label: code for code, label in enumerate(labels)}
    table = encode_new({"c": HOLDERS[holder](texts)})
    assert table.schema.columns[0].labels == tuple(labels)
    assert_array_equal(table.values[:, 0], [codes.get(text, NAN) for text in texts])


@pytest.mark.kernels
@pytest.mark.parametrize("holder", ["string", "pandas", "python", "objects", "fixed"])
def test_long_text_that_is_all_blank(holder):
    assert encode_new({"c": HOLDERS[holder]([None] * 900)}).schema.columns[0].kind == "blank"
    assert np.isnan(read_as(["a"], HOLDERS[holder]([None] * 900))).all()


def test_shared_objects_keep_their_kind():
    assert_array_equal(read_as([1], np.array([1.5, None, 2] * 300, object)), [1.5, NAN, 2] * 300)
    assert_array_equal(read_as([True], np.array([True, pd.NA] * 300)), [1, NAN] * 300)
    with pytest.raises(TypeError, match="'c'"):
        encode_new({"c": pd.Series([["a"], "b"] * 300)})


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("1970-01-01", dt.datetime(1970, 1, 1)),
        ("0001-01-01 00:00", dt.datetime(1, 1, 1)),
        ("1969-12-31T23:59:59.25Z", dt.datetime(1969, 12, 31, 23, 59, 59, 250_000)),
        ("2024-02-29T09:00+09:00", dt.datetime(2024, 2, 29)),
        ("2024-02-29 01:02:03.123456789", dt.datetime(2024, 2, 29, 1, 2, 3, 123_456)),
        ("2023-02-29", None),
        ("0000-01-01", None),
        ("2024-01-05T25:00", None),
        ("2024-01-05\n2024-01-06", None),
        ("2024-01", None),
    ],
)
def test_a_column_of_iso_text_is_dates_only_if_every_cell_is_one(text, moment):
    first = "2024-01-05T00:00Z" if "+" in text else "2024-01-05"  # All have a zone, or none.
    table = encode_new({"c": [first, None, text, ""]})
    column = table.schema.columns[0]
    if moment is None:
        assert column.kind == "text"
        with pytest.raises(ValueError, match="'c'"):
            read_as(["2024-01-05"], ["2024-01-05", text])
    else:
        moments = [dt.datetime(2024, 1, 5), None, moment, None]
        assert_array_equal(table.values, encode_new({"c": moments}).values)
