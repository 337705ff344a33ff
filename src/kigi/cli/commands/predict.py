"""`kigi predict`: the input's rows, each with the model's answer."""

from typing import Annotated, Any

from typer import Option

from kigi.cli.data import DataFile
from kigi.cli.detectors import is_detector, write_verdicts
from kigi.cli.forecasts import load_trees
from kigi.cli.options import ModelFile, Scheduler, TableOut
from kigi.cli.progress import working
from kigi.errors import InputError

HELP = "command.predict"


def command(
    model: ModelFile,
    data: DataFile,
    out: TableOut = None,
    proba: Annotated[bool, Option("--proba", help="command.proba")] = False,
    interval: Annotated[float | None, Option(metavar="SHARE", help="command.interval")] = None,
    scheduler: Scheduler = None,
) -> None:
    estimator = load_trees(model)
    if proba and estimator.model_.task != "classification":
        raise InputError("command.no_proba", path=model)
    if interval is not None and estimator.model_.error_quantiles is None:
        raise InputError("command.no_interval", path=model)
    if is_detector(estimator):
        with working("command.predicting"):
            write_verdicts(estimator, data, out, scheduler=scheduler)
        return

    def answers(X: Any) -> dict[str, Any]:
        columns = {"prediction": estimator.predict(X)}
        if proba:
            names = [f"probability_{label}" for label in estimator.classes_.tolist()]
            columns.update(zip(names, estimator.predict_proba(X).T, strict=True))
        if interval is not None:
            columns["lower"], columns["upper"] = estimator.predict_interval(X, interval)
        return columns

    with working("command.predicting"):
        if scheduler is None:
            data.write_with(estimator, answers, out, predicting=True)
            return
        from kigi.cli.on_cluster import write_with
        from kigi.cluster.monitor import connected

        with connected(scheduler):
            write_with(data, estimator, answers, out)
