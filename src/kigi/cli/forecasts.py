"""What the commands do with a forecaster, fitted or saved."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kigi
from kigi.cli.data import DataFile, write_table
from kigi.cli.flags import refuse_flags_except
from kigi.cli.output import language, remark, save_and_note
from kigi.errors import InputError

if TYPE_CHECKING:
    import polars as pl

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


def read_series(data: DataFile, time: str, others: Sequence[str], labels: Sequence[str]) -> Any:
    """Times and names stay as they are written, so that the forecast can go on in the same way."""
    wanted = [time, *labels, *others]
    as_written = labels if "dates" in data.options else [time, *labels]
    table = data.read(wanted, only_wanted=True, as_written=as_written)
    return _named_as(table, wanted)


def read_later_rows(forecaster: Any, data: DataFile, with_target: bool) -> Any:
    roles = forecaster._model.roles
    targets = [roles.target] if with_target and roles.target is not None else []
    known = [column.name for column in roles.known]
    if roles.counts:
        return read_series(data, roles.time, known, [*roles.by, *targets])
    return read_series(data, roles.time, [*targets, *known], roles.by)


def show_forecaster(forecaster: Any, out: Path | None) -> None:
    refuse_flags_except("forecast.no_such_option", "--out")
    if out is None:
        write_forecast(forecaster, None, None)
    elif _is_page(out):
        save_and_note(forecaster.report(lang=language()), out)
    else:
        save_and_note(forecaster.plot(lang=language()), out)


def answer_rows(forecaster: Any, data: DataFile, out: Path | None, with_parts: bool) -> None:
    """For `predict` and `explain`. Rows with a target are newer history, the rest the future."""
    refuse_flags_except("forecast.no_such_option", "--out")
    future, target = None, forecaster._model.roles.target
    try:
        forecaster.update(read_later_rows(forecaster, data, with_target=True))
    except InputError as error:
        if "missing_column" not in error.key or error.values["column"] != target:
            raise
        future = read_later_rows(forecaster, data, with_target=False)
    if with_parts and _is_page(out):
        save_and_note(forecaster.report(future, lang=language()), out)  # type: ignore[arg-type]
    else:
        write_forecast(forecaster, future, out, with_parts)


def write_forecast(
    forecaster: Any, future: Any, out: Path | None, with_parts: bool = False
) -> None:
    """The table, without digits that mean nothing, and then the summary as a note."""
    import numpy as np
    import polars as pl

    from kigi.forecast.notes import summary_of
    from kigi.forecast.predict import forecast_of, part_names
    from kigi.io.write import format_of

    if with_parts:
        forecast = forecast_of(forecaster._model, future, with_parts=True)
        table = forecast.parts(part_names(forecaster._model))
    else:
        forecast = forecaster._forecast(future)
        table = forecast.table()
    scales = []
    for series in forecast.series:
        digits = _DIGITS if (series.recent % 1 > 0).any() else _DIGITS_OF_COUNTS
        scales.append(10.0 ** max(0, digits - 1 - int(np.log10(np.abs(series.bands).max() or 1))))
    scale, columns = np.minimum(scales, 1e300).repeat(forecast.horizon), table.get_columns()
    for index in range(len(forecast.by) + 1, len(columns)):
        figures = pl.Series((columns[index].to_numpy() * scale).round() / scale + 0.0)
        if format_of(out) in ("csv", "tsv"):
            figures = figures.cast(pl.String).str.strip_suffix(".0")
        columns[index] = figures.alias(columns[index].name)
    write_table(pl.DataFrame(columns), out)
    remark("")
    remark(summary_of(forecaster.forecast_, forecast, language()))


def export_forecaster(forecaster: Any, target: str) -> str:
    refuse_flags_except("forecast.no_such_option", "--out", "--to")
    return forecaster.export(target, language())


def _is_page(out: Path | None) -> bool:
    return out is not None and out.suffix.lower() in (".html", ".htm")


def _named_as(table: "pl.DataFrame", names: Sequence[str]) -> "pl.DataFrame":
    """The reader finds a column however its name is spaced, and the forecaster needs it exact."""
    from kigi.io.names import folded

    spelled = {folded(name): name for name in names if name not in table.columns}
    return table.rename(lambda name: name if name in names else spelled.get(folded(name), name))
