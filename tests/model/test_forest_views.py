"""A forest is a sequence of the trees that went into it, however it was put together."""

import numpy as np
import pytest
from random_models import random_schema, random_tree

from kigi.model.forest import Forest
from kigi.model.tree import ARRAY_TYPES

RNG = np.random.default_rng(0)
TREES = [random_tree(RNG, random_schema(), n, 2, n % 2) for n in (9, 1, 30, 2, 1)]


def from_nodes(trees):
    bounds = np.cumsum([0, *map(len, trees)])
    names = [name for name in ARRAY_TYPES if not name.startswith("label")]
    arrays = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in names}
    labels = [
        (root + node) << 32 | code
        for root, tree in zip(bounds.tolist(), trees, strict=False)
        for node in range(len(tree))
        for code in tree.labels(node).tolist()
    ]
    scales, outputs = zip(*((tree.scale, tree.output) for tree in trees), strict=True)
    return Forest.of_nodes(arrays, bounds, np.array(labels), scales, outputs)


def from_parts(trees):
    return Forest.joined([Forest.of(part) for part in (trees[:2], [], trees[2:])])


@pytest.mark.parametrize("make", [Forest.of, from_nodes, from_parts])
def test_its_trees_are_read_only_views(make):
    forest = make(TREES)
    assert (len(forest), forest.index(forest[-1]), forest[1:3]) == (5, 4, (forest[1], forest[2]))
    for view, tree in zip(forest, TREES, strict=True):
        assert (view.scale, view.output) == (tree.scale, tree.output)
        for name in ARRAY_TYPES:
            array = getattr(view, name)
            np.testing.assert_array_equal(array, getattr(tree, name), strict=True)
            assert not array.flags.writeable
            assert not array.size or np.shares_memory(array, forest.arrays[name])
