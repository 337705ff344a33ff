"""The members of the default ensemble, in families, by the size of the table."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

# The pairs of columns that trees may split on: see `learn/features/pairs.py`.
Pairs: TypeAlias = Literal["none", "useful", "correlated"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    leaves: int
    leaf_rows: int
    columns: float  # The share that each node tries.
    l2: float
    linear: float = 0.0  # The share of a linear fit that it starts from.
    curved: bool = False  # Whether that fit may curve.
    pairs: Pairs = "none"
    random_cuts: bool = False
    rate: float = 0.1
    bins: int = 255
    patience: int | None = None  # If its rate would not give it enough.


class Family(NamedTuple):
    """Its members take the recipes in turn. The first is its pilot model."""

    usual: int  # Members, until held-out rows speak for more or for fewer.
    recipes: tuple[Recipe, ...]


_smooth = partial(Recipe, curved=True, random_cuts=True, bins=48)

_STEPS = (  # For steps that thresholds must hit.
    Recipe(leaves=24, leaf_rows=4, columns=0.4, l2=3),
    Recipe(leaves=32, leaf_rows=1, columns=0.3, l2=20, linear=0.4, rate=0.15),
    Recipe(leaves=24, leaf_rows=2, columns=0.6, l2=3, random_cuts=True),
)
_LINES = (  # For columns that act nearly alone.
    Recipe(leaves=5, leaf_rows=4, columns=0.4, l2=3, linear=1.0, rate=0.15),
    Recipe(leaves=8, leaf_rows=2, columns=0.3, l2=1, linear=0.5, random_cuts=True),
    Recipe(leaves=16, leaf_rows=2, columns=0.4, l2=3, linear=1.0, random_cuts=True),
)
_PAIRS = (  # For sums, products and ratios.
    _smooth(leaves=12, leaf_rows=2, columns=0.5, l2=1, linear=0.5, pairs="useful"),
    Recipe(leaves=16, leaf_rows=4, columns=0.3, l2=10, linear=0.4, curved=True, pairs="useful"),
)
_NEIGHBOURS = (  # For rows that are like those near them.
    _smooth(leaves=24, leaf_rows=1, columns=0.3, l2=3, linear=0.35, pairs="correlated"),
    _smooth(leaves=32, leaf_rows=1, columns=0.3, l2=3, pairs="correlated"),
    _smooth(leaves=24, leaf_rows=2, columns=0.6, l2=3),
    _smooth(leaves=32, leaf_rows=1, columns=0.2, l2=1, linear=0.2, pairs="correlated"),
)

FOR_TINY_TABLES = (
    Family(1, (Recipe(leaves=4, leaf_rows=1, columns=0.7, l2=0),)),
    Family(5, (Recipe(leaves=4, leaf_rows=1, columns=0.7, l2=0, linear=1.0),)),
)
FOR_MODEST_TABLES = Family(2, _STEPS), Family(2, _LINES), Family(3, _PAIRS), Family(3, _NEIGHBOURS)
FOR_MANY_ROWS = Family(1, _STEPS), Family(1, _LINES), Family(2, _PAIRS), Family(2, _NEIGHBOURS)
FOR_MANY_CLASSES = Family(1, _STEPS), Family(3, _PAIRS), Family(6, _NEIGHBOURS)
FOR_MANY_ROWS_AND_CLASSES = Family(1, _STEPS), Family(1, _PAIRS), Family(3, _NEIGHBOURS)
FOR_LARGE_TABLES = (
    Family(2, (
        Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5),
        Recipe(leaves=95, leaf_rows=10, columns=0.7, l2=5, random_cuts=True),
        Recipe(leaves=31, leaf_rows=10, columns=0.4, l2=5, linear=0.5),
    )),
    Family(2, (
        Recipe(leaves=48, leaf_rows=20, columns=0.5, l2=5, linear=0.5, curved=True, pairs="useful"),
        Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5, linear=1.0, pairs="useful"),
    )),
)  # fmt: skip
FOR_HUGE_TABLES = (
    Family(1, (Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5),)),
    Family(1, (Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5, linear=1.0),)),
)

# A tree that reads one column or two corrects little, so these take long steps and wait long.
_additive = partial(Recipe, leaf_rows=1, columns=0.3, l2=3, linear=0.5, patience=50)
FOR_ADDITIVE_MODELS = (
    Family(4, (_additive(leaves=12, l2=1, random_cuts=True, rate=0.25),)),
    Family(2, (_additive(leaves=16, columns=0.4, rate=0.2),)),
    Family(4, (_additive(leaves=3, leaf_rows=4, linear=1.0, random_cuts=True, rate=0.15),)),
)
