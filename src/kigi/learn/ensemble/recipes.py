"""The members of the default ensemble, by the size of the table. The first two are the pilots."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Recipe:
    fold: int
    leaves: int
    leaf_rows: int
    columns: float  # The share that each node tries.
    l2: float
    linear: float = 0.0  # The share of a linear fit that it starts from.
    random_cuts: bool = False
    rate: float = 0.1


FOR_TINY_TABLES = (
    Recipe(fold=0, leaves=4, leaf_rows=1, columns=0.7, l2=0),
    *(Recipe(fold=fold, leaves=4, leaf_rows=1, columns=0.7, l2=0, linear=1.0) for fold in range(5)),
)
FOR_MODEST_TABLES = (
    Recipe(fold=0, leaves=24, leaf_rows=4, columns=0.4, l2=3),
    Recipe(fold=0, leaves=16, leaf_rows=2, columns=0.4, l2=3, linear=1.0, random_cuts=True),
    Recipe(fold=1, leaves=64, leaf_rows=1, columns=0.4, l2=3, random_cuts=True),
    Recipe(fold=2, leaves=12, leaf_rows=2, columns=0.8, l2=1, linear=0.5, random_cuts=True),
    Recipe(fold=3, leaves=16, leaf_rows=4, columns=0.2, l2=10, linear=0.7),
    Recipe(fold=4, leaves=32, leaf_rows=1, columns=0.3, l2=20, linear=0.4, rate=0.15),
    Recipe(fold=5, leaves=8, leaf_rows=2, columns=0.3, l2=1, linear=0.5, random_cuts=True),
    Recipe(fold=6, leaves=5, leaf_rows=4, columns=0.4, l2=3, linear=1.0, rate=0.15),
    Recipe(fold=7, leaves=24, leaf_rows=2, columns=0.6, l2=3, random_cuts=True),
)
FOR_LARGE_TABLES = (
    Recipe(fold=0, leaves=63, leaf_rows=20, columns=0.6, l2=5),
    Recipe(fold=0, leaves=63, leaf_rows=20, columns=0.6, l2=5, linear=1.0),
    Recipe(fold=1, leaves=31, leaf_rows=10, columns=0.4, l2=5, linear=0.5),
    Recipe(fold=2, leaves=95, leaf_rows=10, columns=0.7, l2=5, random_cuts=True),
)
