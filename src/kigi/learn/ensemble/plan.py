"""Which boosters to train. The plan depends only on the table's size and on what the user set.

Unlike boosters err in unlike ways, so their average beats each of them. A table's size cannot tell
whether its target is full of steps that thresholds must hit, or smooth. So members come in
families, and a *pilot model* of each goes first, all on the same fold. Their held-out scores decide
how many members each family gets.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from typing import Any

from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.recipes import (
    FOR_ADDITIVE_MODELS,
    FOR_HUGE_TABLES,
    FOR_LARGE_TABLES,
    FOR_MANY_CLASSES,
    FOR_MANY_ROWS,
    FOR_MANY_ROWS_AND_CLASSES,
    FOR_MODEST_TABLES,
    FOR_TINY_TABLES,
    Family,
    Pairs,
    Recipe,
)

_UNJUDGED_ROUNDS = 100  # As other libraries' default.
_FOLDS = 10  # Each member trains on nine tenths of the rows.
_TINY_ROWS = 80  # On fewer, small trees do as well, in a sixth of the size.
# A round is a tree for each class. With many, members are dropped first, and then rounds.
_MOST_TREES, _ENOUGH_ROUNDS, _USUAL_RATE = 60_000, 60, 0.1
_COST_OF_STORED, _COST_OF_COLUMN = 4, 100  # In cells of a dense table.
# Rows × columns × outputs up to which six members, four, and two take only some seconds.
_MODEST, _LARGE, _HUGE = 2_500_000, 10_000_000, 30_000_000
# Rows, and for many classes rows × classes, past which ten members gain too little for their time.
_MOST_ROWS, _MOST_SCORES = 10_000, 25_000


@dataclass(frozen=True)
class AutomaticParameters:
    """What the user left to be chosen."""

    is_ensemble: bool = False
    names: frozenset[str] = frozenset()  # Of `BoostSettings`.
    linear: bool | str = False  # As `linear_start`.
    pairs: bool | str = False  # Whether members may read pairs; "auto" where that is quick.
    patience: float = 1.0  # Members wait this many times as long as a plain booster.


PLAIN = AutomaticParameters()


@dataclass(frozen=True, eq=False)
class Member:
    settings: BoostSettings  # Its `l2_regularization` is in rows where `scales_l2`, else in weight.
    linear: float = 0.0  # The share of a linear fit that it starts from.
    is_linear_automatic: bool = False  # If so, held-out rows may prefer a constant to it.
    scales_l2: bool = False
    ignores_small_gains: bool = False
    is_curved: bool = False  # Whether its linear fit may curve.
    pairs: Pairs = "none"


@dataclass(frozen=True, eq=False)
class Plan:
    families: tuple[tuple[Member, ...], ...]  # As many members as each may get, its pilot first.
    usual: tuple[int, ...] = (1,)  # How many each gets if the pilots show nothing.
    n_folds: int = 5
    finds_irrelevant: bool = False  # Whether columns of noise are looked for, and left out.

    @property
    def size(self) -> int:
        return sum(self.usual)

    @property
    def members(self) -> list[Member]:
        return [member for family in self.families for member in family]

    @property
    def smallest_leaf(self) -> int:
        return min(member.settings.min_samples_leaf for member in self.members)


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
    families = _families(n_rows, n_outputs, work)
    if settings.is_additive and n_rows >= _TINY_ROWS:
        families = _for_additive(families)
    size, slowness = _size(families), max(1, _USUAL_RATE / settings.learning_rate)
    rounds = int(slowness * _MOST_TREES) // (size * n_outputs)
    settings, numbers = replace(settings, rounds=min(settings.rounds, rounds)), count()

    def members(family: Family) -> Iterator[Member]:
        for recipe in islice(cycle(family.recipes), 1 if size <= len(families) else size):
            # A table may be large by its width or its classes alone.
            own = replace(recipe, leaf_rows=min(recipe.leaf_rows, max(4, n_rows // 2000)))
            if automatic.pairs is True and own.pairs == "none" and size <= len(families):
                own = replace(own, pairs="useful")
            yield _member(own, next(numbers), n_outputs, settings, automatic)

    return Plan(
        tuple(tuple(members(family)) for family in families),
        tuple(family.usual for family in families),
        n_folds=_FOLDS // 2 if n_rows < _TINY_ROWS else _FOLDS,
        finds_irrelevant=n_rows >= _TINY_ROWS and work <= _LARGE,
    )


def _families(n_rows: int, n_outputs: int, work: int) -> tuple[Family, ...]:
    """The first that suit the table, and leave each member rounds enough."""
    has_many, most = n_outputs > 1, max(1, _MOST_TREES // (_ENOUGH_ROUNDS * n_outputs))
    for families, suits in (
        (FOR_TINY_TABLES, n_rows < _TINY_ROWS),
        (FOR_MODEST_TABLES, work <= _MODEST and not has_many and n_rows <= _MOST_ROWS),
        (FOR_MANY_ROWS, work <= _MODEST and not has_many),
        (FOR_MANY_CLASSES, work <= _MODEST and n_rows * n_outputs <= _MOST_SCORES),
        (FOR_MANY_ROWS_AND_CLASSES, work <= _LARGE and has_many and n_rows <= _MOST_SCORES),
        (FOR_LARGE_TABLES, work <= _LARGE),
    ):
        if suits and _size(families) <= most:
            return families
    return FOR_HUGE_TABLES[1 if work > _HUGE else 0 :][:most]


def _for_additive(families: tuple[Family, ...]) -> tuple[Family, ...]:
    """No more members than the table would get otherwise."""
    for divisor in (1, 2):
        own = tuple(Family(usual // divisor, recipes) for usual, recipes in FOR_ADDITIVE_MODELS)
        if _size(own) <= _size(families):
            return own
    return families


def _size(families: tuple[Family, ...]) -> int:
    return sum(family.usual for family in families)


def unjudged_plan(settings: BoostSettings, automatic: AutomaticParameters) -> Plan:
    """For a table from which no rows can be held out."""
    return _lone(replace(settings, rounds=_UNJUDGED_ROUNDS), automatic)


def patience_at(rate: float) -> int:
    return math.ceil(min(max(10, 3 / rate), 1000))


def _lone(settings: BoostSettings, automatic: AutomaticParameters) -> Plan:
    is_linear = automatic.linear in (True, "clipped")
    pairs: Pairs = "useful" if automatic.pairs is True else "none"
    return Plan(((Member(settings, float(is_linear), pairs=pairs),),))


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
        "patience": int(automatic.patience * max(recipe.patience or 0, patience_at(rate))),
    }
    own = replace(
        settings,
        random_cuts=recipe.random_cuts,
        max_bins=min(settings.max_bins, recipe.bins),
        seed=settings.seed + (number << 32),
        **{name: value for name, value in chosen.items() if name in automatic.names},
    )
    is_automatic, scales_l2 = automatic.linear == "auto", "l2_regularization" in automatic.names
    linear = recipe.linear if is_automatic else float(bool(automatic.linear))
    # Lines that go on beyond the training range must not hand their slope to parabolas that stop.
    is_curved = recipe.curved and bool(linear and automatic.pairs) and automatic.linear is not True
    return Member(
        own, linear, is_automatic, scales_l2, ignores_small_gains=True, is_curved=is_curved,
        pairs=recipe.pairs if automatic.pairs else "none",
    )  # fmt: skip
