"""Trees whose paths read at most two columns each, added up into a table for each one or two."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kigi.arrays import Array, starts_of
from kigi.features import LabelStatistic
from kigi.kernels.predict.route import LEAF, LEFT, Splits
from kigi.model.model import Model
from kigi.model.terms import Axis

# By the columns of each term, its points. The key () holds the base.
Tables: TypeAlias = dict[tuple[int, ...], Array]


def shown_columns(model: Model) -> Array:
    """Each feature's axis. A number that is looked up by label is shown under that label."""
    schema = model.schema
    shown = np.arange(len(schema))
    for index, feature in enumerate(schema.features, len(schema.inputs)):
        if isinstance(feature, LabelStatistic):
            shown[index] = feature.source
    return shown


@dataclass(frozen=True, eq=False)
class Paths:
    """Every split above every leaf of a model."""

    model: Model

    @cached_property
    def splits(self) -> Splits:
        return self.model.trees.layout(self.model.schema.unseen_codes).splits

    @cached_property
    def _steps(self) -> tuple[Array, ...]:
        """In order of leaf: the leaf, the split, whether the path goes left, and the axis."""
        feature, left = self.splits.feature, self.splits.left
        inner, parent = np.flatnonzero(feature != LEAF), np.full(len(feature), -1)
        parent[left[inner]] = parent[left[inner] + 1] = inner
        leaves = nodes = np.flatnonzero(feature == LEAF)
        steps = [np.empty((3, 0), np.int64)]
        while (goes_on := parent[nodes] >= 0).any():
            leaves, below, nodes = leaves[goes_on], nodes[goes_on], parent[nodes[goes_on]]
            steps.append(np.array([leaves, nodes, left[nodes] == below]))
        found = np.hstack(steps)
        leaves, nodes, is_left = found[:, np.argsort(found[0], kind="stable")]
        return leaves, nodes, is_left.astype(bool), shown_columns(self.model)[feature[nodes]]

    @cached_property
    def leaves_by_term(self) -> dict[tuple[int, ...], Array]:
        leaves, _, _, columns = self._steps
        leaves, firsts = np.unique(leaves, return_index=True)
        width = len(self.model.schema)
        keys = np.minimum.reduceat(columns, firsts) * width + np.maximum.reduceat(columns, firsts)
        return {
            tuple(sorted(set(divmod(key, width)))): leaves[keys == key]
            for key in np.unique(keys).tolist()
        }

    @property
    def are_short(self) -> bool:
        """Whether none reads over two columns, as those of a model that was continued may."""
        leaves, _, _, columns = self._steps
        width = len(self.model.schema)
        return np.bincount(np.unique(leaves * width + columns) // width).max(initial=0) <= 2

    def tables(self, axes: dict[int, Axis]) -> Tables:
        """`axes` must have an edge at every threshold."""
        values, roots = self._values(), self.model.trees.roots
        lone_leaves = values[roots[self.model.trees.nodes == 1]]
        tables: Tables = {(): self.model.base + lone_leaves.sum(axis=0)}
        for term, leaves in self.leaves_by_term.items():
            # A leaf covers a run of steps, so only where that begins and ends is added up.
            first, *rest = (self._changes(leaves, axes[column]) for column in term)
            if rest:
                weighed = (sparse.diags_array(own) @ rest[0] for own in values[leaves].T)
                changes = np.dstack([(first.T @ own).toarray() for own in weighed]).cumsum(axis=1)
            else:
                changes = first.T @ values[leaves]
            tables[term] = changes.cumsum(axis=0)
        return tables

    def _values(self) -> Array:
        """Nodes × the model's outputs."""
        forest = self.model.trees
        widths, outputs = forest.width.repeat(forest.nodes), forest.output.repeat(forest.nodes)
        nodes = np.arange(len(widths)).repeat(widths)
        places = np.arange(len(nodes)) + (outputs - starts_of(widths))[nodes]
        values = np.zeros((len(widths), self.model.n_outputs))
        values[nodes, places] = forest.arrays["value"] * forest.scale.repeat(forest.nodes)[nodes]
        return values

    def _changes(self, leaves: Array, axis: Axis) -> sparse.csr_array:
        """Leaves × entries: 1 where the entries that reach a leaf begin, and -1 where they end."""
        owners, nodes, is_left, columns = self._steps
        own = np.flatnonzero(columns == axis.feature)
        own = own[np.isin(owners[own], leaves)]
        passes = self._goes_left(nodes[own], axis) == is_left[own, np.newaxis]
        packed = np.packbits(passes, axis=1)
        reached = np.bitwise_and.reduceat(packed, owners[own].searchsorted(leaves))
        reaches = np.unpackbits(reached, axis=1, count=passes.shape[1]).view(np.int8)
        return sparse.csr_array(np.diff(reaches, prepend=np.int8(0)))

    def _goes_left(self, nodes: Array, axis: Axis) -> Array:
        """Nodes × entries."""
        splits, schema = self.splits, self.model.schema
        goes_left = np.zeros((len(nodes), axis.size(schema)), bool)
        goes_left[:, -1] = splits.missing[nodes] == LEFT
        for column in np.unique(splits.feature[nodes]).tolist():
            rows = np.flatnonzero(splits.feature[nodes] == column)
            own, feature = nodes[rows], schema.feature_at(column)
            if schema.columns[column].is_category:
                starts, counts = splits.label_offsets[own], np.diff(splits.label_offsets)[own]
                places = np.arange(counts.sum()) + (starts - starts_of(counts)).repeat(counts)
                goes_left[rows.repeat(counts), splits.label_codes[places]] = True
                goes_left[rows, -2] = splits.unseen[own] == LEFT
            else:
                is_looked_up = isinstance(feature, LabelStatistic)
                tops = feature.means if is_looked_up else np.append(axis.edges, np.inf)  # type: ignore[union-attr]
                goes_left[rows, :-1] = tops <= splits.threshold[own, np.newaxis]
        return goes_left
