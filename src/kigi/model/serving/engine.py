"""Choose how a model's trees are added up. Every way gives the same bits as the reference."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.predict.link import add_linear
from kigi.kernels.predict.route import LEAF, add_blended
from kigi.kernels.predict.sweep import MAX_SPLITS
from kigi.model.model import Model
from kigi.model.serving.joined import Joined
from kigi.model.serving.sweeper import Sweeper, sweeper_for
from kigi.model.serving.walker import FIRST_NODE, KeyedWalker, Walker
from kigi.table.schema import Schema
from kigi.table.table import Matrix, matrix_of

SMALLEST_BATCH = 24  # A sweep always pays for a whole block.

# Kept beside the models, not in them, so that no engine is ever pickled or copied.
_engines: "WeakKeyDictionary[Model, Engine]" = WeakKeyDictionary()


def engine_of(model: Model) -> "Engine":
    engine = _engines.get(model)
    if engine is None:
        engine = _engines[model] = Engine(replace(model))  # A copy, or the key would never die.
    return engine


class Engine:
    """A model's layouts for the kernels, each made when it is first needed."""

    def __init__(self, model: Model) -> None:
        self.model, self.base = model, np.array([model.base], np.float64)
        joined = self._joined()
        self.is_fast = bool(model.trees) and joined.tables_fit()
        self.blends = self.is_fast and joined.blends
        self.is_one_tree = (
            self.is_fast and len(model.trees) == 1 and model.linear is None and not self.blends
        )
        self._at_nodes: dict[Callable[[Model, Array], Array], Array] = {}

    def _joined(self) -> Joined:
        return Joined(self.model.trees, self.model.schema)

    @cached_property
    def walker(self) -> Walker:
        return Walker(self._joined())

    @cached_property
    def for_batches(self) -> Sweeper | KeyedWalker | Walker:
        joined = self._joined()
        if sweeper := sweeper_for(joined):
            return sweeper
        return KeyedWalker(self.walker, joined) if KeyedWalker.suits(joined) else self.walker

    @cached_property
    def steps_a_row(self) -> int:
        """About what a row costs, in steps down a tree, if it is like the training rows."""
        model, steps = self.model, 8 + self.model.n_outputs
        for tree in model.trees:
            is_swept = len(model.trees) > 1 and tree.n_leaves <= MAX_SPLITS + 1
            steps += 1 + (len(tree) // 64 if is_swept else tree.rows.sum() // max(1, tree.rows[0]))
        return int(steps) + (0 if model.linear is None else model.linear.coefficients.size)

    @cached_property
    def used(self) -> Array:
        """The columns that the model reads."""
        model, linear = self.model, self.model.linear
        read = [np.empty(0, np.int32), *(tree.feature[tree.inner] for tree in model.trees)]
        return np.unique(np.concatenate(read if linear is None else [*read, linear.features]))

    @cached_property
    def unused_text(self) -> set[int]:
        text = {i for i, column in enumerate(self.model.schema.columns) if column.kind == "text"}
        return text and text.difference(self.used.tolist())

    @cached_property
    def narrowed(self) -> tuple[Array, "Engine"]:
        """The columns that the model reads, and an engine for a table of those alone."""
        model, linear, used = self.model, self.model.linear, np.union1d(self.used, np.int32(0))
        trees = tuple(
            replace(t, feature=np.where(t.feature == LEAF, LEAF, used.searchsorted(t.feature)))
            for t in model.trees
        )
        if linear is not None:
            linear = replace(linear, features=used.searchsorted(linear.features))
        columns = tuple(model.schema.columns[index] for index in used)
        schema = Schema(columns, blanks=model.schema.blanks)
        return used, Engine(replace(model, schema=schema, trees=trees, linear=linear))

    @cached_property
    def _linear_arrays(self) -> list[Array]:
        linear = self.model.linear
        assert linear is not None
        numbers = (linear.low, linear.high, linear.center, linear.coefficients)
        return [linear.features.astype(np.int64), *(np.array(a, float, order="C") for a in numbers)]

    def at_nodes(self, finish: Callable[[Model, Array], Array]) -> Array:
        """The finished answer at each node of a lone tree, numbered as `Walker.leaves` does."""
        if finish not in self._at_nodes:
            (tree,) = self.model.trees
            raw = self.base.repeat(FIRST_NODE + len(tree), axis=0)
            raw[FIRST_NODE:, tree.output :][:, : tree.value.shape[1]] += tree.scale * tree.value
            self._at_nodes[finish] = frozen(finish(self.model, raw))
        return self._at_nodes[finish]

    def scores(self, matrix: Matrix, first_row: int, count: int) -> Array:
        """The raw scores of `count` rows."""
        if not self.is_fast:
            return self.reference_scores(matrix, first_row, count)
        scores = self._before_trees(matrix, first_row, count)
        adder = self.for_batches if count >= SMALLEST_BATCH else self.walker
        adder.add(matrix, first_row, scores)
        if self.blends and len(rows := np.flatnonzero(np.isnan(scores.sum(axis=1)))):
            columns = np.arange(len(self.model.schema)) * matrix.column_step
            values = matrix.cells[(first_row + rows[:, np.newaxis]) * matrix.row_step + columns]
            scores[rows] = self.reference_scores(matrix_of(values), 0, len(rows))
        return scores

    def reference_scores(self, matrix: Matrix, first_row: int, count: int) -> Array:
        """The same, one row and one tree at a time. Only this can share a row between leaves."""
        scores = self._before_trees(matrix, first_row, count)
        for tree in self.model.trees:
            stack = np.empty(tree.n_leaves, np.int64), np.empty(tree.n_leaves)
            add_blended(
                tree.splits, self.model.schema.unseen_codes, *matrix, first_row,
                tree.value, tree.scale, tree.output, scores, *stack,
            )  # fmt: skip
        return scores

    def _before_trees(self, matrix: Matrix, first_row: int, count: int) -> Array:
        scores = self.base.repeat(count, 0)
        if self.model.linear is not None:
            add_linear(*self._linear_arrays, *matrix, first_row, scores)
        return scores
