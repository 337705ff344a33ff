"""Generated tables whose signal is in dates, sentences and many categories."""

import numpy as np
import pandas as pd

_PHRASES = {
    "en": ("it came on time;the colour is nice;a little large;so we use it daily;not cheap;"
           "well packed;as in the picture;my son chose it", [" Refund", " refund it"], " "),
    "ja": ("すぐ届きました。;色がきれいです。;少し大きめ。;毎日使っています。;安くはない。;"
           "丁寧な梱包。;写真通り。;息子が選びました。", ["返品します。", "もう返品。"], ""),
}  # fmt: skip


def dated_rows(n_rows):
    """Hourly demand, with a rush on working mornings and a smaller one on weekend afternoons."""
    time = pd.date_range("2024-01-01", periods=n_rows, freq="h")
    is_rush = np.where(time.day_of_week < 5, time.hour // 3 == 2, time.hour // 3 == 4)
    noise = np.random.default_rng(0).normal(0, 0.3, n_rows)
    return pd.DataFrame({"time": time}), 8.0 * is_rush + noise


def reviews(n_rows, lang):
    """Sentences, and whether each asks for a refund."""
    random, (phrases, demands, space) = np.random.default_rng(1), _PHRASES[lang]
    is_angry = random.random(n_rows) < 0.3
    texts = [space.join(random.choice(phrases.split(";"), 4)) for _ in range(n_rows)]
    endings = np.where(is_angry, random.choice(demands, n_rows), "")
    return np.char.add(texts, endings).tolist(), is_angry


def shop_table(n_rows):
    random = np.random.default_rng(2)
    ordered = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, n_rows), "D")
    waits, codes = random.integers(0, 10, n_rows), random.integers(0, 200, n_rows)
    texts, is_angry = reviews(n_rows, "ja")
    X = pd.DataFrame({
        "ordered": ordered, "shipped": ordered + pd.to_timedelta(waits, "D"),
        "area": random.normal(size=n_rows), "review": texts, "postcode": [f"P{k}" for k in codes],
    })  # fmt: skip
    y = X.area + 2 * (ordered.day_of_week > 4) + 2 * (waits > 5) - 2 * is_angry
    return X, (y + random.normal(size=200)[codes] + random.normal(size=n_rows)).rename("price")
