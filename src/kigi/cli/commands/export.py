"""`kigi export`: a saved model as source code, SQL, a spreadsheet formula or ONNX."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from kigi.cli.flags import refuse_flags
from kigi.cli.forecasts import export_forecaster, is_forecaster
from kigi.cli.options import ModelFile, Out
from kigi.cli.output import language, note, write_output
from kigi.errors import InputError

HELP = "export.help"


def command(
    model: ModelFile,
    to: Annotated[
        Literal["python", "c", "javascript", "sql", "excel", "onnx"], Option(help="export.to")
    ],
    out: Out = None,
    dialect: Annotated[
        Literal["sqlite", "postgresql", "duckdb"] | None, Option(help="export.dialect")
    ] = None,
    table: Annotated[list[str] | None, Option(metavar="NAME", help="export.table")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="export.keep")] = None,
    prefix: Annotated[str | None, Option(metavar="NAME", help="export.prefix_help")] = None,
    layout: Annotated[Literal["auto", "tables"] | None, Option(help="export.layout")] = None,
    interval: Annotated[float | None, Option(metavar="SHARE", help="export.interval")] = None,
    like: Annotated[Path | None, Option(metavar="DATA", help="excel.like_help")] = None,
    header_row: Annotated[int | None, Option(metavar="N", help="excel.header_row_help")] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="excel.positive_help")] = None,
) -> None:
    from kigi.estimators.fitted import open_fitted

    if to == "onnx" and out is None and sys.stdout.isatty():
        raise InputError("export.needs_out")
    given = {"dialect": dialect, "table": table, "keep": keep, "prefix": prefix, "layout": layout,
             "interval": interval, "header_row": header_row, "positive": positive}  # fmt: skip
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if is_forecaster(estimator := open_fitted(model)):
        write_output(export_forecaster(estimator, to), out)
        return
    if to != "excel":
        refuse_flags("excel.only_excel", "--like", "--header-row", "--positive")
    if like is not None:
        from kigi.cli.data import DataFile

        options["columns"] = DataFile(like, {"header_row": header_row or None}).read().columns
    if to in ("python", "javascript", "sql", "excel"):
        options["lang"] = language()
    if is_workbook := to == "excel" and out is not None and out.suffix.lower() == ".xlsx":
        options["workbook"] = True
    write_output(estimator.export(to, **options), out)
    if is_workbook:
        note("excel.fill_in")
    elif to == "excel":
        note("excel.paste", row=options.get("header_row", 1) + 1)
        if outputs := estimator.model_.output_names:
            note("targets.formulas", outputs=", ".join(outputs))
        if positive is None and estimator.model_.classes is not None:
            note("excel.try_positive")
        if like is None:
            note("excel.order", columns=", ".join(estimator.model_.schema.inputs.names))
