"""Till rows, absent rows, and updates."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from shop_sales import ROLES, chain, till

import kigi

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error")]


def summed(rows, how=pl.Expr.sum, every="1d"):
    periods = pl.col("at").dt.truncate(every).dt.date()
    return rows.group_by("item", periods).agg(how(pl.col("yen"))).sort("item", "at")


def assert_same(first, second):
    assert first[:, :-3].equals(second[:, :-3])
    np.testing.assert_allclose(first[:, -3:], second[:, -3:], rtol=1e-9)


@pytest.mark.parametrize(
    ("aggregate", "absent"), [("sum", "zero"), ("count", "zero"), ("mean", "unknown")]
)
@pytest.mark.parametrize(("every", "period"), [("day", "1d"), ("week", "1w"), ("month", "1mo")])
def test_rows_are_added_up_as_polars_adds_them(aggregate, absent, every, period):
    rows = till(182)  # Whole weeks and whole months.
    got = kigi.Forecaster(3, every=every, aggregate=aggregate).fit(rows, "at", "yen", "item")
    table = summed(rows, getattr(pl.Expr, aggregate), period)
    expected = kigi.Forecaster(3, absent=absent).fit(table, "at", "yen", "item")
    assert_same(got.predict(), expected.predict())


def test_rare_items_keep_their_total_and_all_start_together():
    rows = till(300, [20] + [0.25] * 20)
    got = kigi.Forecaster(28, every="day").fit(rows, "at", "yen", "item").predict()
    assert (
        got.group_by("item").agg(pl.col("at").min())["at"].to_list() == [dt.date(2024, 10, 27)] * 21
    )
    assert got.filter(item="品0")["forecast"].mean() == pytest.approx(20 * 533, rel=0.1)
    assert got.filter(pl.col("item") != "品0")["forecast"].mean() == pytest.approx(133, rel=0.15)


def test_it_asks_what_an_absent_row_means():
    for rates in ([0.3], [2], [30, 1]):
        with pytest.raises(ValueError, match=r"--absent zero.*--absent unknown"):
            kigi.Forecaster().fit(summed(till(200, rates)), "at", "yen", "item")
    outage = summed(till(200, [30])).filter(pl.col("at").dt.month() != 3)
    assert "31 times have no value" in kigi.Forecaster().fit(outage, "at", "yen").summary()


@pytest.mark.parametrize(
    ("every", "stop", "first", "is_unfinished"),
    [
        ("day", "2024-05-20T14:00", "2024-05-20", True),
        ("day", "2024-05-20T23:00", "2024-05-21", False),
        ("week", "2024-05-23", "2024-05-20", True),
        ("week", "2024-05-20", "2024-05-20", False),
        ("month", "2024-05-30", "2024-05-01", True),
        ("month", "2024-06-01", "2024-06-01", False),
    ],
)
def test_an_unfinished_period_is_left_out_and_said_so(every, stop, first, is_unfinished):
    rows = till(160, [60])[200:].filter(pl.col("at") < dt.datetime.fromisoformat(stop))
    forecaster = kigi.Forecaster(1, every=every, aggregate="count").fit(rows, "at")
    ((time, forecast, *_),) = forecaster.predict().rows()
    assert str(time) == first
    assert forecast == pytest.approx(60 * {"day": 1, "week": 7, "month": 30}[every], rel=0.12)
    assert (f"from {first}, is unfinished" in forecaster.summary()) == is_unfinished


def test_a_month_of_weekdays_may_end_on_a_friday():
    table = pd.DataFrame({"t": pd.bdate_range("2023-01-01", "2024-03-29"), "y": 1})
    assert (
        str(kigi.Forecaster(1, every="month").fit(table, "t", "y").predict()["t"][0])[:7]
        == "2024-04"
    )


@pytest.mark.parametrize("every", ["hour", "day", "month"])
def test_transactions_may_come_in_any_portions(every):
    rows = till(150)
    fitted = kigi.Forecaster(3, every=every).fit(rows[:3000], "at", "yen", "item")
    at_once, grown, bit_by_bit = (copy.copy(fitted) for _ in range(3))
    for _, part in rows[3000:].group_by(pl.col("at").dt.truncate("173h"), maintain_order=True):
        bit_by_bit.update(part)
    assert_same(bit_by_bit.predict(), at_once.update(rows[3000:]).predict())
    assert_same(grown.update(rows).predict(), at_once.predict())
    assert at_once.predict()["at"][0] > fitted.predict()["at"][0]
    with pytest.raises(ValueError, match="counted twice"):
        at_once.update(rows[-9:-8])


def test_an_update_follows_a_new_level_and_takes_corrections():
    history, future = chain(2, 260)
    is_late = pl.col("day") >= dt.date(2022, 8, 20)
    forecaster = kigi.Forecaster(14, holidays="JP").fit(history.filter(~is_late), **ROLES)
    backtest, doubled = (
        forecaster.backtest_,
        history.filter(is_late).with_columns(pl.col("sales") * 2),
    )
    honest = copy.copy(forecaster).update(history.filter(is_late)).predict(future)
    assert forecaster.update(doubled) is forecaster
    assert (forecaster.predict(future)["forecast"] / future["sales"]).mean() == pytest.approx(
        2, rel=0.05
    )
    assert_same(forecaster.update(history).predict(future), honest)
    assert forecaster.backtest_.equals(backtest)


def test_an_update_refuses_rows_of_another_step():
    months = pd.Series(np.arange(24.0), pd.date_range("2022-01-01", periods=24, freq="MS"))
    forecaster = kigi.Forecaster(1).fit(months[:-1])
    assert forecaster.update(months[-1:]).predict()["forecast"][0] == pytest.approx(24)
    with pytest.raises(ValueError, match="fall in one step"):
        forecaster.update(pd.Series(1.0, pd.date_range("2024-01-01", periods=3)))


@pytest.mark.parametrize(
    ("parameters", "times", "message"),
    [
        ({"aggregate": "mean"}, [1, 2], "needs a period"),
        ({"every": "day"}, [1, 2], "holds no dates"),
        ({"every": "hour"}, ["2024-01-01", "2024-01-02"], "which hour"),
        ({"every": "month"}, ["2024-01-10", "2024-02-02"], "too short"),
        ({}, ["2024-01-01", "2024-01-01"], "--every day"),
    ],
)
def test_bad_periods_are_named(parameters, times, message):
    with pytest.raises(ValueError, match=message):
        kigi.Forecaster(**parameters).fit({"t": times, "y": [1, 2]}, "t", "y")
