"""`kigi convert`: a LightGBM, XGBoost or CatBoost model file as a kigi model file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kigi
from kigi.cli.options import out_option
from kigi.cli.output import save_and_note

HELP = "convert.help"


def command(
    model: Annotated[Path, Argument(metavar="FILE", help="convert.file")],
    out: Annotated[Path, out_option("MODEL", "convert.out")],
    missing: Annotated[float | None, Option(metavar="NUMBER", help="convert.missing")] = None,
) -> None:
    save_and_note(kigi.convert(model, missing=missing), out)
