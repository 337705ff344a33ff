"""Which boosters to train. The plan depends only on the table's size and on what the user set.

Unlike boosters err in unlike ways, so their average beats each of them. A table's size cannot tell
whether its target is *sharp*, full of steps that thresholds must hit, or *smooth*, and well served
by a linear start and thresholds drawn at random. So two *scouts*, one of each kind, go first on
the same fold. If one clearly wins, the other is dropped and the later members lean its way.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kigi.learn.boosting.settings import BoostSettings

_UNJUDGED_ROUNDS = 100
_TINY_ROWS = 80
# A round is a tree for each class. With many, members are dropped first, and then rounds.
_MOST_TREES, _ENOUGH_ROUNDS, _USUAL_RATE = 60_000, 60, 0.1
_COST_OF_STORED, _COST_OF_COLUMN = 4, 100  # In cells of a dense table.
# Rows × columns × outputs up to which a table gets nine members, four, and two.
_MODEST, _LARGE, _HUGE = 2_500_000, 10_000_000, 30_000_000


@dataclass(frozen=True)
class Wishes:
    is_ensemble: bool = False
    open: frozenset[str] = frozenset()  # The settings that the user left to be chosen.
    linear: bool | str = False  # As `linear_start`.


PLAIN = Wishes()


@dataclass(frozen=True, eq=False)
class Member:
    settings: BoostSettings  # Its `l2_regularization` is in rows where `scales_l2`, else in weight.
    fold: int = 0
    linear: float = 0.0  # The share of a linear fit that it starts from.
    is_linear_open: bool = False  # If so, it does without where held-out rows prefer a constant.
    scales_l2: bool = False

    def leaning(self, is_smooth: bool | None, has_classes: bool) -> "Member":
        if is_smooth is None:
            return self
        if is_smooth and has_classes:  # Whole linear starts would all be too sure in one way.
            return replace(self, settings=replace(self.settings, random_cuts=True))
        if is_smooth:
            return replace(self, linear=1.0) if self.is_linear_open else self
        linear = self.linear / 3 if self.is_linear_open else self.linear
        return replace(self, settings=replace(self.settings, random_cuts=False), linear=linear)


@dataclass(frozen=True, eq=False)
class Plan:
    scouts: tuple[Member, ...]  # The sharp and the smooth, or a lone booster.
    later: tuple[Member, ...] = ()
    n_folds: int = 5
    is_tiny: bool = False  # A handful of held-out rows gives no standard error.

    @property
    def size(self) -> int:
        return len(self.scouts + self.later)

    @property
    def has_linear(self) -> bool:
        return any(member.linear for member in self.scouts + self.later)

    @property
    def smallest_leaf(self) -> int:
        return min(member.settings.min_samples_leaf for member in self.scouts + self.later)


class _Style(NamedTuple):
    fold: int
    leaves: int
    columns: float
    random_cuts: bool
    linear: float
    leaf_rows: int = 4
    l2: float = 1.0
    rate: float = 0.1


# In each list, the first two are the scouts.
_ON_TINY = tuple(_Style(max(0, n - 1), 4, 0.7, False, float(n > 0), 1, 0.0) for n in range(6))
_ON_MODEST = (
    _Style(0, 24, 0.4, False, 0.0, 4, 3.0),
    _Style(0, 16, 0.4, True, 1.0, 2, 3.0),
    _Style(1, 64, 0.4, True, 0.0, 1, 3.0),
    _Style(2, 12, 0.8, True, 0.5, 2, 1.0),
    _Style(3, 16, 0.2, False, 0.7, 4, 10.0),
    _Style(4, 32, 0.3, False, 0.4, 1, 20.0, 0.15),
    _Style(5, 8, 0.3, True, 0.5, 2, 1.0),
    _Style(6, 5, 0.4, False, 1.0, 4, 3.0, 0.15),
    _Style(7, 24, 0.6, True, 0.0, 2, 3.0),
)
_ON_LARGE = (
    _Style(0, 63, 0.6, False, 0.0, 20, 5.0),
    _Style(0, 63, 0.6, False, 1.0, 20, 5.0),
    _Style(1, 31, 0.4, False, 0.5, 10, 5.0),
    _Style(2, 95, 0.7, True, 0.0, 10, 5.0),
)


def plan_for(
    n_rows: int, n_columns: int, n_outputs: int, settings: BoostSettings, wishes: Wishes,
    stored: int | None = None,
) -> Plan:  # fmt: skip
    """`settings` are those of a plain booster, with all that the user set.

    `stored` counts the values of a sparse table.
    """
    if not wishes.is_ensemble:
        return _lone(settings, wishes)

    cells = n_rows * n_columns
    if stored is not None:  # Columns cost time even where they are empty.
        cells = min(cells, _COST_OF_STORED * stored + _COST_OF_COLUMN * n_columns)
    work = max(cells, 10 * n_rows) * n_outputs
    if n_rows < _TINY_ROWS:
        styles, n_folds = _ON_TINY, 5
    elif work <= _MODEST:
        styles, n_folds = _ON_MODEST, min(12, 4 + n_rows // 40)
    else:
        styles = _ON_LARGE[1:2] if work > _HUGE else _ON_LARGE[: 2 if work > _LARGE else None]
        n_folds, most = 10, max(4, n_rows // 2000)  # A table may be large by its width alone.
        styles = tuple(style._replace(leaf_rows=min(style.leaf_rows, most)) for style in styles)
    styles = styles[: max(1, _MOST_TREES // (_ENOUGH_ROUNDS * n_outputs))]
    slowness = max(1, _USUAL_RATE / settings.learning_rate)
    rounds = int(slowness * _MOST_TREES) // (len(styles) * n_outputs)
    settings = replace(settings, rounds=min(settings.rounds, rounds))
    members = tuple(
        _member(style, number, n_columns, n_outputs, settings, wishes)
        for number, style in enumerate(styles)
    )
    return Plan(members[:2], members[2:], n_folds, n_rows < _TINY_ROWS)


def unjudged_plan(settings: BoostSettings, wishes: Wishes) -> Plan:
    """For a table from which no rows can be held out."""
    return _lone(replace(settings, rounds=_UNJUDGED_ROUNDS), wishes)


def patience_at(rate: float) -> int:
    return math.ceil(min(max(10, 3 / rate), 1000))


def _lone(settings: BoostSettings, wishes: Wishes) -> Plan:
    is_linear = wishes.linear in (True, "clipped")
    return Plan((Member(settings, 0, float(is_linear)),))


def _member(
    style: _Style,
    number: int,
    n_columns: int,
    n_outputs: int,
    settings: BoostSettings,
    wishes: Wishes,
) -> Member:
    chosen: dict[str, Any] = {
        "learning_rate": style.rate,
        "max_leaf_nodes": style.leaves,
        "min_samples_leaf": style.leaf_rows,
        "column_share": min(1.0, max(style.columns, 2 / n_columns)),
        "l2_regularization": style.l2
        / n_outputs,  # With more classes, each has less of the hessian.
        "patience": patience_at(
            style.rate if "learning_rate" in wishes.open else settings.learning_rate
        ),
    }
    own = replace(
        settings,
        is_frugal=True,
        random_cuts=style.random_cuts,
        seed=settings.seed + (number << 32),
        **{name: value for name, value in chosen.items() if name in wishes.open},
    )
    is_open = wishes.linear == "auto"
    linear = style.linear if is_open else float(bool(wishes.linear))
    return Member(own, style.fold, linear, is_open, "l2_regularization" in wishes.open)
