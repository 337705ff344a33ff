"""One booster: round after round, a tree is grown on the gradients that the last ones left."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.kernels.jit import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.record import Watched, grow_watched
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.shard import Shard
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
        rules, planes = rules_for(loss, settings, start, *targets, team)
        workspace = new_workspace(
            rows, trains, held_out, self.raw, rules, planes, settings, threads
        )
        self.shard = Shard(workspace, loss, team)
        self.records: list[RoundRecord] = []
        self.watched: list[Watched] = []

    def run(self, on_round: Callable[[int], None], is_recorded: bool = False) -> Boosted:
        """Boost until the rounds are used up or the held-out loss has stopped falling."""
        losses: list[float] = []
        rounds, patience = self.settings.rounds, self.settings.patience
        done, best, best_raw = 0, 0, self.raw[:, :0]
        starting_loss = self._training_loss() if is_recorded else None
        negligible, lucky = self._margins()
        is_judged = patience is not None and self.has_held_out
        with self.shard.helped():
            # The rounds before `end` will be run, whatever their losses turn out to be.
            while done < (end := min(rounds, best + 1 + (patience or 0)) if is_judged else rounds):
                scores = self._recorded_round(done) if is_recorded else self._rounds(done, end)
                losses += self._held_out_losses(scores)
                for raw in scores:
                    if not (is_judged and done) or losses[done] < self._to_beat(
                        losses, best, negligible, lucky
                    ):
                        best, best_raw = done, raw
                    done += 1
                    on_round(done)
        kept = best + 1
        if self.settings.is_frugal:
            kept = min(done, int(kept * self.loss.overrun))
        for record, loss in zip(self.records, losses, strict=False):
            record.held_out_loss = loss
        return Boosted(
            self.base, self.loss, kept, np.array(losses), best_raw.copy(), negligible,
            self._finisher(kept), starting_loss, self.records[:kept], self.watched,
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

    def _rounds(self, first: int, end: int) -> Array:
        """Run some of these rounds. Returns rounds × outputs × held-out rows: their scores."""
        n_outputs = len(self.base)
        count = 1 if self._prepare_round() else max(1, self.shard.trees_at_once // n_outputs)
        end = min(end, first + count)
        scores = self.shard.grow(range(first * n_outputs, end * n_outputs))
        return scores.reshape(end - first, n_outputs, scores.shape[1])

    def _prepare_round(self) -> bool:
        if self.loss.changes_each_round:
            self._on_sample(self.loss.prepare_round, self.raw[0])
        return self.loss.changes_each_round

    def _held_out_losses(self, scores: Array) -> list[float]:
        if not self.has_held_out:
            return []
        (target, weights), count = self.held_out_targets, len(scores)
        abreast = scores.transpose(1, 0, 2).reshape(len(self.base), -1)
        losses = self.loss.of_rows(abreast, np.tile(target, count))
        return self.rows.team.means(losses.reshape(count, len(target)), weights)

    def _finisher(self, rounds: int) -> Callable[[float], list[Tree]]:
        unit = 1.0 if self.rows.weights is None else 1 / self.shard.workspace.rules["weight_scale"]
        grown, rate = self.shard.grown, self.settings.learning_rate
        lanes, n_outputs = self.rows.bins.lanes, len(self.base)  # So that the workspace can go.
        return lambda share: finished_trees(
            grown, rounds * n_outputs, lanes, unit, rate * share, n_outputs
        )

    def _training_loss(self) -> float:
        return self.loss.mean(self.raw[:, self.training], *self.rows.targets_of(self.training))

    def _recorded_round(self, number: int) -> Array:
        self._prepare_round()
        first, n_outputs, scores = slice(_RECORDED_ROWS), len(self.base), []
        residuals = self.loss.residuals(self.raw[:, first], self.rows.target[first]).T
        trees = range(number * n_outputs, (number + 1) * n_outputs)
        for tree in range(
            trees.start, min(trees.stop, _RECORDED_TREES, _RECORDED_ROUNDS * n_outputs)
        ):
            own, watched = grow_watched(self.shard, tree, self.rows.bins.lanes)
            self.watched.append(watched)
            scores.append(own)
        scores.append(self.shard.grow(trees[len(scores) :]))
        self.records.append(RoundRecord(list(trees), residuals, self._training_loss()))
        return np.concatenate(scores)[np.newaxis]
