"""A grown model's trees, the rows on which a few of them are to imitate all, and the result."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.features.pairs import PairLayout
from kigi.kernels.compression.backfit import COPIES, new_backfit
from kigi.kernels.predict.route import LEAF
from kigi.kernels.predict.vectorized import find_slots, laid_out, node_slots
from kigi.kernels.runtime.threads import blocks, run
from kigi.learn.compression.rows import mixed_rows, neighbours
from kigi.learn.compression.search import Search
from kigi.learn.compression.trees import (
    candidates,
    first_trees,
    in_rounds,
    pruned,
    with_leaf_values,
)
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.table import Table, matrix_of

ENOUGH_ROWS, JUDGING_ROWS = 12_000, 2000
_FEWEST_MADE_UP, _ROWS_TO_SPARE = 2000, 8000
_MOST_SLOTS = 1 << 27  # Trees × rows, of a byte each.
_ROWS_AT_ONCE = 2048
# Of the mean hessian, added to each. A sure answer matters little to the loss, but must stay sure.
_FLOOR = 0.1


class Imitation:
    """`rows` are dense, and may lack the model's last pairs. `monotone` is for their columns.

    The first `n_whole` trees stay as they are. Rows are made up until there are `enough`.
    """

    def __init__(
        self, model: Model, n_whole: int, rows: TrainingSet, monotone: Array | None, enough: int,
        seed: int, threads: int,
    ) -> None:  # fmt: skip
        self.start = replace(model, trees=first_trees(model.trees, n_whole))
        self.model, self.rows, self.threads = model, rows, threads
        random = np.random.RandomState(seed % 2**32)
        # A large table can spare real rows to judge by, which tell more than made-up ones.
        n_spared = JUDGING_ROWS * (rows.n_rows >= _ROWS_TO_SPARE)
        n_real = rows.n_rows - n_spared
        n_fitted = max(n_real + _FEWEST_MADE_UP, enough) // COPIES * COPIES
        n_rows = n_fitted + JUDGING_ROWS
        self.trees = candidates(model.trees, n_whole, _MOST_SLOTS // n_rows, random)
        self.plain = self.trees.layout(model.schema.unseen_codes)
        layout = laid_out(self.plain)
        assert layout is not None
        self.layout, self.slots = layout, np.empty((len(self.trees), n_rows), np.uint8)

        order = random.permutation(rows.n_rows)
        values, spared = np.split(rows.table.values[order].astype(np.float64), [n_real])
        real = self._scored(values, 0)
        first, second = neighbours(self.slots[:, :n_real], n_rows - rows.n_rows, random)
        mixed = mixed_rows(values, rows.table.schema.unseen_codes >= 0, first, second, random)
        others = self._scored(np.vstack([mixed, spared]), n_real)
        self.raw, start = np.concatenate([real, others], axis=1)
        self.real, self.real_raw = rows.take(order[:n_real]), real[0]
        weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights[order]
        self.weights = np.insert(weights, n_real, weights[first]) / weights.max()

        wanted = (self.raw - start).T
        sizes = np.abs(wanted).max(axis=1)
        self.unit = float(sizes.max()) or 1.0
        # Several targets each have a unit of their own.
        self.units = np.where(bool(model.targets) & (sizes > 0), sizes, self.unit)
        columns = self.plain.splits.feature[self.plain.is_inner]
        directions = np.zeros(len(model.schema))
        directions[: len(rows.table.schema)] = 0 if monotone is None else monotone
        wanted = np.ascontiguousarray(wanted / self.units[:, np.newaxis])
        fit = new_backfit(layout, self.slots, self._fitting_weights(), wanted, directions[columns])
        self.search = Search(fit, n_fitted, columns, random, threads)

    def judged(self) -> tuple[Array, Array, Array]:
        """Of the judging rows: the grown model's scores, those of the trees so far, and weights."""
        raw = self.raw[-JUDGING_ROWS:]
        return raw, raw - self.units * self.search.errors().T, self.weights[-JUDGING_ROWS:]

    def compressed(self) -> tuple[Forest, Array]:
        """The trees that the search kept, and what to add to the starting score."""
        fit, is_inner, trees = self.search.fit, self.plain.is_inner, self.trees
        slots = node_slots(self.plain) + starts_of(trees.nodes // 2 + 1).repeat(trees.nodes)
        values = fit.values.reshape(-1, trees.width[0])[slots]
        splits = is_inner.copy()
        splits[is_inner] = fit.is_kept
        trees = replace(trees, arrays={**trees.arrays, "value": values.ravel()})
        trees = pruned(trees, np.arange(len(trees)), splits)
        is_used = fit.leaves > 0
        is_used[-1] |= not is_used[trees.output == trees.output[-1]].any()  # It ends a round.
        trees = pruned(trees, in_rounds(trees, is_used), trees.arrays["left"] != LEAF)
        outputs = trees.output.repeat(trees.nodes)[:, np.newaxis] + np.arange(trees.width[0])
        values = trees.arrays["value"].reshape(outputs.shape) * (self.units / self.unit)[outputs]
        return with_leaf_values(trees, values, self.unit), self.search.shift * self.units

    def _scored(self, values: Array, first: int) -> Array:
        """Note the slots of more rows. Gives their raw scores, and those of `start`."""
        model, own = self.model, self.rows.table.schema
        pairs = PairLayout.of(own, model.schema.features[len(own.features) :])  # type: ignore[arg-type]

        def part(span: tuple[int, int]) -> Array:
            start, count = span[0], span[1] - span[0]
            table = Table(model.schema, pairs.appended(matrix_of(values).from_row(start), count))
            vectors, cells = self.layout.new_vectors(), matrix_of(table.values)
            find_slots(self.layout, vectors, *cells, self.slots, first + start, count)
            return np.array([raw_scores(model, table), raw_scores(self.start, table)])

        return np.concatenate(run(part, blocks(len(values), _ROWS_AT_ONCE), self.threads), axis=1)

    def _fitting_weights(self) -> Array:
        """Outputs × rows, with a mean of 1: how much an error in each score raises the loss."""
        model, hessians = self.model, np.ones(self.raw.shape)
        if model.classes is not None:
            shares = linked(model, self.raw)[:, -model.n_outputs :]
            hessians = shares * (1 - shares) + 1e-12
        elif model.link == "exp":
            hessians = np.exp(self.raw - self.raw.max(axis=0))
        hessians += _FLOOR * hessians.mean(axis=0)
        weights = (hessians * self.weights[:, np.newaxis]).T
        return np.ascontiguousarray(weights / weights.mean()).clip(1e-200)
