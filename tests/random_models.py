"""Models and rows drawn at random, with every awkward thing that a tree may hold."""

import numpy as np
from hand_trees import Node, build_tree

from kigi.kernels.predict.route import BOTH, LEAF, LEFT, RIGHT
from kigi.model.checks import check_model
from kigi.model.model import LinearTerm, Model
from kigi.table.schema import Column, Schema

EXTREMES = [np.inf, -np.inf, 0.0, -0.0, 1e300, -1e300, 1e-50, 3.4028235e38]


def random_schema(numbers=3, labels=(3, 11)):
    columns = [Column(f"n{i}") for i in range(numbers)]
    for i, count in enumerate(labels):
        columns.append(Column(f"t{i}", "text", tuple(f"{code:07}" for code in range(count))))
    return Schema(tuple(columns))


def random_tree(rng, schema, leaves, width=1, output=0, blends=False, deep=False, empty=0.0):
    """`deep` always splits a newest leaf. `empty` is the chance that a child has no weight."""
    sides = [LEFT, RIGHT, BOTH] if blends else [LEFT, RIGHT]
    nodes, open_leaves = [Node(rng.normal(size=width), 1, 1000.0)], [0]
    for _ in range(leaves - 1):
        node = nodes[
            open_leaves.pop(-rng.integers(1, 3 if deep and nodes[1:] else len(open_leaves) + 1))
        ]
        node.feature, node.left = rng.integers(len(schema)), len(nodes)
        node.missing, node.unseen = rng.choice(sides, 2)
        if count := len(schema.columns[node.feature].labels):
            node.labels = np.unique(rng.integers(count, size=min(count, 40))).tolist()
        else:
            node.threshold = rng.choice(EXTREMES) if rng.random() < 0.05 else rng.normal()
        share = rng.integers(2) if rng.random() < empty else rng.uniform(0.05, 0.95)
        open_leaves += [len(nodes), len(nodes) + 1]
        nodes += [Node(rng.normal(size=width), 1, node.weight * s) for s in (share, 1 - share)]
    return build_tree(nodes, rng.uniform(0.1, 1), output)


def random_model(rng, schema, trees, leaves, outputs=1, width=1, linear=False, **options):
    grown = tuple(
        random_tree(rng, schema, leaves, width, index % (outputs - width + 1), **options)
        for index in range(trees)
    )
    term = None
    if linear:
        features = np.flatnonzero(schema.unseen_codes < 0)[::-1][:2].copy()
        low, center = np.full(len(features), -1.0), rng.uniform(-1, 1, len(features))
        term = LinearTerm(features, low, -low, center, rng.normal(size=(len(features), outputs)))
    classes, link = (np.arange(outputs), "softmax") if outputs > 1 else (None, "identity")
    model = Model(schema, rng.normal(size=outputs), grown, link, classes=classes, linear=term)
    check_model(model)
    return model


def random_rows(rng, model, count, dtype=np.float64):
    """Encoded rows: thresholds and one float either side, blanks, extremes and unseen labels."""
    used = [tree.threshold[tree.feature != LEAF] for tree in model.trees]
    with np.errstate(over="ignore"):
        edges = np.concatenate([*used, EXTREMES, rng.normal(size=20)]).astype(dtype)
        edges = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    values = rng.choice(edges, (count, len(model.schema)))
    for index, column in enumerate(model.schema.columns):
        if column.is_category:
            values[:, index] = rng.integers(len(column.labels) + 1, size=count)
    values[rng.random(values.shape) < 0.1] = np.nan
    return values
