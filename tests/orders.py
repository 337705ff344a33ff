"""A made-up table of orders, whose complaints follow known rules on dates and reviews."""

import datetime as dt

import numpy as np
import polars as pl

_FILLERS = [
    "箱",
    "色",
    "値段",
    "配送",
    "説明",
    "写真",
    "梱包",
    "品質",
    "家族",
    "職場",
    "週末",
    "友人",
]


def orders(n_rows=800, seed=0):
    """`score` adds 8 for 返品, 4 for a weekend, 2 for up to 6 o'clock and 1 for over three days."""
    random = np.random.default_rng(seed)
    start = dt.datetime(2023, 1, 1)
    ordered = [start + dt.timedelta(hours=int(h)) for h in random.integers(0, 17_000, n_rows)]
    waits, returned = random.integers(1, 7, n_rows), random.random(n_rows) < 0.3
    reviews = [
        "、".join(
            [*random.choice(_FILLERS, 5, replace=False), "返品" if is_returned else "普通"][::step]
        )
        + f"、控え{number}"
        for number, (is_returned, step) in enumerate(
            zip(returned, random.choice([1, -1], n_rows), strict=True)
        )
    ]
    reviews = [
        text if is_returned or random.random() < 0.3 else text.replace("普通", "満足")
        for text, is_returned in zip(reviews, returned, strict=True)
    ]
    weekend, early = np.array([(t.weekday() > 4, t.hour <= 6) for t in ordered]).T
    return pl.DataFrame(
        {
            "ordered": ordered,
            "shipped": [t + dt.timedelta(int(d)) for t, d in zip(ordered, waits, strict=True)],
            "review": reviews,
            "noise": random.normal(size=n_rows).round(3),
            "score": 8.0 * returned + 4 * weekend + 2 * early + (waits > 3) + 0.5,
        }
    )
