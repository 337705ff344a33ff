"""`kigi evaluate`: how a saved model does on a table, and what has changed since training."""

from pathlib import Path
from typing import Annotated

from typer import Option

from kigi.cli.data import DataFile
from kigi.cli.forecasts import load_trees
from kigi.cli.options import ModelFile, out_option
from kigi.cli.output import language, note, result, save_and_note
from kigi.cli.progress import working
from kigi.cli.thresholds import Aim, Costs, Positive, Recall, Threshold
from kigi.errors import InputError

HELP = "evaluate.help"


def command(
    model: ModelFile,
    data: DataFile,
    target: Annotated[
        list[str] | None, Option("--target", "-t", metavar="COLUMN", help="evaluate.target_help")
    ] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="losses.group_help")] = None,
    positive: Positive = None,
    threshold: Threshold = None,
    recall: Recall = None,
    costs: Costs = None,
    out: Annotated[Path | None, out_option("MODEL", "evaluate.out_help")] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="evaluate.report_help")] = None,
) -> None:
    from kigi.cli.answered import answered_rows, queries_of
    from kigi.inspection.evaluate import check_task

    aim = Aim(threshold, recall, costs)
    if out is not None and not aim:
        raise InputError("evaluate.nothing_to_save")
    estimator = load_trees(model, to_refit=bool(aim or report))
    check_task(estimator.model_)
    aim.check(0 if (classes := estimator.model_.classes) is None else len(classes))
    with working("evaluate.working"):
        X, y = answered_rows(data, estimator, target)
        given = queries_of(data, estimator, y, target, group) | data.offsets_for(estimator)
        evaluation = estimator.evaluate(X, y, positive, language(), **given)
        if aim:
            if aim.threshold is None and evaluation.scored.origin == "training":
                raise InputError("evaluate.chosen_on_training", path=data.path)
            aim.apply(estimator, evaluation.scored, evaluation.scored.positive_index)
            evaluation = estimator.evaluate(X, y, positive, language(), **given)
        page = report and estimator.report(X, y, language(), positive=positive, **given)
    result(evaluation)
    if aim:
        result("\n" + aim.text(evaluation.threshold, evaluation.scored))
        if out is None:
            note("evaluate.not_saved")
        else:
            save_and_note(estimator, out)
    if report is not None:
        save_and_note(page, report)
