"""Write the made-up tables of customers, one a month, that the manual's worked job uses."""

import numpy as np
import polars as pl


def customers(count: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    months, fee = (
        random.integers(1, 72, count),
        (random.gamma(9, 50, count).round() * 10).astype(int),
    )
    plan = random.choice(["ライト", "標準", "プレミアム"], count, p=[0.35, 0.45, 0.2])
    calls, visits = random.poisson(1.2, count), random.poisson(random.gamma(2, 5, count))
    log_odds = -2.3 - 0.04 * (months - 20) + 0.6 * (calls - 1) + 0.8 * (plan == "ライト")
    log_odds += (fee - 4500) / 3000 + 1.2 * (visits < 3)
    leaves = random.random(count) < 1 / (1 + np.exp(-log_odds))
    return pl.DataFrame({
        "顧客番号": [f"C{seed}{k:05}" for k in range(count)],
        "地域": random.choice(["東北", "関東", "中部", "関西", "九州"], count),
        "プラン": plan,
        "契約月数": months,
        "月額": fee,
        "問い合わせ回数": calls,
        "利用日数": visits.clip(0, 30),
        "状況": np.where(leaves, "解約", "継続"),
    })  # fmt: skip


if __name__ == "__main__":
    spring = customers(5000, 1)
    form = pl.when(状況="解約").then(pl.lit("受理")).otherwise(pl.lit("なし"))
    spring.with_columns(解約届=form).write_csv("4月.csv", include_bom=True)
    customers(2000, 2).write_csv("5月.csv", include_bom=True)
    customers(2000, 3).drop("状況").write_csv("6月.csv", include_bom=True)
    # Someone has changed the unit, and a new plan is on sale.
    plan = pl.when(pl.int_range(pl.len()) % 6 == 0).then(pl.lit("学割")).otherwise("プラン")
    later = customers(2000, 4).drop("状況").with_columns(pl.col("月額") / 1000, プラン=plan)
    later.write_csv("7月.csv", include_bom=True)
