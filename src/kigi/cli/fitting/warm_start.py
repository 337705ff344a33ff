"""`kigi fit --warm-start`: more rounds for a saved booster, on a new file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.fitting.validation import Folding, as_fitted
from kigi.cli.output import note, remark, tell
from kigi.cli.progress import working
from kigi.cli.settings import configured, setting_value
from kigi.errors import InputError

WarmStart = Annotated[Path | None, Option(metavar="MODEL", help="training.warm_start_help")]
_TAKEN = "data target out settings keep_outliers loss power time group scoring warm_start"


def refuse_other_options(options: Mapping[str, Any]) -> None:
    """The saved model has settled the rest."""
    for name, value in options.items():
        is_default = value is None or value is False
        if name not in _TAKEN.split() and not is_default and (name, value) != ("model", "boost"):
            raise InputError("training.settled", option=f"--{name.replace('_', '-')}")


def with_more_rounds(
    path: Path, data: DataFile, targets: list[str], settings: list[str], folding: Folding
) -> tuple[Any, int, str]:
    """The estimator, the rows that were read, and what to tell of the fit."""
    from kigi.cli.fitting.outliers import note_outliers
    from kigi.cli.fitting.summary import columns_text
    from kigi.features.feature import text_columns

    estimator = configured(_reopened(path, targets, settings), settings)
    habits = getattr(estimator, "file_habits_", {})
    for name in ("time", "group"):
        if (given := getattr(folding, name)) is not None and given != habits.get(name):
            raise InputError("training.settled", option=f"--{name} {given}")
    with working("fit.reading"):
        X, y, groups = as_fitted(data, estimator)
    note("fit.read", rows=len(X), count=X.width, path=data.path)
    remark(columns_text(X, bool(text_columns(estimator.model_.schema))))
    before = estimator.n_estimators_
    with working("fit.fitting"):
        estimator.fit(X, y, groups=groups)
    note_outliers(estimator.outlier_rows_, y, data)
    return estimator, len(X), _outcome(estimator, before)


def _reopened(path: Path, targets: list[str], settings: list[str]) -> Any:
    estimator = kigi.load(path)
    if not hasattr(estimator, "warm_start") and not hasattr(estimator, "source"):
        raise InputError("training.not_boosted")
    loss = setting_value(settings, "loss", None)
    estimator.set_params(warm_start=True, n_estimators="auto", **({"loss": loss} if loss else {}))
    model = estimator.model_
    if len(targets) != max(1, len(model.targets)):
        raise InputError("training.other_targets", known=list(model.target_columns), found=targets)
    if not model.targets:
        estimator.model_ = replace(model, target=targets[0])
    return estimator


def _outcome(estimator: Any, before: int) -> str:
    from kigi.explain.text.formatting import rounded

    total, curve = estimator.n_estimators_, estimator.model_.curve
    lines = [tell("training.added", count=total - before, total=total)]
    if curve is not None and before in curve.size:
        scores, name = estimator.eval_scores_[-1], curve.scoring or curve.metric
        first, last = (rounded(scores[own]) for own in (before - curve.size[0], curve.chosen))
        lines.append(tell("training.change", name=name, before=first, after=last))
    return "\n".join(lines)
