"""Each way of writing times is continued in the same way. pandas supplies the expected ones."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kigi


def fitted(times, horizon=3, frame=pd.DataFrame):
    table = frame({"t": times, "y": np.arange(len(times)) + 10.0})
    return kigi.Forecaster(horizon).fit(table, time="t", target="y")


@pytest.mark.parametrize(
    ("frequency", "count", "name", "seasons"),
    [
        ("MS", 30, "monthly", (12,)),
        ("ME", 30, "monthly", (12,)),
        ("BME", 30, "monthly", (12,)),
        ("BMS", 30, "monthly", (12,)),
        ("WOM-2TUE", 30, "monthly", (12,)),
        ("2MS", 20, "every 2 months", (6,)),
        ("SMS", 40, "2 times a month", (24,)),
        ("SME", 40, "2 times a month", (24,)),
        ("QS", 12, "quarterly", (4,)),
        ("QE-FEB", 12, "quarterly", (4,)),
        ("YS-APR", 6, "yearly", ()),
        ("YE-FEB", 6, "yearly", ()),
        ("W-SUN", 70, "weekly", (52,)),
        ("4W", 8, "every 4 weeks", ()),
        ("D", 30, "daily", (7,)),
        ("D", 800, "daily", (7, 365)),
        ("B", 8, "on weekdays", (5,)),
        ("B", 600, "on weekdays", (5, 261)),
        (pd.offsets.CDay(weekmask="1101111"), 30, "on set days of the week", (6,)),
        ("h", 400, "hourly", (24, 168)),
        ("bh", 160, "hourly", (8, 40)),
        ("15min", 200, "every 15 minutes", (96,)),
        ("s", 20, "every second", ()),
        ("MS", 2, "monthly", ()),
    ],
)
def test_a_frequency_goes_on(frequency, count, name, seasons):
    times = pd.date_range("2019-01-07", periods=count + 14, freq=frequency)
    forecaster = fitted(times[:count], 14)
    assert forecaster.predict()["t"].tolist() == times[count:].tolist()
    assert (forecaster.frequency_, forecaster.seasons_) == (name, seasons)


@pytest.mark.parametrize(
    ("given", "following"),
    [
        ([2021, 2022, 2023], [2024, 2025]),
        ([2005, 2010, 2015], [2020, 2025]),
        ([1, 2, 3], [4, 5]),
        (["28年度", "29年度", "30年度"], ["31年度", "32年度"]),
        (["Nov-99", "Dec-99", "Jan-00"], ["Feb-00", "Mar-00"]),
        ([202309, 202310, 202311], [202312, 202401]),
        ([20240226, 20240227, 20240228], [20240229, 20240301]),
        ([2023.25, 2023.5], [2023.75, 2024.0]),
        (["2023-09", "2023-10", "2023-11"], ["2023-12", "2024-01"]),
        (["2023/9", "2023/10", "2023/11"], ["2023/12", "2024/1"]),
        (["2023年10月", "2023年11月"], ["2023年12月", "2024年1月"]),
        (["2023年09月", "2023年10月", "2023年11月"], ["2023年12月", "2024年01月"]),
        (["２０２３年１０月", "２０２３年１１月"], ["2023年12月", "2024年1月"]),
        (["平成31年4月", "令和元年5月"], ["令和1年6月", "令和1年7月"]),
        (["2023年度12月", "2023年度1月", "2023年度2月"], ["2023年度3月", "2024年度4月"]),
        (["2022年3月期", "2023年3月期"], ["2024年3月期", "2025年3月期"]),
        (["Oct 2023", "Nov 2023"], ["Dec 2023", "Jan 2024"]),
        (["Oct-23", "Nov-23"], ["Dec-23", "Jan-24"]),
        (["2023Q2", "2023Q3"], ["2023Q4", "2024Q1"]),
        (["Q2 2023", "Q3 2023"], ["Q4 2023", "Q1 2024"]),
        (["FY23 Q2", "FY23 Q3"], ["FY23 Q4", "FY24 Q1"]),
        (["2023年度第2四半期", "2023年度第3四半期"], ["2023年度第4四半期", "2024年度第1四半期"]),
        (["2023年4-6月期", "2023年7-9月期"], ["2023年10-12月期", "2024年1-3月期"]),
        (["2023年度上期", "2023年度下期"], ["2024年度上期", "2024年度下期"]),
        (["平成30年度", "令和元年度"], ["令和2年度", "令和3年度"]),
        (["FY2022", "FY2023"], ["FY2024", "FY2025"]),
        (["2010-11", "2011-12"], ["2012-13", "2013-14"]),
        (["2020-W51", "2020-W52"], ["2020-W53", "2021-W01"]),
        (["2024年2月27日", "2024年2月28日"], [dt.date(2024, 2, 29), dt.date(2024, 3, 1)]),
        (["1/1/2024", "1/8/2024", "1/15/2024"],
         [dt.date(2024, 1, 22), dt.date(2024, 1, 29)]),
        ([dt.date(2023, 12, 30), dt.date(2024, 1, 30)],
         [dt.date(2024, 2, 29), dt.date(2024, 3, 30)]),
    ],
)  # fmt: skip
def test_a_spelling_goes_on(given, following, tmp_path):
    fitted(given, 2, pl.DataFrame).save(tmp_path / "saved.kigi")
    assert kigi.load(tmp_path / "saved.kigi").predict()["t"].to_list() == following


@pytest.mark.parametrize("frequency", ["M", "Q-MAR", "Y-MAR", "W", "D"])
def test_periods_go_on(frequency):
    periods = pd.period_range("2020-01-01", periods=13, freq=frequency)
    assert fitted(periods[:10]).predict()["t"].tolist() == periods[10:].tolist()


@pytest.mark.parametrize("frequency", ["h", "D"])
@pytest.mark.parametrize("start", ["2024-03-08", "2024-11-01"])
@pytest.mark.parametrize(
    "zone", ["America/New_York", "Asia/Tokyo", dt.timezone(dt.timedelta(hours=5.5))]
)
def test_zoned_times_go_on_through_a_change_of_the_clocks(frequency, start, zone):
    times = pd.date_range(start, periods=100, freq=frequency, tz=zone)
    for cut in (2, 50, 70):
        got = fitted(times[:cut], 100 - cut).predict()["t"]
        assert list(map(str, got)) == list(map(str, times[cut:]))


def test_a_daily_pattern_keeps_to_the_local_clock():
    times = pd.date_range("2024-03-03", periods=190, freq="h", tz="America/New_York")
    table = pd.DataFrame({"t": times, "y": 10.0 * (times.hour == 9)})
    got = kigi.Forecaster(30).fit(table[:160], "t", "y").predict()
    assert got["t"][got["forecast"].idxmax()].hour == 9


def test_text_with_an_offset_keeps_it():
    got = fitted([f"2024-01-01T0{hour}:00+09:00" for hour in range(4)], 1).predict()
    assert str(got["t"][0]) == "2024-01-01 04:00:00+09:00"


def test_a_logger_may_run_late():
    times = pd.date_range("2024-01-01", periods=103, freq="10min")
    late = times[:100] + pd.to_timedelta(np.random.default_rng(0).integers(0, 9, 100), "s")
    assert fitted(late).predict()["t"].tolist() == times[100:].tolist()


def test_gaps_and_order_do_not_hide_the_frequency():
    times = pd.date_range("2020-01-01", periods=63, freq="B")
    table = pd.DataFrame({"t": times, "y": np.arange(63.0)})
    holed = table[:60].drop([3, 4, 20, 41, 58]).sample(frac=1, random_state=0)
    holed.loc[30, "y"] = np.nan
    forecaster = kigi.Forecaster(3).fit(holed, "t", "y")
    assert forecaster.predict()["t"].tolist() == times[60:].tolist()
    np.testing.assert_allclose(forecaster.predict()["forecast"], [60, 61, 62], rtol=1e-3)
    assert "6 times have no value" in forecaster.summary()


@pytest.mark.parametrize(
    ("frequency", "count", "odd_times"),
    [
        ("B", 20, ["2024-01-13"]),
        ("B", 60, ["2024-03-23"]),  # After the last weekday.
        ("B", 300, ["2024-02-03", "2024-06-15", "2024-06-16", "2024-12-28"]),
        ("bh", 160, ["2024-01-09 21:00", "2024-01-13 10:00"]),
    ],
)
def test_an_odd_row_opens_no_day_and_no_hour(frequency, count, odd_times, tmp_path):
    times = pd.date_range("2024-01-01", periods=count + 50, freq=frequency)
    usual = pd.DataFrame({"t": times[:count], "y": np.arange(count) + 10.0})
    table = pd.concat([usual, pd.DataFrame({"t": pd.to_datetime(odd_times), "y": 999.0})])
    kigi.Forecaster(50).fit(table, "t", "y").save(tmp_path / "saved.kigi")
    forecaster = kigi.load(tmp_path / "saved.kigi")
    pd.testing.assert_frame_equal(forecaster.predict(), fitted(times[:count], 50).predict())
    assert forecaster.predict()["t"].tolist() == times[count:].tolist()
    assert "left out" in forecaster.summary()


def test_a_day_that_is_rare_by_chance_stays_open():
    times = pd.date_range("2024-01-01", periods=28).delete([1, 5, 7, 10, 12, 16, 18, 26])
    assert sorted(fitted(times, 7).predict()["t"].dt.day_of_week) == list(range(7))


def test_newly_open_saturdays_go_on():
    times = pd.date_range("2023-01-02", "2024-03-22", freq="B")
    got = fitted(times.union(pd.to_datetime(["2024-03-16", "2024-03-23"])), 7).predict()
    assert got["t"].dt.day_of_week.tolist() == [0, 1, 2, 3, 4, 5, 0]


def test_a_series_of_one_odd_day_is_still_forecast():
    times = [*pd.date_range("2024-01-01", periods=60, freq="B"), pd.Timestamp("2024-02-03")]
    table = pd.DataFrame({"t": times, "y": 5.0, "shop": ["office"] * 60 + ["stall"]})
    got = kigi.Forecaster(1).fit(table, "t", "y", by="shop").predict()
    assert got["t"].astype(str).tolist() == ["2024-03-25", "2024-02-04"]


def test_rows_left_blank_at_the_end_are_forecast():
    table = {"t": [2020, 2021, 2022, 2023, None], "y": [1, 2, 3, None, None]}
    assert kigi.Forecaster(1).fit(table, "t", "y").predict()["t"] == [2023]


def test_the_answer_is_the_callers_kind_of_table():
    columns = {"t": [dt.date(2024, 1, day) for day in range(1, 9)], "y": list(range(8))}
    frame = pl.DataFrame(columns)
    for table in (columns, frame, frame.to_dicts(), pa.table(columns), pd.DataFrame(columns)):
        forecaster = kigi.Forecaster(2).fit(table, "t", "y")
        assert type(forecaster.predict()) is type(forecaster.backtest_) is type(table)
        got = pl.DataFrame(forecaster.predict())
        assert got.columns == ["t", "forecast", "lower", "upper"]
        assert got["t"].cast(pl.Date)[0] == dt.date(2024, 1, 9)


def test_the_time_may_be_an_index():
    series = pd.Series(np.arange(8.0), pd.date_range("2024-01-01", periods=8), name="y")
    by_series = kigi.Forecaster(1).fit(series).predict()
    by_name = kigi.Forecaster(1).fit(series.rename_axis("day").to_frame(), "day", "y").predict()
    assert by_series["time"][0] == by_name["day"][0] == pd.Timestamp("2024-01-09")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01", "2024-02", "2024-01"], r"2024-01 more than once, in row 0 \(.*\) and row 2 "),
        (["2024-01", "2024-02", "total"], "holds 'total'"),
        (["2024-01", None, "2024-03"], "blank in row 1"),
        (["2024-01"], "only one time"),
        (["1/1/2024", "2/1/2024", "3/1/2024"], "more than one order"),
        ([0.5, 1.7], "holds 0.5"),
        ([20240101, 20240132], "holds 20240132"),
        ([dt.date(9997, 1, 1), dt.date(9998, 1, 1)], "end of the calendar"),
        (
            [*pd.date_range("2024-01-01", periods=30, freq="h"), pd.Timestamp("2024-01-01 05:10")],
            "not evenly spaced; the closest are 2024-01-01 05:00 and 2024-01-01 05:10",
        ),
    ],
)
def test_bad_times_are_named(times, message):
    with pytest.raises(ValueError, match=message):
        fitted(times)
