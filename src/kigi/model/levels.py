"""Going through trees a level at a time, so that NumPy can take a whole level at once."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF


def splits_by_level(left: Array, roots: Array) -> list[Array]:
    """The nodes that split, from the roots down. `left` counts across trees, or is `LEAF`."""
    levels, nodes, room = [], roots, len(left)
    while len(nodes := nodes[left[nodes] != LEAF]):
        levels.append(nodes)
        nodes = np.add.outer(left[nodes], (0, 1)).ravel()
        if (room := room - len(nodes)) < 0:
            raise ValueError("nodes do not form a tree")
    return levels
