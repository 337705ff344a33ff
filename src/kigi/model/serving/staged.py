"""A boosted model's raw scores, built up in place round by round, to the same bits as `predict`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.threads import blocks, run
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predictor import Engine, Predictor
from kigi.table.table import Table, matrix_of

_ROWS_AT_ONCE = 1 << 15
_STEPS_WORTH_A_LAYOUT = 10_000  # Rows × trees. The plain engine is done with fewer by then.


def round_ends(model: Model) -> Array:
    """The number of trees after each round, which ends once every output has had its tree."""
    return np.flatnonzero(model.trees.output + model.trees.width == model.n_outputs) + 1


def rounds_of(model: Model) -> Iterator[Model]:
    """Each round's trees as a model, for `add_trees`."""
    for start, stop in pairwise([0, *round_ends(model).tolist()]):
        yield replace(model, trees=Forest.of(model.trees[start:stop]), linear=None)


def staged_scores(model: Model, table: Table, threads: int = 1) -> Iterator[Array]:
    """Rows × outputs after each round."""
    raw = starting_scores(model, table)
    for own in rounds_of(model):
        add_trees(own, table, raw, threads)
        yield raw.copy()


def starting_scores(model: Model, table: Table) -> Array:
    """Rows × outputs, before any tree."""
    raw = np.tile(model.base, (table.n_rows, 1))
    if model.linear is not None:
        _add(lambda own: own.linear or own.plain, replace(model, trees=Forest.of([])), table, raw)
    return raw


def add_trees(model: Model, table: Table, raw: Array, threads: int = 1) -> None:
    is_small = table.n_rows * len(model.trees) < _STEPS_WORTH_A_LAYOUT

    def engine(own: Predictor) -> Engine:
        return own.plain if is_small or own.blends else own.for_batches

    _add(engine, model, table, raw, threads)


def _add(
    engine_of: Callable[[Predictor], Engine], model: Model, table: Table, raw: Array,
    threads: int = 1,
) -> None:  # fmt: skip
    predictor = Predictor(model)
    if table.is_sparse:  # Only the columns that are read are unpacked.
        columns, model = predictor.narrowed
        table, predictor = Table(model.schema, table.values[:, columns]), Predictor(model)
    engine = engine_of(predictor)

    def add_part(values: Array, scores: Array) -> None:
        matrix, spans = matrix_of(values), blocks(len(values), _ROWS_AT_ONCE)
        run(lambda at: engine.add(*matrix.from_row(at[0]), scores[slice(*at)]), spans, threads)

    for first, values in table.dense_parts():
        add_part(values, raw[first : first + len(values)])
