"""What a grower writes down for the trace. Learners fill these in; `explain` only renders them."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kigi.arrays import Array
from kigi.model.model import Model

Stop: TypeAlias = Literal[
    "pure",
    "max_depth",
    "max_leaf_nodes",
    "min_samples_split",
    "min_samples_leaf",
    "min_impurity_decrease",
    "min_split_gain",
    "no_split",  # Every column is constant here, or no cut is allowed.
    "no_gain",
]


@dataclass(frozen=True)
class Group:
    """Some training rows: a node, or one child of a candidate."""

    rows: int
    weight: float
    impurity: float
    value: tuple[float, ...]  # As in `Tree.value`: class shares, a mean, a median or a step.


@dataclass(frozen=True)
class Candidate:
    """One way to split a node."""

    feature: int
    children: tuple[Group, ...]
    gain: float  # The node's impurity less its children's, averaged by weight.
    threshold: float | None = None  # For a number; infinity means "is missing".
    labels: tuple[tuple[int, ...], ...] = ()  # For categories: the codes that each child got.
    blanks: int | None = None  # The child that got the node's blanks, if any went one way.
    score: float | None = None  # What it competed with, where that is not the plain gain.
    held_out_gain: float | None = None  # For many labels. It then stands in for the gain.
    # The rest is C4.5's. Its children hold only the rows whose value is known, its gain is
    # their share times the plain gain less log2(cuts) ÷ weight, and its score is the gain ratio.
    split_information: float | None = None
    cuts: int = 1  # How many thresholds the column offered.
    ruled_out: (
        Literal["other_cut", "small_branches", "no_gain", "below_mean", "by_chance"] | None
    ) = None


@dataclass
class NodeRecord:
    """One node that a person sees: a many-way split is one record."""

    group: Group
    depth: int
    parent: int | None = None  # A position in the list of records.
    branch: int = 0  # Which of the parent's children this is.
    # Best first. Where the node was split, the first is the split that the grower made.
    candidates: list[Candidate] = field(default_factory=list)
    # Gain against threshold for each numeric column, thinned to a few dozen points.
    curves: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    stop: Stop | None = None  # Why growing stopped here; None if it went on.
    mean_gain: float | None = None  # C4.5: the gain that a candidate must reach to compete.
    node: int | None = None  # Its number in the final tree; None if pruning removed it.


@dataclass(frozen=True)
class Cut:
    """A subtree that pruning replaced by a leaf."""

    record: int
    leaves: int  # How many it had.
    # Cost-complexity: impurity saved for each extra leaf, and the price of a leaf (alpha).
    # C4.5: estimated errors as a leaf, and as the subtree.
    figure: float
    limit: float
    reason: Literal["cost_complexity", "no_fewer_errors", "estimated_errors", "raised"]


@dataclass
class TreeRecord:
    """Nodes in growing order. On a large table, subtrees that pruning removed are left out."""

    nodes: list[NodeRecord] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    every_threshold: bool = True  # False: each column's best candidate alone.
    grown_leaves: int = 0
    # "cv", "too_small" to cross-validate, "fixed" alpha or "none"; for C4.5, by estimated
    # "errors", or only "collapsed".
    pruning: Literal["cv", "too_small", "fixed", "none", "errors", "collapsed"] = "none"
    alpha: float = 0.0
    shrinkage: float = 0.0
    target_scales: tuple[float, ...] = ()  # What the errors of several targets were divided by.


@dataclass
class RoundRecord:
    """One round of boosting."""

    trees: list[int]  # Positions in `Model.trees`: one for each output.
    residuals: Array  # Negative gradients before the round, first rows × outputs.
    loss: float  # On the training rows, after the round.
    held_out_loss: float | None = None
    mixture: Array | None = None  # With vector leaves, each output's part in what the tree grew on.
    member: int = 0  # Which booster of an averaged ensemble.
    growth: list[TreeRecord] = field(default_factory=list)  # Kept for the first rounds only.


@dataclass(frozen=True)
class MemberRecord:
    """One booster of those that a model averages."""

    rounds: int
    learning_rate: float
    max_leaves: int
    column_share: float
    random_cuts: bool
    linear_share: float  # Of a linear fit, in its starting score.


@dataclass
class Recorder:
    """Handed to a learner, which fills it in as it works."""

    trees: list[TreeRecord] = field(default_factory=list)  # A single tree, or a forest's first.
    rounds: list[RoundRecord] = field(default_factory=list)
    members: list[MemberRecord] = field(default_factory=list)
    loss_name: str = ""
    l1: float = 0.0  # The L1 penalty, in the units of the residuals.
    starting_loss: float | None = None
    # If the rounds learned the target's logarithm: what was then added to the starting score.
    log_shift: float | None = None
    # If the model was compressed: as the rounds left it, and as it is.
    grown: Model | None = None
    compressed: Model | None = None
    before_merging: Model | None = None  # An additive model, while its trees were still its rounds.
    # A report wants only this many leading columns, and only at the largest nodes.
    most_rivals: int | None = None
