"""From a table to X and y: which rows, which columns, and classes or quantities."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from kigi.cli.data import labelled_rows, y_of
from kigi.cli.output import note
from kigi.errors import InputError, RowError
from kigi.features.words import are_sentences
from kigi.io.cells.labels import holds_free_text, loosely
from kigi.io.names import positions_of
from kigi.table.roles import (
    check_target,
    counts_rows,
    holds_classes,
    is_identifier,
    names_an_identifier,
)


def rows_with_targets(
    table: pl.DataFrame, targets: Sequence[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The rows in which no target is blank, and the targets' names as the table spells them."""
    names = [table.columns[index] for index in positions_of(targets, table.columns)]
    if table.is_empty():
        raise InputError("table.no_rows")
    for name in names:  # Found first, before leaving out blank targets renumbers the rows.
        y = table.get_column(name).alias("")
        if y.dtype.is_float() and len(infinite := y.is_infinite().arg_true()):
            row = infinite[0]
            raise RowError("fit.infinite_target", column=name, row=row, value=y[row])
    for name in names:
        count, table = len(table), labelled_rows(table, name)
        if table.is_empty():
            raise InputError("fit.all_blank", column=name)
        if len(table) < count:
            note("fit.blank_targets", count=count - len(table), column=name)
    return table.clone(), names


def with_one_task(targets: Sequence[pl.Series], task: str | None) -> tuple[Any, bool]:
    """`with_task` of one target. Several are a table of quantities."""
    if len(targets) == 1:
        return with_task(targets[0], task)
    for y in targets:
        if task == "classify" or (task is None and y.dtype.to_python() is str):
            raise InputError("targets.not_quantities", column=y.name)
    return y_of([with_task(y, "regress")[0] for y in targets]), False


def with_task(y: pl.Series, task: str | None) -> tuple[pl.Series, bool]:
    """The target in the type that its task needs, and whether it holds classes."""
    check_target(y, task is not None)
    classify = holds_classes(y) if task is None else task == "classify"
    values = y.alias("")
    if not classify and y.dtype.to_python() is str:
        numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            value = values.filter(numbers.is_null())[0]
            raise InputError("fit.not_a_quantity", column=y.name, value=value)
        values = numbers
    elif y.dtype.is_numeric() and not y.dtype.is_integer():
        values = values.cast(pl.Float64)
        if classify and len(fractions := values.filter(values != values.floor())):
            raise InputError("fit.fractional_classes", column=y.name, value=fractions[0])
    return values.alias(y.name), classify


def features_of(
    table: pl.DataFrame, kept: Sequence[str] = (), reads_words: bool = False
) -> pl.DataFrame:
    """The columns worth learning from. The others are named in a note."""
    exempt = {table.columns[index] for index in positions_of(kept, table.columns)}
    columns = []
    for column in table:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            note("fit.nested", column=column.name)
        elif (
            column.name not in exempt
            and is_identifier(column)
            and not (reads_words and _is_prose(column))
        ):
            note("fit.identifier", column=column.name)
        else:
            columns.append(column)
    counters = {c.name for c in columns if c.name not in exempt and counts_rows(c)}
    if len(counters) < len(columns):
        columns = [column for column in columns if column.name not in counters]
        for name in sorted(counters):
            note("fit.row_numbers", column=name)
    if not columns:
        raise InputError("fit.no_features")
    return pl.DataFrame(columns)


def _is_prose(column: pl.Series) -> bool:
    """Reviews and notes hardly repeat either, but their words do."""
    if column.dtype != pl.String or names_an_identifier(column):
        return False
    return are_sentences(column.alias("").drop_nulls().to_list()) and holds_free_text(column)


def mention_lookalikes(columns: Sequence[pl.Series]) -> None:
    """Only the user knows whether "Tokyo" and "tokyo" are one label."""
    for column in columns:
        if column.dtype != pl.String:
            continue
        seen: dict[str, str] = {}
        for label in column.alias("").drop_nulls().unique().sort().head(10_000):
            if (other := seen.setdefault(loosely(label), label)) != label:
                if not holds_free_text(column):
                    note("fit.lookalikes", column=column.name, label=label[:40], other=other[:40])
                break
