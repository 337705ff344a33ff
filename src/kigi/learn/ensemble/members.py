"""Trains the members of a plan side by side."""

import math
import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.kernels.runtime.threads import run
from kigi.learn.boosting.booster import Boosted
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.scoring import Monitoring
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.ensemble.inputs import Inputs
from kigi.learn.ensemble.monitor import Monitor
from kigi.learn.ensemble.plan import Member, Plan
from kigi.learn.ensemble.selection import members_of_each
from kigi.learn.ensemble.stopping import MemberStopping
from kigi.learn.ensemble.warm_start import add_earlier_trees, earlier_start
from kigi.learn.linear.start import LinearStarts, Start
from kigi.learn.progress import progress_listener
from kigi.learn.screening import screen_weights
from kigi.learn.vector.booster import booster_type
from kigi.learn.vector.stopping import StoppingEachTarget

_MOST_SCORES_COMPARED = 50_000  # Held-out rows × outputs, by which the pilot models are judged.
_BLUR = 0.05  # The share of the loss that a line must save, for the other members to be dropped.
_IDLE_ROUNDS = 25  # If trees find more to correct in every line, none is worth fitting again.
_USUAL_ROUNDS = 100  # The progress bar's first guess.
_MOST_SCORES_SIDE_BY_SIDE = 500_000  # Past this, one booster keeps every thread busy by itself.


class Fold(NamedTuple):
    training: Array | slice
    held_out: Array | slice


@dataclass(frozen=True, eq=False)
class FittedMember:
    member: Member
    fold: Fold
    start: Start | None
    boosted: Boosted
    held_out_losses: Array  # Those that chose its rounds.
    pairs: list[Pair]  # Its trees number them after the table's own columns.
    starts: LinearStarts | None  # Those that gave it its start.
    monitor: Monitor  # That of the run that chose its rounds.

    @property
    def is_straight(self) -> bool:
        return type(self.starts) is LinearStarts


class Members:
    def __init__(
        self, inputs: Inputs, threads: int, is_recorded: bool, monitoring: Monitoring
    ) -> None:
        self.monitoring, self._is_stopped = monitoring, False
        self.inputs, self.data, self.loss = inputs, inputs.data, inputs.loss
        self.threads, self.is_recorded = threads, is_recorded
        self._report, self._has_failed = progress_listener.get(), threading.Event()
        self._done, self._expected = 0, 0
        # Held-out rows and their scores, for the folds of members that gave way to a line.
        self.scores_of_lines: list[tuple[Array | slice, Array]] = []
        # Heavy rows that the user kept would make the L2 penalty swamp all the others.
        weights = screen_weights(self.data).data.weights
        self._usual_weight = 1.0 if weights is None else self.data.comm.mean(weights)

    def follow(self, plan: Plan, folds: list[Fold]) -> list[FittedMember]:
        """Train the pilot models, and then the rest in the light of what they found."""
        if plan.members[0].scales_l2:
            everything = self.inputs.binned.targets(slice(self.data.n_rows))
            self._usual_weight *= copy(self.loss).hessian_unit(everything)
        self._expected = plan.size * _expected_rounds(plan.members[0])
        jobs, pilots = [(family[0], folds[0]) for family in plan.families], []
        if self.monitoring.callbacks:  # They follow the first booster, on the caller's own thread.
            pilots.append(self._train(*jobs.pop(0), None, self.threads, calls_back=True))
        pilots += self._train_all([] if self._is_stopped else jobs)
        if len(pilots) == 1:
            return pilots
        counts = self._counts(pilots, list(plan.usual))
        kept = [pilot for pilot, count in zip(pilots, counts, strict=True) if count]
        later = [
            member
            for family, count in zip(plan.families, counts, strict=True)
            for member in family[1:count]
        ]
        jobs = [(member, folds[number % len(folds)]) for number, member in enumerate(later, 1)]
        return self._unless_a_line_is_better(kept + self._train_all(jobs))

    def _counts(self, pilots: list[FittedMember], usual: list[int]) -> list[int]:
        """How many members each pilot's family gets."""
        if not self.loss.is_pointwise:  # One fold's NDCG is too noisy to choose by.
            return usual
        rows, held_out = self.inputs.given or self.data, pilots[0].fold.held_out
        numbers = np.arange(rows.n_rows)[slice(None) if self.inputs.given else held_out]
        share = _MOST_SCORES_COMPARED / self.loss.n_outputs / rows.comm.count(len(numbers))
        drawn = rows.comm.sample_mask(rows.n_rows, share)[numbers]
        scores = np.zeros((rows.n_rows, len(pilots), self.loss.n_outputs))
        scores[numbers] = np.stack([own.boosted.held_out_raw.T for own in pilots], axis=1)
        choose = partial(members_of_each, loss=pilots[0].boosted.loss, usual=usual)
        return rows.comm.on_rows(choose, numbers[drawn], scores, rows.target, rows.weights)

    def _unless_a_line_is_better(self, fitted: list[FittedMember]) -> list[FittedMember]:
        """One fold may be too few rows to show that trees only blur a straight line. All can."""
        whole = [own for own in fitted if own.member.linear == 1 and own.is_straight]
        rest = [own for own in fitted if own.member.linear < 1]
        if not rest or not any(own.boosted.rounds <= _IDLE_ROUNDS for own in whole):
            return fitted
        loss, like, starts = whole[0].boosted.loss, whole[0].start, whole[0].starts
        assert starts is not None
        threads = self.threads if self.data.comm.is_local else 1
        lines = run(
            lambda own: starts.fit(*own.fold, copy(self.loss), 1.0, True, like), rest, threads
        )
        contests = [
            (own.fold.held_out, starts.scores(line)[:, own.fold.held_out], own.boosted.held_out_raw)
            for own, line in zip(rest, lines, strict=True)
            if line
        ]
        if not contests:
            return fitted
        ours, theirs, error = self._compared(loss, contests)
        if theirs - ours <= max(error, _BLUR * theirs):
            return fitted
        self.scores_of_lines = [(rows, line) for rows, line, _ in contests]
        return whole

    def again(self, fitted: list[FittedMember], everything: Fold) -> list[FittedMember]:
        """Train each member on all rows, with the rounds, start and pairs that it had."""
        jobs = []
        for own in fitted:
            settings = replace(own.member.settings, rounds=own.boosted.rounds, patience=None)
            settings = replace(settings, target_rounds=own.boosted.target_rounds)
            linear = own.member.linear * (own.start is not None)
            jobs.append((replace(own.member, settings=settings, linear=linear), everything))
            self._expected += settings.rounds
        refitted = self._train_all(jobs, fitted)
        return [
            replace(new, held_out_losses=old.held_out_losses, monitor=old.monitor)
            for old, new in zip(fitted, refitted, strict=True)
        ]

    def finish(self) -> None:
        self._report(self._done, self._done)

    def _train_all(
        self, jobs: list[tuple[Member, Fold]], earlier: list[FittedMember] | None = None
    ) -> list[FittedMember]:
        is_small = self.data.n_rows * self.loss.trees_per_round <= _MOST_SCORES_SIDE_BY_SIDE
        # A cluster's workers must all make their calls in one order.
        abreast = max(1, min(self.threads, len(jobs)) * is_small * self.data.comm.is_local)

        def train(number: int) -> FittedMember | None:
            try:
                with suppress(_AbandonedError):
                    like = earlier[number] if earlier else None
                    return self._train(*jobs[number], like, self.threads // abreast)
            except BaseException:
                self._has_failed.set()
                raise
            return None

        try:
            return [own for own in run(train, range(len(jobs)), abreast) if own is not None]
        except BaseException:  # Ctrl-C may also come while this thread waits for the others.
            self._has_failed.set()
            raise

    def _train(
        self,
        member: Member,
        fold: Fold,
        like: FittedMember | None,
        threads: int,
        calls_back: bool = False,
    ) -> FittedMember:
        settings = member.settings
        if member.scales_l2 and self.loss.link == "exp":
            # Amounts scatter far more than counts do, and their hessians are in their own unit.
            l2 = settings.l2_regularization
            settings = replace(settings, l2_regularization=0.0, l2_per_dispersion=l2)
        elif member.scales_l2:
            l2 = settings.l2_regularization * self._usual_weight
            settings = replace(settings, l2_regularization=l2)
        starts, start = self._start(member, fold, like)
        offsets = starts.scores(start) if starts and start else None
        parts = [own for own in (self.data, self.inputs.given) if own]
        if settings.earlier is not None:
            offsets = earlier_start(settings.earlier, parts)
        pairs = like.pairs if like else self.inputs.pairs_for(member, fold.training)
        if settings.monotone is not None:
            settings = replace(settings, monotone=np.pad(settings.monotone, (0, len(pairs))))
        if settings.interactions is not None:
            settings = replace(settings, interactions=settings.interactions.with_features(pairs))
        expected = _expected_rounds(member)

        def on_round(done: int) -> bool:
            if self._has_failed.is_set():
                raise _AbandonedError
            self._done += 1
            self._expected += expected < done  # Early stopping may come at any time.
            self._report(self._done, max(self._done, self._expected))
            if must_stop := calls_back and monitor.call_back(done):
                self._is_stopped = True
            return must_stop

        binned = self.inputs.binned_with(pairs, settings.max_bins, threads)
        kind = StoppingEachTarget if self._stop_apart(member) else booster_type(self.loss)
        booster = kind(binned, *fold, copy(self.loss), settings, threads, offsets)
        if settings.earlier is not None:
            add_earlier_trees(settings.earlier, parts, booster.raw, threads)
        stopping = MemberStopping(booster) if member.ignores_small_gains else EarlyStopping()
        monitor = Monitor(booster, stopping, self.inputs, self.monitoring, start, pairs)
        boosted = booster.run(on_round, monitor, self.is_recorded)
        return FittedMember(
            member, fold, start, boosted, boosted.held_out_losses, pairs, starts, monitor
        )

    def _stop_apart(self, member: Member) -> bool:
        """Whether each of several targets stops by its own loss, as in the default ensemble."""
        can_stop = member.settings.patience or member.settings.target_rounds
        is_free = member.ignores_small_gains and self.monitoring.scoring is None
        return bool(self.data.target_names and can_stop and is_free)

    def _start(
        self, member: Member, fold: Fold, like: FittedMember | None
    ) -> tuple[LinearStarts | None, Start | None]:
        starts = (member.is_curved and self.inputs.curved_starts) or self.inputs.starts
        if not member.linear or starts is None:
            return None, None
        is_required = not member.is_linear_automatic
        earlier = like.start if like else None
        start = starts.fit(*fold, copy(self.loss), member.linear, is_required, earlier)
        return start and starts, start

    def _compared(
        self, loss: Loss, contests: list[tuple[Array | slice, Array, Array]]
    ) -> tuple[float, float, float]:
        """From rows and two sides' scores: each side's loss, and their gap's standard error."""
        comm, parts = self.data.comm, []
        for rows, *sides in contests:
            own = self.inputs.binned.targets(rows)
            weights = np.ones(len(own.values)) if own.weights is None else own.weights
            parts.append([*(loss.value(raw, own.values) for raw in sides), weights])
        first, second, weights = np.hstack(parts)
        weights /= comm.max(weights)
        ours, theirs = comm.mean(first, weights), comm.mean(second, weights)
        unit = max(ours, theirs) or 1.0  # Squares of losses might overflow.
        strays = weights * (second - first - (theirs - ours)) / unit
        squares, total = comm.sums(np.square(strays), weights)
        return ours, theirs, unit * math.sqrt(squares) / total


class _AbandonedError(Exception):
    """Another member has failed, so this one need not go on."""


def _expected_rounds(member: Member) -> int:
    settings = member.settings
    return settings.rounds if settings.patience is None else min(settings.rounds, _USUAL_ROUNDS)
