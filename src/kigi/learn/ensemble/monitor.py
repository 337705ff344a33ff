"""One booster's held-out scores, round by round: for stopping, for callbacks and for its curve."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.features import Pair
from kigi.learn.boosting.booster import Booster
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.scoring import Monitoring, Scorer
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.ensemble.inputs import Inputs
from kigi.learn.ensemble.stopping import MemberStopping
from kigi.learn.features.pairs import with_pairs
from kigi.learn.linear.start import Start
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Curve, Model
from kigi.model.serving.staged import add_rounds, add_trees, starting_scores
from kigi.table.table import Table


class _Watched(NamedTuple):
    table: Table
    raw: Array  # Rows × outputs.
    scorer: Scorer
    scores: list[float]


class Monitor(EarlyStopping):
    """If the booster continues an earlier model, each list starts with that model's figure."""

    def __init__(
        self, booster: Booster, stopping: EarlyStopping, inputs: Inputs, monitoring: Monitoring,
        start: Start | None, pairs: list[Pair],
    ) -> None:  # fmt: skip
        self._stopping, self._inputs, self._monitoring = stopping, inputs, monitoring
        self._loss, self._earlier = booster.loss, booster.settings.earlier_rounds
        self._losses: list[float] = []
        self._scores: list[float] = []
        self._scorer = self._deciding_scorer(booster) if booster.held_out.count else None
        self._base, self._start, self._pairs = booster.base, start, pairs
        self._watched: list[_Watched] | None = None
        self._new_trees: Callable[[], Forest] = booster.tree_reader()
        if self._earlier and booster.held_out.count:
            raw, held_out = booster.raw[:, booster.held_out.rows], booster.held_out
            self._note(raw, booster.loss.mean_values(raw[np.newaxis], held_out)[0])

    def is_better(self, raw: Array, losses: list[float], done: int, best: int) -> bool:
        self._note(raw, losses[done])
        best += bool(self._earlier)
        by_loss = losses[done] < self._stopping.loss_to_beat(self._losses, best)
        if (scoring := self._monitoring.scoring) is None:
            return by_loss
        gain = (self._scores[-1] - self._scores[best]) * (1 if scoring.is_higher_better else -1)
        # Accuracy stands still for many rounds. The default ensemble lets the loss break such ties.
        is_tie = math.isnan(gain) or (gain == 0 and isinstance(self._stopping, MemberStopping))
        return by_loss if is_tie else gain > 0

    def rounds_to_keep(self, best: int, done: int) -> int:
        if self._monitoring.scoring is not None:
            return best + 1
        return self._stopping.rounds_to_keep(best, done)

    def call_back(self, done: int) -> bool:
        """Whether any callback wants the fit to stop. All of them hear of every round."""
        place = done - 1 + bool(self._earlier)
        scores = [own[place] for own in self._all_scores(1) if own]
        calls = self._monitoring.callbacks
        return any([call(self._earlier + done, scores.copy()) for call in calls])  # noqa: C419

    def curve(self, kept: int, threads: int) -> Curve | None:
        if not (count := len(self._losses)):
            return None
        scoring, first = self._monitoring.scoring, self._earlier or 1
        rounds, chosen = np.arange(first, first + count), self._earlier + kept - first
        curve = Curve("learning", self._loss.name, rounds, np.array(self._losses), chosen)
        if scoring is None and not self._monitoring.watched:
            return curve
        scores = np.array([own[:count] for own in self._all_scores(threads)])
        return replace(curve, scoring=scoring.name if scoring else None, scores=scores)

    def _note(self, raw: Array, loss: float) -> None:
        self._losses.append(loss)
        self._scores.append(loss if self._scorer is None else float(self._scorer(raw)))
        scoring = self._monitoring.scoring
        if scoring and self._inputs.given and math.isnan(self._scores[-1]):
            raise InputError("training.no_score", scoring=scoring.name)

    def _deciding_scorer(self, booster: Booster) -> Scorer | None:
        if (scoring := self._monitoring.scoring) is None:
            return None
        data, given, link = self._inputs.data, self._inputs.given, self._loss.link
        if given is not None:
            return scoring.of(given, link, len(self._monitoring.watched))
        # A splitter may give its rows in any order.
        order = np.unique(np.arange(data.n_rows)[booster.held_out.rows], return_index=True)[1]
        scorer = scoring.of(data.keeping(booster.held_out.mask), link, None)
        return lambda raw: scorer(raw[:, order])

    def _all_scores(self, threads: int) -> list[list[float]]:
        """Watched rows catch up only when asked, so most members never predict them."""
        if self._watched is None:
            self._watched = [self._watch(*own) for own in enumerate(self._monitoring.watched)]
        if self._watched and len(self._watched[0].scores) < len(self._scores):
            model = Model(self._watched[0].table.schema, self._base, self._new_trees())
            for table, raw, scorer, scores in self._watched:
                scores += (float(scorer(own.T)) for own in add_rounds(model, table, raw, threads))
        return [*(own.scores for own in self._watched), self._scores]

    def _watch(self, position: int, rows: TrainingSet) -> _Watched:
        scoring, start = self._monitoring.scoring, self._start
        scorer = scoring.of(rows, self._loss.link, position) if scoring else _mean(self._loss, rows)
        if (earlier := self._inputs.earlier) is not None:
            raw = starting_scores(earlier, rows.table)
        elif start is not None:
            raw = start.scores(with_pairs(rows, self._inputs.sums).table).T.copy()
        else:
            raw = np.tile(self._base, (rows.n_rows, 1))
        if rows.offsets is not None:
            raw += rows.offsets
        if earlier is not None:
            add_trees(earlier, rows.table, raw)
        scores = [float(scorer(raw.T))] if self._earlier else []
        return _Watched(with_pairs(rows, self._pairs).table, raw, scorer, scores)


def _mean(loss: Loss, rows: TrainingSet) -> Scorer:
    targets = LossTargets(rows.target, rows.weights, rows.comm, groups=rows.groups)
    return lambda raw: loss.mean_values(raw[np.newaxis], targets)[0]
