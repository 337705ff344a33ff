"""Draw each tree's rows, grow the trees in batches, and predict the rows that each left out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import or_

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.memory import new_buckets
from kigi.kernels.exact.presort import MIN_CELLS_PER_THREAD, cells_of_rows, ranks_by_row
from kigi.kernels.exact.scheduler import CartGrower
from kigi.kernels.runtime.threads import run
from kigi.learn.cart.grow import CartSettings, start_growth
from kigi.learn.cart.record import record_growth
from kigi.learn.cart.rows import rows_of
from kigi.learn.cart.tree import finished_trees
from kigi.learn.duplicates import first_identical_rows
from kigi.learn.learner import Learned
from kigi.learn.progress import progress_listener
from kigi.learn.targets import in_order_of_target
from kigi.learn.training import TrainingSet, model_of, with_rows_counted
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import leaves_of
from kigi.model.sparse_forest import SparseForest

# Keeping every column sorted wins until there are this many for each one that a node tries.
_COLUMNS_TO_KEEP_SORTED = 2
_MOST_DENSE_CLASSES = 8  # Up to here, a share for each at most doubles the size of a node.
_CELLS_PER_BATCH, _ROWS_PER_BATCH = 1 << 19, 1 << 14
_CELLS_TO_TELL_APART = 256


@dataclass(frozen=True)
class ForestSettings:
    tree: CartSettings
    n_trees: int
    n_draws: int | None  # Rows drawn with replacement for each tree; None for all, once each.
    seed: int
    oob_score: bool = False

    def draw(self, numbers: range, data: TrainingSet) -> Array:
        """Trees × rows: each row's weight in each of these trees.

        Weights set the chance of being drawn. Multiplied in, they would do little, since an
        unpruned tree gives even the lightest row a leaf of its own.
        """
        n_trees, n_rows, weights = len(numbers), data.n_rows, data.weights
        if self.n_draws is None:
            return np.tile(np.ones(n_rows) if weights is None else weights, (n_trees, 1))
        stream = np.random.PCG64(self.seed).advance(numbers.start * self.n_draws)
        chances = np.random.Generator(stream).random((n_trees, self.n_draws))
        if weights is None:
            rows = (chances * n_rows).astype(np.intp)
        else:
            below = np.cumsum(weights)  # Sorted chances make the search a single pass.
            rows = below[:-1].searchsorted(np.sort(chances) * below[-1], "right")
        rows += np.arange(n_trees)[:, np.newaxis] * n_rows
        return np.bincount(rows.ravel(), minlength=n_trees * n_rows).reshape(n_trees, -1) * 1.0


def fit_forest(
    data: TrainingSet, settings: ForestSettings, threads: int, recorder: Recorder | None = None
) -> Learned:
    """On a cluster, every worker gets all the rows and grows some of the trees."""
    comm, data = data.comm, data.gathered()
    position = np.arange(data.n_rows)
    kept = np.ones(data.n_rows, bool) if data.kept is None else data.kept
    if settings.tree.criterion == "absolute_error":
        data, position = in_order_of_target(data)
    report, numbers, done = progress_listener.get(), comm.own_jobs(settings.n_trees), []

    def on_trees(n_trees: int) -> None:
        comm.connection.check_cancelled()
        done.append(n_trees)
        report(sum(done), len(numbers))

    own = _grow_trees(data, settings, numbers, threads, on_trees, recorder)
    batches = comm.allreduce(or_, own)
    trees = type(batches[0]).joined([batches[first] for first in sorted(batches)], threads)
    del own, batches
    model = model_of(data, trees, settings.tree.criterion, threads=threads)
    if not settings.oob_score:
        return Learned(model)
    predicted = out_of_bag(model, data, settings, threads)
    by_row = np.full((len(kept), model.n_outputs), np.nan)
    by_row[kept] = predicted[position]
    score = {"oob_score_": _score(predicted, data)}
    if model.task == "regression":
        return Learned(
            model, {**score, "oob_prediction_": by_row if model.targets else by_row[:, 0]}
        )
    return Learned(model, {**score, "oob_decision_function_": by_row})


def _grow_trees(
    data: TrainingSet, settings: ForestSettings, numbers: range, threads: int,
    on_trees: Callable[[int], None], recorder: Recorder | None,
) -> dict[int, Forest]:  # fmt: skip
    """These trees, in batches by their first number. Each tree depends on its number alone.

    Small trees cost less to grow than to set up, so they grow in batches. A batch is one growth
    with many roots, over a table that is repeated once for each.
    """
    rows = rows_of(data, settings.tree.criterion, settings.tree.scale_targets)
    rows = replace(rows, cross_fitting=rows.cross_fitting.for_a_forest())
    cells, n_rows = rows.sorted_cells(threads), rows.table.n_rows
    # Ties go to the column drawn first, so a copy is drawn as the one that it copies.
    columns, ranks = _first_copies(cells[:-1]), None
    # Leaves are counted by growth, so a limit on them leaves each tree to itself.
    most = min(_CELLS_PER_BATCH // cells.size, _ROWS_PER_BATCH // data.n_rows)
    if cells.size * len(numbers) < MIN_CELLS_PER_THREAD // 2:
        threads = 1
    batches = _even_batches(numbers, 1 if settings.tree.max_leaf_nodes else max(1, most), threads)
    batch = max(map(len, batches), default=1)
    if len(columns) > _COLUMNS_TO_KEEP_SORTED * (settings.tree.max_features or len(columns)):
        ranks, cells = ranks_by_row(cells, threads), cells[-2:].copy()
    if batch > 1:
        rows, offsets = rows.repeated(batch), np.arange(batch)[:, np.newaxis] * n_rows
        cells = (cells[:, np.newaxis] + offsets).reshape(len(cells), -1)
        ranks = ranks and (np.tile(ranks[0], batch), np.tile(ranks[1], (batch, 1)))
    seed = (settings.seed + 1) * 0x9E3779B97F4A7C15 % 2**62  # Neighbouring seeds lie far apart.

    def start(trees: range) -> CartGrower:
        counts = settings.draw(trees, data).ravel()
        own, is_own = rows.among(np.flatnonzero(counts > 0), counts)
        own_cells = cells_of_rows(cells, is_own, threads=1)
        bounds = own_cells[-1].searchsorted(np.arange(len(trees) + 1) * n_rows)
        growth = start_growth(own, own_cells, settings.tree, seed + trees.start * n_rows, bounds)
        return CartGrower(growth, 1, columns, None if ranks is None else new_buckets(growth, ranks))

    def grow(own: range) -> Forest:
        grower = start(own)
        grower.grow()
        trees = finished_trees(grower.growth, rows.table, len(own), 1 / settings.n_trees)
        if recorder is not None and own.start == 0:
            most = recorder.most_rivals
            record = record_growth(data, rows, start(range(1)), trees[0], most_rivals=most)
            recorder.trees.append(record)
        if data.classes is not None and len(data.classes) > _MOST_DENSE_CLASSES:
            trees = SparseForest.of_dense(with_rows_counted(data, trees, 1))
        on_trees(len(own))
        return trees

    return dict(zip((own.start for own in batches), run(grow, batches, threads), strict=True))


def _first_copies(columns: Array) -> Array:
    """For each sorted column, the first that equals it. Its first few cells mostly tell."""
    firsts = first_identical_rows(columns[:, :_CELLS_TO_TELL_APART].copy().view(np.int32))
    are_distinct = np.array_equal(firsts, np.arange(len(columns)))
    return firsts if are_distinct else first_identical_rows(columns.view(np.int32))


def _even_batches(numbers: range, most: int, threads: int) -> list[range]:
    """As many for each thread, where there are enough trees."""
    total = len(numbers)
    count = min(total, math.ceil(total / most / threads) * threads)
    return [numbers[total * k // count : total * (k + 1) // count] for k in range(count)]


def out_of_bag(model: Model, data: TrainingSet, settings: ForestSettings, threads: int) -> Array:
    """Each row's mean prediction by the trees that never saw it; NaN where every tree did."""
    sums, votes = np.zeros((data.n_rows, model.n_outputs)), np.zeros((data.n_rows, 1))
    for number, tree in enumerate(model.trees):
        rows = np.flatnonzero(settings.draw(range(number, number + 1), data)[0] == 0)
        sums[rows] += tree.value[leaves_of(tree, data.table.take(rows), threads)]
        votes[rows] += 1
    return sums / np.where(votes, votes, np.nan)


def _score(predicted: Array, data: TrainingSet) -> float:
    """Accuracy or R² over the rows that some tree left out."""
    from sklearn.metrics import accuracy_score, r2_score  # A third of a second to import.

    rows = ~np.isnan(predicted[:, 0])
    if not rows.any():
        return math.nan
    if data.classes is None:
        return float(r2_score(data.target[rows], predicted[rows]))
    return float(accuracy_score(data.target[rows], predicted[rows].argmax(axis=1)))
