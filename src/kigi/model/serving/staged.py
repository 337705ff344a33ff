"""A boosted model's raw scores, built up in place round by round, to the same bits as `predict`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.plain import PlainLayout
from kigi.kernels.runtime.threads import blocks, run
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predictor import Engine, Predictor
from kigi.table.table import Matrix, Table, matrix_of

_ROWS_AT_ONCE = 1 << 15
_STEPS_WORTH_A_LAYOUT = 10_000  # Rows × trees. The plain engine is done with fewer by then.


def round_ends(model: Model) -> Array:
    """The number of trees after each round, which ends once every output has had its tree."""
    return np.flatnonzero(model.trees.output + model.trees.width == model.n_outputs) + 1


def staged_scores(model: Model, table: Table, threads: int = 1) -> Iterator[Array]:
    """Rows × outputs after each round."""
    return map(np.copy, add_rounds(model, table, starting_scores(model, table), threads))


def add_rounds(model: Model, table: Table, raw: Array, threads: int = 1) -> Iterator[Array]:
    """Add one round's trees at a time, and yield `raw` after each."""
    forest, codes = model.trees, model.schema.unseen_codes
    is_small = table.n_rows * len(forest) < _STEPS_WORTH_A_LAYOUT
    matrix, no_nodes = None if table.is_sparse else matrix_of(table.values), np.empty(0, np.intp)
    whole = None if is_small else Predictor(model)
    walker = whole.walker if whole and whole.is_fast and not whole.blends else None
    for start, stop in pairwise([0, *round_ends(model).tolist()]):
        if matrix is None:
            own = replace(model, trees=Forest.of(forest[start:stop]), linear=None)
            add_trees(own, table, raw, threads)
        elif walker:
            _add_blocks(walker._replace(trees=walker.trees[start:stop]), matrix, raw, threads)
        else:
            for k, tree in enumerate(forest[start:stop], start):
                index = (forest.nodes, forest.width, forest.output, forest.scale)
                parts = tree.value.ravel(), *(own[k : k + 1] for own in index)
                PlainLayout(tree.splits, codes, no_nodes, *parts).add(*matrix, raw)
        yield raw


def starting_scores(model: Model, table: Table) -> Array:
    """Rows × outputs, before any tree."""
    raw = np.tile(model.base, (table.n_rows, 1))
    if model.linear is not None:
        _add(lambda own: own.linear or own.plain, replace(model, trees=Forest.of([])), table, raw)
    return raw


def add_trees(model: Model, table: Table, raw: Array, threads: int = 1) -> None:
    is_small = table.n_rows * len(model.trees) < _STEPS_WORTH_A_LAYOUT

    def engine(own: Predictor) -> Engine:
        if is_small or own.blends:
            return own.plain
        # The batch engines prepare each block of rows, which one round's trees do not repay.
        return own.for_batches if len(model.trees) > model.n_outputs else own.for_few_rows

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
    for first, values in table.dense_parts():
        _add_blocks(engine, matrix_of(values), raw[first : first + len(values)], threads)


def _add_blocks(engine: Engine, matrix: Matrix, scores: Array, threads: int) -> None:
    spans = blocks(len(scores), _ROWS_AT_ONCE)
    run(lambda at: engine.add(*matrix.from_row(at[0]), scores[slice(*at)]), spans, threads)
