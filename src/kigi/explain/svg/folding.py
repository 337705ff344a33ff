"""Which nodes a picture has room for."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass

from kigi.arrays import Array
from kigi.explain.text.conditions import Condition, Conditions, PathLimits
from kigi.model.tree import Tree

MAX_LEAVES = 256
MAX_BRANCHES = 60  # Of one split. Japan's 47 prefectures fit.


@dataclass(slots=True)
class ShownNode:
    """One box of a picture. Boxes are listed depth first, and name each other by position."""

    nodes: list[int]  # One node, or the lightest branches of a very wide split.
    parent: int  # -1 for the root.
    depth: int
    condition: Condition | None  # None for the root, and for several branches in one box.
    limits: PathLimits
    folded: int  # How many leaves the box stands for, if it is not a leaf itself and ends here.

    @property
    def node(self) -> int:
        return self.nodes[0]


def shown_nodes(
    tree: Tree, conditions: Conditions, path: Collection[int] = (), max_depth: int | None = None,
    max_leaves: int = MAX_LEAVES,
) -> list[ShownNode]:  # fmt: skip
    """Every node if they fit, or else those on `path` and those with the most rows."""
    opened, leaves = _opened(tree, path, max_depth, max_leaves), tree.leaves_below.data
    boxes: list[ShownNode] = []
    pending: list[tuple[list[int], int, Condition | None, PathLimits]] = [
        ([0], -1, None, PathLimits())
    ]
    while pending:
        nodes, parent, condition, limits = pending.pop()
        is_open, below = len(nodes) == 1 and nodes[0] in opened, sum(leaves[n] for n in nodes)
        depth, here = boxes[parent].depth + 1 if boxes else 0, len(boxes)
        folded = 0 if is_open or below == 1 else below
        boxes.append(ShownNode(nodes, parent, depth, condition, limits, folded))
        if is_open:
            kept, branches = opened[nodes[0]], conditions.branches(tree, nodes[0], limits)
            if rest := [child for child, _, _ in branches if child not in kept]:
                pending.append((rest, here, None, limits))
            for child, words, left in reversed(branches):
                if child in kept:
                    pending.append(([child], here, words, left))
    return boxes


def sizes_of(tree: Tree) -> Array:
    """Each node's rows. Some converted models kept only weights."""
    return tree.counted_rows if tree.rows[0] else tree.weight


def _opened(
    tree: Tree, path: Collection[int], max_depth: int | None, max_leaves: int
) -> dict[int, set[int]]:
    """The nodes whose split is drawn, each with the children that get a box of their own."""
    sizes = sizes_of(tree).data

    def rank(node: int) -> tuple[bool, float]:
        return node not in path, -sizes[node]

    opened, n_ends, queue = {}, 1, [(rank(0), 0, 0)]
    while queue:
        _, node, depth = heapq.heappop(queue)
        children = tree.branches(node)
        added = min(len(children), MAX_BRANCHES) - 1
        fits = n_ends + added <= max_leaves or node in path
        if not children or not fits or (max_depth is not None and depth >= max_depth):
            continue
        if len(children) > MAX_BRANCHES:
            children = sorted(children, key=rank)[: MAX_BRANCHES - 1]
        opened[node], n_ends = set(children), n_ends + added
        for child in children:
            heapq.heappush(queue, (rank(child), child, depth + 1))
    return opened
