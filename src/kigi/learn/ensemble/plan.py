"""Which boosters to train. The plan depends only on the table's size and on what the user set.

Unlike boosters err in unlike ways, so their average beats each of them. A table's size cannot tell
whether its target is *sharp*, full of steps that thresholds must hit, or *smooth*, and well served
by a linear start and thresholds drawn at random. So two *pilot models*, one of each kind, go first
on the same fold. If one clearly wins, the other is dropped and the later members lean its way.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.recipes import FOR_LARGE_TABLES, FOR_MODEST_TABLES, FOR_TINY_TABLES, Recipe

_UNJUDGED_ROUNDS = 100  # As other libraries' default.
_FOLDS = 10  # Each member trains on nine tenths of the rows.
_TINY_ROWS = 80  # On fewer, small trees do as well, in a sixth of the size.
# A round is a tree for each class. With many, members are dropped first, and then rounds.
_MOST_TREES, _ENOUGH_ROUNDS, _USUAL_RATE = 60_000, 60, 0.1
_COST_OF_STORED, _COST_OF_COLUMN = 4, 100  # In cells of a dense table.
# Rows × columns × outputs up to which nine members, four, and two take only some seconds.
_MODEST, _LARGE, _HUGE = 2_500_000, 10_000_000, 30_000_000


@dataclass(frozen=True)
class AutomaticParameters:
    """What the user left to be chosen."""

    is_ensemble: bool = False
    names: frozenset[str] = frozenset()  # Of `BoostSettings`.
    linear: bool | str = False  # As `linear_start`.


PLAIN = AutomaticParameters()


@dataclass(frozen=True, eq=False)
class Member:
    settings: BoostSettings  # Its `l2_regularization` is in rows where `scales_l2`, else in weight.
    fold: int = 0
    linear: float = 0.0  # The share of a linear fit that it starts from.
    is_linear_automatic: bool = False  # If so, held-out rows may prefer a constant to it.
    scales_l2: bool = False
    ignores_small_gains: bool = False

    def leaning(self, is_smooth: bool | None, has_classes: bool) -> "Member":
        if is_smooth is None:
            return self
        if is_smooth and has_classes:  # Whole linear starts would all be too sure in one way.
            return replace(self, settings=replace(self.settings, random_cuts=True))
        if is_smooth:
            return replace(self, linear=1.0) if self.is_linear_automatic else self
        return replace(self, settings=replace(self.settings, random_cuts=False))


@dataclass(frozen=True, eq=False)
class Plan:
    pilots: tuple[Member, ...]  # The sharp and the smooth, or a lone booster.
    later: tuple[Member, ...] = ()
    n_folds: int = 5

    @property
    def size(self) -> int:
        return len(self.pilots + self.later)

    @property
    def has_linear(self) -> bool:
        return any(member.linear for member in self.pilots + self.later)

    @property
    def smallest_leaf(self) -> int:
        return min(member.settings.min_samples_leaf for member in self.pilots + self.later)


def plan_for(
    n_rows: int, n_columns: int, n_outputs: int, settings: BoostSettings,
    automatic: AutomaticParameters, stored: int | None = None,
) -> Plan:  # fmt: skip
    """`settings` are those of a plain booster, with all that the user set.

    `stored` counts the values of a sparse table.
    """
    if not automatic.is_ensemble:
        return _lone(settings, automatic)

    cells = n_rows * n_columns
    if stored is not None:  # Columns cost time even where they are empty.
        cells = min(cells, _COST_OF_STORED * stored + _COST_OF_COLUMN * n_columns)
    work = max(cells, 10 * n_rows) * n_outputs
    recipes: tuple[Recipe, ...]
    if n_rows < _TINY_ROWS:
        recipes, n_folds = FOR_TINY_TABLES, _FOLDS // 2
    elif work <= _MODEST:
        recipes, n_folds = FOR_MODEST_TABLES, _FOLDS
    else:
        recipes = FOR_LARGE_TABLES[1 if work > _HUGE else 0 : 2 if work > _LARGE else None]
        n_folds, most = _FOLDS, max(4, n_rows // 2000)  # A table may be large by its width alone.
        recipes = tuple(replace(own, leaf_rows=min(own.leaf_rows, most)) for own in recipes)
    recipes = recipes[: max(1, _MOST_TREES // (_ENOUGH_ROUNDS * n_outputs))]
    slowness = max(1, _USUAL_RATE / settings.learning_rate)
    rounds = int(slowness * _MOST_TREES) // (len(recipes) * n_outputs)
    settings = replace(settings, rounds=min(settings.rounds, rounds))
    members = tuple(
        _member(recipe, number, n_outputs, settings, automatic)
        for number, recipe in enumerate(recipes)
    )
    return Plan(members[:2], members[2:], n_folds)


def unjudged_plan(settings: BoostSettings, automatic: AutomaticParameters) -> Plan:
    """For a table from which no rows can be held out."""
    return _lone(replace(settings, rounds=_UNJUDGED_ROUNDS), automatic)


def patience_at(rate: float) -> int:
    return math.ceil(min(max(10, 3 / rate), 1000))


def _lone(settings: BoostSettings, automatic: AutomaticParameters) -> Plan:
    is_linear = automatic.linear in (True, "clipped")
    return Plan((Member(settings, 0, float(is_linear)),))


def _member(
    recipe: Recipe, number: int, n_outputs: int, settings: BoostSettings,
    automatic: AutomaticParameters,
) -> Member:  # fmt: skip
    rate = recipe.rate if "learning_rate" in automatic.names else settings.learning_rate
    chosen: dict[str, Any] = {
        "learning_rate": recipe.rate,
        "max_leaf_nodes": recipe.leaves,
        "min_samples_leaf": recipe.leaf_rows,
        "column_share": recipe.columns,
        "l2_regularization": recipe.l2 / n_outputs,  # Each class has less of the hessian.
        "patience": patience_at(rate),
    }
    own = replace(
        settings,
        random_cuts=recipe.random_cuts,
        seed=settings.seed + (number << 32),
        **{name: value for name, value in chosen.items() if name in automatic.names},
    )
    is_automatic, scales_l2 = automatic.linear == "auto", "l2_regularization" in automatic.names
    linear = recipe.linear if is_automatic else float(bool(automatic.linear))
    return Member(own, recipe.fold, linear, is_automatic, scales_l2, ignores_small_gains=True)
