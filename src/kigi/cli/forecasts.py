"""What the commands do with a forecaster, fitted or saved."""

from pathlib import Path
from typing import Any

import kigi
from kigi.cli.data import write_table
from kigi.cli.output import language, remark
from kigi.errors import InputError

_DIGITS, _DIGITS_OF_COUNTS = 7, 4


def is_forecaster(estimator: Any) -> bool:
    return hasattr(estimator, "forecast_")


def load_trees(path: Path, to_refit: bool = False) -> Any:
    """For commands that work on the trees of a model."""
    from kigi.estimators.fitted import open_fitted

    estimator = (kigi.load if to_refit else open_fitted)(path)
    if is_forecaster(estimator):
        raise InputError("forecast.not_trees", path=path)
    return estimator


def write_forecast(forecaster: Any, out: Path | None) -> None:
    """The table, without digits that mean nothing, and then the summary as a note."""
    import numpy as np
    import polars as pl

    from kigi.io.write import format_of
    from kigi.model.forecast import COLUMNS

    forecast = forecaster.forecast_
    table, bands = forecast.table(), []
    for series in forecast.series:
        size = np.abs(series.bands).max() or 1
        digits = _DIGITS if (series.recent % 1 > 0).any() else _DIGITS_OF_COUNTS
        bands.append(series.bands.round(max(0, digits - 1 - int(np.log10(size)))) + 0.0)
    table = table.with_columns(**dict(zip(COLUMNS, np.hstack(bands), strict=True)))
    if format_of(out) in ("csv", "tsv"):
        table = table.with_columns(pl.col(COLUMNS).cast(pl.String).str.strip_suffix(".0"))
    write_table(table, out)
    remark("")
    remark(forecaster.summary(language()))
