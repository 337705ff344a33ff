"""Saves a forecaster of the present format, with its answers. Never rewrite an older one."""

import json
import sys
from pathlib import Path

import polars as pl

import kigi
from kigi.model.file import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[2]))
from shop_sales import ROLES, chain

history, future = chain(2, 660, ahead=5)
history = history.with_columns(
    pl.col("sales") * (1 + pl.col("promotion") * (pl.col("day").dt.weekday() > 5))
)
table = pl.concat([history, future.with_columns(sales=None)])
forecaster = kigi.Forecaster(5, holidays="JP").fit(table, **ROLES)
forecaster.save(path := Path(__file__).with_name(f"format-{FORMAT_VERSION}.kigi"))
answers = forecaster.predict()["forecast", "lower", "upper"].rows()
path.with_suffix(".json").write_text(json.dumps(answers) + "\n", "utf-8")
