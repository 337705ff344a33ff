"""`kigi show`: a saved model's tree, as text or as a picture."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kigi.cli.detectors import is_detector, show_detector
from kigi.cli.forecasts import is_forecaster, show_forecaster
from kigi.cli.options import ModelFile, TreeNumber, out_option
from kigi.cli.output import language, note, result, save_and_note

HELP = "command.show"


def command(
    model: ModelFile,
    out: Annotated[Path | None, out_option("PICTURE", "command.picture")] = None,
    tree: TreeNumber = 0,
    depth: Annotated[int | None, Option(metavar="N", min=0, help="command.depth")] = None,
) -> None:
    from kigi.estimators.fitted import open_fitted

    estimator = open_fitted(model)
    if is_detector(estimator):
        show_detector(estimator, out)
        return
    if is_forecaster(estimator):
        show_forecaster(estimator, out)
        return
    if out is None:
        result(estimator.rules(tree, language(), depth))
    else:
        save_and_note(estimator.plot(tree, lang=language(), max_depth=depth), out)
    if (count := len(estimator.model_.trees)) > 1:
        note("command.one_of_many", tree=tree, count=count)
