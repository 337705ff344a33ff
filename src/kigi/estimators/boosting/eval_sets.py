"""Reading `eval_set` as the training rows were read."""

from collections.abc import Callable
from typing import Any

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.features.encode import encode
from kigi.learn.distributed.communicator import LOCAL
from kigi.learn.distributed.partitions import Partitions
from kigi.learn.training import TrainingSet
from kigi.table.target import encode_targets, encode_weights, one_column

Targets = Callable[[Any, Array | None, TrainingSet], tuple[Array, Array | None]]


def encode_eval_set(
    eval_set: tuple, data: TrainingSet, targets: Targets, owner: str
) -> TrainingSet:
    X, y, given = (*eval_set, None)[:3]
    if isinstance(X, Partitions):
        table, comm = X.encode(data.table.schema, owner), X.comm
    else:
        table, comm = encode(X, data.table.schema, owner), LOCAL
    if not comm.total_rows(table.n_rows):
        raise InputError("boost.eval_set")
    with comm.numbering_errors():
        names, n_rows = data.target_names, table.n_rows
        y = encode_targets(y, n_rows, names) if names else one_column(y, "y", n_rows)
        weights = None if given is None else encode_weights(given, table.n_rows)
        if weights is not None and not comm.max(weights):
            raise InputError("table.no_weight")
        target, weights = (y, weights) if names else targets(y, weights, data)
    rows = TrainingSet(table, target, weights, data.classes, comm=comm, target_names=names)
    return rows if weights is None or comm.min(weights) else rows.keeping(weights > 0)


def listed_eval_sets(eval_set: Any) -> list[tuple]:
    if eval_set is None:
        return []
    is_listed = isinstance(eval_set, list) or (_is_sequence(eval_set) and _is_set(eval_set[0]))
    sets = eval_set if is_listed and not _is_set(eval_set) else [eval_set]
    if not all((isinstance(own, tuple) or _is_set(own)) and len(own) in (2, 3, 4) for own in sets):
        raise InputError("boost.eval_set")
    return list(map(tuple, sets))


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0


def _is_set(value: Any) -> bool:
    """Whether it starts with what can only be a table, unlike rows that are given as lists."""
    return _is_sequence(value) and len(getattr(value[0], "shape", ())) == 2
