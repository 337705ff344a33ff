"""The tree as it grows: its nodes, the leaves waiting to be split, and their histograms' slots."""

import numpy as np

from kigi.kernels.boost_scan import spell_out
from kigi.kernels.boost_state import BLANK_BIN, LOGISTIC, NONE, SOFTMAX, WEIGHT, Workspace
from kigi.kernels.hashing import mix, uniform
from kigi.kernels.jit import inlined, int64, subkernel

_TIE = 1e-7  # Gains this close differ only by rounding.
# Under log loss, rows that are all classed rightly take nearly one step. A split that gains less
# than this share of their score would give two leaves within 0.2% of each other.
_SAME_STEP = 1e-6


@subkernel
def add_node(ws: Workspace, gradient: int, mass: int, depth: int, low: float, high: float) -> None:
    node, shift = ws.nodes[ws.step.n_nodes], ws.rules.count_shift
    ws.step.n_nodes += 1
    node.gradient, node.mass, node.rows, node.depth = gradient, mass, mass >> shift, depth
    node.slot, node.left, node.tag, node.low, node.high = NONE, NONE, 0, low, high
    hessian = max(mass & ((1 << shift) - 1), ws.step.min_hessian) + ws.step.l2
    node.value = min(max(-gradient / hessian, low), high)
    node.score = -node.value * (2.0 * gradient + hessian * node.value)


@inlined
def divide_range(ws: Workspace, parent: int) -> None:
    """Under a monotone split, neither side may later cross the middle of the two values."""
    sign, left = ws.signs[ws.splits[parent].lane], ws.nodes[parent].left
    if sign:
        lower, upper = ws.nodes[left + (sign < 0)], ws.nodes[left + (sign > 0)]
        middle = lower.high = upper.low = (lower.value + upper.value) / 2
        lower.value, upper.value = min(lower.value, middle), max(upper.value, middle)


@inlined
def add_children(ws: Workspace, parent: int) -> None:
    own, split = ws.nodes[parent], ws.splits[parent]
    own.left, depth = ws.step.n_nodes, own.depth + 1
    add_node(ws, split.gradient, split.mass, depth, own.low, own.high)
    add_node(ws, own.gradient - split.gradient, own.mass - split.mass, depth, own.low, own.high)
    divide_range(ws, parent)


@inlined
def weigh_children(ws: Workspace, parent: int) -> None:
    """Where no training row was blank, later blanks follow the heavier child."""
    own, split = ws.nodes[parent], ws.splits[parent]
    weighed, left, right = ws.nodes[ws.step.weighed], ws.nodes[own.left], ws.nodes[own.left + 1]
    weighed.weight = ws.tally[WEIGHT] if ws.rules.is_weighted else weighed.rows
    ws.nodes[2 * own.left + 1 - ws.step.weighed].weight = own.weight - weighed.weight
    if not split.has_blanks:
        split.blanks_left = ws.goes_left[parent, BLANK_BIN] = left.weight >= right.weight


@inlined
def can_split(ws: Workspace, node: int) -> bool:
    own, rules = ws.nodes[node], ws.rules
    has_room = (ws.step.n_nodes < 2 * rules.max_leaves - 1) & (own.depth < rules.max_depth)
    return has_room & (own.rows >= 2 * rules.min_rows)


@inlined
def take_slot(ws: Workspace, node: int) -> None:
    ws.step.n_free -= 1
    ws.nodes[node].slot = ws.free_slots[ws.step.n_free]


@inlined
def release_slot(ws: Workspace, node: int) -> None:
    if ws.nodes[node].slot != NONE:
        ws.free_slots[ws.step.n_free], ws.nodes[node].slot = ws.nodes[node].slot, NONE
        ws.step.n_free += 1


@subkernel
def draw_columns(ws: Workspace, child: int, node: int) -> None:
    """Open `columns_a_node` columns to a node. `allowed` is 1 for numbers and -1 for labels."""
    drawable, drawn, wanted = ws.drawable, ws.drawn, ws.rules.columns_a_node
    key = mix(ws.step.key, -2 - 2 * node)
    for i in range(len(drawable)):
        is_drawn = uniform(key, i) * (len(drawable) - i) < wanted
        drawn[drawable[i]] = is_drawn
        wanted -= is_drawn
    allowed, column_of = ws.allowed[child], ws.column_of
    for lane in range(len(column_of)):
        allowed[lane] = drawn[column_of[lane]]
    for i in range(len(ws.category_lanes)):
        allowed[ws.category_lanes[i]] *= -1


@inlined
def _least_gain(ws: Workspace, node: int) -> float:
    """What rounding the derivatives to whole units can gain by itself, or next to nothing."""
    own, rules = ws.nodes[node], ws.rules
    noise = 1.0 + (own.value * own.value if rules.hessian_bits else 0.0)
    hessian = max(own.mass & ((1 << rules.count_shift) - 1), 1)
    share = _SAME_STEP if rules.loss in (LOGISTIC, SOFTMAX) else 1e-13
    return 4.0 * noise * own.rows / hessian + share * abs(own.score)


@subkernel
def choose_split(ws: Workspace, child: int, node: int) -> None:
    """Take the best of a scanned node's lanes, the first column's in a tie, and join the queue."""
    scores, column_of, top = ws.scores[child], ws.column_of, -np.inf
    for lane in range(np.uint64(len(column_of))):
        if scores[lane] > top:
            top = scores[lane]
    for lane in range(len(column_of) if len(ws.logged_splits) else 0):
        if scores[lane] > -np.inf:
            logged, left = ws.logged_splits[node, lane], ws.logged_left[node, lane]
            spell_out(ws, child, node, lane, logged, left)
    gain = top - ws.nodes[node].score
    if not gain > _least_gain(ws, node):
        release_slot(ws, node)
        return
    best, enough = int64(NONE), top - _TIE * gain
    for lane in range(len(column_of)):
        if scores[np.uint64(lane)] >= enough and (best < 0 or column_of[lane] < column_of[best]):
            best = lane
    spell_out(ws, child, node, best, ws.splits[node], ws.goes_left[node])
    waiting, place = ws.waiting, ws.step.n_waiting
    while place and ws.splits[waiting[place - 1]].gain >= gain:
        waiting[place] = waiting[place - 1]
        place -= 1
    waiting[place] = node
    ws.step.n_waiting += 1
    # Out of memory for histograms, or not worth one: its children will both be counted.
    if not ws.step.n_free or ws.nodes[node].rows <= ws.rules.ranked_rows:
        release_slot(ws, node)


@inlined
def finish_nodes(ws: Workspace) -> None:
    """Turn values and scores from whole units into real ones."""
    step, limit = ws.step, ws.rules.largest_step
    unit = step.hessian_scale / step.gradient_scale
    for node in range(step.n_nodes):
        own = ws.nodes[node]
        own.value = min(max(own.value * unit, -limit), limit) + 0.0
        own.score = own.score * unit / step.gradient_scale
