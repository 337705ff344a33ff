"""Known columns, holidays and learning across series, on sales whose causes are known."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from shop_sales import ROLES, WEEK, chain

import kigi

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error")]


def error_of(got, future):
    return (got["forecast"] / future["sales"] - 1).abs().mean()


@pytest.fixture(scope="module")
def fitted():
    history, future = chain(3, 480)  # The future holds Golden Week.
    return kigi.Forecaster(14, holidays="JP").fit(history, **ROLES), history, future


def test_the_forecast_is_as_good_as_the_noise_allows(fitted):
    forecaster, history, future = fitted
    assert error_of(forecaster.predict(future), future) < 0.032  # The noise alone gives 0.024.
    blind = kigi.Forecaster(14).fit(history, "day", "sales", "shop")
    assert error_of(blind.predict(), future) > 0.1
    assert all(f"Column {name} moves with" in blind.summary() for name in ROLES["known"])
    assert "moves with" not in forecaster.summary()


def test_the_parts_are_the_true_ones_and_add_up(fitted):
    forecaster, _, future = fitted
    parts = forecaster.explain(future)
    np.testing.assert_allclose(parts[:, 3:].sum_horizontal(), parts["forecast"])
    np.testing.assert_allclose(parts["forecast"], forecaster.predict(future)["forecast"])
    before = parts["forecast"] - parts["promotion"]
    np.testing.assert_allclose(parts["promotion"] / before, future["promotion"] / 2, atol=0.04)
    is_off = future["day"].is_in([dt.date(2023, 5, day) for day in (3, 4, 5)])
    shares = parts["holiday"] / (parts["level"] + parts["season"])
    np.testing.assert_allclose(shares, 0.3 * is_off.to_numpy(), atol=0.05)
    week = WEEK[future["day"].dt.weekday() - 1] / WEEK.mean() - 1
    np.testing.assert_allclose(parts["season"] / parts["level"], week, atol=0.04)


def test_blank_rows_at_the_end_are_the_future(fitted):
    forecaster, history, future = fitted
    both = pl.concat([history, future.with_columns(sales=None)])
    got = kigi.Forecaster(14, holidays="JP").fit(both, **ROLES).predict()
    assert got.equals(forecaster.predict(future.drop("sales").sample(fraction=1, shuffle=True)))


@pytest.mark.parametrize("is_update", [False, True])
def test_a_new_shop_borrows_from_the_rest(is_update):
    history, future = chain(4, 200)
    is_new = pl.col("shop") == "店3"
    old, new = history.filter(~is_new), history.filter(is_new).tail(5)
    forecaster = kigi.Forecaster(14, holidays="JP")
    forecaster.fit(old if is_update else pl.concat([old, new]), **ROLES).update(new)
    assert error_of(forecaster.predict(future).filter(is_new), future.filter(is_new)) < 0.07


def test_a_short_monthly_series_borrows_the_year():
    months = pl.date_range(dt.date(2020, 1, 1), dt.date(2024, 12, 1), "1mo", eager=True)
    year = 1 + 0.5 * (months.dt.month() == 12)
    parts = [pl.DataFrame({"t": months, "y": year * size, "s": size}) for size in (10, 70, 300)]
    table = pl.concat([parts[0][:48], parts[1][:48], parts[2][42:47]])
    got = kigi.Forecaster(2).fit(table, "t", "y", "s").predict()
    np.testing.assert_allclose(got["forecast"][-2:], [450, 300], rtol=0.05)


def test_japan_has_new_year_and_obon():
    days = pl.date_range(dt.date(2022, 6, 1), dt.date(2024, 1, 10), eager=True)
    month_day = (days.dt.month().cast(int) * 100 + days.dt.day()).to_numpy()
    is_shut = (month_day >= 1230) | (month_day <= 103)
    sales = np.random.default_rng(0).normal(100, 3, len(days)) * ~is_shut
    table = pl.DataFrame({"t": days, "y": sales * (1 + np.isin(month_day, [813, 814, 815]))})
    got = kigi.Forecaster(160, holidays="JP").fit(table[:-160], "t", "y").predict()
    assert np.abs(got["forecast"] - table["y"][-160:]).max() < 25


@pytest.mark.parametrize("spelling", [("○", None), ("sale", "none"), (True, False), (1, None)])
def test_a_promotion_may_be_a_word_or_a_tick(spelling):
    spelled = pl.when(pl.col("promotion") == 1).then(pl.lit(spelling[0]))
    history, future = (
        rows.with_columns(promotion=spelled.otherwise(pl.lit(spelling[1]))) for rows in chain(1, 90)
    )
    got = kigi.Forecaster(14, holidays="JP").fit(history, **ROLES).predict(future)
    assert error_of(got, future) < 0.04


def test_a_curved_effect_on_values_below_zero():
    rng = np.random.default_rng(0)
    heat = rng.uniform(0, 35, 220)
    table = pl.DataFrame({"t": range(220), "heat": heat, "y": np.abs(heat - 18) * 3 - 20})
    noisy = table[:200].with_columns(pl.col("y") + rng.normal(0, 1, 200))
    got = kigi.Forecaster(20).fit(noisy, "t", "y", known="heat").predict(table[200:])
    assert np.abs(got["forecast"] - table["y"][200:]).mean() < 1


def test_a_price_that_rose_with_the_trend_is_not_its_cause():
    rng, steps = np.random.default_rng(0), np.arange(201)
    table = pl.DataFrame({"t": steps, "price": 100 + steps / 2 + rng.normal(0, 3, 201)})
    table = table.with_columns(
        y=300 + 2 * steps - table["price"].to_numpy() + rng.normal(0, 1, 201)
    )
    forecaster = kigi.Forecaster(1).fit(table[:200], "t", "y", known="price")
    low, high = (forecaster.predict({"t": [200], "price": [p]})["forecast"][0] for p in (195, 205))
    assert -16 < high - low < -7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: None, r"'price' has no value for 2023-04-26 \(shop = 店0\)"),
        (lambda rows: rows[:-1], r"'price' has no value for 2023-05-09 \(shop = 店2\)"),
        (lambda rows: rows.drop("price"), "no column 'price'"),
        (lambda rows: rows.with_columns(promotion=None), "'promotion' has no value"),
        (lambda rows: rows.with_columns(price=pl.lit("cheap")), "'cheap'"),
        (lambda rows: rows.with_columns(shop=pl.lit("新")), r"no history \(shop = 新\)"),
    ],
)
def test_a_bad_future_is_named(fitted, change, message):
    with pytest.raises(ValueError, match=message):
        fitted[0].predict(change(fitted[2]))


def test_bad_holidays_and_a_short_history_are_named(fitted):
    history = fitted[1]
    for country in ("XX", "Nippon", "US-ZZ", ""):
        with pytest.raises(ValueError, match=f"no list of holidays for '{country}'"):
            kigi.Forecaster(holidays=country).fit(history, **ROLES)
    with pytest.raises(ValueError, match=r"too short.* 6 values, and needs at least 12"):
        kigi.Forecaster().fit(history[:6], **ROLES)
    forecaster = kigi.Forecaster(holidays=["2022-01-10"]).fit(history[:99], "day", "sales")
    with pytest.raises(ValueError, match="holidays ends with 2022"):
        forecaster.update(history[99:360]).predict()


def test_no_name_is_taken_twice():
    table = chain(1, 40)[0].rename({"promotion": "holiday"})
    forecaster = kigi.Forecaster(2).fit(table[:38], "day", "sales", known="holiday")
    assert forecaster.explain(table).columns[-2:] == ["holiday", "holiday_"]
