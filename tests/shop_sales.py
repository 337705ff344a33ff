"""Sales whose causes are known, for the tests of forecasts."""

import datetime as dt

import holidays
import numpy as np
import polars as pl

ROLES = {"time": "day", "target": "sales", "by": "shop", "known": ["price", "promotion"]}
WEEK = np.array([0.9, 0.85, 0.9, 0.95, 1.05, 1.25, 1.2])


def chain(count, length, ahead=14, noise=0.03):
    """History and future. A promotion adds half, a weekday holiday 30%, and a price cut of a
    tenth 16%."""
    rng, parts = np.random.default_rng(0), []
    days = [dt.date(2022, 1, 1) + dt.timedelta(i) for i in range(length + ahead)]
    weekdays, listed = np.array([day.weekday() for day in days]), holidays.Japan()
    is_off = np.array([day in listed for day in days]) & (weekdays < 5)
    for shop in range(count):
        promotion, cut = rng.random(len(days)) < 0.15, rng.choice([1, 1, 0.9, 1.1], len(days))
        sales = 100 * (shop + 1) * WEEK[weekdays] * 1.5**promotion * 1.3**is_off * cut**-1.4
        columns = {"shop": f"店{shop}", "day": days, "price": 500 * (shop + 1) * cut}
        sales *= np.exp(rng.normal(0, noise, len(days)))
        parts.append(pl.DataFrame({**columns, "promotion": promotion * 1, "sales": sales}))
    table = pl.concat(parts)
    return table.filter(pl.col("day") < days[length]), table.filter(pl.col("day") >= days[length])


def till(days, rates=(30, 0.3), start="2024-01-01"):
    """A row a sale, between ten and eight o'clock, with an item for each daily rate."""
    rng, parts = np.random.default_rng(0), []
    for item, rate in enumerate(rates):
        dates = (np.datetime64(start, "us") + np.arange(days) * np.timedelta64(1, "D")).repeat(
            rng.poisson(rate, days)
        )
        times = dates + rng.integers(600, 1200, len(dates)) * np.timedelta64(1, "m")
        amounts = rng.choice([300, 500, 800], len(dates))
        parts.append(pl.DataFrame({"at": times, "item": f"品{item}", "yen": amounts}))
    return pl.concat(parts).sort("at", maintain_order=True)
