"""SQL on the types that real tables have, and the names that databases cannot take."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from export_corpus import chain
from export_runners import connect
from hand_trees import Node, build_tree

from kigi.errors import InputError
from kigi.export import export
from kigi.export.sql.dialects import DIALECTS
from kigi.model.model import Model
from kigi.table.dates.instants import instant_of
from kigi.table.schema import Column, Schema

NOON = instant_of("2024-01-05T12:00")
LEFT, RIGHT, BLANK = 1, 2, 3
FLAG, DAY = Column("x", "boolean"), Column("x", "date")
PADDED, WORDS = Column("x", "text", ("007", "10")), Column("x", "text", ("a", "b"))
CODES = Column("x", "code", (1.0, 2.0), bare_codes=True)
# The column, its threshold, its type in each of SQLite, DuckDB and PostgreSQL, and the cases.
NATIVE = [
    (Column("x"), 2.5, "INTEGER", {"2": LEFT, "3": RIGHT, "NULL": BLANK}),
    (Column("x"), 0.15, "DECIMAL(5,3)", {"0.15": LEFT, "0.151": RIGHT}),
    (Column("x"), 10.0, "TEXT - -", {"'9'": LEFT, "'11'": RIGHT, "''": BLANK}),
    (Column("x", "boolean"), 0.5, "BIGINT", {"0": LEFT, "1": RIGHT}),
    (Column("x", "boolean"), 0.5, "TEXT", {"'False'": LEFT, "'true'": RIGHT, "''": BLANK}),
    (Column("x", "date"), NOON, "DATE", {"'2024-01-05'": LEFT, "'2024-01-06'": RIGHT}),
    (Column("x", "datetime"), NOON, "TIMESTAMP", {
        "'2024-01-05 12:00:00'": LEFT, "'2024-01-05 12:00:00.000001'": RIGHT, "NULL": BLANK,
    }),
    (Column("x", "datetime"), NOON, "TIMESTAMPTZ", {
        "'2024-01-05 21:00:00+09'": LEFT, "'2024-01-05 07:00:01-05'": RIGHT,
    }),
    (Column("x", "duration"), 2e6, "- TIME TIME", {"'00:00:02'": LEFT, "'00:00:02.5'": RIGHT}),
    (Column("x", "text", ("1", "2")), 0.0, "INTEGER", {"1": LEFT, "2": RIGHT, "3": BLANK}),
    (Column("x"), 10.0, "TEXT", {"'1e1'": LEFT, "'Infinity'": RIGHT, "'NaN'": BLANK}),
    (FLAG, 0.5, "DECIMAL(5,2)", {"0": LEFT, "1": RIGHT, "NULL": BLANK}),
    (FLAG, 0.5, "FLOAT8", {"0": LEFT, "1": RIGHT, "'NaN'": BLANK}),
    (FLAG, 0.5, "TEXT", {"'0.00'": LEFT, "'1.000'": RIGHT}),
    (DAY, NOON, "- DATE DATE", {"'-infinity'": LEFT, "'infinity'": RIGHT}),
    (DAY, NOON, "TIMESTAMPTZ", {"'1850-01-01 00:00:00Z'": LEFT}),
    (PADDED, 0.0, "INTEGER", {"7": LEFT, "10": RIGHT, "1": BLANK, "NULL": BLANK}),
    (PADDED, 0.0, "DECIMAL(5,2)", {"7": LEFT, "10": RIGHT, "7.5": BLANK}),
    (PADDED, 0.0, "FLOAT8", {"7": LEFT, "10": RIGHT, "'NaN'": BLANK}),
    (PADDED, 0.0, "TEXT", {"'007'": LEFT, "'7'": BLANK, "'10.0'": BLANK}),
    (Column("x", "text", ("False", "True")), 0.0, "BOOLEAN", {"FALSE": LEFT, "TRUE": RIGHT}),
    (WORDS, 0.0, "- ENUM('a','b','point') -", {"'a'": LEFT, "'point'": BLANK}),
    (WORDS, 0.0, "FLOAT8", {"NULL": BLANK, "'NaN'": BLANK}),
    (CODES, 0.0, "FLOAT8", {"1": LEFT, "2": RIGHT, "-1": BLANK, "NULL": BLANK}),
]  # fmt: skip
# The column, its type, and values that it cannot take.
UNSUITABLE = [
    (Column("x"), "TEXT", ["'forty'", "'1,234'", "'12%'", "' '"]),
    (FLAG, "INTEGER", ["2", "10", "-1"]),
    (FLAG, "TEXT", ["'yes'", "'.'", "'0.5'"]),
    (DAY, "BIGINT", ["1710892800", "20240320", "2460389"]),
    (DAY, "FLOAT8", ["2460389.5"]),
    (DAY, "TEXT", [f"'{text}'" for text in (
        "2024/03/20", "03/04/2024", "2024-3-20", "2023-02-29", "2024-13-01", "now", "10:00", "2024",
        "2024-03-20T", "2024-03-20T25:00", "2024-03-20 10:00 PM", "2024-03-20 10:00 +09:00",
        "2024-03-20 10:00JST", "2024-03-20 10:00:5", "2024-03-20 9:00", "2024-03-20T10:00+9",
    )]),
    (Column("x", "duration"), "TEXT", ["'00:00:02'"]),
    (Column("x", "duration"), "DATE", ["'2024-03-20'"]),
    (WORDS, "INTEGER", ["1"]),
    (WORDS, "BOOLEAN", ["TRUE"]),
    (CODES, "FLOAT8", ["1.5"]),
]  # fmt: skip


def three_ways(column, threshold):
    """Predicts LEFT, RIGHT, or BLANK for a blank or an unseen label."""
    every, first = ([0, 1], [0]) if column.labels else ([], [])
    leaves = [Node([float(value)], 1, 1.0) for value in (BLANK, LEFT, RIGHT)]
    root = Node([0.0], 3, 3.0, 0.0, 0, 1, np.inf, every, missing=1)
    inner = Node([0.0], 2, 2.0, 0.0, 0, 3, threshold, first)
    return Model(Schema((column,)), np.zeros(1), (build_tree([root, inner, *leaves]),))


def test_native_types(database):
    dialect, connection = database
    for index, (column, threshold, types, cases) in enumerate(NATIVE):
        kind = (types.split() * 3)[["sqlite", "duckdb", "postgresql"].index(dialect)]
        if kind != "-":
            connection.execute(f"CREATE TEMP TABLE t{index} (x {kind})")
            connection.execute(f"INSERT INTO t{index} VALUES ({'), ('.join(cases)})")
            query = export(three_ways(column, threshold), "sql", dialect=dialect, table=f"t{index}")
            found = [row[0] for row in connection.execute(query).fetchall()]
            assert found == list(cases.values()), kind


def test_a_value_that_does_not_suit_its_column_stops_the_query(database):
    dialect, connection = database
    for column, kind, values in UNSUITABLE:
        query = export(three_ways(column, 0.5), "sql", dialect=dialect)
        # The others have errors of their own for a bad number, an impossible date or a wrong type.
        own = "" if dialect == "sqlite" else "|double precision|DOUBLE|out of range|function"
        for value in values:
            connection.execute("DROP TABLE IF EXISTS data")
            connection.execute(f"CREATE TEMP TABLE data (x {kind})")
            connection.execute(f"INSERT INTO data VALUES ({value})")
            with pytest.raises(Exception, match=f"does not suit the kind of column x: {own}"):
                pytest.fail(f"{value} gave {connection.execute(query).fetchall()}")


def test_thousands_of_padded_labels_stored_as_integers(database):
    dialect, connection = database
    connection.execute("CREATE TEMP TABLE data (x INTEGER)")
    connection.execute("INSERT INTO data VALUES (0), (1), (9999)")
    model = three_ways(Column("x", "text", tuple(f"{i:07}" for i in range(3000))), 0.0)
    found = connection.execute(export(model, "sql", dialect=dialect)).fetchall()
    assert found == [(LEFT,), (RIGHT,), (BLANK,)]


def test_a_view_with_kept_columns(database):
    dialect, connection = database
    connection.execute("CREATE TEMP TABLE data (id INTEGER, x FLOAT8)")
    connection.execute("INSERT INTO data VALUES (7, 0.25)")
    table = ("pg_temp" if dialect == "postgresql" else "temp", "data")
    query = export(chain(Column("x"), 2), "sql", dialect=dialect, table=table, keep=["id", "x"])
    connection.execute(f"CREATE TEMP VIEW scored AS {query}")
    cursor = connection.execute("SELECT * FROM scored")
    names = [column[0] for column in cursor.description]
    assert names == ["id", "x", "prediction", "probability_1", "probability_2"]
    assert cursor.fetchall()[0][:2] == (7, 0.25)


def test_a_missing_column_is_an_error(database):
    dialect, connection = database
    connection.execute("CREATE TEMP TABLE data (y INTEGER)")
    with pytest.raises(Exception, match="column"):
        connection.execute(export(chain(Column("x"), 2), "sql", dialect=dialect))


def test_every_literal_is_read_exactly(database):
    dialect, connection = database
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**64, size=400, dtype=np.uint64).view(np.float64)
    decimals = [round(x, int(rng.integers(17))) for x in rng.normal(size=800).tolist()]
    values = [0.023859, 5e-324, 2.0**53, *decimals, *any_bits[np.isfinite(any_bits)].tolist()]
    literals = ", ".join(map(DIALECTS[dialect].syntax.number, values))
    assert list(connection.execute(f"SELECT {literals}").fetchone()) == values


def test_names_that_a_database_confuses():
    model = chain(Column("x"), 2)
    tree = replace(model.trees[0], feature=[0, -1, 1, -1, -1], chained=[False] * 5)
    model = replace(model, trees=(tree,), schema=Schema((Column("x"), Column("X"))))
    with pytest.raises(InputError, match="cannot tell the column 'x' from 'X'"):
        export(model, "sql")
    long_names = Schema((Column("あ" * 21 + "1"), Column("あ" * 21 + "2")))
    with pytest.raises(InputError, match="postgresql cannot tell"):
        export(replace(model, schema=long_names), "sql", dialect="postgresql")


def test_postgresql_cuts_a_long_name_between_letters():
    classes = np.array(["x" * 50 + "あ", "x" * 50 + "山"], object)
    model = replace(chain(Column("x"), 2), classes=classes)
    assert '"probability_1"' in export(model, "sql", dialect="postgresql")


def test_classes_that_differ_only_in_case_are_numbered():
    model = replace(chain(Column("x"), 2), classes=np.array(["A", "a"], object))
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE data (x)")
    names = [column[0] for column in connection.execute(export(model, "sql")).description]
    connection.close()
    assert names == ["prediction", "probability_0", "probability_1"]


def test_labels_are_matched_exactly_whatever_the_collation(database):
    dialect, connection = database
    if dialect == "postgresql":
        settings = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        connection.execute(f"CREATE COLLATION IF NOT EXISTS nocase ({settings})")
    connection.execute("CREATE TEMP TABLE data (x TEXT COLLATE nocase)")
    connection.execute("INSERT INTO data VALUES ('A'), ('a'), ('B')")
    for side, unseen in enumerate([LEFT, BLANK]):  # The second looks labels up as it reads them.
        model = three_ways(Column("x", "text", ("A", "a")), 0.0)
        tree = replace(model.trees[0], unseen=np.full(5, side))
        query = export(replace(model, trees=(tree,)), "sql", dialect=dialect)
        found = [row[0] for row in connection.execute(query).fetchall()]
        assert found == [LEFT, RIGHT, unseen]


@pytest.mark.parametrize("style", ["ISO", "SQL, DMY", "German", "Postgres, DMY", "Postgres, MDY"])
def test_postgresql_times_in_any_date_style(style, request):
    model, column = three_ways(Column("x", "datetime"), NOON), "2024-01-05 12:00:0{}"
    with closing(connect("postgresql", request)) as connection:
        connection.execute("SET TimeZone = 'Asia/Kolkata'")  # "IST" is read back as Israel's.
        for kind, zone in (("TIMESTAMP", ""), ("TIMESTAMPTZ", "Z")):
            connection.execute(f"CREATE TEMP TABLE {kind}_rows (x {kind})")
            rows = ", ".join(f"('{column.format(second)}{zone}')" for second in (0, 1))
            connection.execute(f"INSERT INTO {kind}_rows VALUES {rows}")
            connection.execute(f"SET DateStyle = '{style}'")
            query = export(model, "sql", dialect="postgresql", table=f"{kind.lower()}_rows")
            assert connection.execute(query).fetchall() == [(LEFT,), (RIGHT,)], kind
