"""Setting a finished tree aside, so that one call can grow many.

On a small table a tree takes less time than a return to Python, where threads wait for each other.
"""

from numba import uint64 as index

from kigi.kernels.boost_state import BINS, NONE, Workspace
from kigi.kernels.jit import inlined


@inlined
def shelve_tree(ws: Workspace) -> None:
    """Keep what the model needs of each node, and the scores that the watched rows now have."""
    step, raw, watched = ws.step, ws.raw[ws.rules.output], ws.watched_rows
    for node in range(step.n_nodes):
        own, split, kept = ws.nodes[node], ws.splits[node], ws.shelf[step.shelved_nodes + node]
        kept.node, kept.left, kept.tag, kept.rows = node, own.left, own.tag, own.rows
        kept.weight, kept.value, kept.score = own.weight, own.value, own.score
        kept.lane, kept.cut, kept.blanks_left = split.lane, split.cut, split.blanks_left
        if own.left != NONE and split.cut == 0:
            sides, goes_left = ws.shelf_sides[step.shelved_sides], ws.goes_left[node]
            for bin in range(index(BINS)):
                sides[bin] = goes_left[bin]
            step.shelved_sides += 1
    scores = ws.shelf_scores[step.shelved_trees]
    for i in range(index(len(watched))):
        scores[i] = raw[watched[i]]
    step.shelved_nodes += step.n_nodes
    step.shelved_trees += 1
