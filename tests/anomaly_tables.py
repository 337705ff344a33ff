"""Made-up tables in which each test plants its own mistakes."""

import numpy as np
import pandas as pd

FARES = {"交通費": 800, "会議費": 4_000, "宿泊費": 12_000, "備品": 50_000}


def expenses(n=2_000, seed=0, start="2024-04-01", staff=range(40)):
    rng = np.random.default_rng(seed)
    items = rng.choice(list(FARES), n)
    return pd.DataFrame({
        "伝票": [f"D{seed}-{row:05}" for row in range(n)],
        "申請日": pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, 300, n), "D"),
        "社員": [f"社員{k}" for k in rng.choice(list(staff), n)],
        "科目": items,
        "金額": (np.vectorize(FARES.get)(items) * rng.lognormal(0, 0.3, n)).round(-1),
        "摘要": [f"用件 {k} について" for k in rng.integers(0, 10**6, n)],
    })  # fmt: skip


def people(n=1_500, seed=0):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(1, 80, n), rng.choice(["F", "M"], n)
    height = np.interp(age, [1, 3, 12, 17], [75, 95, 150, 160]) + 12 * (sex == "M") * (age > 13)
    height *= rng.normal(1, 0.035, n)
    weight = (height / 100) ** 2 * np.interp(age, [1, 10, 25], [16, 17, 22])
    weight *= rng.lognormal(0, 0.1, n)
    return pd.DataFrame({"age": age, "sex": sex, "cm": height.round(1), "kg": weight.round(1)})


def orders(n=1_200, seed=0):
    """The product settles its name, its kind and its price."""
    prices = np.random.default_rng(0).lognormal(6.5, 1, 40).round(-1) + 10
    rng = np.random.default_rng(seed)
    product, quantity = rng.integers(0, 40, n), rng.integers(1, 20, n)
    ordered = pd.Timestamp("2025-01-06") + pd.to_timedelta(rng.integers(0, 200, n), "D")
    return pd.DataFrame({
        "ordered": ordered,
        "shipped": ordered + pd.to_timedelta(rng.integers(1, 6, n), "D"),
        "product": [f"P{k}" for k in product],
        "title": [f"品{k}" for k in product],
        "kind": np.array(["pens", "food", "tools", "toys"])[product % 4],
        "quantity": quantity * 1.0,
        "price": prices[product],
        "total": quantity * prices[product],
    })  # fmt: skip


def readings(days=42, seed=0, start="2025-04-01"):
    """Hourly, from two rooms that warm up week by week and use power in working hours."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=24 * days, freq="h")
    hour, weeks = times.hour.to_numpy(), (times - pd.Timestamp("2025-04-01")).days.to_numpy() / 7
    is_working = (hour >= 8) & (hour < 18) & (times.day_of_week < 5)
    rooms = []
    for size, room in enumerate(["A", "B"], 1):
        warmth = 15 * size + weeks + 4 * np.sin(hour * np.pi / 12) + rng.normal(0, 0.3, len(times))
        power = size * (30 + 50 * is_working) * rng.lognormal(0, 0.04, len(times))
        own = {"at": times, "room": room, "warmth": warmth.round(1), "power": power.round(1)}
        rooms.append(pd.DataFrame(own))
    return pd.concat(rooms, ignore_index=True)
