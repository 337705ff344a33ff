"""`kigi forecast`: the next values of a series, with intervals."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.forecasts import write_forecast
from kigi.cli.options import TableOut
from kigi.cli.output import language, save_and_note
from kigi.cli.progress import working
from kigi.cli.settings import configured

HELP = "forecast.help"


def command(
    data: DataFile,
    time: Annotated[str, Option("--time", metavar="COLUMN", help="forecast.time_help")],
    target: Annotated[str, Option("--target", "-t", metavar="COLUMN", help="forecast.target_help")],
    horizon: Annotated[int, Option(metavar="N", help="forecast.horizon_help")],
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="forecast.by_help")] = None,
    out: TableOut = None,
    chart: Annotated[Path | None, Option(metavar="PICTURE", help="forecast.chart_help")] = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="forecast.save_help")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="forecast.set_help")
    ] = None,
) -> None:
    forecaster = configured(kigi.Forecaster(horizon), settings)
    with working("fit.reading"):
        table = _read(data, time, target, by or [])
    with working("forecast.working"):
        forecaster.fit(table, time, target, by)
    if chart is not None:
        save_and_note(forecaster.plot(lang=language()), chart)
    if save is not None:
        save_and_note(forecaster, save)
    write_forecast(forecaster, out)


def _read(data: DataFile, time: str, target: str, by: list[str]) -> Any:
    """Times and names stay as they are written, so that the forecast can go on in the same way."""
    as_written = by if "dates" in data.options else [time, *by]
    return data.read([time, target, *by], only_wanted=True, as_written=as_written)
