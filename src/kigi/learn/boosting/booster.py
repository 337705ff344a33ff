"""One booster: round after round, a tree is grown on the gradients that the last ones left."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.gradients import FROM_PYTHON
from kigi.kernels.histogram.grower import Grower, Problem
from kigi.kernels.histogram.layout import new_record
from kigi.kernels.histogram.log import TreeLog
from kigi.kernels.histogram.tree import RULES
from kigi.learn.boosting.binning import BinnedData
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.precision import precision_for
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.boosting.trees import finished_trees
from kigi.model.forest import Forest
from kigi.model.records import RoundRecord

# A trace shows no more, and logging a tree is slow.
_RECORDED_ROWS, _RECORDED_ROUNDS, _RECORDED_TREES = 60, 3, 30


@dataclass(frozen=True, eq=False)
class Boosted:
    """What a booster leaves. Its trees are finished once their share of the model is known."""

    base: Array
    loss: Loss
    rounds: int  # Those that were kept.
    held_out_losses: Array  # After each round that was run; empty without held-out rows.
    held_out_raw: Array  # Outputs × held-out rows, after the best round.
    trees: Callable[[float], Forest]
    # The rest is for the trace.
    starting_loss: float | None
    records: list[RoundRecord]
    logs: list[TreeLog]
    target_rounds: tuple[int, ...] = ()  # If several targets stopped apart, those that each kept.


class Booster:
    """Trains on the rows `training` and watches the rows `held_out`.

    `offsets` (outputs × rows) is the whole starting score, in place of the best constant and any
    offsets of `data`. A loss may keep state, so each booster needs its own; `data` can be shared.
    """

    _grower_type: type[Grower] = Grower

    def __init__(
        self, data: BinnedData, training: Array | slice, held_out: Array | slice, loss: Loss,
        settings: BoostSettings, threads: int = 1, offsets: Array | None = None,
    ) -> None:  # fmt: skip
        self.data, self.loss, self.settings = data, loss, settings
        self.training, self.held_out = data.targets(training), data.targets(held_out)
        self.constant = loss.start_beside_offsets(self.training)
        self.base = self.constant if offsets is None else np.zeros(loss.n_outputs)
        self.raw = np.empty((loss.n_outputs, len(data.target)))
        self.raw[:] = self.constant[:, np.newaxis] if offsets is None else offsets
        if offsets is None and data.offsets is not None:
            self.raw += data.offsets.T
        self.grower, self.threads = self._new_grower(threads), threads
        self.records: list[RoundRecord] = []

    def boost_one_round(self, number: int, n_logged: int = 0) -> None:
        """Add a tree for each output. Those among the model's first `n_logged` keep a log."""
        loss, grower, raw, target = self.loss, self.grower, self.raw, self.data.target
        loss.before_round(raw, self.training)
        derivatives: tuple[Array, ...] = ()  # A loss's kernel works them out as they are needed.
        if loss.kernel == FROM_PYTHON:
            derivatives = loss.derivatives(raw, target, self.threads)
        means = self._mean_gradients(derivatives) if self.settings.samples_by_gradient else None
        with self._helped(not loss.is_pointwise):
            for output, tree in enumerate(self._trees_of(number, number + 1)):
                if means:
                    grower.sample_by_gradient(means[output])
                grower.grow_tree(tree, loss.parameter, derivatives, is_logged=tree < n_logged)
                if loss.leaf_quantile is not None:
                    grower.set_values_to_quantile(loss.leaf_quantile, loss.delta)
                grower.update_scores()

    def run(
        self, on_round: Callable[[int], Any], stopping: EarlyStopping, is_recorded: bool = False
    ) -> Boosted:
        """Boost until the rounds are used up or the held-out loss has stopped falling.

        `on_round` hears how many are done, and ends the run by returning true.
        """
        losses: list[float] = []
        rounds, patience = self.settings.rounds, self.settings.patience
        patience = patience if self.held_out.count else None
        # A model that is continued is the first to beat, as round -1.
        is_continued = self.settings.earlier_rounds > 0
        done, best, best_raw = 0, -int(is_continued), self.raw[:, self.held_out.rows].copy()
        starting_loss = self._training_loss() if is_recorded else None
        with self._helped(self.loss.is_pointwise):
            # The rounds before `end` will be run, whatever their losses turn out to be.
            while done < (end := rounds if patience is None else min(rounds, best + 1 + patience)):
                scores = self._boost_some_rounds(done, end, is_recorded)
                losses += self._held_out_losses(scores)
                for raw in scores:
                    is_better = losses and stopping.is_better(raw, losses, done, best)
                    if is_better or patience is None or not (done or is_continued):
                        best, best_raw = done, raw
                    done += 1
                    if on_round(done):
                        rounds = done
                        break
        kept = stopping.rounds_to_keep(best, done)
        for record, loss in zip(self.records, losses, strict=False):
            record.held_out_loss = loss
        grower, each, rate = self.grower, self.loss.trees_per_round, self.settings.learning_rate
        finish = partial(finished_trees, grower.grown, self.data.mapper, grower.weight_unit)
        return Boosted(
            self.base, self.loss, kept, np.array(losses[:done]), best_raw.copy(),
            lambda share: finish(kept, each, rate * share),
            starting_loss, self.records[:kept], grower.logs,
        )  # fmt: skip

    def tree_reader(self) -> Callable[[], Forest]:
        """A function that gives the trees that have been grown since it was last called."""
        grown, mapper, unit, read = self.grower.grown, self.data.mapper, self.grower.weight_unit, 0
        shape = self.settings.rounds, self.loss.trees_per_round, self.settings.learning_rate

        def new_trees() -> Forest:
            nonlocal read
            parts, read = grown[read:], len(grown)
            return finished_trees(parts, mapper, unit, *shape)

        return new_trees

    def _helped(self, is_now: bool) -> AbstractContextManager[None]:
        """Helpers hold their cores, so a ranker lets them go while it shares out its gradients."""
        return self.grower.helped() if is_now else nullcontext()

    def _boost_some_rounds(self, first: int, end: int, is_recorded: bool) -> Array:
        """Returns rounds × outputs × held-out rows: their scores after each."""
        loss, grower = self.loss, self.grower
        end = min(end, first + max(1, grower.trees_per_call // loss.n_outputs))
        is_local, is_compiled = self.data.comm.is_local, loss.kernel != FROM_PYTHON
        needs_python = loss.leaf_quantile is not None or self.settings.samples_by_gradient
        if is_local and is_compiled and not needs_python and not is_recorded:
            # The steps of `boost_one_round`, many times in one call: a small table gains a third.
            grower.boost(self._trees_of(first, end), loss.parameter)
        else:
            boost = self.boost_one_round if is_local else self._boost_with_checkpoints
            for number in range(first, end):
                (self._record_round if is_recorded else boost)(number)
        scores = grower.held_out_scores()
        return scores.reshape(end - first, loss.n_outputs, scores.shape[1])

    def _boost_with_checkpoints(self, number: int) -> None:
        """Rounds are kept safe, so that a cluster that loses a worker need not grow them again."""
        connection, each = self.data.comm.connection, self.loss.trees_per_round
        if (trees := connection.restore()) is None:
            self.boost_one_round(number)
            connection.checkpoint([self.grower.grown[-each:]])
        for output, tree in enumerate(trees or ()):
            self.grower.replay(tree, output)

    def _record_round(self, number: int) -> None:
        read = slice(_RECORDED_ROWS if self.loss.kernel != FROM_PYTHON else None)
        raw, trees = self.raw[:, read].copy(), self._trees_of(number, number + 1)
        self.boost_one_round(number, min(_RECORDED_TREES, _RECORDED_ROUNDS * len(trees)))
        residuals = 0.0 - self.loss.gradient(raw, self.data.target[read]).T[:_RECORDED_ROWS]
        self.records.append(RoundRecord(list(trees), residuals, self._training_loss()))

    def _mean_gradients(self, derivatives: tuple[Array, ...]) -> list[float]:
        def gradients(rows: Array | slice) -> Array:
            if derivatives:
                return derivatives[0][:, rows]
            return self.loss.gradient(self.raw[:, rows], self.data.target[rows])

        return self.training.mean_sizes(gradients)

    def _trees_of(self, first_round: int, end: int) -> range:
        earlier, each = self.settings.earlier_rounds, self.loss.trees_per_round
        return range((earlier + first_round) * each, (earlier + end) * each)

    def _held_out_losses(self, scores: Array) -> list[float]:
        return self.loss.mean_values(scores, self.held_out) if self.held_out.count else []

    def _training_loss(self) -> float:
        return self.loss.mean_values(self.raw[np.newaxis, :, self.training.rows], self.training)[0]

    def _new_grower(self, threads: int) -> Grower:
        data, training, settings = self.data, self.training, self.settings
        precision = precision_for(self.loss, training, settings.samples_by_gradient)
        problem = Problem(
            self.loss.kernel, precision, self.raw, data.target,
            data.weights, training.mask, self.held_out.rows, training.count, training.heaviest(),
        )  # fmt: skip
        rules, sets = self._rules(), settings.interactions and settings.interactions.members
        return self._grower_type(
            data.mapper, data.bins, problem, rules, settings.monotone, data.comm, threads, sets
        )

    def _rules(self) -> Any:
        settings, n_rows = self.settings, self.training.count
        weight, offsets = self.training.mean_weight(), self.training.offsets
        usual = self.constant + (0.0 if offsets is None else self.training.means(offsets))
        return new_record(
            RULES,
            max_leaves=max(1, min(settings.max_leaf_nodes, n_rows // settings.min_samples_leaf)),
            max_depth=min(settings.max_depth or n_rows, n_rows),
            min_rows=min(settings.min_samples_leaf, n_rows),
            random_cuts=settings.random_cuts,
            seed=settings.seed,
            l1=settings.l1_regularization * self.loss.gradient_scale,
            min_gain=settings.min_split_gain * self.loss.gradient_scale**2,
            l2=settings.l2_regularization,
            l2_per_dispersion=settings.l2_per_dispersion,
            min_hessian=self.loss.min_hessian(usual) * min(1.0, weight),
            max_step=self.loss.max_step,
            rate=settings.learning_rate,
            subsample=settings.subsample,
            column_share=settings.column_share,
        )
