"""The tree as it grows: its nodes, and the leaves that wait to be split."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.bins import BinMapper
from kigi.kernels.histogram.layout import BINS, MISSING_BIN, NONE, new_record, record_type
from kigi.kernels.runtime.hashing import mix
from kigi.kernels.runtime.jit import inlined, int64, subkernel
from kigi.kernels.runtime.lanes import where

RULES = record_type(
    "max_leaves max_depth min_rows random_cuts constrained seed",
    "l1 l2 l2_per_dispersion min_gain min_hessian max_step rate subsample column_share"
    " mean_gradient",  # The size of this round's, if rows are drawn by gradient, and otherwise 0.
)
# The keys seed this tree's random draws and its round's. `parent` is being split, and its child
# `counted` is the one whose rows are summed. The real numbers are in this tree's whole units.
_STATUS = record_type(
    "key round_key n_nodes n_waiting parent counted", "l1 l2 min_gain min_hessian dispersion"
)
# `slot` is where its histogram is. `value`, its bounds and `merit` are in whole units until the
# tree is grown.
_NODE = record_type("gradient mass rows weight depth slot left tag", "value low high merit")
# Numbers in bins up to `cut` go left; it is 0 for categories. The sums are the left child's.
SPLIT = record_type("feature cut has_missing missing_left gradient mass", "gain")


class GrowingTree(NamedTuple):
    rules: Any
    units: Any  # Those of the packing.
    status: Any
    signs: Array  # For each feature: 1 or -1 if it is monotone, else 0.
    nodes: Any
    splits: Any  # Each node's best.
    goes_left: Array  # Nodes × bins.
    waiting: Array  # Leaves that can be split, the best last.


def new_tree(rules: Any, units: Any, mapper: BinMapper, monotone: Array | None) -> GrowingTree:
    n_nodes, signs = 2 * rules["max_leaves"] - 1, np.zeros(len(mapper.is_category))
    if monotone is not None:
        signs[: len(mapper)], rules["constrained"] = monotone[mapper.column_of], monotone.any()
    nodes, splits = np.zeros(n_nodes, _NODE), np.zeros(n_nodes, SPLIT)
    goes_left, waiting = np.zeros((n_nodes, BINS), np.uint8), np.zeros(n_nodes, np.int64)
    return GrowingTree(rules, units, new_record(_STATUS), signs, nodes, splits, goes_left, waiting)


@inlined
def draw_keys(tree: GrowingTree, number: int, output: int) -> None:
    tree.status.key = mix(mix(tree.rules.seed, number), 1)
    tree.status.round_key = mix(mix(tree.rules.seed, number - output), 0)


@inlined
def soft_threshold(gradient: Any, l1: float) -> Any:
    """The L1 penalty moves a gradient toward 0, and no further."""
    return gradient - where(gradient > l1, l1, where(gradient < 0.0 - l1, 0.0 - l1, gradient))


@subkernel
def _add_node(tree: GrowingTree, parent: int, gradient: int, mass: int) -> None:
    status, shift, above = tree.status, tree.units.count_shift, tree.nodes[parent]
    node = tree.nodes[status.n_nodes]
    status.n_nodes += 1
    node.gradient, node.mass, node.rows = gradient, mass, mass >> shift
    node.slot, node.left, node.tag = NONE, NONE, 0
    if parent == NONE:
        node.depth, node.low, node.high = 0, -np.inf, np.inf
    else:
        node.depth, node.low, node.high = above.depth + 1, above.low, above.high
    hessian = max(mass & ((1 << shift) - 1), status.min_hessian) + status.l2
    pull = soft_threshold(np.float64(gradient), status.l1)
    node.value = min(max(-pull / hessian, node.low), node.high)
    node.merit = -node.value * (2.0 * pull + hessian * node.value)


@inlined
def plant_root(tree: GrowingTree, gradient: int, mass: int, weight: int) -> None:
    status, scale = tree.status, tree.units.hessian_scale
    status.l2, status.min_hessian = tree.rules.l2 * scale, max(1.0, tree.rules.min_hessian * scale)
    status.l1 = tree.rules.l1 * tree.units.gradient_scale
    per_gain = tree.units.gradient_scale / scale
    status.min_gain = tree.rules.min_gain * tree.units.gradient_scale * per_gain
    if tree.rules.l2_per_dispersion:
        unit = scale / tree.units.gradient_scale
        status.l2 += tree.rules.l2_per_dispersion * status.dispersion * unit * unit
    status.n_nodes = status.n_waiting = 0
    _add_node(tree, int64(NONE), gradient, mass)
    tree.nodes[0].weight = weight if tree.units.is_weighted else tree.nodes[0].rows


@inlined
def divide_range(tree: GrowingTree, parent: int) -> None:
    """Under a monotone split, neither side may later cross the middle of the two values."""
    sign, left = tree.signs[tree.splits[parent].feature], tree.nodes[parent].left
    if sign:
        lower, upper = tree.nodes[left + (sign < 0)], tree.nodes[left + (sign > 0)]
        middle = lower.high = upper.low = (lower.value + upper.value) / 2
        lower.value, upper.value = min(lower.value, middle), max(upper.value, middle)


@inlined
def add_children(tree: GrowingTree, parent: int) -> None:
    own, split = tree.nodes[parent], tree.splits[parent]
    own.left = left = tree.status.n_nodes
    _add_node(tree, parent, split.gradient, split.mass)
    _add_node(tree, parent, own.gradient - split.gradient, own.mass - split.mass)
    divide_range(tree, parent)
    tree.status.parent = parent
    tree.status.counted = left + (tree.nodes[left + 1].rows < tree.nodes[left].rows)


@inlined
def sibling_of(node: int) -> int:
    """Left children are odd."""
    return node + 2 * (node & 1) - 1


@inlined
def weigh_children(tree: GrowingTree, counted_weight: int) -> None:
    """Where no training row was missing, later missing values follow the heavier child."""
    nodes, parent, counted = tree.nodes, tree.status.parent, tree.status.counted
    split, left = tree.splits[parent], nodes[parent].left
    nodes[counted].weight = counted_weight if tree.units.is_weighted else nodes[counted].rows
    nodes[sibling_of(counted)].weight = nodes[parent].weight - nodes[counted].weight
    if not split.has_missing:
        is_heavier = nodes[left].weight >= nodes[left + 1].weight
        split.missing_left = tree.goes_left[parent, MISSING_BIN] = is_heavier


@inlined
def can_split(tree: GrowingTree, node: int) -> bool:
    own, rules = tree.nodes[node], tree.rules
    has_room = (tree.status.n_nodes < len(tree.nodes)) & (own.depth < rules.max_depth)
    return (node != NONE) & has_room & (own.rows >= 2 * rules.min_rows)


@inlined
def push_leaf(tree: GrowingTree, node: int, gain: float) -> None:
    """Let a leaf wait its turn. Of equal gains, the earlier goes first."""
    waiting, place = tree.waiting, tree.status.n_waiting
    while place and tree.splits[waiting[place - 1]].gain >= gain:
        waiting[place] = waiting[place - 1]
        place -= 1
    waiting[place] = node
    tree.status.n_waiting += 1


@inlined
def pop_best_leaf(tree: GrowingTree) -> int:
    """`NONE` if the tree is full or no split gains."""
    if not tree.status.n_waiting or tree.status.n_nodes == len(tree.nodes):
        return NONE
    tree.status.n_waiting -= 1
    return tree.waiting[tree.status.n_waiting]


@inlined
def finish_nodes(tree: GrowingTree) -> None:
    """Turn values and merits from whole units into real ones."""
    units, limit = tree.units, tree.rules.max_step
    unit = units.hessian_scale / units.gradient_scale
    for node in range(tree.status.n_nodes):
        own = tree.nodes[node]
        own.value = min(max(own.value * unit, -limit), limit) + 0.0
        own.merit = own.merit * unit / units.gradient_scale


class ColumnSets(NamedTuple):
    """An interaction constraint: all the columns on a path must lie in one set.

    One list follows another: each column's sets, and then each set's columns.
    """

    n_columns: int  # 0 without a constraint.
    starts: Array
    items: Array  # A set is numbered as its list is.
    hits: Array  # For each set, the splits above a node that lie in it.
    parents: Array  # For each node.


def new_column_sets(members: Any, n_nodes: int) -> ColumnSets:
    """`members` is a sparse matrix of sets × columns, or None."""
    if members is None:
        return ColumnSets(0, *np.empty((4, 0), np.int64))
    by_column, by_set = members.tocsc(), members.tocsr()
    starts = np.append(by_column.indptr, by_column.nnz + by_set.indptr[1:]).astype(np.int64)
    items = np.append(members.shape[1] + by_column.indices, by_set.indices).astype(np.int64)
    hits, parents = np.zeros(len(starts), np.int64), np.zeros(n_nodes, np.int64)
    return ColumnSets(int(members.shape[1]), starts, items, hits, parents)


@inlined
def open_columns(
    sets: ColumnSets, tree: GrowingTree, column_of: Array, node: int, is_open: Array
) -> None:
    """Mark the columns of each set that holds every split above a newly made node."""
    starts, items, hits, parents = sets.starts, sets.items, sets.hits, sets.parents
    depth = tree.nodes[node].depth * (sets.n_columns > 0)
    for column in range(len(is_open)):
        is_open[column] = depth == 0
    if depth:
        parents[node] = tree.status.parent
    above = node
    for step in range(2 * depth):  # The second walk up the path clears the counts.
        above = parents[above if above else node]
        column = column_of[tree.splits[above].feature]
        for i in range(starts[column], starts[column + 1]):
            own = items[i]
            hits[own] = hits[own] + 1 if step < depth else int64(0)
            if hits[own] == depth:
                for j in range(starts[own], starts[own + 1]):
                    is_open[items[j]] = True
