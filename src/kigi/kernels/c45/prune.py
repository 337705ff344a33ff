"""C4.5's pruning, which sends the training rows down the tree again to try each change.

A node's rows are one span of `rows`, ordered as its blanks and then its branches. The blanks slide
along the span, joining each branch in turn with their weights scaled, so nothing is copied.
"""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.c45.grow import OTHERS, C45Growth, with_room
from kigi.kernels.c45.scan import CLOSE, C45Inputs, add_up_classes, weight_of_cells
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import inlined, kernel, subkernel

if TYPE_CHECKING:
    from kigi.table.table import Matrix

REASONS: tuple[Any, ...] = (None, "no_fewer_errors", "estimated_errors", "raised")
KEPT, NO_FEWER_ERRORS, ESTIMATED_ERRORS, RAISED = range(len(REASONS))
CUT = np.dtype([("after", np.float64), ("before", np.float64), ("leaves", int), ("reason", int)])

# One node on the way down. `blanks_at` is where its blanks now are, and `end` ends their branch.
VISIT = np.dtype(
    [
        *[(name, np.int64) for name in ("node", "start", "stop", "n_blanks", "blanks_at", "end")],
        *[(name, np.int64) for name in ("child", "largest", "leaves")],
        *[(name, np.float64) for name in ("known", "share", "as_leaf", "errors")],
    ]
)
_ROWS_PER_CALL = 2_000_000  # So that Ctrl-C is heard.
_WORTH_KEEPING = 0.1  # A subtree must save more estimated errors than this.


class Descent(NamedTuple):
    """The training rows on their way down, and the working memory for that."""

    rows: Array
    branches: Array  # Beside `rows`: 0 for a blank, else the branch's place counting from 1.
    spare: Array  # Two rows.
    places: Array  # By label; all 0 between uses.
    ends: Array
    shares: Array
    visits: Array
    class_of: Array
    copies: Array
    weight: Array  # By row. It changes as blanks are shared out.
    confidence: float
    z: float


@inlined
def _cell(table: "Matrix", row: int, feature: int) -> float:
    return np.float64(table.cells[row * table.row_step + feature * table.column_step])


@inlined
def _training_errors(weight: float, shares: Array) -> float:
    largest = 0.0
    for share in shares:
        largest = max(largest, share)
    return weight * (1 - largest)


@inlined
def _wilson_errors(errors: float, n: float, z: float) -> float:
    if errors + 0.5 >= n:
        return max(n, errors)
    f = (errors + 0.5) / n
    spread = z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + spread) / (1 + z * z / n)


@subkernel
def _estimated_errors(errors: float, n: float, confidence: float, z: float) -> float:
    """The most errors in `n` new rows that are still plausible after seeing `errors`."""
    if n < CLOSE:
        return 0.0
    if errors >= 1:
        return _wilson_errors(errors, n, z)
    with_none = n * (1 - confidence ** (1 / n))
    return with_none + errors * (_wilson_errors(1.0, n, z) - with_none)


@inlined
def _note(cut: Any, reason: int, after: float, before: float, leaves: int) -> None:
    cut.reason, cut.after, cut.before, cut.leaves = reason, after, before, leaves


@kernel
def collapse(growth: C45Growth, cuts: Array) -> None:
    """Turn into a leaf each subtree that makes no fewer training errors than that leaf would."""
    for node in range(len(cuts) - 1, -1, -1):
        here = growth.nodes[node]
        as_leaf = _training_errors(here.weight, growth.values[node])
        child, here.errors, here.leaves = here.child, as_leaf, 1
        if child == LEAF:
            continue
        here.errors, here.leaves = 0.0, 0
        while child != LEAF:
            here.errors += growth.nodes[child].errors
            here.leaves += growth.nodes[child].leaves
            child = growth.nodes[child].sibling
        if here.errors >= as_leaf - max(1e-3, 1e-12 * here.weight):  # Huge sums are coarse.
            _note(cuts[node], NO_FEWER_ERRORS, as_leaf, here.errors, here.leaves)
            here.feature = here.child = LEAF


@inlined
def _find_branches(growth: C45Growth, table: "Matrix", descent: Descent, visit: Any) -> int:
    """Fill in `branches`, and return how many there are.

    A label that is new to the node joins the rare ones, or else gets a branch after the rest.
    """
    here, places = growth.nodes[visit.node], descent.places
    rows, branches = descent.rows[visit.start : visit.stop], descent.branches[visit.start :]
    feature, threshold = np.int64(here.feature), here.threshold
    if not growth.is_category[feature]:
        for k in range(len(rows)):
            value = _cell(table, rows[k], feature)
            branches[k] = (value == value) + (value > threshold)
        return 2
    count, others, child = 0, 0, here.child
    while child != LEAF:
        count, label, child = count + 1, growth.nodes[child].label, growth.nodes[child].sibling
        if label == OTHERS:
            others = count
        else:
            places[label] = count
    for k in range(len(rows)):
        value = _cell(table, rows[k], feature)
        if value == value and not places[int(value)]:
            count += not others
            places[int(value)] = count
        branches[k] = places[int(value)] if value == value else 0
    for row in rows:
        value = _cell(table, row, feature)
        if value == value:
            places[int(value)] = 0
    return count


@inlined
def _order_rows(descent: Descent, visit: Any, n_branches: int) -> None:
    """A counting sort by branch."""
    rows, branches = descent.rows[visit.start : visit.stop], descent.branches[visit.start :]
    ends, spare = descent.ends, descent.spare
    for branch in range(n_branches + 2):
        ends[branch] = 0
    for k in range(len(rows)):
        spare[0, k], spare[1, k] = rows[k], branches[k]
        ends[branches[k] + 1] += 1
    visit.n_blanks = ends[1]
    for branch in range(n_branches + 1):
        ends[branch + 1] += ends[branch]
    for k in range(len(rows)):
        branch = spare[1, k]
        rows[ends[branch]], branches[ends[branch]] = spare[0, k], branch
        ends[branch] += 1


@subkernel
def _arrive(
    growth: C45Growth, table: "Matrix", descent: Descent, visit: Any, is_trial: bool
) -> bool:
    """Weigh a node's rows. Returns whether its branches need a visit too.

    They do not if the rows are those that it was last pruned with: rows only ever join a node.
    A trial changes nothing in the tree, and may arrive at a branch that has no node yet.
    """
    rows, shares = descent.rows[visit.start : visit.stop], descent.shares
    here = growth.nodes[max(visit.node, 0)]
    n_rows, is_leaf = (
        weight_of_cells(descent.copies, rows),
        visit.node == LEAF or here.child == LEAF,
    )
    same_rows = visit.node != LEAF and here.errors >= 0 and here.rows == n_rows
    if same_rows and abs(weight_of_cells(descent.weight, rows) / here.weight - 1) < 1e-12:
        visit.errors, visit.leaves = here.errors, here.leaves
        return False
    if is_leaf or not is_trial:
        weight = add_up_classes(descent.class_of, descent.weight, rows, shares)
        for c in range(len(shares)):
            shares[c] /= weight
        errors = _training_errors(weight, shares)
        visit.as_leaf = _estimated_errors(errors, weight, descent.confidence, descent.z)
        if not is_trial:
            here.rows, here.weight, here.errors, here.leaves = n_rows, weight, visit.as_leaf, 1
            for c in range(len(shares)):
                growth.values[visit.node, c] = shares[c]
    if is_leaf:
        visit.errors, visit.leaves = visit.as_leaf, 1
        return False
    _order_rows(descent, visit, _find_branches(growth, table, descent, visit))
    if visit.n_blanks:
        visit.known = weight_of_cells(descent.weight, rows[visit.n_blanks :])
    visit.blanks_at, visit.end = visit.start, visit.start + visit.n_blanks
    visit.child, visit.largest, visit.errors, visit.leaves = LEAF, LEAF, 0.0, 0
    return True


@inlined
def _take_back_blanks(table: "Matrix", descent: Descent, visit: Any, feature: int) -> None:
    """Move the blanks to the end of the branch that is done, at their former weights."""
    rows, end = descent.rows, visit.end
    for k in range(visit.end - 1, visit.blanks_at - 1 if visit.n_blanks else visit.end, -1):
        row = rows[k]
        if np.isnan(_cell(table, row, feature)):
            descent.weight[row] /= visit.share
            end -= 1
            rows[k], rows[end] = rows[end], row
    visit.blanks_at = end


@subkernel
def _next_branch(
    growth: C45Growth, table: "Matrix", descent: Descent, depth: int, is_trial: bool
) -> bool:
    """Set up the visit below for the node's next branch, if it has one."""
    visit, below, rows = descent.visits[depth], descent.visits[depth + 1], descent.rows
    here, first, weight = growth.nodes[visit.node], visit.end, descent.weight
    is_first = first == visit.start + visit.n_blanks
    if not is_first:
        _take_back_blanks(table, descent, visit, here.feature)
    if first == visit.stop:
        return False
    end = first + 1
    while end < visit.stop and descent.branches[end] == descent.branches[first]:
        end += 1
    if visit.n_blanks:
        visit.share = weight_of_cells(weight, rows[first:end]) / visit.known
        for row in rows[visit.blanks_at : first]:
            weight[row] *= visit.share
    previous = visit.child
    child = here.child if is_first else LEAF if previous == LEAF else growth.nodes[previous].sibling
    if child == LEAF and not is_trial:  # Raising has brought a label that this split had not met.
        child = growth.nodes[previous].sibling = growth.n_nodes[0]
        growth.n_nodes[0] += 1
        leaf = growth.nodes[child]
        leaf.feature = leaf.child = leaf.sibling = leaf.origin = LEAF
        leaf.label, leaf.errors = _cell(table, rows[first], here.feature), -1
    visit.child, visit.end = child, end
    below.node, below.start, below.stop = child, visit.blanks_at, end
    return True


@inlined
def _errors_if_raised(growth: C45Growth, table: "Matrix", descent: Descent, top: int) -> float:
    """The estimate for the node's largest branch, were it given all the node's rows."""
    visits, errors, depth = descent.visits, 0.0, top + 1
    trial = visits[depth]
    trial.node, trial.start, trial.stop = visits[top].largest, visits[top].start, visits[top].stop
    while depth > top:
        if not _arrive(growth, table, descent, visits[depth], np.bool_(True)):
            errors += visits[depth].errors
            depth -= 1
        while depth > top and not _next_branch(growth, table, descent, depth, np.bool_(True)):
            depth -= 1
        depth += depth > top
    return errors


@inlined
def _judge(growth: C45Growth, table: "Matrix", descent: Descent, depth: int, cuts: Array) -> bool:
    """Keep the subtree, make it a leaf, or raise its largest branch. Returns whether it raised."""
    visit = descent.visits[depth]
    here, largest = growth.nodes[visit.node], growth.nodes[visit.largest]
    raised = visit.as_leaf
    if largest.child != LEAF:
        raised = _errors_if_raised(growth, table, descent, depth)
    if visit.as_leaf <= min(visit.errors, raised) + _WORTH_KEEPING + CLOSE:
        _note(cuts[here.origin], ESTIMATED_ERRORS, visit.as_leaf, visit.errors, visit.leaves)
        here.feature = here.child = LEAF
        visit.errors, visit.leaves = visit.as_leaf, 1
    elif raised <= visit.errors + _WORTH_KEEPING + CLOSE:
        _note(cuts[here.origin], RAISED, raised, visit.errors, visit.leaves)
        here.feature, here.threshold, here.child = largest.feature, largest.threshold, largest.child
        here.origin, here.errors = largest.origin, -1
        return True
    here.errors, here.leaves = visit.errors, visit.leaves
    return False


@inlined
def _report(nodes: Array, visit: Any, above: Any) -> None:
    """Add a finished branch to its parent. Of equally large branches the last label counts."""
    above.errors += visit.errors
    above.leaves += visit.leaves
    here, largest = nodes[visit.node], nodes[max(above.largest, 0)]
    lead = here.weight - largest.weight
    if above.largest == LEAF or lead > CLOSE or (lead > -CLOSE and here.label > largest.label):
        above.largest = visit.node


@kernel
def _prune(
    growth: C45Growth, table: "Matrix", descent: Descent, cuts: Array, depth: int, budget: int
) -> int:
    """Prune from the bottom up, starting by arriving at `visits[depth]`.

    Returns -1 when done, or the depth to go on from once `budget` rows were read or the arrays of
    nodes are full. Nodes whose `errors` are negative are yet to be pruned.
    """
    visits, is_trial = descent.visits, np.bool_(False)
    while budget > 0 and growth.n_nodes[0] < len(growth.nodes):
        budget -= visits[depth].stop - visits[depth].start
        is_open = _arrive(growth, table, descent, visits[depth], is_trial)
        while True:
            if is_open and _next_branch(growth, table, descent, depth, is_trial):
                depth += 1
                break
            if is_open and _judge(growth, table, descent, depth, cuts):
                break
            if depth == 0:
                return -1
            _report(growth.nodes, visits[depth], visits[depth - 1])
            depth, is_open = depth - 1, True
    return depth


def prune(
    growth: C45Growth, table: "Matrix", inputs: C45Inputs, weights: Array, most_labels: int,
    confidence: float, cuts: Array,
) -> C45Growth:  # fmt: skip
    """The pruned tree, with what was done noted in `cuts`. It uses up the `weights`."""
    n_rows = len(weights)
    descent = Descent(
        rows=np.arange(n_rows),
        branches=np.empty(n_rows, np.int64),
        spare=np.empty((2, n_rows), np.int64),
        places=np.zeros(most_labels, np.int64),
        ends=np.empty(most_labels + 2, np.int64),
        shares=np.empty(inputs.n_classes),
        visits=np.zeros(len(cuts) + 2, VISIT),
        class_of=inputs.class_of,
        copies=inputs.copies,
        weight=weights,
        confidence=float(confidence),
        z=-NormalDist().inv_cdf(confidence),
    )
    descent.visits["stop"][0], growth.nodes["errors"], depth = n_rows, -1, 0
    while depth >= 0:
        growth = with_room(growth)
        depth = _prune(growth, table, descent, cuts, depth, _ROWS_PER_CALL)
    return growth
