"""What one booster is told."""

from dataclasses import dataclass

from kigi.arrays import Array
from kigi.learn.boosting.interactions import Interactions
from kigi.model.model import Model

MAX_LEAVES = 131_072  # Room for all of them is set aside before a tree grows.


@dataclass(frozen=True, eq=False)
class BoostSettings:
    rounds: int = 100
    patience: int | None = None  # Stop after this many rounds without a better held-out loss.
    earlier: Model | None = None  # A model that is continued,
    earlier_rounds: int = 0  # and its rounds, from which random draws go on.
    target_rounds: tuple[int, ...] = ()  # If given, each of several targets stops after its own.
    max_bins: int = 255
    learning_rate: float = 0.1
    max_leaf_nodes: int = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    column_share: float = 1.0  # Of the columns that vary, drawn afresh at each node.
    random_cuts: bool = False  # Try one threshold a column, drawn at random, instead of all.
    subsample: float = 1.0
    samples_by_gradient: bool = False  # Of use only if `subsample` is below 1.
    l1_regularization: float = 0.0
    min_split_gain: float = 0.0
    l2_regularization: float = 0.0
    l2_per_dispersion: float = 0.0  # Adds this × each tree's squared gradients ÷ its hessians.
    monotone: Array | None = None  # For each column: 1, -1 or 0.
    interactions: Interactions | None = None
    seed: int = 0

    @property
    def is_additive(self) -> bool:
        return self.interactions is not None and self.interactions.is_additive
