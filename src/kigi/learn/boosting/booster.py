"""One booster: round after round, a tree is grown on the gradients that the last ones left."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.kernels.jit import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.record import Watched, grow_watched
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.shard import Grown, Shard
from kigi.learn.boosting.trees import finished_trees
from kigi.learn.boosting.workspace import Rows, new_workspace, rules_for
from kigi.learn.team import SAMPLE_ROWS
from kigi.model.records import RoundRecord
from kigi.model.tree import Tree

_RECORDED_ROWS = 60
_RECORDED_ROUNDS, _RECORDED_TREES = 3, 30
_TOLERANCE = 1e-7  # A held-out loss is better only by more than this share of the first.
_WORTH_KEEPING = 3e-4  # Or for a frugal booster, this share of the best.


@dataclass(frozen=True, eq=False)
class Boosted:
    """What a booster leaves. Its trees are finished once their share of the model is known."""

    base: Array
    loss: Loss
    rounds: int  # Those that were kept.
    held_out_losses: Array  # After each round that was run; empty without held-out rows.
    held_out_raw: Array  # Outputs × held-out rows, after the best round.
    negligible: float  # A difference in the held-out loss that does not matter.
    trees: Callable[[float], list[Tree]]
    # The rest is for the trace.
    starting_loss: float | None
    records: list[RoundRecord]
    watched: list[Watched]


class Booster:
    """Trains on the rows `training` and watches the rows `held_out`.

    `offsets` (outputs × rows) replaces the best constant as the starting score. A loss may keep
    state, so each booster needs its own; `rows` can be shared.
    """

    def __init__(
        self, rows: Rows, training: Array | slice, held_out: Array | slice, loss: Loss,
        settings: BoostSettings, threads: int = 1, offsets: Array | None = None,
    ) -> None:  # fmt: skip
        self.rows, self.training, self.held_out = rows, training, held_out
        self.loss, self.settings = loss, settings
        self.held_out_targets, targets = rows.targets_of(held_out), rows.targets_of(training)
        team, trains = rows.team, np.zeros(rows.bins.n_rows, bool)
        trains[training] = True
        self.has_held_out = team.count(len(self.held_out_targets[0])) > 0
        if loss.leaf_quantile is None:
            start = loss.start(*targets, team)
        else:
            share = SAMPLE_ROWS / team.count(len(targets[0]))
            self.sample = np.flatnonzero(trains & team.drawn(len(trains), share))
            start = self._on_sample(loss.start)
        self.constant = start
        self.base = start if offsets is None else np.zeros(len(start))
        self.raw = np.empty((len(start), rows.bins.n_rows))
        self.raw[:] = start[:, np.newaxis] if offsets is None else offsets
        weights = None if rows.in_trees is None else rows.in_trees[training]
        rules, planes = rules_for(loss, settings, start, targets[0], weights, team)
        workspace = new_workspace(rows, trains, self.raw, rules, planes, settings, threads)
        self.shard = Shard(workspace, loss, team)
        self.grown: list[Grown] = []
        self.watched: list[Watched] = []

    def run(self, on_round: Callable[[int], None], is_recorded: bool = False) -> Boosted:
        """Boost until the rounds are used up or the held-out loss has stopped falling."""
        losses: list[float] = []
        records: list[RoundRecord] = []
        best, best_raw, patience = 0, self.raw[:, :0], self.settings.patience
        starting_loss = self._training_loss() if is_recorded else None
        negligible, lucky = self._margins()
        with self.shard.helped():
            for number in range(self.settings.rounds):
                if self.loss.leaf_quantile is not None:
                    self._on_sample(self.loss.prepare_round, self.raw[0])
                if is_recorded:
                    records.append(self._recorded_round(number))
                else:
                    self.grown += [self.shard.grow(tree) for tree in self._trees_of(number)]
                on_round(number + 1)
                held_out_raw = self.raw[:, self.held_out]
                if self.has_held_out:
                    targets = self.held_out_targets
                    losses.append(self.loss.mean(held_out_raw, *targets, self.rows.team))
                is_judged = patience is not None and len(losses) > 1
                if not is_judged or losses[-1] < self._to_beat(losses, best, negligible, lucky):
                    best, best_raw = number, held_out_raw.copy()
                elif number - best >= (patience or 0):
                    break
        kept = best + 1
        if self.settings.is_frugal:
            kept = min(number + 1, int(kept * self.loss.overrun))
        for record, loss in zip(records, losses, strict=False):
            record.held_out_loss = loss
        return Boosted(
            self.base, self.loss, kept, np.array(losses), best_raw, negligible,
            self._finisher(kept), starting_loss, records[:kept], self.watched,
        )  # fmt: skip

    def _margins(self) -> tuple[float, float]:
        """The gain that does not matter, and the loss that a round must beat to count at all."""
        if not (self.settings.is_frugal and self.has_held_out):
            return 0.0, np.inf
        (target, weights), team = self.held_out_targets, self.rows.team
        flat = self.constant[:, np.newaxis].repeat(len(target), axis=1)
        plain, luck = self.loss.mean(flat, target, weights, team), self.loss.luck(target, team)
        return self.loss.negligible * plain, (1 - luck) * plain if luck else np.inf

    def _to_beat(self, losses: list[float], best: int, negligible: float, lucky: float) -> float:
        if self.settings.is_frugal:
            return min(lucky, losses[best] - max(negligible, _WORTH_KEEPING * losses[best]))
        return losses[best] - _TOLERANCE * losses[0]

    def _on_sample(self, method: Callable[..., Any], *scores: Array) -> Any:
        """Call a method of the loss on the sample. Every member's loss learns what it found."""

        def call(target: Array, weights: Array | None, *raw: Array) -> tuple[Any, Any]:
            return method(*(own[np.newaxis] for own in raw), target, weights), vars(self.loss)

        rows = self.rows
        result, found = rows.team.on_rows(call, self.sample, rows.target, rows.weights, *scores)
        vars(self.loss).update(found)
        return result

    def _trees_of(self, number: int) -> range:
        return range(number * len(self.base), (number + 1) * len(self.base))

    def _finisher(self, rounds: int) -> Callable[[float], list[Tree]]:
        unit = 1.0 if self.rows.weights is None else 1 / self.shard.workspace.rules["weight_scale"]
        kept, rate = self.grown[: rounds * len(self.base)], self.settings.learning_rate
        lanes, n_outputs = self.rows.bins.lanes, len(self.base)  # So that the workspace can go.
        return lambda share: finished_trees(kept, lanes, unit, rate * share, n_outputs)

    def _training_loss(self) -> float:
        return self.loss.mean(self.raw[:, self.training], *self.rows.targets_of(self.training))

    def _recorded_round(self, number: int) -> RoundRecord:
        first = slice(_RECORDED_ROWS)
        residuals = self.loss.residuals(self.raw[:, first], self.rows.target[first]).T
        for tree in self._trees_of(number):
            if number < _RECORDED_ROUNDS and tree < _RECORDED_TREES:
                grown, watched = grow_watched(self.shard, tree, self.rows.bins.lanes)
                self.watched.append(watched)
            else:
                grown = self.shard.grow(tree)
            self.grown.append(grown)
        return RoundRecord(list(self._trees_of(number)), residuals, self._training_loss())
