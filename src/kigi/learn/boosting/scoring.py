"""What the held-out rows are asked after each round, besides their loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kigi.arrays import Array
from kigi.learn.training import TrainingSet
from kigi.model.model import Link

Scorer = Callable[[Array], float]  # From the raw scores of some rows, outputs × rows.
Callback = Callable[[int, list[float]], Any]


@dataclass(frozen=True, eq=False)
class Scoring:
    """A score that decides when to stop, in place of the loss.

    `of(rows, link, position)` is called once for each set of held-out rows. `position` is theirs
    in `eval_set`, or None for a fold of the training rows.
    """

    name: str
    of: Callable[[TrainingSet, Link, int | None], Scorer]
    is_higher_better: bool = True


@dataclass(frozen=True, eq=False)
class Monitoring:
    scoring: Scoring | None = None
    watched: Sequence[TrainingSet] = ()  # Evaluation sets that are scored and decide nothing.
    callbacks: Sequence[Callback] = ()
