"""Exported forecasters, run for real beside kigi's own answers."""

import datetime as dt
import json
import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_runners import output_of, program
from shop_sales import ROLES, chain, till

import kigi

PYTHON = """
import json, sys
sys.path.insert(0, sys.argv[1])
from model import forecast
def answer(call):
    try:
        return forecast(*call)
    except ValueError as error:
        return str(error)
print(json.dumps([*map(answer, json.load(open(sys.argv[1] + "/calls.json")))], default=str))
"""
JAVASCRIPT = """
import { readFileSync } from "node:fs";
import { forecast } from "./model.mjs";
function answer(call) {
  try { return forecast(...call); } catch (error) { return error.message; }
}
console.log(JSON.stringify(JSON.parse(readFileSync(process.argv[2] + "/calls.json")).map(answer)));
"""


def rows_of(table):
    return table.to_dict("records") if isinstance(table, pd.DataFrame) else table.to_dicts()


def answers(forecaster, calls, folder):
    """In each language, each call's rows or its error."""
    calls = [[rows_of(table) for table in call] for call in calls]
    (folder / "calls.json").write_text(json.dumps(calls, default=str))
    (folder / "model.py").write_text(forecaster.export("python"), "utf-8")
    (folder / "model.mjs").write_text(forecaster.export("javascript"), "utf-8")
    (folder / "main.mjs").write_text(JAVASCRIPT)
    yield json.loads(output_of(sys.executable, "-ISc", PYTHON, folder))
    zone = {**os.environ, "TZ": "Asia/Tokyo"}
    yield json.loads(output_of(program("node"), folder / "main.mjs", folder, env=zone))


def check(forecaster, history, later, folder, future=None):
    """As fitted, and with later rows, which kigi takes in by an update."""
    ahead = [] if future is None else [future]
    concat = pd.concat if isinstance(history, pd.DataFrame) else pl.concat
    calls = [(history, *[later] * len(ahead)), (concat([history, later]), *ahead)]
    results = list(answers(forecaster, calls, folder))
    expected = [forecaster.predict(later), forecaster.update(later).predict(future)]
    for result in results:
        for got, wanted in zip(result, map(rows_of, expected), strict=True):
            assert isinstance(got, list), got
            assert [[*row] for row in got] == [[*row] for row in wanted]
            got, wanted = ([[*row.values()] for row in rows] for rows in (got, wanted))
            for mine, theirs in zip(got, wanted, strict=True):
                if isinstance(theirs[-4], dt.date):
                    mine[-4], theirs[-4] = (pd.Timestamp(r[-4]).isoformat() for r in (mine, theirs))
                assert mine[:-3] == theirs[:-3]
                assert mine[-3:] == pytest.approx(theirs[-3:], rel=1e-9, abs=1e-9)


def test_a_chain_with_everything(tmp_path):
    history, future = chain(6, 720, noise=0.1)
    is_weekend, is_late = pl.col("day").dt.weekday() > 5, pl.col("day") >= dt.date(2023, 12, 1)
    extra = 1 + 0.5 * pl.col("promotion") * is_weekend + 0.3 * (pl.col("day").dt.month() == 7)
    hostile = pl.col("shop").replace("店1", '"</script>{0}\\\n').replace("店2", "__proto__")
    word = pl.col("promotion").replace_strict({0: None, 1: "○"})
    history, future = (
        rows.with_columns(pl.col("sales") * extra, shop=hostile, promotion=word)
        for rows in (history, future)
    )
    history = history.filter((pl.col("shop") != "店5") | (pl.col("day") > dt.date(2023, 11, 20)))
    forecaster = kigi.Forecaster(14, holidays="JP").fit(history.filter(~is_late), **ROLES)
    effects = forecaster.forecast_.groups[0].learned.effects
    assert all([effects.trees, effects.labels, effects.profiles, effects.yearly is not None])
    check(forecaster, history.filter(~is_late), history.filter(is_late), tmp_path, future)
    new = history.filter(shop="店3").tail(9).with_columns(shop=pl.lit("新"))
    future = pl.concat([future, future.filter(shop="店3").with_columns(shop=pl.lit("新"))])
    expected = forecaster.update(new).predict(future)["upper"]
    recent = history.filter(pl.col("day") > dt.date(2022, 12, 1))
    for (got,) in answers(forecaster, [(pl.concat([recent, new]), future)], tmp_path):
        np.testing.assert_allclose([row["upper"] for row in got], expected, rtol=1e-9)


def test_corrections_by_trees(tmp_path):
    rng, values = np.random.default_rng(0), np.zeros((40, 90))
    for step in range(1, 90):  # Rises are soon undone, and falls last.
        values[:, step] = values[:, step - 1] + rng.normal(0, 1, 40)
        values[:, step] -= np.maximum(values[:, step - 1] - values[:, max(step - 2, 0)], 0) * 1.2
    table = pl.DataFrame(
        {"s": np.arange(40).repeat(90), "t": [*range(90)] * 40, "y": values.ravel()}
    )
    history, later = table.filter(pl.col("t") < 85), table.filter(pl.col("t") >= 85)
    forecaster = kigi.Forecaster(2).fit(history, "t", "y", "s")
    assert forecaster.forecast_.groups[0].learned.correction.trees
    check(forecaster, history, later, tmp_path)


@pytest.mark.parametrize(
    ("frequency", "count", "written", "parameters"),
    [
        ("MS", 70, "%Y年%m月", {"holidays": "DE"}),
        ("BME", 50, "%Y/%m/%d", {}),
        ("SMS", 70, None, {}),
        ("YS", 20, "FY%Y", {}),
        ("W-SUN", 150, None, {"holidays": "US"}),
        ("B", 600, "%Y%m%d", {"holidays": ["2024-05-01", "2027-01-01"]}),
        ("D", 60, None, {"season": 5}),
        ("bh", 200, None, {}),
        ("h", 900, "America/New_York", {"holidays": "US"}),
        ("D", 35, "Europe/Berlin", {}),
    ],
)
def test_each_calendar(frequency, count, written, parameters, tmp_path):
    rng, is_zone = np.random.default_rng(count), written and "%" not in written
    times = pd.date_range(
        "2024-02-07", periods=count, freq=frequency, tz=written if is_zone else None
    )
    values = 20 + 5 * np.sin(np.arange(count) * np.pi / 6) + rng.normal(0, 0.5, count)
    values[[-6, count // 2]] *= 3
    table = pd.DataFrame({"t": times if is_zone or not written else times.strftime(written)})
    table = table.assign(y=values - 18 * (count % 20 == 0)).drop([5, count - 9])
    forecaster = kigi.Forecaster(25, **parameters).fit(table[:-5], "t", "y")
    check(forecaster, table[:-5], table[-5:], tmp_path)


@pytest.mark.parametrize(
    ("every", "aggregate"), [("hour", "count"), ("day", "sum"), ("week", "mean"), ("month", "sum")]
)
def test_transactions(every, aggregate, tmp_path):
    rows = till(30 if every == "hour" else 200, [8, 0.3, 0.05])[20:-3]
    forecaster = kigi.Forecaster(5, every=every, aggregate=aggregate)
    check(forecaster.fit(rows[:-100], "at", "yen", "item"), rows[:-100], rows[-100:], tmp_path)


def test_errors_say_what_is_wrong(tmp_path):
    history, future = chain(1, 60)
    forecaster = kigi.Forecaster(14, holidays="JP").fit(history, **ROLES)
    calls = {
        "price has no value for 2022-03-15 (shop = 店0)": (history, future[:-1]),
        "price has no value for 2022-03-02": (history,),
        "too short: it has 5 whole steps, and needs at least 14": (history[-5:], future),
        "too short: it has 0": (history[:0],),
        "holidays ran out at the end of 2032": [
            rows.with_columns(pl.col("day").dt.offset_by("11y")) for rows in (history, future)
        ],
        "sales holds many, which is not a number": (history.with_columns(sales=pl.lit("many")),),
        "day holds 2022-02-30, which cannot": (history.with_columns(day=pl.lit("2022-02-30")),),
        "holds 2022-01-01 more than once": (pl.concat([history, history]), future),
    }
    for result in answers(forecaster, calls.values(), tmp_path):
        for message, got in zip(calls, result, strict=True):
            assert message in got
