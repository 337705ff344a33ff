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


class Family(NamedTuple):
    """Its members take the recipes in turn. The first is its pilot model."""

    usual: int  # Members, until held-out rows speak for more or for fewer.
    usual_for_many_classes: int
    recipes: tuple[Recipe, ...]


_smooth = partial(Recipe, curved=True, random_cuts=True, bins=48)

FOR_TINY_TABLES = (
    Family(1, 1, (Recipe(leaves=4, leaf_rows=1, columns=0.7, l2=0),)),
    Family(5, 5, (Recipe(leaves=4, leaf_rows=1, columns=0.7, l2=0, linear=1.0),)),
)
FOR_MODEST_TABLES = (
    Family(2, 1, (  # Steps that thresholds must hit.
        Recipe(leaves=24, leaf_rows=4, columns=0.4, l2=3),
        Recipe(leaves=32, leaf_rows=1, columns=0.3, l2=20, linear=0.4, rate=0.15),
        Recipe(leaves=24, leaf_rows=2, columns=0.6, l2=3, random_cuts=True),
    )),
    Family(2, 0, (  # Columns that act nearly alone.
        Recipe(leaves=5, leaf_rows=4, columns=0.4, l2=3, linear=1.0, rate=0.15),
        Recipe(leaves=8, leaf_rows=2, columns=0.3, l2=1, linear=0.5, random_cuts=True),
        Recipe(leaves=16, leaf_rows=2, columns=0.4, l2=3, linear=1.0, random_cuts=True),
    )),
    Family(3, 3, (  # Sums, products and ratios.
        _smooth(leaves=12, leaf_rows=2, columns=0.5, l2=1, linear=0.5, pairs="useful"),
        Recipe(leaves=16, leaf_rows=4, columns=0.3, l2=10, linear=0.4, curved=True, pairs="useful"),
    )),
    Family(3, 6, (  # Rows that are like their neighbours.
        _smooth(leaves=24, leaf_rows=1, columns=0.3, l2=3, linear=0.35, pairs="correlated"),
        _smooth(leaves=32, leaf_rows=1, columns=0.3, l2=3, pairs="correlated"),
        _smooth(leaves=32, leaf_rows=1, columns=0.2, l2=1, linear=0.2, pairs="correlated"),
        _smooth(leaves=24, leaf_rows=2, columns=0.6, l2=3),
    )),
)  # fmt: skip
FOR_LARGE_TABLES = (
    Family(2, 1, (
        Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5),
        Recipe(leaves=95, leaf_rows=10, columns=0.7, l2=5, random_cuts=True),
        Recipe(leaves=31, leaf_rows=10, columns=0.4, l2=5, linear=0.5),
    )),
    Family(2, 3, (
        Recipe(leaves=48, leaf_rows=20, columns=0.5, l2=5, linear=0.5, curved=True, pairs="useful"),
        Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5, linear=1.0, pairs="useful"),
        _smooth(leaves=32, leaf_rows=4, columns=0.3, l2=3, linear=0.3, pairs="correlated"),
    )),
)  # fmt: skip
FOR_HUGE_TABLES = (
    Family(1, 1, (Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5),)),
    Family(1, 1, (Recipe(leaves=63, leaf_rows=20, columns=0.6, l2=5, linear=1.0),)),
)
