"""Trains the members of a plan side by side, on one binning of the table."""

import math
import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.threads import run
from kigi.learn.boosting.binning import BinnedData
from kigi.learn.boosting.booster import Boosted, Booster
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.ensemble.plan import Member, Plan
from kigi.learn.ensemble.stopping import MemberStopping
from kigi.learn.linear.start import LinearStarts, Start
from kigi.learn.progress import progress_listener
from kigi.learn.screening import screen_weights
from kigi.learn.training import TrainingSet

_CLEAR_LEAD = 2.0  # Standard errors. A smaller lead of one pilot model is often luck.
_ROUT = 3.0  # A loss this many times another's is clear, even if a few rows make all of it.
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


class Members:
    def __init__(
        self, binned: BinnedData, data: TrainingSet, given: TrainingSet | None, loss: Loss,
        starts: LinearStarts | None, threads: int, is_recorded: bool,
    ) -> None:  # fmt: skip
        self.binned, self.data, self.given, self.loss = binned, data, given, loss
        self.starts, self.threads, self.is_recorded = starts, threads, is_recorded
        self._report, self._has_failed = progress_listener.get(), threading.Event()
        self._done, self._expected = 0, 0
        # Heavy rows that the user kept would make the L2 penalty swamp all the others.
        weights = screen_weights(data).data.weights
        self._usual_weight = 1.0 if weights is None else data.comm.mean(weights)

    def follow(self, plan: Plan, folds: list[Fold]) -> list[FittedMember]:
        """Train the pilot models, and then the rest in the light of what they found."""

        def jobs(members: tuple[Member, ...]) -> list[tuple[Member, Fold]]:
            return [(member, folds[member.fold % len(folds)]) for member in members]

        self._expected = sum(map(_expected_rounds, plan.pilots + plan.later))
        pilots = self._train_all(jobs(plan.pilots))
        if len(pilots) == 1:
            return pilots
        is_smooth = self._verdict(pilots[1], pilots[0])
        later = tuple(
            member.leaning(is_smooth, self.data.classes is not None) for member in plan.later
        )
        kept = pilots if is_smooth is None else [pilots[is_smooth]]
        return self._unless_a_line_is_better(kept + self._train_all(jobs(later)))

    def _unless_a_line_is_better(self, fitted: list[FittedMember]) -> list[FittedMember]:
        """One fold may be too few rows to show that trees only blur a straight line. All can."""
        whole = [own for own in fitted if own.member.linear == 1 and own.start is not None]
        rest = [own for own in fitted if own.member.linear < 1]
        if not rest or not any(own.boosted.rounds <= _IDLE_ROUNDS for own in whole):
            return fitted
        assert self.starts is not None
        loss, like = whole[0].boosted.loss, whole[0].start
        starts, threads = self.starts, self.threads if self.data.comm.is_local else 1
        lines = run(
            lambda own: starts.fit(*own.fold, copy(self.loss), 1.0, True, like), rest, threads
        )
        contests = [
            (own.fold.held_out, self._scores(line)[:, own.fold.held_out], own.boosted.held_out_raw)
            for own, line in zip(rest, lines, strict=True)
            if line
        ]
        if not contests:
            return fitted
        ours, theirs, error = self._compared(loss, contests)
        return whole if theirs - ours > max(error, _BLUR * theirs) else fitted

    def _scores(self, start: Start) -> Array:
        return np.hstack([start.scores(part.table) for part in (self.data, self.given) if part])

    def again(self, fitted: list[FittedMember], everything: Fold) -> list[FittedMember]:
        """Train each member on all rows, for the rounds and with the start that suited it."""
        jobs = []
        for own in fitted:
            settings = replace(own.member.settings, rounds=own.boosted.rounds, patience=None)
            linear = own.member.linear * (own.start is not None)
            jobs.append((replace(own.member, settings=settings, linear=linear), everything))
            self._expected += settings.rounds
        refitted = self._train_all(jobs, [own.start for own in fitted])
        return [
            replace(new, held_out_losses=old.held_out_losses)
            for old, new in zip(fitted, refitted, strict=True)
        ]

    def finish(self) -> None:
        self._report(self._done, self._done)

    def _train_all(
        self, jobs: list[tuple[Member, Fold]], earlier: list[Start | None] | None = None
    ) -> list[FittedMember]:
        is_small = self.data.n_rows * self.loss.n_outputs <= _MOST_SCORES_SIDE_BY_SIDE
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

    def _train(self, member: Member, fold: Fold, like: Start | None, threads: int) -> FittedMember:
        settings, start, offsets = member.settings, None, None
        if member.scales_l2 and self.loss.link == "exp":
            # Amounts scatter far more than counts do, and their hessians are in their own unit.
            l2 = settings.l2_regularization
            settings = replace(settings, l2_regularization=0.0, l2_per_dispersion=l2)
        elif member.scales_l2:
            l2 = settings.l2_regularization * self._usual_weight
            settings = replace(settings, l2_regularization=l2)
        if member.linear and self.starts is not None:
            start = self.starts.fit(
                *fold, copy(self.loss), member.linear, not member.is_linear_automatic, like
            )
        if start is not None:
            offsets = self._scores(start)
        expected = _expected_rounds(member)

        def on_round(done: int) -> None:
            if self._has_failed.is_set():
                raise _AbandonedError
            self._done += 1
            self._expected += expected < done  # Early stopping may come at any time.
            self._report(self._done, max(self._done, self._expected))

        booster = Booster(self.binned, *fold, copy(self.loss), settings, threads, offsets)
        stopping = MemberStopping(booster) if member.ignores_small_gains else EarlyStopping()
        boosted = booster.run(on_round, stopping, self.is_recorded)
        return FittedMember(member, fold, start, boosted, boosted.held_out_losses)

    def _verdict(self, yes: FittedMember, no: FittedMember) -> bool | None:
        """Whether `yes` does better on the rows that both held out; None if that is not clear."""
        contest = yes.fold.held_out, yes.boosted.held_out_raw, no.boosted.held_out_raw
        ours, theirs, error = self._compared(yes.boosted.loss, [contest])
        lower, higher = sorted((ours, theirs))
        is_clear = higher > _ROUT * lower or higher - lower > _CLEAR_LEAD * error
        return ours < theirs if is_clear else None

    def _compared(
        self, loss: Loss, contests: list[tuple[Array | slice, Array, Array]]
    ) -> tuple[float, float, float]:
        """From rows and two sides' scores: each side's loss, and their gap's standard error."""
        comm, parts = self.data.comm, []
        for rows, *sides in contests:
            own = self.binned.targets(rows)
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
