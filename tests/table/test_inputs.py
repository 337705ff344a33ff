"""Whatever has names is matched by name, and Arrow's types are read as pandas' are."""

import datetime as dt
import sqlite3
from collections import namedtuple
from dataclasses import make_dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

import kigi
from kigi.table.encode import encode, encode_new
from kigi.table.rows import as_table, encode_row

FRAME = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [10.0, 20.0, 30.0]})
SWAPPED = FRAME[["b", "a"]]
SCHEMA = encode_new(FRAME).schema


class Stream:
    """A library that offers only Arrow's C interface."""

    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


def database_rows(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("t", connection, index=False)
    connection.row_factory = sqlite3.Row
    return connection.execute("select * from t").fetchall()


ROWS = {
    "named tuples": lambda f: list(f.itertuples(index=False)),
    "dataclasses": lambda f: [make_dataclass("Row", list(f))(*row) for row in f.to_numpy()],
    "series": lambda f: [row for _, row in f.iterrows()],
    "structured array": lambda f: f.to_records(index=False),
    "records": lambda f: list(f.to_records(index=False)),
    "database": database_rows,
}
TABLES = ROWS | {
    "batch": pa.record_batch,
    "reader": lambda f: pa.table(f).to_reader(),
    "stream": Stream,
    "tuple of columns": lambda f: namedtuple("Columns", list(f))(*f.to_numpy().T),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_are_matched_by_name(form):
    assert encode_new(TABLES[form](SWAPPED)).schema.names == ["b", "a"]
    assert_array_equal(encode(as_table(TABLES[form](SWAPPED), SCHEMA), SCHEMA).values, FRAME)
    with pytest.raises(ValueError, match="no column 'a'"):
        encode(TABLES[form](SWAPPED.rename(columns={"a": "z"})), SCHEMA)
    unnamed = encode_new(FRAME.to_numpy()).schema
    assert_array_equal(encode(TABLES[form](SWAPPED), unnamed).values, SWAPPED)


@pytest.mark.parametrize("form", ROWS)
def test_one_row_is_matched_by_name(form):
    row = ROWS[form](SWAPPED)[1]
    assert_array_equal(encode_row(row, SCHEMA), [2, 20])
    assert_array_equal(encode(as_table(row, SCHEMA), SCHEMA).values, [[2, 20]])
    assert_array_equal(encode_row(row, encode_new(FRAME.to_numpy()).schema), [20, 2])


@pytest.mark.parametrize(
    "make", [pa.record_batch, pa.table, pl.DataFrame, pd.DataFrame, pd.DataFrame.to_records]
)
def test_a_table_of_one_row_is_a_row(make):
    assert_array_equal(encode_row(make(SWAPPED.iloc[[1]]), SCHEMA), [2, 20])


def test_each_row_goes_by_its_own_names():
    rows = [FRAME.iloc[0], next(SWAPPED[1:].itertuples(index=False)), {"b": 30, "a": 3}]
    assert_array_equal(encode(rows, SCHEMA).values, FRAME)
    with pytest.raises(ValueError, match=r"Row 1 .* has no names"):
        encode([rows[1], [1, 2]], SCHEMA)


def test_made_up_names_go_by_position():
    frame = FRAME.rename(columns={"b": "売上（円）"})
    schema = encode_new(frame).schema
    assert_array_equal(encode(list(frame.itertuples(index=False)), schema).values, FRAME)
    assert_array_equal(encode_row(pd.Series([1, 10]), schema), [1, 10])
    with pytest.raises(ValueError, match="no column"):
        encode(list(frame.iloc[:, ::-1].itertuples(index=False)), schema)


def test_a_masked_field_is_blank():
    records = np.ma.array(FRAME.to_records(index=False).view(np.ndarray), mask=False)
    records["a"][1] = np.ma.masked
    assert_array_equal(encode(records, SCHEMA).values[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, lambda f: pl.DataFrame(pa.table(f))])
def test_a_stored_index_is_not_a_column(make):
    shuffled = FRAME.iloc[[2, 0, 1]]
    assert make(shuffled).shape == (3, 3)
    assert encode_new(make(shuffled)).schema.names == ["a", "b"]
    unnamed = encode_new(FRAME.to_numpy()).schema
    assert_array_equal(encode(make(shuffled), unnamed).values, shuffled)


def test_a_model_that_was_trained_on_an_index_still_finds_it():
    from sklearn.tree import DecisionTreeRegressor

    X = pd.DataFrame({"__index_level_0__": [0.0, 1.0]})
    assert kigi.convert(DecisionTreeRegressor().fit(X, [5, 7])).predict(X).tolist() == [5, 7]


def test_a_dictionary_of_numbers_holds_codes():
    column = pa.chunked_array([pa.array(v).dictionary_encode() for v in ([30, None], [7, 30])])
    table = pa.table({"c": column})
    for X in (table, {"c": column}, table.to_pandas(types_mapper=pd.ArrowDtype)):
        encoded = encode_new(X)
        assert encoded.schema.columns[0].kind == "code"
        assert encoded.schema.columns[0].labels == (7, 30)
        assert_array_equal(encoded.values[:, 0], [1, np.nan, 0, 1])


@pytest.mark.parametrize(
    "make",
    [pd.DataFrame, pa.table, lambda f: pl.DataFrame(pa.table(f)), lambda f: f.to_dict("records")],
)
def test_a_period_is_the_date_that_begins_it(make):
    quarters = pd.DataFrame({"c": pd.PeriodIndex(["2025Q1", None, "2025Q4"], freq="Q-MAR")})
    table = encode_new(make(quarters))
    column = table.schema.columns[0]
    expected = [dt.date(2024, 4, 1), None, dt.date(2025, 1, 1)]
    assert list(map(column.decode, table.values[:, 0])) == expected
    assert encode_row({"c": quarters["c"][2]}, table.schema)[0] == table.values[2, 0]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([Decimal("1.15"), None], pa.decimal256(10, 2)), [1.15, np.nan]),
        (pa.array([Decimal("1.15"), None], pa.decimal256(76, 38)), [1.15, np.nan]),
        (pc.run_end_encode(pa.array([4, 4, None])), [4, 4, np.nan]),
        (pc.run_end_encode(pa.array(["b", "b", "a"])), [1, 1, 0]),
        (pa.array([60, None], pa.timestamp("s", "+05:30")), [6e7, np.nan]),
        (pa.array([1, 0], pa.bool8()), [1, 0]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_types_that_polars_lacks(column, expected):
    table = pa.table({"c": column})
    for X in (table, {"c": column}, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_array_equal(encode_new(X).values[:, 0], expected)
