"""Where boxes and edges go, measured `along` the way the tree grows and `across` it.

Each depth has a band of its own, and edges bend only between bands, so nothing can overlap.
The report repeats `place_subtrees` and `ribbon` in templates/tree.js, to close up a folded branch.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array

GAP = 14  # Between neighbours.
_SHORTEST_BEND, _LONGEST_BEND = 40, 150


@dataclass(slots=True)
class Extent:
    """The room that a node needs: its edge's label comes first, and then its box."""

    parent: int
    depth: int
    breadth: float
    label_length: float
    box_length: float


@dataclass(frozen=True)
class Layout:
    across: list[float]  # The middle of each node.
    band_start: list[float]  # These three have one entry a depth.
    box_start: list[float]
    band_end: list[float]
    breadth: float

    @property
    def length(self) -> float:
        return self.band_end[-1]


def lay_out(extents: Sequence[Extent]) -> Layout:
    """Nodes must be listed depth first."""
    parents, depths = [e.parent for e in extents], [e.depth for e in extents]
    breadths = np.array([e.breadth for e in extents])
    across = np.array(place_subtrees(parents, breadths.tolist()))
    across -= (across - breadths / 2).min()

    def largest(values: Sequence[float] | Array) -> Array:
        by_depth = np.zeros(max(depths) + 1)
        np.maximum.at(by_depth, depths, values)
        return by_depth

    # An edge that reaches far to the side gets more room to turn in.
    reach = largest(np.abs(across - across[parents]))
    bends = np.minimum(_SHORTEST_BEND + reach // 10, _LONGEST_BEND)
    bends[0] = 0
    labels = largest([e.label_length for e in extents])
    boxes = largest([e.box_length for e in extents])
    ends = np.cumsum(bends + labels + boxes)
    breadth = float((across + breadths / 2).max())
    starts = (ends - boxes - labels).tolist(), (ends - boxes).tolist()
    return Layout(across.tolist(), *starts, ends.tolist(), breadth)


def place_subtrees(parents: Sequence[int], breadths: Sequence[float]) -> list[float]:
    """Push each subtree up against its elder siblings, and centre their parent over them."""
    children: list[list[int]] = [[] for _ in parents]
    for node, parent in enumerate(parents[1:], 1):
        children[parent].append(node)
    offsets = [0.0] * len(parents)  # From the parent.
    # Each subtree's lowest and highest edge at each depth, from its own root.
    contours: dict[int, tuple[list[float], list[float]]] = {}
    for node in reversed(range(len(parents))):
        lows, highs, offset = list[float](), list[float](), 0.0
        for child in children[node]:
            own_lows, own_highs = contours.pop(child)
            offset = offsets[child] = max(map(operator.sub, highs, own_lows), default=-GAP) + GAP
            lows += [edge + offset for edge in own_lows[len(lows) :]]
            highs[: len(own_highs)] = [edge + offset for edge in own_highs]
        for child in children[node]:
            offsets[child] -= offset / 2
        contours[node] = (
            [-breadths[node] / 2, *(edge - offset / 2 for edge in lows)],
            [breadths[node] / 2, *(edge - offset / 2 for edge in highs)],
        )
    for node, parent in enumerate(parents[1:], 1):
        offsets[node] += offsets[parent]
    return offsets


def ribbon(start: float, end: float, stops: Sequence[float], low: float, high: float) -> str:
    """The SVG path of one stripe of an edge, from `low` to `high` off the edge's middle.

    It runs straight, bends from `start` to `end` between the two inner `stops`, and runs straight.
    """
    first, top, bottom, last = stops
    # Sloping ribbons would look thin, so their sides are drawn apart by up to their width.
    lean = (end - start) / (abs(end - start) + bottom - top) * 4 / 3
    near, far = (f"{(top + bottom) / 2 - lean * side:.1f}" for side in (low, high))
    a, b, c, d = (
        f"{start + low:.1f}",
        f"{end + low:.1f}",
        f"{end + high:.1f}",
        f"{start + high:.1f}",
    )
    first, top, bottom, last = map(round, stops)
    return (
        f"M{a} {first}V{top}C{a} {near} {b} {near} {b} {bottom}V{last}H{c}V{bottom}"
        f"C{c} {far} {d} {far} {d} {top}V{first}Z"
    )
