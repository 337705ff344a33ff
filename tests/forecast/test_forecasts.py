"""Forecasts against series whose future is known."""

import numpy as np
import pandas as pd
import pytest

import kigi

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error")]


def table_of(values, frequency="MS"):
    times = pd.date_range("2001-01-01", periods=len(values), freq=frequency)
    return pd.DataFrame({"t": times, "y": values})


def forecast(values, horizon=12, frequency="MS", **parameters):
    return (
        kigi.Forecaster(horizon, **parameters).fit(table_of(values, frequency), "t", "y").predict()
    )


def seasonal(count, seed=0, noise=2.0):
    steps = np.arange(count)
    wave = 10 * np.sin(2 * np.pi * steps / 12)
    return 100 + 0.3 * steps + wave + np.random.default_rng(seed).normal(0, noise, count)


@pytest.mark.parametrize("count", [2, 3, 5, 16, 30, 200])
@pytest.mark.parametrize(("start", "slope"), [(1, 1), (1e6, 3), (-50, 2), (0, 0.5), (-1, -2)])
def test_a_straight_line_goes_on(count, start, slope):
    line = start + slope * np.arange(count + 12.0)
    got = forecast(line[:count])["forecast"].to_numpy()
    assert (np.diff([line[count - 1], *got]) * slope > 0).all()
    if count >= 5:
        np.testing.assert_allclose(got, line[count:], atol=0.3 * abs(slope))


def test_a_noisy_line_keeps_rising():
    line = 50 + 2 * np.arange(124.0)
    got = forecast(line[:100] + np.random.default_rng(0).normal(0, 4, 100), 24)["forecast"]
    assert got[0] == pytest.approx(line[100], abs=4)
    assert 0.7 < np.polyfit(line[100:], got, 1)[0] < 1.1  # Noise leaves room for some damping.


def test_growth_by_a_rate_and_a_season_that_grows_with_it():
    steps = np.arange(84)
    truth = 100 * 1.02**steps * (1 + 0.3 * np.cos(2 * np.pi * steps / 12))
    np.testing.assert_allclose(forecast(truth[:72])["forecast"], truth[72:], rtol=0.01)


def test_a_holiday_keeps_its_date_through_leap_years():
    days = pd.date_range("2001-01-01", "2005-01-10")
    noise = np.random.default_rng(0).normal(0, 1, len(days))
    values = 100 + 20 * (days.day_of_week > 4) - 70 * (days.day_of_year == 1) + noise
    got = forecast(values[:-20], 20, "D")
    assert got["t"][got["forecast"].idxmin()] == pd.Timestamp("2005-01-01")
    assert np.abs(got["forecast"] - values[-20:]).mean() < 2


@pytest.mark.parametrize("value", [0, 7, -3.5, 1e-200, 1e90])
def test_a_constant_stays(value):
    got = forecast(np.full(40, float(value)))
    np.testing.assert_allclose(
        got[["forecast", "lower", "upper"]], value, rtol=1e-6, atol=1e-9 * (not value)
    )


def test_the_unit_does_not_matter():
    values = seasonal(60)
    np.testing.assert_allclose(
        forecast(values * 2.0**70)["upper"] / 2.0**70, forecast(values)["upper"]
    )


def test_rare_sales_add_up_and_are_never_negative():
    products = np.random.default_rng(0).poisson(0.3, (10, 300))
    got = pd.concat(forecast(sales, 28, "D") for sales in products)
    assert got["lower"].min() == 0
    assert got["forecast"].mean() == pytest.approx(0.3, abs=0.06)


def test_a_day_off_stays_at_zero():
    steps = np.arange(214)
    sales = (steps % 7 != 2) * (100 + steps / 2 + np.random.default_rng(0).normal(0, 5, 214))
    got = forecast(sales[:200], 14, "D")
    assert ((got["upper"] == 0) == (sales[200:] == 0)).all()
    assert np.abs(got["forecast"] - sales[200:]).max() < 20


def test_one_wild_value_does_not_become_a_season():
    truth = seasonal(132)
    values = truth[:120].copy()
    values[100] *= 10
    assert np.abs(forecast(values)["forecast"] - truth[120:]).max() < 12


@pytest.mark.parametrize("seed", range(40))
def test_any_series_gives_a_finite_ordered_answer(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([2, 3, 4, 7, 9, 15, 17, 26, 60]))
    values = [
        rng.normal(size=count), np.exp(rng.normal(0, 8, count)), rng.poisson(0.3, count) * 1.0,
        np.where(np.arange(count) < count - 2, 0.0, 5.0),
    ][seed % 4]  # fmt: skip
    values[2:-1][rng.random(max(0, count - 3)) < 0.25 * (seed % 3)] = np.nan
    table = pd.DataFrame({"t": np.arange(count), "y": values})
    forecaster = kigi.Forecaster(
        int(rng.choice([1, 5, 300])), season=int(rng.choice([1, 2, 7, 12]))
    )
    got = forecaster.fit(table, "t", "y").predict()
    assert np.isfinite(got).all(axis=None)
    assert ((got["lower"] <= got["forecast"]) & (got["forecast"] <= got["upper"])).all()
    assert got["forecast"].abs().max() <= 1e4 * np.nanmax(np.abs(values))


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
def test_intervals_hold_their_share(coverage):
    inside = []
    for seed in range(16):
        truth = seasonal(112, seed) + np.random.default_rng(100 + seed).normal(0, 1, 112).cumsum()
        got = forecast(truth[:100], coverage=coverage)
        inside += [*((got["lower"] <= truth[100:]) & (truth[100:] <= got["upper"]))]
    assert np.mean(inside) == pytest.approx(coverage, abs=0.12 if coverage < 0.9 else 0.05)


def test_the_backtest_stands_beside_repeating_the_last_season():
    # Each value is 12 above that of a year before.
    values = np.arange(80.0) + np.tile([0, 9, 3, 5, 1, 7, 2, 8, 4, 6, 0, 5], 7)[:80]
    (scores,) = kigi.Forecaster(12).fit(table_of(values), "t", "y").backtest_.itertuples()
    assert scores.naive_mae == pytest.approx(12)
    assert scores.mae < 0.01
    assert scores.forecasts > 100


def test_a_season_can_be_given():
    truth = np.tile([1.0, 5, 2, 9, 4], 9)
    got = kigi.Forecaster(5, season=5).fit({"t": range(40), "y": truth[:40]}, "t", "y").predict()
    np.testing.assert_allclose(got["forecast"], truth[40:], atol=1e-6)


def test_each_series_keeps_its_own_name_and_times():
    ids = [2**60, 2**60 + 1]
    parts = [table_of(seasonal(50 + 9 * i, i)).assign(shop="東", item=ids[i]) for i in range(2)]
    parts.append(parts[0][:1].assign(shop="西"))
    table = pd.concat(parts).sample(frac=1, random_state=0)
    forecaster = kigi.Forecaster(12).fit(table, "t", "y", by=["shop", "item"])
    got = forecaster.predict()
    assert forecaster.backtest_["item"].tolist() == [*ids, ids[0]]
    for index in range(2):
        mine, truth = got[12 * index : 12 * index + 12], table_of(seasonal(62 + 9 * index, 0, 0))
        assert mine["t"].tolist() == truth["t"][-12:].tolist()
        np.testing.assert_allclose(mine["forecast"], truth["y"][-12:], atol=4)
    assert got["t"][24] == pd.Timestamp("2001-02-01")
    with pytest.raises(ValueError, match=r"more than once \(shop = 東\)"):
        forecaster.fit(table, "t", "y", by="shop")


def test_series_may_have_calendars_of_their_own():
    parts = [table_of(np.arange(9.0), name).assign(kind=name) for name in ("MS", "W-FRI", "W-MON")]
    got = kigi.Forecaster(1).fit(pd.concat(parts), "t", "y", by="kind").predict()
    assert got["t"].astype(str).tolist() == ["2001-10-01", "2001-03-09", "2001-03-05"]


@pytest.mark.parametrize(
    ("parameters", "columns", "message"),
    [
        ({"horizon": 0}, ("t", "y"), "horizon should be"),
        ({"coverage": 80}, ("t", "y"), "coverage should be"),
        ({}, ("t", "z"), "no column 'z'"),
        ({}, ("t", "t"), "given twice"),
        ({}, ("t",), "Name the columns"),
        ({}, ("t", "text"), "'many'"),
        ({}, ("t", "blank"), "blank throughout"),
        ({}, ("t", "wild"), "'wild'"),
        ({}, ("t", "y", "lower"), "Rename"),
    ],
)
def test_bad_input_is_named(parameters, columns, message):
    table = table_of([1.0, 2.0]).assign(text="many", blank=np.nan, wild=np.inf, lower=1)
    with pytest.raises(ValueError, match=message):
        kigi.Forecaster(**parameters).fit(table, *columns)
