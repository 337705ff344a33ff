"""`kigi show`: a saved model's tree, as text or as a picture."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kigi.cli.forecasts import is_forecaster, write_forecast
from kigi.cli.options import ModelFile, TreeNumber
from kigi.cli.output import language, note, result

HELP = "command.show"


def command(
    model: ModelFile,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="PICTURE", help="command.picture")
    ] = None,
    tree: TreeNumber = 0,
    depth: Annotated[int | None, Option(metavar="N", min=0, help="command.depth")] = None,
) -> None:
    from kigi.estimators.fitted import open_fitted

    estimator = open_fitted(model)
    if is_forecaster(estimator):
        _show_forecast(estimator, out)
        return
    if out is None:
        result(estimator.rules(tree, language(), depth))
    else:
        estimator.plot(tree, lang=language(), max_depth=depth).save(out)
        note("command.wrote", path=out)
    if (count := len(estimator.model_.trees)) > 1:
        note("command.one_of_many", tree=tree, count=count)


def _show_forecast(forecaster: Any, out: Path | None) -> None:
    if out is None:
        write_forecast(forecaster, None)
    else:
        forecaster.plot(lang=language()).save(out)
        note("command.wrote", path=out)
