"""What exported code does with values that are not quite what the model was trained on."""

import datetime as dt
import json
import uuid
from collections import namedtuple
from dataclasses import make_dataclass, replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from export_corpus import SCHEMA, case, chain, reference_scores
from export_runners import c_value, gcc, node, onnx_feed, onnx_session, python_module

from kigi.errors import KigiError
from kigi.export import export
from kigi.export.source import c_fields
from kigi.table.schema import Column, Schema

BLANKS = dict.fromkeys(SCHEMA.names)
BAD_DATES = [
    "2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "2024-00-10", "2024-01-00", "2024-1-5",
    "2024/01/05", "20240105", "2024-01-05T", "2024-01-05T25:00", "2024-01-05 10:60", "2024-01-05Z",
    "2024-01-05T10:00:60", "2024-01-05T10:00:00.", "2024-01-05T10:00+24:00", "2024", "tomorrow",
    "2024-01-05T10:00+09:", "2024-01-05 ", "2024-01-05\n", "２０２４-01-05",
]  # fmt: skip
BAD_TYPED = [*(("予約日", text) for text in BAD_DATES), ("Is member?", 2.0)]
BAD = [
    *BAD_TYPED, *(("年齢", value) for value in ("forty", "0x10", [1], {})),
    ("性別", 1), ("性別", True), ("性別", ["女性"]), ("prediction", "seven"),
    ("Is member?", "yes"), ("予約日", 20240105), ("wait", "an hour"),
]  # fmt: skip
LENIENT = [
    ("年齢", "0.15"), ("年齢", ""), ("年齢", True), ("int", 3), ("Is member?", "TRUE"),
    ("Is member?", 0), ("prediction", "7"), ("prediction", 7), ("kigi_raw_0", 101),
]  # fmt: skip
LAYOUTS = pytest.mark.parametrize("layout", ["auto", "tables"])


@pytest.fixture(scope="module")
def model():
    return case("softmax")[0]


@LAYOUTS
def test_python_names_the_column_of_a_bad_value(model, layout):
    predict = python_module(model, layout=layout)["predict"]
    for name, value in BAD:
        with pytest.raises((TypeError, ValueError), match=name.rstrip("?")):
            predict({**BLANKS, name: value})
    with pytest.raises(ValueError, match=r"no value.*'年齢'"):
        predict({"age": 3})
    with pytest.raises(ValueError, match="one value for each"):
        predict([1, 2])


def test_python_reads_what_kigi_reads(model):
    tokyo = dt.timezone(dt.timedelta(hours=9))
    own = [
        ("年齢", Decimal("0.15")), ("年齢", np.float32(0.15)), ("年齢", pd.NA), ("性別", np.nan),
        ("性別", np.str_("女性")), ("Is member?", np.True_), ("予約日", dt.date(2024, 1, 5)),
        ("予約日", dt.datetime(2024, 1, 5, 20, tzinfo=tokyo)), ("予約日", pd.NaT),
        ("予約日", pd.Timestamp("2024-01-05 12:00:00.000000999")),
        ("予約日", np.datetime64("2001-01")), ("empty", "anything"),
        ("予約日", np.datetime64("2024-01-05T12:00", "ns")), ("wait", dt.time(0, 0, 2)),
        ("wait", pd.Timedelta("2s")), ("wait", np.timedelta64(2 * 10**9, "ns")),
    ]  # fmt: skip
    rows = [{**BLANKS, name: value, "extra": object()} for name, value in LENIENT + own]
    predict_raw, wanted = python_module(model)["predict_raw"], reference_scores(model, rows)
    np.testing.assert_allclose(list(map(predict_raw, rows)), wanted, 1e-9)
    assert predict_raw(pd.Series(rows[0])) == predict_raw([*rows[0].values()][:-1])


def test_errors_in_japanese(model):
    with pytest.raises(ValueError, match="値が列の種類に合いません。列 '年齢'"):
        python_module(model, lang="ja")["predict"]({**BLANKS, "年齢": "四十"})


@LAYOUTS
def test_javascript(model, layout, tmp_path):
    script = f"""
        const blanks = JSON.parse({json.dumps(json.dumps(BLANKS))});
        const attempt = (row) => {{
          try {{ return model.predictRaw(row); }} catch (error) {{ return error.message; }}
        }};
        const each = (pairs) => pairs.map(([name, x]) => attempt({{ ...blanks, [name]: x }}));
        const evening = new Date("2024-01-05T20:00+09:00");
        const own = [["予約日", evening], ["int", 3n], ["年齢", undefined]];
        console.log(JSON.stringify([
          each([...{json.dumps(BAD)}, ["予約日", new Date("never")]]),
          each([...{json.dumps(LENIENT)}, ...own]),
          [{{ age: 3 }}, [1, 2], null, Object.values(blanks)].map(attempt),
        ]));
    """
    errors, scores, shapes = node(model, script, tmp_path, layout=layout)
    assert all(name in error for (name, _), error in zip([*BAD, BAD[0]], errors, strict=True))
    pairs = [*LENIENT, ("予約日", "2024-01-05T11:00"), ("int", 3), ("年齢", None)]
    wanted = reference_scores(model, [{**BLANKS, name: value} for name, value in pairs])
    np.testing.assert_allclose(scores, wanted, 1e-9)
    assert "年齢" in shapes[0]
    assert all("one value for each" in message for message in shapes[1:3])
    assert shapes[3] == scores[-1]


def test_c_returns_the_position_of_a_bad_value(model, tmp_path):
    positions = [SCHEMA.names.index(name) for name, _ in BAD_TYPED]
    attempts = "".join(
        f"row = kigi_blank_row(); row.{c_fields(SCHEMA.names)[i]} ="
        f' {c_value(value, SCHEMA.columns[i])}; printf("%d\\n", kigi_predict(&row, &label));\n'
        for i, (_, value) in zip(positions, BAD_TYPED, strict=True)
    )
    main = (
        f"int main(void) {{ kigi_row row; const char *label = NULL; {attempts} return !!label; }}"
    )
    printed = gcc(
        export(model, "c") + main, tmp_path, "-fsanitize=undefined", "-fno-sanitize-recover"
    )
    assert printed == [str(i + 1) for i in positions]


def test_onnx_names_the_column_of_a_bad_value(model):
    session = onnx_session(model)
    for name, value in BAD_TYPED:
        with pytest.raises(Exception, match=f"{name.rstrip('?')}.*should be"):
            session.run(None, onnx_feed(model, [BLANKS, {**BLANKS, name: value}]))


@pytest.mark.parametrize("name", ["softmax", "forest"])
def test_onnx_takes_one_row_or_none(name):
    model, rows, wanted = case(name)
    session = onnx_session(model)
    for count in (0, 1):
        assert session.run(None, onnx_feed(model, rows[:count]))[0].tolist() == [*wanted[0][:count]]


COLUMNS = [
    Column("x"),
    Column("x", "boolean"),
    Column("x", "date"),
    Column("x", "code", (0.0, 1.0, 2.5, 7.0)),
    Column("x", "code", (0.0, 1.0, 7.0), bare_codes=True),
    Column("x", "text", ("a", "b")),
    Column("x", "text", ("0.1", "007", "1e3", "2.50", "a", "inf", "１２")),
    Column("x", "text", ("07", "1", "7", "7.0", "False", "True")),
    Column("x", "text", ("FALSE", "true")),
]
JSON_VALUES = [
    None, 0, -0.0, 1, 7, 7.0, 12, 1000, 2.5, 0.1, -0.5, 1e300, np.inf, np.nan, True, False, [7], {},
    "", " ", "a", "7", "007", " 7\u3000", "+7.", ".5", "1e0", "１", "７．", "1_0", "_1", "1,000",
    "0x1", "²", "inf", "-Infinity", "NaN", "true", "FALSE", "yes", *BAD_DATES, "2024-01-05",
    "1970-01-01T00:00:00.000001", "1970-01-01 09:00+09", "0000-01-01", "?", " N/A ", "不明",
]  # fmt: skip
PYTHON_VALUES = [
    np.int8(7), np.float32(7), np.float32(0.1), np.True_, np.str_("007"), Decimal("7.00"), 10**400,
    Fraction(5, 2), uuid.UUID(int=7), b"7", (7,), dt.date(2024, 1, 5), dt.timedelta(7), pd.NA,
    pd.NaT, np.datetime64("NaT"), np.datetime64("2024-01-05"), pd.Period("2024-01"), np.ones(2),
]  # fmt: skip


def telling_apart(column):
    """A model with an answer for each label, and others for a blank and for a label never seen."""
    return chain(column, len(column.labels) or 13, missing=0, unseen=1)


def score_or_refusal(score, value):
    try:
        return np.ravel(score([value])).tolist()
    except (KigiError, TypeError, ValueError):
        return "refused"


def differences(model, values, found):
    def score(row):
        return reference_scores(model, [row])

    wanted = [score_or_refusal(score, value) for value in values]
    assert "refused" in wanted
    return [item for item in zip(values, found, wanted, strict=True) if item[1] != item[2]]


@LAYOUTS
@pytest.mark.parametrize("column", COLUMNS)
def test_python_takes_and_refuses_what_kigi_does(column, layout):
    model, values = telling_apart(column), JSON_VALUES + PYTHON_VALUES
    score = python_module(model, layout=layout)["predict_raw"]
    assert not differences(model, values, [score_or_refusal(score, value) for value in values])


@LAYOUTS
@pytest.mark.parametrize("column", COLUMNS)
def test_javascript_takes_and_refuses_what_kigi_does(column, layout, tmp_path):
    model = telling_apart(column)
    script = f"""console.log(JSON.stringify({json.dumps(JSON_VALUES)}.map((value) => {{
        try {{ return model.predictRaw([value]); }} catch {{ return "refused"; }}
    }})));"""
    assert not differences(model, JSON_VALUES, node(model, script, tmp_path, layout=layout))


def test_whatever_has_names_is_matched_by_name(tmp_path):
    schema = Schema((Column("in_cm"), Column("other")), underscored=True)
    model = replace(chain(Column("x"), 3), schema=schema)
    score, names = python_module(model)["predict_raw"], ["other", "in_cm"]
    rows = [
        namedtuple("Row", names)(0, 2),
        make_dataclass("Row", names)(0, 2),
        np.rec.fromrecords([(0, 2)], names=names)[0],
        {"other": 0, "in cm": 2},
    ]
    wanted = reference_scores(model, [[2, 0]])[0].tolist()
    assert list(map(score, rows)) == [wanted] * 4
    script = f"console.log(JSON.stringify(model.predictRaw({rows[-1]})));"
    assert node(model, script, tmp_path) == wanted


def test_c_and_onnx_refuse_a_fraction_among_bare_codes(tmp_path):
    model = telling_apart(Column("x", "code", (0.0, 2.0), bare_codes=True))
    main = """int main(void) {
        const kigi_row rows[] = {{2}, {NAN}, {2.5}};
        double raw[2];
        for (int i = 0; i < 3; i++) printf("%d\\n", kigi_predict_raw(rows + i, raw));
    }"""
    assert gcc(export(model, "c") + main, tmp_path) == ["0", "0", "1"]
    session = onnx_session(model)
    session.run(None, {"x": np.array([2, np.nan])})
    with pytest.raises(Exception, match="'x' should be a whole number"):
        session.run(None, {"x": np.array([2.5])})
