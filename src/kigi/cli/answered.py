"""A file's rows as a model reads them, with their answers if it has any."""

from typing import Any

import polars as pl

from kigi.cli.data import DataFile, labelled_rows, numbered_targets, y_of
from kigi.cli.output import note
from kigi.errors import InputError
from kigi.io.names import folded, positions_of
from kigi.model.outputs import with_sorted_quantiles


def answered_rows(
    data: DataFile, estimator: Any, targets: list[str] | None
) -> tuple[pl.DataFrame, Any]:
    """Rows with a blank answer are left out, unless all are blank."""
    own = with_sorted_quantiles(estimator.model_).target_columns
    if not (names := targets or own):
        note("evaluate.no_target_name")
        return data.read_for(estimator), None
    if len(names) != (len(own) or 1):
        raise InputError("targets.give_all", expected=len(own) or 1, columns=", ".join(own) or "y")
    if not targets and set(map(folded, names)).isdisjoint(map(folded, data.names_for(estimator))):
        note("evaluate.no_answers", column=names[0], path=data.path)
        return data.read_for(estimator), None
    table = whole = data.read_with_target(estimator, *names)
    for name in names:
        count, table = len(table), labelled_rows(table, name).clone()
        if table.is_empty():
            note("evaluate.no_answers", column=name, path=data.path)
            return whole[:, : -len(names)], None
        if len(table) < count:
            note("fit.blank_targets", count=count - len(table), column=name)
    data.positions = numbered_targets(list(map(whole.get_column, names)))["row"]
    answers = [table.drop_in_place(name) for name in names]
    if sorted(names) != sorted(own):  # Others stand for the model's, in their order.
        answers = list(map(pl.Series.alias, answers, own or names))
    return table, y_of(answers)


def queries_of(
    data: DataFile, estimator: Any, y: Any, targets: list[str] | None, group: str | None
) -> dict[str, Any]:
    """What else a ranker needs to judge the rows of `answered_rows`."""
    if not estimator.model_.ndcg_at or y is None:
        if group is not None and y is not None:
            raise InputError("losses.not_a_ranker")
        return {}
    habits = getattr(estimator, "file_habits_", {})
    if (group := group or habits.get("group")) is None:
        raise InputError("losses.needs_group")
    wanted = [targets[0] if targets else y.name, group]
    table = data.read(wanted, only_wanted=True, dialect=habits)
    target, column = (table.columns[positions_of([own], table.columns)[0]] for own in wanted)
    return {"groups": labelled_rows(table, target).get_column(column)}
