"""`kigi forecast`: the next values of a series, with intervals."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.forecasts import read_later_rows, read_series, write_forecast
from kigi.cli.options import TableOut
from kigi.cli.output import language, note, remark, save_and_note
from kigi.cli.progress import working
from kigi.cli.settings import configured
from kigi.errors import InputError

HELP = "forecast.help"
_BYTES_TO_READ_TWICE = 20 << 20


def _columns(key: str) -> Any:
    return Option(metavar="COLUMN", help=f"forecast.{key}_help")


def command(
    data: DataFile,
    time: Annotated[str, Option("--time", metavar="COLUMN", help="forecast.time_help")],
    horizon: Annotated[int, Option(metavar="N", help="forecast.horizon_help")],
    target: Annotated[
        str | None, Option("--target", "-t", metavar="COLUMN", help="forecast.target_help")
    ] = None,
    by: Annotated[list[str] | None, _columns("by")] = None,
    known: Annotated[list[str] | None, _columns("known")] = None,
    future: Annotated[Path | None, Option(metavar="FILE", help="forecast.future_help")] = None,
    holidays: Annotated[
        str | None, Option(metavar="COUNTRY|FILE", help="forecast.holidays_help")
    ] = None,
    every: Annotated[
        Literal["hour", "day", "week", "month"] | None, Option(help="forecast.every_help")
    ] = None,
    aggregate: Annotated[
        Literal["sum", "mean", "count"], Option(help="forecast.aggregate_help")
    ] = "sum",
    absent: Annotated[
        Literal["zero", "unknown"] | None, Option(help="forecast.absent_help")
    ] = None,
    out: TableOut = None,
    chart: Annotated[Path | None, Option(metavar="PICTURE", help="forecast.chart_help")] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="forecast.report_help")] = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="forecast.save_help")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="forecast.set_help")
    ] = None,
) -> None:
    forecaster = kigi.Forecaster(
        horizon, holidays=_holidays(holidays, [out, chart, report, save]), every=every,
        aggregate=aggregate, absent=absent or "auto",
    )  # fmt: skip
    counts = configured(forecaster, settings).aggregate == "count"
    if target is None and not counts:
        raise InputError("forecast.needs_target")
    targets, by, known = [target] if target else [], by or [], known or []
    with working("fit.reading"):
        values, labels = (known, [*by, *targets]) if counts else ([*targets, *known], by)
        table = _with_other_columns(read_series(data, time, values, labels), data)
    with working("forecast.working"):
        forecaster.fit(table, time, target, by, known)
    if save is not None:
        save_and_note(forecaster, save)
        is_for_later = known and future is None and not any((out, chart, report))
        if is_for_later and not any(len(g.panel.future) for g in forecaster._model.groups):
            remark(forecaster.summary(language()))
            return note("forecast.saved_for_later", path=save)
    if future is None:
        return _write(forecaster, None, out, chart, report)
    options = {name: data.options[name] for name in data.options.keys() & {"dates", "decimal"}}
    later = DataFile(future, options)
    with later.naming_rows():
        ahead = read_later_rows(forecaster, later, with_target=False)
        return _write(forecaster, ahead, out, chart, report)


def _write(
    forecaster: Any, ahead: Any, out: Path | None, chart: Path | None, report: Path | None
) -> None:
    if chart is not None:
        save_and_note(forecaster.plot(lang=language(), future=ahead), chart)
    if report is not None:
        save_and_note(forecaster.report(ahead, lang=language()), report)
    write_forecast(forecaster, ahead, out)


def _holidays(given: str | None, outputs: list[Path | None]) -> Any:
    """A country code, or the dates in a file's first column."""
    if given is None or not (path := Path(given)).suffix:
        return given
    if any(out is not None and out.resolve() == path.resolve() for out in outputs):
        raise InputError("command.out_is_input", path=path, option="out")
    try:
        return DataFile(path, {}).read().to_series().to_list()
    except InputError as error:
        with suppress(InputError):  # A bare list has no heading.
            return DataFile(path, {"header_row": 0}).read().to_series().to_list()
        raise error


def _with_other_columns(table: Any, data: DataFile) -> Any:
    """So that the summary can name a useful one. Any doubt in them stops nothing."""
    from kigi.io.infer import infer_table
    from kigi.io.names import folded

    with suppress(InputError, OSError):
        if data.path.stat().st_size <= _BYTES_TO_READ_TWICE:
            request = data._request(wanted=table.columns, defers_errors=True).silenced()
            whole, taken = infer_table(request).table, {*map(folded, table.columns)}
            if len(whole) == len(table):
                return table.hstack([c for c in whole if folded(c.name) not in taken])
    return table
