"""`kigi convert`: a LightGBM or XGBoost model file as a kigi model file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kigi
from kigi.cli.output import note

HELP = "convert.help"


def command(
    model: Annotated[Path, Argument(metavar="FILE", help="convert.file")],
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="convert.out")],
    missing: Annotated[float | None, Option(metavar="NUMBER", help="convert.missing")] = None,
) -> None:
    kigi.convert(model, missing=missing).save(out)
    note("command.wrote", path=out)
