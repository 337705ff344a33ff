"""`kigi fit`: from a table to a saved model, with its tree and an honest score."""

import filecmp
import warnings
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import kigi
from kigi.cli.data import DataFile, numbered_targets, targets_in
from kigi.cli.fitting.derived import derive_setting, derived_text, reads_words
from kigi.cli.fitting.interactions import Interactions, interactions_setting
from kigi.cli.fitting.leaves import Leaves, leaves_setting, note_smaller_tree
from kigi.cli.fitting.losses import (
    ExposureColumn,
    LossChoice,
    LossName,
    OffsetColumn,
    Power,
    Quantiles,
)
from kigi.cli.fitting.orders import declare_orders
from kigi.cli.fitting.validation import Folding
from kigi.cli.fitting.warm_start import WarmStart, with_more_rounds
from kigi.cli.flags import refuse_flags
from kigi.cli.options import Ignored, Kept, Orders, Scheduler, Settings, Targets, out_option
from kigi.cli.output import language, note, remark, result
from kigi.cli.progress import working
from kigi.cli.settings import configured, setting_value
from kigi.cli.thresholds import Aim, Costs, Positive, Recall, Threshold
from kigi.errors import InputError, OutlierWarning

HELP = "fit.help"
# The estimators for quantities and for classes.
_ESTIMATORS = {
    "tree": ("DecisionTreeRegressor", "DecisionTreeClassifier"),
    "c45": (None, "C45Classifier"),
    "boost": ("GradientBoostingRegressor", "GradientBoostingClassifier"),
    "forest": ("RandomForestRegressor", "RandomForestClassifier"),
}
_SINGLE_TREES = ("tree", "c45")
_LOCAL_FLAGS = "--time", "--group", "--shuffle", "--positive", "--threshold", "--recall", "--costs"
_ROWS_WORTH_BOOSTING = 100


def command(
    data: DataFile,
    target: Targets,
    model: Annotated[
        Literal["tree", "c45", "boost", "forest"] | None, Option(help="fit.model_help")
    ] = None,
    out: Annotated[Path | None, out_option("MODEL", "fit.out_help")] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="fit.report_help")] = None,
    leaves: Leaves = None,
    interactions: Interactions = None,
    settings: Settings = None,
    task: Annotated[
        Literal["classify", "regress", "rank"] | None, Option(help="fit.task_help")
    ] = None,
    ignore: Ignored = None,
    keep: Kept = None,
    order: Orders = None,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="fit.keep_outliers_help")
    ] = False,
    derive: Annotated[list[str] | None, Option(metavar="KINDS", help="fit.derive_help")] = None,
    target_transform: Annotated[
        Literal["auto", "log", "none"] | None, Option(help="fit.target_transform_help")
    ] = None,
    loss: LossName = None,
    power: Power = None,
    quantile: Quantiles = None,
    offset: OffsetColumn = None,
    exposure: ExposureColumn = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="validation.time_help")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="validation.group_help")] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="validation.shuffle_help")] = False,
    positive: Positive = None,
    threshold: Threshold = None,
    recall: Recall = None,
    costs: Costs = None,
    scoring: Annotated[str | None, Option(metavar="NAME", help="training.scoring_help")] = None,
    warm_start: WarmStart = None,
    scheduler: Scheduler = None,
) -> None:
    options = dict(locals())
    warnings.simplefilter("ignore", OutlierWarning)  # It counts rows without the blank targets.
    losses = LossChoice(loss, power, offset, exposure, task, quantile)
    model = model or ("boost" if interactions or warm_start else None)
    kind, keep = losses.model(model, group), [*(keep or []), *losses.columns]
    settings = [*losses.settings(warm_start is None), *(settings or []), *derive_setting(derive)]
    settings += leaves_setting(leaves, kind) + interactions_setting(interactions, kind)
    if keep_outliers:
        settings.append("screen_outliers=False")
    if target_transform is not None:
        settings.append(f"target_transform={target_transform}")
    if scoring is not None:
        settings.append(f"scoring={scoring}")
    targets = list(dict.fromkeys(target))
    choices = targets, losses.settled_task(), ignore or [], keep, reads_words(settings)
    for name in sorted(set(targets).intersection(ignore or [])):
        raise InputError("fit.target_ignored", column=name)
    folding, aim = Folding(time, group, shuffle), Aim(threshold, recall, costs)
    if warm_start is not None:
        estimator, n_rows, text = with_more_rounds(warm_start, data, targets, settings, options)
        saved = _save(estimator, out, data.path)
        result(text)
        _note_saved(saved, n_rows, len(estimator.outlier_rows_))
        return
    if scheduler is not None:
        refuse_flags("validation.not_on_cluster", *_LOCAL_FLAGS)
        if len(targets) > 1:
            raise InputError("validation.not_on_cluster", option="--target … --target")
        if kind in _SINGLE_TREES:
            raise InputError("cluster.model_choice", model=kind)
        if report is not None:
            raise InputError("cluster.no_report")
        _fit_on(scheduler, data, kind, out, settings, order, choices, losses)
        return
    X, y, classify = _prepared(data, folding, *choices)
    names = [own.name for own in targets_in(y)]
    estimator = _estimator(kind, classify, names[0], settings, task == "rank")
    losses.configure(estimator, X.columns)
    declare_orders(estimator, order, X)
    folding.configure(estimator, setting_value(settings, "cv", None) is not None)
    aim.check(y.alias("").n_unique() if classify else 0)

    from kigi.cli.fitting.outliers import note_outliers
    from kigi.cli.fitting.summary import model_text
    from kigi.cli.scores import Score

    with working("fit.fitting"):
        estimator.fit(X, y, groups=folding.groups)
    estimator.file_habits_ = data.found.dialect_for([*X.columns, *names]) | folding.habits()
    score = Score(estimator, X, y, folding, positive)
    if aim:
        with working("fit.scoring"):
            score.choose_threshold(aim)
    # Saved before anything is printed, so that a closed pipe or Ctrl-C loses nothing.
    saved = _save(estimator, out, data.path)
    note_outliers(estimator.outlier_rows_, y, data)
    _note_derived(estimator)
    with working("fit.scoring"):
        held, caveats = score.held, score.caveats(data)
        if report is not None:
            given = {} if group is None else {"groups": folding.groups}
            page = estimator.report(
                X, y, language(), validation=score.validation, positive=positive, **given
            )
            page.save(report)
        text = model_text(estimator, kind in _SINGLE_TREES, positive)
    remark("")
    result("\n\n".join([text, score.text(aim), *caveats]))
    remark("")
    _note_saved(saved, len(y), len(estimator.outlier_rows_))
    if report is not None:
        note("command.wrote", path=report)
    if kind in _SINGLE_TREES:
        _hint(estimator, held, saved)


def _fit_on(
    scheduler: str, data: DataFile, model: str, out: Path | None, settings: Any,
    order: list[str] | None, choices: Any, losses: LossChoice,
) -> None:  # fmt: skip
    from kigi.cli.fitting.outliers import name_outliers
    from kigi.cli.fitting.summary import curve_text, model_text
    from kigi.cli.on_cluster import cluster_job
    from kigi.cluster.monitor import connected

    with connected(scheduler):
        with working("fit.reading"):
            job = cluster_job(data, choices[0][0], *choices[1:])
        _describe(
            data, job.first_rows, job.targets, job.classify, choices[1], job.n_rows, choices[-1]
        )
        estimator = _estimator(model, job.classify, job.targets.name, settings)
        losses.configure(estimator, job.first_rows.columns)
        declare_orders(estimator, order, job.first_rows)
        with working("fit.fitting"):
            job.fit(estimator)
        saved = _save(estimator, out, data.path)
    name_outliers([job.numbered_target(row) for row in estimator.outlier_rows_], job.targets.name)
    _note_derived(estimator)
    remark("")
    result(f"{model_text(estimator, False)}\n\n{curve_text(estimator.model_.curve)}")
    remark("")
    _note_saved(saved, job.n_rows, len(estimator.outlier_rows_))


def _note_derived(estimator: Any) -> None:
    if text := derived_text(estimator.model_):
        remark(text)


def _note_saved(path: Path, n_rows: int, n_outliers: int) -> None:
    note("fit.saved_without" if n_outliers else "fit.saved", path=path, count=n_rows - n_outliers)


def _prepared(
    data: DataFile,
    folding: Folding,
    targets: list[str],
    task: str | None,
    ignored: list[str],
    kept: list[str],
    reads_words: bool,
) -> tuple[Any, Any, bool]:
    """X, y, and whether y holds classes."""
    from kigi.cli.fitting.choosing import features_of, rows_with_targets, with_one_task

    with working("fit.reading"):
        whole = data.read(targets, [name for name in ignored if not folding.follows(name)])
        table, names = rows_with_targets(whole, targets)
    for name in filter(folding.follows, names):
        raise InputError("validation.is_target", column=name)
    columns = [table.drop_in_place(name) for name in names]
    folding.read_from(table)
    table = folding.without_own(table, any(map(folding.follows, ignored)), kept)
    y, classify = with_one_task(columns, task)
    X = features_of(table, kept, reads_words)
    _describe(data, X, y, classify, task, len(X), reads_words)
    data.positions = folding.ordered(numbered_targets(list(map(whole.get_column, names)))["row"])
    return folding.ordered(data.declared(X)), folding.ordered(y), classify


def _describe(
    data: DataFile, X: Any, y: Any, classify: bool, task: str | None, rows: int, reads_words: bool
) -> None:
    from kigi.cli.fitting.choosing import mention_lookalikes
    from kigi.cli.fitting.summary import columns_text

    note("fit.read", rows=rows, count=X.width, path=data.path)
    if len(X) < rows:
        note("cluster.first_rows", count=len(X))
    remark(columns_text(X, reads_words))
    mention_lookalikes([*X, *targets_in(y)])
    if len(targets_in(y)) > 1:
        note("targets.several", columns=", ".join(map(repr, y.columns)))
    elif task == "rank":
        note("losses.ranked", column=y.name)
    elif not classify:
        note("fit.quantity" if task else "fit.guessed_quantity", column=y.name)
    else:
        key = "fit.guessed_classes" if y.dtype.is_numeric() and not task else "fit.classes"
        note(key, column=y.name, count=y.alias("").n_unique())


def _estimator(
    model: str, classify: bool, target: str, settings: list[str], ranks: bool = False
) -> Any:
    name = "GradientBoostingRanker" if ranks else _ESTIMATORS[model][classify]
    if name is None:
        raise InputError("fit.classes_only", column=target)
    is_transformed = setting_value(settings, "target_transform", "") != ""
    if is_transformed and (classify or model != "boost"):
        raise InputError("fit.not_boosted_quantity")
    return configured(getattr(kigi, name)(), settings)


def _save(estimator: Any, out: Path | None, data: Path) -> Path:
    """Without `out`, the model is named after the table, and no other file is replaced."""
    if out is not None:
        estimator.save(out)
        return out
    stem = data.stem if data.stem.strip(".") and (data.is_file() or data.is_dir()) else "model"
    earlier = []
    for number in count(1):
        path = Path(f"{stem}.kigi" if number == 1 else f"{stem}-{number}.kigi")
        if not (path.exists() or path.is_symlink()):
            break
        earlier.append(path)
    estimator.save(path)
    for other in earlier:
        if other.is_file() and filecmp.cmp(path, other, shallow=False):
            path.unlink()
            return other
    return path


def _hint(estimator: Any, held: Any, saved: Path) -> None:
    from kigi.cli.fitting.summary import shown_depth

    if shown_depth(tree := estimator.model_.trees[0]) is not None:
        note("fit.cut_off", count=tree.n_leaves, path=saved)
    note_smaller_tree(estimator.model_)
    has_room = held is not None and (held.predicted != held.actual).any()
    if has_room and len(held.actual) >= _ROWS_WORTH_BOOSTING:
        note("fit.try_boost")
