"""A boosted model's terms. An ensemble is also rebuilt from them, as one small tree for each.

An ensemble's tables are first made fit to read. Steps are joined and points are rounded, by no more
than a small part of the noise, so that the model is exactly what a person sees.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.learn.additive.lines import line_edges, line_points
from kigi.learn.additive.rows import entries_of, new_axis, totals_in
from kigi.learn.additive.steps import without_equal_steps, without_small_steps
from kigi.learn.additive.tabulate import Paths, Tables, shown_columns
from kigi.learn.additive.trees import lone_leaf, tree_of
from kigi.learn.distributed.communicator import SAMPLE_ROWS
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.terms import Additive, Axis, Term
from kigi.table.table import Table

_MOST_CELLS = 4_000_000  # In one grid. Only columns of thousands of labels come near it.
_UNIT = 0.06  # Of the noise. The rounding of all tables then adds at most 0.03% to its variance.
_SHARE_DECIMALS = 5
_BASE_DECIMALS = 2  # More than the points have, so that totals seldom tie.


def with_terms(
    model: Model, data: TrainingSet, as_learned: Table, merges: bool, max_bins: int
) -> Model:
    """`as_learned` is the table that the trees grew on, in which recent dates may have moved."""
    if model.linear is not None and not merges:  # No table can hold a line.
        return model
    total_rows = data.total_rows

    def tabulate(rows: TrainingSet, learned: Array) -> Model:
        schema = rows.table.schema
        if not rows.table.is_sparse:  # Labels that a statistic stood in for come back.
            learned = np.where(schema.unseen_codes >= 0, rows.table.values, learned)
        tabulator = _Tabulator(model, rows, Table(schema, learned), max_bins)
        if not tabulator.fits():
            return model
        return tabulator.merged(total_rows / rows.n_rows) if merges else tabulator.exact()

    result: Model = data.on_sample(tabulate, SAMPLE_ROWS, as_learned.values)
    return result


@dataclass(frozen=True, eq=False)
class _Tabulator:
    model: Model
    rows: TrainingSet
    table: Table
    max_bins: int

    def fits(self) -> bool:
        sizes = {column: axis.size(self.model.schema) for column, axis in self._axes.items()}
        terms = self._paths.leaves_by_term
        cells = (math.prod(sizes[own] for own in key) for key in terms)
        return self._paths.are_short and max(cells, default=0) <= _MOST_CELLS

    def exact(self) -> Model:
        tables = self._tables()
        base = tables.pop(())
        terms = [self._centred(self._axes_of(key), points, base) for key, points in tables.items()]
        return replace(self.model, additive=self._additive(base, terms, is_merged=False))

    def merged(self, scale: float) -> Model:
        """`scale` is the training rows for each one of the sample."""
        tables, schema = self._tables(), self.model.schema
        noise, base, terms = self._noise(tables), tables.pop(()), []
        decimals = -math.floor(math.log10(_UNIT * noise.min() / math.sqrt(1 + len(tables))))
        for key, points in tables.items():
            axes, points = without_equal_steps(self._axes_of(key), points)
            weights = totals_in(self.table, axes, self._shares * self.rows.n_rows)
            axes, points = without_small_steps(axes, points / noise, weights)
            axes, points = self._centred(axes, points * noise, base)
            terms.append((axes, self._neutral_if_unseen(axes, points).round(decimals) + 0.0))
        base = base.round(decimals + _BASE_DECIMALS) + 0.0
        additive, trees = self._additive(base, terms, is_merged=True), []
        for term in additive.terms:
            counts = np.rint(totals_in(self.rows.table, term.axes) * scale)
            weights = totals_in(self.rows.table, term.axes, self.rows.weights) * scale
            sizes = counts if self.rows.weights is None else weights
            trees.append(tree_of(term, counts.astype(np.int64), sizes, schema))
        forest = Forest.of(trees or [lone_leaf(self.model.trees[0], self.model.n_outputs)])
        model = replace(self.model, base=additive.base, linear=None, uncorrected=None)
        return replace(model, trees=forest, additive=additive)

    @cached_property
    def _paths(self) -> Paths:
        return Paths(self.model)

    @cached_property
    def _shares(self) -> Array:
        weights = np.ones(self.rows.n_rows) if self.rows.weights is None else self.rows.weights
        return weights / weights.sum()

    @cached_property
    def _axes(self) -> dict[int, Axis]:
        """With an edge at every threshold, and enough more to follow a line."""
        nodes, linear, shown = self.model.trees.arrays, self.model.linear, shown_columns(self.model)
        edges = line_edges(linear, self.table, self.max_bins) if linear else {}
        inner = nodes["feature"] >= 0
        columns, thresholds = nodes["feature"][inner], nodes["threshold"][inner]
        for column in np.unique(columns).tolist():
            edges[column] = np.append(edges.get(column, ()), thresholds[columns == column])
        return {
            int(shown[column]): new_axis(self.table, int(shown[column]), own)
            for column, own in sorted(edges.items())
        }

    def _axes_of(self, key: tuple[int, ...]) -> list[Axis]:
        return [self._axes[column] for column in key]

    def _tables(self) -> Tables:
        """A grid keeps only what neither of its columns does alone."""
        tables, linear = self._paths.tables(self._axes), self.model.linear
        for column in np.unique(linear.features).tolist() if linear else ():
            axis = self._axes[shown_columns(self.model)[column]]
            points = line_points(linear, column, axis, self.table)  # type: ignore[arg-type]
            tables[axis.feature,] = tables.get((axis.feature,), 0) + points
        for key in [own for own in tables if len(own) == 2]:
            for side, (column, other) in enumerate((key, key[::-1])):
                shares = totals_in(self.table, [self._axes[other]], self._shares)
                alone = np.einsum("abo,b->ao", tables[key].swapaxes(0, side), shares)
                tables[key] = tables[key] - np.expand_dims(alone, 1 - side)
                tables[column,] = tables.get((column,), 0) + alone
        return tables

    def _noise(self, tables: Tables) -> Array:
        """For each output, the usual error in the raw score, or the score's own spread if less."""
        scores = np.zeros((self.rows.n_rows, self.model.n_outputs))
        for key, points in tables.items():
            scores += points[entries_of(self.table, self._axes_of(key))]
        spread, target = scores.std(axis=0), self.rows.target.reshape(len(scores), -1)
        if self.rows.offsets is not None:
            scores += self.rows.offsets.reshape(len(scores), -1)
        if self.model.classes is not None:
            noise = spread = np.full(len(spread), spread.mean())
        elif self.model.link == "exp":
            noise = np.abs(target - np.exp(scores)).mean(axis=0) / np.exp(scores).mean(axis=0)
        else:
            noise = np.abs(target - scores).mean(axis=0)
        least = 1e-4 * spread + 1e-12 * np.abs(scores).max(axis=0) + 1e-100
        return np.maximum(np.minimum(noise, spread), least)

    def _centred(self, axes: list[Axis], points: Array, base: Array) -> tuple[list[Axis], Array]:
        """What the term adds to the average row goes into `base`."""
        shares = totals_in(self.rows.table, axes, self._shares).ravel()
        mean = np.einsum("e,eo->o", shares, points.reshape(len(shares), -1))
        base += mean
        return axes, points - mean

    def _neutral_if_unseen(self, axes: list[Axis], points: Array) -> Array:
        """A new label adds nothing, nor does a missing value if training had none."""
        for side, axis in enumerate(axes):
            if self.model.schema.columns[axis.feature].is_category:
                points.swapaxes(0, side)[-2] = 0
            if not totals_in(self.rows.table, [axis])[-1]:
                points.swapaxes(0, side)[-1] = 0
        return points

    def _additive(
        self, base: Array, tables: list[tuple[list[Axis], Array]], is_merged: bool
    ) -> Additive:
        terms = []
        for axes, points in (without_equal_steps(*own) for own in tables if own[1].any()):
            shares = totals_in(self.rows.table, axes, self._shares)
            shares = np.maximum(shares.round(_SHARE_DECIMALS), (shares > 0) / 10**_SHARE_DECIMALS)
            terms.append(Term(tuple(axes), points, shares))
        terms.sort(key=lambda term: (len(term.axes), -term.importance))
        return Additive(base, tuple(terms), is_merged)
