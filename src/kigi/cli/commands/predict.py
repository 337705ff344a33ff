"""`kigi predict`: the input's rows, each with the model's answer."""

from typing import Annotated, Any

from typer import Option

from kigi.cli.data import DataFile, prediction_columns
from kigi.cli.detectors import is_detector, predict_verdicts
from kigi.cli.forecasts import answer_rows, is_forecaster
from kigi.cli.options import ModelFile, Scheduler, TableOut
from kigi.cli.progress import working
from kigi.cli.thresholds import Positive
from kigi.errors import InputError

HELP = "command.predict"


def command(
    model: ModelFile,
    data: DataFile,
    out: TableOut = None,
    proba: Annotated[bool, Option("--proba", help="command.proba")] = False,
    interval: Annotated[float | None, Option(metavar="SHARE", help="command.interval")] = None,
    sort: Annotated[bool, Option("--sort", help="ranked.sort_help")] = False,
    top: Annotated[int | None, Option(metavar="N", help="ranked.top_help")] = None,
    reasons: Annotated[int | None, Option(metavar="N", help="ranked.reasons_help")] = None,
    positive: Positive = None,
    scheduler: Scheduler = None,
) -> None:
    from kigi.estimators.fitted import open_fitted

    if is_forecaster(estimator := open_fitted(model)):
        answer_rows(estimator, data, out, with_parts=False)
        return
    if proba and estimator.model_.task != "classification":
        raise InputError("command.no_proba", path=model)
    if interval is not None and estimator.model_.error_quantiles is None:
        key = "targets" if estimator.model_.output_names else "command"
        raise InputError(f"{key}.no_interval", path=model)
    if is_detector(estimator):
        predict_verdicts(estimator, data, out, scheduler, sort, top)
        return

    def answers(X: Any) -> dict[str, Any]:
        columns = prediction_columns(estimator, X)
        if proba:
            names = [f"probability_{label}" for label in estimator.classes_.tolist()]
            columns.update(zip(names, estimator.predict_proba(X).T, strict=True))
        if interval is not None:
            columns["lower"], columns["upper"] = estimator.predict_interval(X, interval)
        return columns

    ranked = None
    if sort or (top, reasons, positive) != (None, None, None):
        from kigi.cli.ranked import RankedList

        ranked = RankedList(estimator, answers, positive, reasons, sort, top)
    with working("command.predicting"):
        if scheduler is None:
            from kigi.cli.shifts import ShiftWatch

            watch = ShiftWatch(estimator.model_)
            if ranked is None:
                data.write_with(estimator, watch.watching(answers), out, predicting=True)
            else:
                ranked.write(data, out, watch)
            watch.mention()
            return
        if ranked is not None and ranked.is_sorted:
            raise InputError("validation.not_on_cluster", option="--sort" if sort else "--top")
        from kigi.cli.on_cluster import write_with
        from kigi.cluster.monitor import connected

        with connected(scheduler):
            write_with(data, estimator, ranked.columns if ranked else answers, out)
