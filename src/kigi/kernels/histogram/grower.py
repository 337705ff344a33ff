"""What a booster asks of the kernels."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram import grow, quantiles
from kigi.kernels.histogram.bins import BinMapper, Bins
from kigi.kernels.histogram.finished import Grown, new_finished, take_out
from kigi.kernels.histogram.gradients import LOGISTIC, SOFTMAX, new_gradients
from kigi.kernels.histogram.histograms import new_histograms
from kigi.kernels.histogram.layout import BINS, MISSING_BIN, NONE, new_record
from kigi.kernels.histogram.log import TreeLog, with_log
from kigi.kernels.histogram.packing import Precision, new_packing
from kigi.kernels.histogram.partition import new_partition
from kigi.kernels.histogram.scheduler import CLOSED, new_queue
from kigi.kernels.histogram.splits import new_search
from kigi.kernels.histogram.tasks import State
from kigi.kernels.histogram.tree import new_column_sets, new_tree
from kigi.kernels.runtime.threads import blocks, helped_by


class Collectives(Protocol):
    """The processes that share the table's rows."""

    @property
    def is_local(self) -> bool: ...
    def runs(self) -> tuple[Array, Array]: ...
    def allreduce(self, merge: Callable[[Any, Any], Any], value: Any) -> Any: ...
    def on_root(self, function: Callable[[list[Any]], Any], part: Any) -> Any: ...


class Problem(NamedTuple):
    """What the trees are fitted to."""

    loss: int  # As in `gradients.py`.
    precision: Precision
    raw: Array  # Outputs × rows: the starting scores, to which the trees are added in place.
    target: Array
    weights: Array | None
    trains: Array  # A mask of the training rows.
    held_out: Array | slice  # The rows whose scores are kept after each tree.
    n_training: int  # Over all processes, as is the next.
    heaviest: float | None


class Grower:
    """Grows one booster's trees. All processes that share its rows must make the same calls."""

    def __init__(
        self, mapper: BinMapper, bins: Bins, problem: Problem, rules: Any, monotone: Array | None,
        comm: Collectives, threads: int, column_sets: Any = None,
    ) -> None:  # fmt: skip
        loss, precision, raw, target, weights, trains, held_out, n_training, heaviest = problem
        packing = new_packing(precision, n_training, heaviest, threads)
        tree = new_tree(rules, packing.units, mapper, monotone)
        n_planes, n_leaves, n_nodes = len(packing.planes), int(rules["max_leaves"]), len(tree.nodes)
        has_out_of_sample = bool(rules["subsample"] < 1 or not trains.all())
        sets = new_column_sets(column_sets, n_nodes)
        self.state = State(
            bins,
            new_gradients(loss, raw, target, weights, trains, n_planes, threads),
            packing,
            new_partition(bins, n_nodes, comm.runs(), has_out_of_sample, threads),
            new_histograms(mapper, bins, n_planes, n_leaves, threads, may_rank=comm.is_local),
            new_search(mapper, rules["column_share"], sets, loss in (LOGISTIC, SOFTMAX), threads),
            tree,
            new_finished(bins.n_rows, mapper.tile_lines, n_nodes, held_out),
            new_queue(),
            new_record(grow.CALLER, is_distributed=not comm.is_local),
        )
        self._mapper, self._comm, self._threads = mapper, comm, threads
        self._scores: list[Array] = []
        self.trees_per_call = len(self.state.finished.scores) if comm.is_local else 1
        self.weight_unit = 1.0 if weights is None else 1 / packing.units["weight_scale"]
        self.grown: list[Grown] = []
        self.logs: list[TreeLog] = []

    def helped(self) -> AbstractContextManager[None]:
        """Keep the other threads at work on these trees while the block runs."""
        state = self.state
        state.queue[CLOSED] = 0
        return helped_by(
            lambda thread: grow.boost(state, thread, 0, 0, 0),
            self._threads,
            lambda: state.queue.put(CLOSED, 1),
        )

    def grow_tree(
        self, number: int, parameter: float, derivatives: Sequence[Array], is_logged: bool
    ) -> None:
        """Split the leaf that gains most, again and again. Each leaf takes Newton's step.

        `derivatives` are the gradients and the hessians, unless the loss has a kernel.
        """
        state, gradients = self.state, self.state.gradients
        gradients.objective["parameter"] = parameter
        for order, values in enumerate(derivatives):
            output = number % len(gradients.raw)
            gradients.given[order] = np.broadcast_to(values, gradients.raw.shape)[output]
        if is_logged:
            state = state._replace(search=with_log(state.search, len(state.tree.nodes)))
        self._call(state, grow.GROW, number, number + 1)
        if is_logged:
            self.logs.append(TreeLog(state.tree, state.search, self._mapper))

    def sample_by_gradient(self, mean_gradient: float) -> None:
        """Draw the next tree's rows by their gradients, whose sizes average about this."""
        self.state.tree.rules["mean_gradient"] = mean_gradient

    def set_values_to_quantile(self, quantile: float, huber_delta: float) -> None:
        """Make each node's value a quantile of a sample of its rows' residuals."""
        tree = self.state.tree
        sample = quantiles.sample_nodes(self.state.gradients, self.state.partition, tree, quantile)
        values = tree.nodes["value"][: len(sample.ends)]

        def of_all(samples: list[list[Array]]) -> Array:
            quantiles.set_quantiles(tree, quantiles.joined(samples), quantile, huber_delta)
            return values.copy()

        if self._comm.is_local:
            quantiles.set_quantiles(tree, sample, quantile, huber_delta)
        else:
            values[:] = self._comm.on_root(of_all, quantiles.trimmed(sample))

    def update_scores(self) -> None:
        """Add the tree, times the learning rate, to every row's score."""
        self._call(self.state, grow.UPDATE)
        if int(self.state.finished.counts["trees"]) == self.trees_per_call:
            self._take_out()

    def boost(self, trees: range, parameter: float) -> None:
        """Gradients, growth and update for each of these trees, with few returns to Python."""
        self.state.gradients.objective["parameter"] = parameter
        for start, stop in blocks(len(trees), self.trees_per_call):
            self._call(self.state, grow.GROW | grow.UPDATE, trees.start + start, trees.start + stop)
            self._take_out()

    def replay(self, grown: Grown, output: int) -> None:
        """Add a finished tree to the scores, which is far quicker than growing it again."""
        partition = self.state.partition._replace(has_out_of_sample=False)
        state, nodes, size = self.state._replace(partition=partition), grown.nodes, len(grown.nodes)
        tree, state.gradients.objective["output"] = state.tree, output
        tree.status["n_nodes"] = size
        for name in ("left", "rows", "weight", "value", "merit"):
            tree.nodes[name][:size] = nodes[name]
        for name in ("feature", "cut", "missing_left"):
            tree.splits[name][:size] = nodes[name]
        inner = np.flatnonzero(nodes["left"] != NONE)
        tree.goes_left[:size] = np.arange(BINS) <= nodes["cut"][:, np.newaxis]
        tree.goes_left[:size, MISSING_BIN] = nodes["missing_left"]
        tree.goes_left[inner[nodes["cut"][inner] == 0]] = grown.goes_left
        grow.route_rows(state, inner[np.argsort(nodes["left"][inner])])
        self._call(state, grow.UPDATE)
        self._take_out()

    def held_out_scores(self) -> Array:
        """Trees × held-out rows, for the trees since the last call."""
        if self.state.finished.counts["trees"]:
            self._take_out()
        scores, self._scores = np.concatenate(self._scores), []
        return scores

    def _take_out(self) -> None:
        grown, scores = take_out(self.state.finished)
        self.grown.append(grown)
        self._scores.append(scores)

    def _call(self, state: State, steps: int, first_tree: int = 0, stop_tree: int = 1) -> None:
        callback = self._on_callback  # The kernel has only its address, so this keeps it alive.
        state.caller["callback"] = id(callback)
        grow.boost(state, 0, steps, first_tree, stop_tree)

    def _on_callback(self, reason: int) -> None:
        """Any call gives Python the chance to raise `KeyboardInterrupt`."""
        packing, histograms = self.state.packing, self.state.histograms
        if reason == grow.REDUCE_LARGEST:
            packing.largest[0] = self._comm.allreduce(np.maximum, packing.largest.max(axis=0))
        elif reason == grow.REDUCE_TOTALS:
            packing.totals[:] = self._comm.allreduce(np.add, packing.totals)
        elif reason == grow.REDUCE_HISTOGRAM:
            sums = histograms.sums[int(histograms.job["slot"])]
            for part in range(1, histograms.job["parts"]):
                sums += histograms.sums[-part]
            sums[:], histograms.job["parts"] = self._comm.allreduce(np.add, sums), 1
