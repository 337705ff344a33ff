"""`kigi show`: a saved model's tree, as text, as a picture or as a table of segments."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from kigi.cli.detectors import is_detector, show_detector
from kigi.cli.flags import refuse_flags_except
from kigi.cli.forecasts import is_forecaster, show_forecaster
from kigi.cli.options import ModelFile, TreeNumber, out_option
from kigi.cli.output import language, note, result, save_and_note
from kigi.errors import InputError

HELP = "command.show"


def command(
    model: ModelFile,
    out: Annotated[Path | None, out_option("FILE", "command.picture")] = None,
    tree: TreeNumber = None,
    depth: Annotated[int | None, Option(metavar="N", min=0, help="command.depth")] = None,
    segments: Annotated[bool, Option("--segments", help="segments.segments_help")] = False,
    positive: Annotated[str | None, Option(metavar="LABEL", help="segments.positive_help")] = None,
) -> None:
    from kigi.estimators.fitted import open_fitted

    estimator = open_fitted(model)
    if is_detector(estimator):
        show_detector(estimator, out)
        return
    if segments:
        _show_segments(estimator, positive, out)
        return
    if is_forecaster(estimator):
        show_forecaster(estimator, out)
        return
    if out is None:
        result(estimator.rules(tree, language(), depth, positive=positive))
    else:
        save_and_note(estimator.plot(tree, None, language(), depth, positive), out)
    is_whole = tree is None and depth is None and estimator.model_.additive is not None
    if (count := len(estimator.model_.trees)) > 1 and not is_whole:
        note("command.one_of_many", tree=tree or 0, count=count)


def _show_segments(estimator: Any, positive: str | None, out: Path | None) -> None:
    from kigi.explain.segments.table import segments_by_target
    from kigi.explain.segments.text import segments_text
    from kigi.explain.segments.workbook import save_segments
    from kigi.explain.text.conditions import MAX_LABELS

    if not hasattr(estimator, "segments"):
        raise InputError("segments.not_one_tree")
    refuse_flags_except("segments.not_with_segments", "--segments", "--positive", "--out")
    if out is None:
        parts = segments_by_target(estimator.model_, positive, language(), MAX_LABELS)
        result("\n\n".join(map(segments_text, parts)))
    else:
        save_segments(segments_by_target(estimator.model_, positive, language()), out)
        note("command.wrote", path=out)
