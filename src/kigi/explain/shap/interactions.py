"""SHAP interaction values: each column's value, divided among the columns that it acts with."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.shap.values import explainer_of
from kigi.kernels.runtime.threads import blocks, run
from kigi.kernels.shap.layout import ROWS
from kigi.model.model import Model
from kigi.table.limits import MAX_SHAP_VALUES
from kigi.table.table import Table, matrix_of

_VALUES_AT_ONCE, _MOST_ROWS_AT_ONCE = 1 << 20, 8 * ROWS
_layouts: "WeakKeyDictionary[Model, _Pairs]" = WeakKeyDictionary()


def values_per_row(model: Model) -> int:
    return len(model.schema.inputs) ** 2 * model.n_outputs


def check_room(model: Model, n_rows: int) -> None:
    if (each := values_per_row(model)) > MAX_SHAP_VALUES:
        raise InputError("explain.too_many_pairs", count=each, limit=MAX_SHAP_VALUES)
    if (count := n_rows * each) > MAX_SHAP_VALUES:
        rows = MAX_SHAP_VALUES // each
        raise InputError("explain.too_many", count=count, limit=MAX_SHAP_VALUES, rows=rows)


def interacting(model: Model) -> Array:
    """2 × pairs: the user's columns that can interact in this model, the earlier one first."""
    return _pairs_of(model).columns


def interaction_values(model: Model, table: Table, shap: Array, threads: int = 1) -> Array:
    """Rows × columns × columns × outputs. The diagonal is what the pairs leave of `shap`."""
    n_rows, n_columns, n_outputs = shap.shape
    found, pairs = np.zeros((n_rows, n_columns, n_columns, n_outputs)), _pairs_of(model)
    (first, second), diagonal = pairs.columns, np.arange(n_columns)

    def fill(span: tuple[int, int]) -> None:
        rows = slice(*span)
        alone = shap[rows]
        if len(first):
            halves = pairs.halves(model, table.take(rows).dense(), threads)
            found[rows, first, second] = found[rows, second, first] = halves
            alone = alone - _combined(pairs.by_column, halves)
        found[rows, diagonal, diagonal] = alone

    step = min(_VALUES_AT_ONCE // values_per_row(model), _MOST_ROWS_AT_ONCE, n_rows // threads)
    run(fill, blocks(n_rows, max(1, step // ROWS) * ROWS), threads)
    return found


class _Pairs:
    """Features that read the same columns are one group, so that a text's words make no pairs.

    A group's values go to its column, or half to each of two, along both axes of the matrix.
    """

    def __init__(self, model: Model) -> None:
        count, explainer = len(model.schema.inputs), explainer_of(model)
        self.columns = np.empty((2, 0), np.intp)
        if not model.trees:
            return
        read = [(column, column) for column in range(count)]
        read += [(min(own.sources), max(own.sources)) for own in model.schema.features]
        sources, groups = np.unique(read, axis=0, return_inverse=True)
        self.entries, met = explainer.pairs(groups.ravel())
        self.n_pairs = met.shape[1]
        # With `a` and `b` as two groups' shares of the columns, a feature's value adds `a × a` of
        # itself, and a pair's `(a × b + b × a - a × a - b × b) / 2`, which is `-(a - b)² / 2`.
        ends = np.vstack([np.tile(read, 2), np.hstack(list(sources[met]))])
        shares = np.repeat([[1, 1, 0, 0], [1, 1, -1, -1]], [len(read), self.n_pairs], axis=0) / 2
        signs = np.repeat([1, -0.5], [len(read), self.n_pairs])
        entry, i, j = np.nonzero(ends[:, :, np.newaxis] < ends[:, np.newaxis])
        places, place = np.unique(ends[entry, i] * count + ends[entry, j], return_inverse=True)
        amounts = signs[entry] * shares[entry, i] * shares[entry, j]
        folding = sparse.csr_array((amounts, (place, entry)), (len(places), len(ends)))
        self.folding, self.columns = folding, np.array(np.divmod(places, count))
        where = self.columns.ravel(), np.tile(np.arange(len(places)), 2)
        self.by_column = sparse.csr_array((np.ones(2 * len(places)), where), (count, len(places)))

    def halves(self, model: Model, values: Array, threads: int) -> Array:
        """Of dense rows: rows × pairs of the user's columns × outputs."""
        found = np.zeros((len(values), self.folding.shape[1], model.n_outputs))
        entries = self.entries if self.n_pairs else None
        explainer_of(model).add(*matrix_of(values), found, threads, entries, self.n_pairs)
        return _combined(self.folding, found)


def _combined(matrix: Any, values: Array) -> Array:
    """`matrix` applied to the middle axis of rows × entries × outputs."""
    n_rows, n_entries, n_outputs = values.shape
    combined: Array = matrix @ values.swapaxes(0, 1).reshape(n_entries, -1)
    return combined.reshape(-1, n_rows, n_outputs).swapaxes(0, 1)


def _pairs_of(model: Model) -> _Pairs:
    if (pairs := _layouts.get(model)) is None:
        pairs = _layouts[model] = _Pairs(model)
    return pairs
