"""A file's rows as a model reads them, with their answers if it has any."""

from typing import Any

import polars as pl

from kigi.cli.data import DataFile, labelled_rows
from kigi.cli.output import note
from kigi.io.names import folded


def answered_rows(
    data: DataFile, estimator: Any, target: str | None
) -> tuple[pl.DataFrame, pl.Series | None]:
    """Rows with a blank answer are left out, unless all are blank."""
    name = target or estimator.model_.target
    if name is None:
        note("evaluate.no_target_name")
        return data.read_for(estimator), None
    if target is None and folded(name) not in map(folded, data.names_for(estimator)):
        note("evaluate.no_answers", column=name, path=data.path)
        return data.read_for(estimator), None
    whole = data.read_with_target(estimator, name)
    table = labelled_rows(whole, name).clone()
    if table.is_empty():
        note("evaluate.no_answers", column=name, path=data.path)
        return whole[:, :-1], None
    if len(table) < len(whole):
        note("fit.blank_targets", count=len(whole) - len(table), column=name)
    y = table.drop_in_place(name)
    return table, y
