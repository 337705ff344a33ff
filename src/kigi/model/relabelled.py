"""A model that knows more categories, and predicts as before: a new one goes as unseen ones do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features import LabelStatistic
from kigi.features.feature import Feature
from kigi.kernels.predict.route import LEFT
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.table.schema import Schema


def with_more_labels(schema: Schema, labels: Mapping[int, Sequence[Any]]) -> Schema:
    """`labels` join those of each column by position. Labels stay sorted, so codes change."""
    columns = list(schema.columns)
    for index, more in labels.items():
        every = tuple(sorted({*columns[index].labels, *more}))
        columns[index] = replace(columns[index], labels=every)
    wider = replace(schema, columns=tuple(columns))
    codes = _old_codes(schema, wider)
    return replace(wider, features=tuple(_recoded(own, codes) for own in schema.features))


def relabelled(model: Model, schema: Schema) -> Model:
    """`schema` is the model's own, `with_more_labels`. Its summary is dropped."""
    codes = _old_codes(model.schema, schema)
    trees = _recoded_trees(model.trees, model.schema, codes)
    spread = _recoded_trees(model.spread, model.schema, codes) if model.spread else None
    return replace(model, schema=schema, trees=trees, spread=spread, summary=None)


def _old_codes(old: Schema, new: Schema) -> dict[int, Array]:
    """For each column that has gained labels: what each label's code was, and then the unseen's."""
    codes = {}
    for index, (before, after) in enumerate(zip(old.columns, new.columns, strict=True)):
        if (unseen := len(before.labels)) < len(after.labels):
            known = {label: code for code, label in enumerate(before.labels)}
            codes[index] = np.array([*(known.get(own, unseen) for own in after.labels), unseen])
    return codes


def _recoded(feature: Feature, codes: dict[int, Array]) -> Feature:
    if isinstance(feature, LabelStatistic) and feature.source in codes:
        return replace(feature, means=feature.means[codes[feature.source]])
    return feature


def _recoded_trees(trees: Forest, schema: Schema, codes: dict[int, Array]) -> Forest:
    if not codes:
        return trees
    layout, arrays = trees.layout(schema.unseen_codes), trees.arrays
    nodes, left = layout.label_splits[layout.label_owners()], arrays["label_codes"].astype(np.int64)
    columns, added = arrays["feature"][nodes], []
    for index, old in codes.items():
        is_new = old[:-1] == old[-1]
        left[columns == index] = np.flatnonzero(~is_new)[left[columns == index]]
        takers = np.flatnonzero((arrays["feature"] == index) & (arrays["unseen"] == LEFT))
        added.append((takers[:, np.newaxis] << 32 | np.flatnonzero(is_new)).ravel())
    labels = np.sort(np.concatenate([nodes << 32 | left, *added]))
    bounds = np.append(trees.roots, trees.nodes.sum())
    shaped = {**arrays, "value": arrays["value"][:, np.newaxis]}
    recoded = Forest.of_nodes(shaped, bounds, labels, trees.scale, trees.output)
    return replace(recoded, width=trees.width)
