"""Choose the engine that adds up a model's trees. Each gives the same bits as the plain one."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Protocol, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from kigi.arrays import Array, frozen, starts_of
from kigi.features.pairs import PairLayout
from kigi.kernels.predict.keyed import keyed_layout
from kigi.kernels.predict.link import linear_layout
from kigi.kernels.predict.plain import blends
from kigi.kernels.predict.route import LEAF
from kigi.kernels.predict.sparse_leaves import SparseLeaves
from kigi.kernels.predict.vectorized import MAX_SPLITS, vectorized_layout
from kigi.kernels.predict.walk import WalkLayout, walk_layout
from kigi.model.model import Model
from kigi.model.sparse_forest import SparseForest
from kigi.table.schema import Schema
from kigi.table.table import Matrix, matrix_of

Finish: TypeAlias = Callable[[Model, Array], Array]  # From raw scores to what a caller wants.

SMALLEST_BATCH = 24  # The vectorized engine always pays for a whole block.

# Kept beside the models, not in them, so that no layout is ever pickled or copied.
_predictors: "WeakKeyDictionary[Model, Predictor]" = WeakKeyDictionary()


class Engine(Protocol):
    """Part of a model, laid out for one of the kernels in `kigi.kernels.predict`."""

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array, /) -> None:
        """Add that part to `scores`, which are those of the first rows of a `Matrix`."""


def predictor_of(model: Model) -> "Predictor":
    predictor = _predictors.get(model)
    if predictor is None:
        # Of a copy, or the key would never die.
        predictor = _predictors[model] = Predictor(replace(model))
    return predictor


class Predictor:
    """A model's engines. The fast ones are laid out when they are first needed."""

    def __init__(self, model: Model) -> None:
        self.model, self.base = model, np.array([model.base], np.float64)
        self.linear = model.linear and linear_layout(model.linear)
        self.pairs = PairLayout.ending(model.schema)
        self.encoded = self.pairs.before if self.pairs else model.schema  # What rows come under.
        self.sparse = model.trees if isinstance(model.trees, SparseForest) else None
        lay_out = self.sparse.leaf_layout if self.sparse else model.trees.layout
        self.plain = lay_out(model.schema.unseen_codes)
        self.is_fast = bool(model.trees) and self.plain.label_sides_fit()
        self.blends = self.is_fast and blends(self.plain.splits, self.plain.unseen_codes)
        self.is_one_tree = (
            self.is_fast and len(model.trees) == 1 and model.linear is None and not self.blends
        )
        self._at_nodes: dict[Finish, Array] = {}

    @cached_property
    def walker(self) -> WalkLayout:
        return walk_layout(self.plain)

    @cached_property
    def for_few_rows(self) -> Engine:
        return self._with_leaves(self.walker if self.is_fast else self.plain)

    @cached_property
    def for_batches(self) -> Engine:
        if self.blends or not self.is_fast:
            return self.for_few_rows
        fastest = vectorized_layout(self.plain) or keyed_layout(self.plain, self.walker)
        return self._with_leaves(fastest or self.walker)

    def _with_leaves(self, engine: Engine) -> Engine:
        if self.sparse is None:
            return engine
        entries = self.sparse.shares
        return SparseLeaves(
            engine, starts_of(np.append(entries.counts, 0)), entries, self.sparse.scale
        )

    @cached_property
    def steps_per_row(self) -> int:
        """About what a row costs, in steps down a tree, if it is like the training rows."""
        model, forest, rows = self.model, self.model.trees, self.model.trees.arrays["rows"]
        depths = np.add.reduceat(rows, forest.roots) // rows[forest.roots].clip(1)
        is_vectorized = (len(forest) > 1) & (forest.nodes // 2 <= MAX_SPLITS)
        steps = int(np.sum(1 + np.where(is_vectorized, forest.nodes // 64, depths)))
        return 8 + model.n_outputs + steps + (self.linear.coefficients.size if self.linear else 0)

    @cached_property
    def unused(self) -> set[int]:
        """The text columns and the features that nothing reads, and that need not be worked out."""
        schema = self.model.schema
        costly = {i for i, column in enumerate(schema.columns) if column.kind == "text"}
        costly.update(range(len(schema.inputs), len(schema)))
        return costly and costly.difference(np.flatnonzero(self.model.uses()).tolist())

    @cached_property
    def narrowed(self) -> tuple[Array, Model]:
        """The columns that the model reads, and the model for a table of those alone."""
        model, linear = self.model, self.model.linear
        used, feature = np.union1d(np.flatnonzero(model.uses()), 0), self.plain.splits.feature
        feature = np.where(feature == LEAF, LEAF, used.searchsorted(feature))
        trees = replace(model.trees, arrays={**model.trees.arrays, "feature": feature})
        if linear is not None:
            linear = replace(linear, features=used.searchsorted(linear.features))
        columns = tuple(model.schema.columns[index] for index in used)
        schema = Schema(columns, blanks=model.schema.blanks)
        return used, replace(model, schema=schema, trees=trees, linear=linear)

    def finished(self, finish: Finish, matrix: Matrix, count: int) -> Array:
        """`finish` of the raw scores of `count` rows. A lone tree does it once for each node."""
        if not self.is_one_tree:
            return finish(self.model, self.scores(matrix, count))
        if finish not in self._at_nodes:
            (tree,) = self.model.trees
            raw = self.base.repeat(len(tree), axis=0)
            raw[:, tree.output :][:, : tree.value.shape[1]] += tree.scale * tree.value
            self._at_nodes[finish] = frozen(finish(self.model, raw))
        return self._at_nodes[finish].take(self.walker.leaves(*matrix, count), 0)

    def scores(
        self, matrix: tuple[Array, int, int], count: int, engine: Engine | None = None
    ) -> Array:
        """The raw scores of `count` rows, by the fastest engine unless one is given."""
        cells, row_step, column_step = matrix
        if engine is None:
            engine = self.for_batches if count >= SMALLEST_BATCH else self.for_few_rows
        scores = self.base.copy() if count == 1 else self.base.repeat(count, 0)
        if self.linear:
            self.linear.add(cells, row_step, column_step, scores)
        engine.add(cells, row_step, column_step, scores)
        if not self.blends or engine is self.plain:
            return scores
        if len(rows := np.flatnonzero(np.isnan(scores.sum(axis=1)))):  # Those that go both ways.
            columns = np.arange(len(self.model.schema)) * column_step
            values = cells[rows[:, np.newaxis] * row_step + columns]
            scores[rows] = self.scores(matrix_of(values), len(rows), self.plain)
        return scores
