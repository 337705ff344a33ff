"""What the choice of features is told, and what it gives back."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from kigi.arrays import Array
from kigi.features import Feature

Family: TypeAlias = Literal["calendar", "words", "labels", "pairs"]
FAMILIES: tuple[Family, ...] = get_args(Family)


@dataclass(frozen=True)
class FeatureSettings:
    families: Collection[Family]
    for_boosting: bool = False  # Otherwise only features that read as plain words.
    categories: Collection[int] = ()  # Columns that the user says are categories, and not text.
    monotone: Collection[int] = ()  # Columns whose direction any feature of theirs could break.
    cv: Any = None  # The learner's, so that what it holds out is held out here too.
    seed: int = 0


class Derived(NamedTuple):
    feature: Feature
    # For one that is learned from the target: each training row's value, as learned without it.
    out_of_fold: Array | None = None
