"""Every export derives each feature from raw values, to the very bit."""

import datetime as dt
import itertools
import sys
from dataclasses import replace
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from export_corpus import AWKWARD, assert_same, spelled
from export_runners import connect, run_c, run_sql
from hand_trees import Node, build_tree

import kigi
from kigi.errors import InputError
from kigi.export import export
from kigi.export.features import calendar_part, clock_of
from kigi.export.program import lower
from kigi.features import (
    CalendarPart,
    Contains,
    DaysBetween,
    LabelStatistic,
    Pair,
    TextLength,
    TextScore,
)
from kigi.features.calendar import Part
from kigi.features.encode import encode_row
from kigi.features.feature import with_features
from kigi.features.tokens import Vocabulary
from kigi.kernels.predict.route import LEFT, RIGHT
from kigi.model.model import LinearTerm, Model
from kigi.model.serving.predict import answers, linked, raw_scores
from kigi.table.dates.instants import DAY, MINUTE, instant_of
from kigi.table.dates.zones import offsets_of
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

PARTS = Part.__args__
TOKENS = [
    "返品", "返", "品質", "good", " good", "go", "é", "i", "k", "ß", "%", "_", "5%_", "\\", "\\n",
    "'", '"', "😀", "𠮷野", ".*", "[a]", "??/", "*/", "{0}", "?", "\n", "zzz",
]  # fmt: skip
TEXTS = [
    None, "", " ", "返品したい。品質が悪い", "GOOD", "So Good good", "É", "é", "İ", "K", "ẞ",
    "ＧＯ",
    "5%_ off", "50x", "😀😀", "😁", "𠮷野家", "👨‍👩‍👧", "a\\n", "a\nb", "N/A", "{0}", "[A]", "x.*y",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZzz", "返" * 700 + "品", *AWKWARD,
]  # fmt: skip


def rows_of(**columns):
    """Short columns go round again."""
    count = max(map(len, columns.values()))
    return [{name: own[i % len(own)] for name, own in columns.items()} for i in range(count)]


def dates():
    rng = np.random.default_rng(0)
    days = ["0001-01-03", "1600-02-29", "1900-02-28", "1900-03-01", "1969-12-31", "1970-01-01"]
    days += ["2000-02-29", "2023-02-28", "2024-02-28", "2024-02-29", "2024-12-31", "2025-01-01"]
    days += ["2100-02-28", "2400-02-29", "9999-12-29"]
    zones = [
        offsets_of(ZoneInfo(name), -3000 * DAY, 20_000 * DAY)
        for name in ("America/New_York", "Australia/Lord_Howe")
    ]
    zones += [((), (0,)), ((), (-2670_000_000,))]  # Liberia's clocks were off by seconds too.
    turns = [int(instant_of(day)) for day in days] + [*zones[0][0][::23], *zones[1][0][::19]]
    ticks = [turn + step for turn in turns for step in (-1, 0, 5 * 60 * MINUTE)]
    features = [CalendarPart(0, part, *zone) for zone in zones[::2] for part in PARTS]
    features += [CalendarPart(0, "minute", *zone) for zone in zones[1::2]]
    features += [DaysBetween(0, 1), CalendarPart(1, "weekday")]
    # One column has the name of a feature.
    columns = Column("at", "datetime", zoned=True), Column("weekday of at", "date")
    stamps = [None, "", *(spelled(rng, tick, zoned=True) for tick in ticks)]
    return columns, features, rows_of(**{"at": stamps, "weekday of at": [*days, None]})


def pairs():
    rng, most = np.random.default_rng(0), sys.float_info.max
    odd = [None, 0.0, 1.0, -0.1, 0.5, 2.0, most, -most, 1e200, 1e-200, 5e-324, np.inf, -np.inf]
    both = [*itertools.product(odd, odd), *rng.normal(size=(30, 2)).tolist()]
    weights = [1.0, -1.0, 1 / 3, 0.33333, 1e250, -1e-250]
    features = [Pair(0, 1, "sum", weight) for weight in weights]
    features += [Pair(0, 1, "product"), Pair(0, 1, "ratio")]
    return (Column("a"), Column("b")), features, [{"a": a, "b": b} for a, b in both]


def labels():
    rng = np.random.default_rng(0)
    columns = (
        Column("shop", "text", tuple(sorted(AWKWARD))),
        Column("ward", "code", (-3.0, 0.0, 0.023859, 7.0)),
        Column("size", "text", ("S", "M", "L"), ordered=True),
    )
    features = [
        LabelStatistic(index, rng.normal(size=len(columns[index].labels) + 1), "y")
        for index in (0, 0, 1, 2)
    ]
    shops, wards = [None, "", "new", *AWKWARD], [None, 5.0, *columns[1].labels]
    return columns, features, rows_of(shop=shops, ward=wards, size=[None, "XL", "S", "M", "L"])


def tokens():
    columns = Column("token", "words"), Column("tag", "text", ("GOOD", "bad")), Column("x", "words")
    features = [*(Contains(0, token) for token in TOKENS), Contains(1, "good")]
    return columns, features, rows_of(token=TEXTS, tag=["GOOD", "bad", "not good", None], x=["a"])


def scores():
    columns, _, rows = tokens()
    rng, vocabulary = np.random.default_rng(0), Vocabulary(tuple(TOKENS))
    weights = rng.integers(-(2**31), 2**31, (3, len(TOKENS)), np.int32)
    features = [
        TextScore(index, vocabulary, own) for index, own in zip((0, 1, 0), weights, strict=True)
    ]
    features.append(TextScore(0, Vocabulary(()), weights[0, :0]))
    return columns, [*features, TextLength(0)], rows


def search_tree(index, column, values, rng):
    """A leaf for each value, for a blank, and for all that lies between two values."""
    known = np.unique(values[~np.isnan(values)])
    with np.errstate(over="ignore"):
        cuts = np.unique([known, np.nextafter(known, -np.inf)])
    nodes = [Node(rng.normal(size=1), 1, 1.0)]
    pending = [(0, known[known < len(column.labels)] if column.is_category else cuts)]
    for place, own in pending:
        if len(own):
            node, middle = nodes[place], len(own) // 2
            node.feature, node.left = index, len(nodes)
            node.missing = node.unseen = RIGHT if place % 2 else LEFT
            if column.is_category:
                node.labels = own[: middle + 1].astype(int).tolist()
            else:
                node.threshold = own[middle]
            pending += [(len(nodes), own[:middle]), (len(nodes) + 1, own[middle + 1 :])]
            nodes += [Node(rng.normal(size=1), 1, 1.0) for _ in range(2)]
    return build_tree(nodes)


def expected(model, rows):
    table = Table(model.schema, np.array([encode_row(row, model.schema) for row in rows]))
    raw = raw_scores(model, table)
    return answers(model, raw), linked(model, raw)


@cache
def case(make):
    columns, features, rows = make()
    schema, rng = with_features(Schema(columns), features), np.random.default_rng(0)
    values = np.array([encode_row(row, schema) for row in rows]).T
    trees = [
        search_tree(index, column, values[index], rng)
        for index, column in enumerate(schema.columns)
        if schema.feature_at(index) or column.name in ("shop", "size", "tag")
    ]
    model = Model(schema, np.zeros(1), tuple(trees))
    return model, rows, expected(model, rows)


@pytest.mark.parametrize("make", [dates, pairs, labels, tokens, scores])
def test_each_operation(make, target, run_export):
    model, rows, wanted = case(make)
    if target == "onnx" and make is scores:
        with pytest.raises(InputError, match=r"cannot work out 'wording of token'.*derive="):
            run_export(model, rows)
    else:
        assert_same(model, run_export(model, rows), wanted)


def test_a_linear_term_on_a_feature_with_no_trees(run_export):
    model, rows, _ = case(labels)
    low, high = np.array([[-1.0], [1.0]])
    linear = LinearTerm(np.array([len(model.schema.inputs)]), low, high, high / 2, np.ones((1, 1)))
    model = Model(model.schema, model.base, (), linear=linear)
    assert_same(model, run_export(model, rows), expected(model, rows))


def test_c_fuses_no_product_with_a_sum(tmp_path):
    model, rows, wanted = case(pairs)
    flags = "-O2", "-march=native", "-ffp-contract=fast"
    assert_same(model, run_c(model, rows, tmp_path, *flags), wanted)


@cache
def fitted(name):
    """A default fit of a table that needs each family of features."""
    rng, n = np.random.default_rng(0), 600
    at = np.datetime64("2023-01-01T00") + rng.integers(20_000, size=n)
    shop, mood, x = rng.integers(40, size=n), rng.integers(3, size=n), rng.random((2, n)) + 0.5
    words = np.array(["the parcel came", "箱が届いた", "on time", "I think", "とても", "50%", "😀"])
    moods = np.array(["返品したい", "Just fine", "最高 GREAT"])
    X = pl.DataFrame({
        "at": pl.Series(at.astype("M8[us]")).dt.convert_time_zone("Europe/London"),
        "shop": [f"s{own}" for own in shop],
        "review": [" ".join([*rng.choice(words, 4), own]) for own in moods[mood]],
        "price": x[0],
        "area": x[1],
    })  # fmt: skip
    y = mood + (X["at"].dt.weekday() > 5).to_numpy() * 2 + np.sin(shop) + x[0] / x[1]
    if name == "tree":
        estimator = kigi.DecisionTreeRegressor(max_leaf_nodes=12).fit(X, y)
    else:
        estimator = kigi.GradientBoostingClassifier(8).fit(X, np.digitize(y, [2, 3.5]))
    rows = [{**row, "at": row["at"].isoformat()} for row in X.head(60).to_dicts()]
    rows += [dict.fromkeys(X.columns), {**rows[0], "shop": "new", "review": "?", "area": 0.0}]
    score = getattr(estimator, "predict_proba", estimator.predict)
    return estimator.model_, rows, (estimator.predict(rows), score(rows))


@pytest.mark.parametrize("name", ["tree", "booster"])
def test_a_fitted_model(name, target, run_export):
    model, rows, wanted = fitted(name)
    needed = {CalendarPart, Contains} if name == "tree" else {CalendarPart, TextScore}
    assert needed <= set(map(type, lower(model).features))
    if (target, name) != ("onnx", "booster"):
        assert_same(model, run_export(model, rows), wanted)


def test_sql_keeps_the_order_of_rows_through_its_joins(database):
    dialect, connection = database
    model = case(labels)[0]
    rows = [{"shop": shop, "ward": 7.0, "size": "M"} for shop in ("new", "a", None, "A", "new")]
    run_sql(model, rows, dialect, connection)
    query = export(model, "sql", dialect=dialect, table='the "rows"', keep="row_key")
    assert [row[0] for row in connection.execute(query).fetchall()] == [0, 1, 2, 3, 4]


def test_joins_beneath_more_trees_than_an_sqlite_expression_can_hold(request):
    model, rows, _ = case(scores)
    model = replace(model, trees=(model.trees[1],) * 1200)
    found = run_sql(model, rows, "sqlite", connect("sqlite", request))
    assert_same(model, found, expected(model, rows))


def test_the_calendar_over_400_years():
    days = [dt.date(1800, 1, 1) + dt.timedelta(n) for n in range(146_097)]
    origin = clock_of(CalendarPart(0, "day")).offsets[0]
    minutes = (np.array(days, "M8[us]").view(np.int64) + origin) // MINUTE
    assert calendar_part(minutes, "weekday").tolist() == [day.weekday() for day in days]
    assert calendar_part(minutes, "month_day").tolist() == [100 * d.month + d.day for d in days]
    left = calendar_part(minutes, "days_to_month_end").tolist()
    assert all(
        (d + dt.timedelta(n + 1)).day == 1 and n < 31 for d, n in zip(days, left, strict=True)
    )
