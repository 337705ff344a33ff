"""A constraint holds for the whole model, so the trees that a fit starts from must obey it."""

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.predict.route import LEAF
from kigi.learn.boosting.interactions import Interactions, membership
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

_MOST_ROWS, _MOST_CELLS = 1000, 4_000_000
_ROUNDING = 1e-9


def check_earlier_constraints(earlier: Model, table: Table, settings: BoostSettings) -> None:
    if settings.monotone is not None:
        _check_directions(earlier, table, settings.monotone)
    if settings.interactions is not None:
        _check_paths(earlier, settings.interactions)


def _check_directions(model: Model, table: Table, directions: Array) -> None:
    """By trial on some rows, since a sum of trees may be monotone though no single one is."""
    random, schema = np.random.default_rng(0), table.schema
    count = min(table.n_rows, _MOST_ROWS, max(2, _MOST_CELLS // len(schema)))
    values = np.array(table.take(random.choice(table.n_rows, count, replace=False)).dense())

    def scores() -> Array:
        raw = raw_scores(model, Table(schema, values))
        return np.sort(raw) if model.quantiles else raw

    before = scores()
    for column in np.flatnonzero(directions).tolist():
        own = values[:, column].copy()
        values[:, column] = other = random.permutation(own)
        way = directions[column] * ((other > own) * 1.0 - (other < own))
        if (way[:, np.newaxis] * (scores() - before) < -_ROUNDING * abs(before).max()).any():
            raise InputError("training.not_monotone", column=schema.names[column])
        values[:, column] = own


def _check_paths(model: Model, interactions: Interactions) -> None:
    """Compared as the user's own columns, whatever was derived from them."""
    schema, width = model.schema, len(model.schema.inputs)
    sources = [{column} for column in range(width)] + [set(f.sources) for f in schema.features]
    sets = (interactions.members @ membership(sources, width)).tocsc()
    pairs_left = interactions.pairs_to_choose
    for path in _paths(model, sources):
        if len(path) < 2 or (sets[:, path].sum(axis=1) == len(path)).any():
            continue
        if len(path) > 2 or (pairs_left := pairs_left - 1) < 0:
            names = ", ".join(repr(schema.names[column]) for column in path)
            raise InputError("training.interacts", columns=names)


def _paths(model: Model, sources: list[set[int]]) -> list[list[int]]:
    """The distinct sets of columns that are read on the way to a leaf, smallest first."""
    splits = model.trees.layout(model.schema.unseen_codes).splits
    feature, left = splits.feature.tolist(), splits.left.tolist()
    found, pending = set(), [(root, frozenset[int]()) for root in model.trees.roots.tolist()]
    while pending:
        node, read = pending.pop()
        if feature[node] == LEAF:
            found.add(read)
        else:
            read |= sources[feature[node]]
            pending += [(left[node], read), (left[node] + 1, read)]
    return sorted(map(sorted, found), key=lambda path: (len(path), path))
