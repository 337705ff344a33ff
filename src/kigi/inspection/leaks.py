"""Columns that make a score too good to be true."""

from typing import Literal, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.learn.duplicates import row_hashes
from kigi.learn.training import TrainingSet
from kigi.model.model import Model

_FEWEST_PAIRS, _MOST_ROWS, _MOST_COLUMNS = 30, 20_000, 200
_GIVES_CLASSES_AWAY, _GIVES_QUANTITY_AWAY = 0.92, 0.98
_FOLLOWS, _RELIED_ON = 0.1, 0.05


class Leak(NamedTuple):
    column: str
    kind: Literal["answer", "counter"]


def leaks_in(model: Model, data: TrainingSet) -> list[Leak]:
    """Columns that alone give the target away, and serial numbers that the model relies on."""
    if data.table.is_sparse or not np.ptp(data.target):
        return []
    columns, shares, leaks = data.table.schema.columns, model.importances(), []
    rows = np.random.default_rng(0).permutation(data.n_rows)[:_MOST_ROWS]
    values, target = data.table.values[rows], data.target[rows]
    # Copies of a row, and rows of a group, would vouch for each other.
    origins = row_hashes(values) if data.groups is None else data.groups[rows]
    if data.classes is None:  # By ranks, a few huge targets do not decide.
        target = np.sort(target).searchsorted(target).astype(np.float64)
    enough = _GIVES_QUANTITY_AWAY if data.classes is None else _GIVES_CLASSES_AWAY
    for index in np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]:
        column = columns[index]
        told = share_told(values[:, index], target, origins)
        is_relied_on = shares[index] >= _RELIED_ON and told >= max(_FOLLOWS, 3 / len(rows) ** 0.5)
        if is_relied_on and column.kind == "number" and _is_counter(data.table.values[:, index]):
            leaks.append(Leak(column.name, "counter"))
        elif told >= enough and len(columns) > 1:
            leaks.append(Leak(column.name, "answer"))
    return leaks


def share_told(cells: Array, target: Array, origins: Array) -> float:
    """The R² of the best prediction from one column; for classes, that of the probabilities.

    It needs no model: next to each other in the column's order, two rows differ only by what the
    column leaves unexplained. The rows must come in random order.
    """
    order = np.argsort(cells, kind="stable")
    target, are_apart = target[order], np.diff(origins[order]) != 0
    if are_apart.sum() < _FEWEST_PAIRS:
        return 0.0
    if target.dtype.kind == "f":
        found, by_chance = np.square(np.diff(target)[are_apart]).mean(), 2 * target.var()
    else:
        shares = np.bincount(target) / len(target)
        changes = np.count_nonzero(np.diff(target)[are_apart])
        edges = np.count_nonzero(shares) - 1  # Even sorted classes change this often.
        found = max(0, changes - edges) / are_apart.sum()
        by_chance = 1 - shares @ shares
        if by_chance * are_apart.sum() < _FEWEST_PAIRS / 3:
            return 0.0
    return float(1 - found / by_chance) if by_chance else 0.0


def _is_counter(cells: Array) -> bool:
    """Whole numbers that never repeat, and that run down the file or leave few gaps."""
    if not np.isfinite(cells).all() or (cells % 1).any():
        return False
    steps = np.diff(cells)
    if (steps > 0).all() or (steps < 0).all():
        return True
    return bool(np.ptp(cells) < 2 * len(cells) and np.diff(np.sort(cells)).all())
