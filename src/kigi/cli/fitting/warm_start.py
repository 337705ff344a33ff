"""`kigi fit --warm-start`: more rounds for a saved booster, on a new file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kigi
from kigi.cli.data import DataFile
from kigi.cli.fitting.derived import derive_setting
from kigi.cli.fitting.interactions import interactions_setting
from kigi.cli.fitting.orders import parsed_order
from kigi.cli.fitting.validation import as_fitted
from kigi.cli.output import note, remark, tell
from kigi.cli.progress import working
from kigi.cli.settings import configured, setting_value
from kigi.errors import InputError

WarmStart = Annotated[Path | None, Option(metavar="MODEL", help="training.warm_start_help")]
_TAKEN = (
    "data target out settings keep_outliers loss power quantile leaves scoring target_transform "
    "warm_start"
)


def refuse_other_options(options: Mapping[str, Any], estimator: Any) -> None:
    """The saved model has settled the rest, so they may only repeat what it was fitted with."""
    for name, value in options.items():
        if name in _TAKEN.split() or value is None or value is False:
            continue
        if not _is_as_fitted(name, value, estimator):
            shown = "" if value is True else value if isinstance(value, list) else [value]
            option = " ".join([f"--{name.replace('_', '-')}", *map(str, shown)])
            raise InputError("training.settled", option=option)


def _is_as_fitted(option: str, value: Any, estimator: Any) -> bool:
    from kigi.io.names import folded

    model, habits = estimator.model_, getattr(estimator, "file_habits_", {})
    columns = {folded(column.name): column for column in model.schema.inputs.columns}
    if option in ("ignore", "keep"):
        return all((folded(name) in columns) == (option == "keep") for name in value)
    if option in ("time", "group", "offset", "exposure"):
        known = habits.get(option, getattr(estimator, f"{option}_column", None))
        return known is not None and folded(str(known)) == folded(value)
    if option == "order":
        known = {name: list(map(folded, c.labels)) for name, c in columns.items() if c.ordered}
        orders = ((folded(name), list(map(folded, own))) for name, own in map(parsed_order, value))
        return all(
            name in known and [label for label in own if label in known[name]] == known[name]
            for name, own in orders
        )
    if option == "derive":
        return bool(setting_value(derive_setting(value), "derive", None) == estimator.derive)
    if option == "interactions":
        asked = setting_value(interactions_setting(value, "boost"), "interaction_cst", None)
        return bool(asked == estimator.interaction_cst)
    task = "rank" if hasattr(estimator, "ndcg_at") else "regress"
    settled = {
        "model": "boost",
        "task": task if model.classes is None else "classify",
        "shuffle": not {"time", "group"} & habits.keys(),
        "threshold": model.threshold,
    }
    return bool(value == settled.get(option))


def with_more_rounds(
    path: Path, data: DataFile, targets: list[str], settings: list[str], options: Mapping[str, Any]
) -> tuple[Any, int, str]:
    """The estimator, the rows that were read, and what to tell of the fit."""
    from kigi.cli.fitting.outliers import note_outliers
    from kigi.cli.fitting.summary import columns_text
    from kigi.features.feature import text_columns

    refuse_other_options(options, estimator := _reopened(path, targets, settings))
    configured(estimator, settings)
    with working("fit.reading"):
        X, y, groups = as_fitted(data, estimator)
    note("fit.read", rows=len(X), count=X.width, path=data.path)
    remark(columns_text(X, bool(text_columns(estimator.model_.schema))))
    earlier, before = estimator.model_, estimator.n_estimators_
    with working("fit.fitting"):
        estimator.fit(X, y, groups=groups, **data.offsets_for(estimator))
    note_outliers(estimator.outlier_rows_, y, data)
    return estimator, len(X), _outcome(estimator, earlier, before)


def _reopened(path: Path, targets: list[str], settings: list[str]) -> Any:
    from kigi.io.names import folded
    from kigi.table.target import are_unnamed

    estimator = kigi.load(path)
    if not hasattr(estimator, "warm_start") and not hasattr(estimator, "source"):
        raise InputError("training.not_boosted")
    loss = setting_value(settings, "loss", None)
    estimator.set_params(warm_start=True, n_estimators="auto", **({"loss": loss} if loss else {}))
    model = estimator.model_
    if len(targets) == len(model.targets) and are_unnamed(model.targets):
        model = estimator.model_ = replace(model, targets=tuple(targets))
    are_others = model.targets and {*map(folded, targets)} != {*map(folded, model.targets)}
    if are_others or len(targets) != max(1, len(model.targets)):
        raise InputError("training.other_targets", known=list(model.target_columns), found=targets)
    if not model.targets:
        estimator.model_ = replace(model, target=targets[0])
    return estimator


def _outcome(estimator: Any, earlier: Any, before: int) -> str:
    from kigi.explain.text.formatting import rounded

    total, model, curve = estimator.n_estimators_, estimator.model_, estimator.model_.curve
    if earlier.uncorrected and model.uncorrected:  # The trees that correct the mean grew anew.
        before, total = earlier.uncorrected[1], model.uncorrected[1]
    lines = [tell("training.added", count=total - before, total=total)]
    if model.grown_leaves and model.trees is not earlier.trees:
        lines = [tell("training.added_and_compressed", leaves=model.trees.n_leaves)]
    elif model.additive and model.additive.is_merged:
        lines = [tell("training.tables_updated")]
    if curve is not None and before in curve.size:
        scores, name = estimator.eval_scores_[-1], curve.scoring or curve.metric
        first, last = (rounded(scores[own]) for own in (before - curve.size[0], curve.chosen))
        lines.append(tell("training.change", name=name, before=first, after=last))
    return "\n".join(lines)
