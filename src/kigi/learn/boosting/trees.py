"""From what the kernels grew to the model's trees."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kigi.kernels.boost_state import BINS
from kigi.kernels.jit import Array
from kigi.kernels.route import LEAF, LEFT, RIGHT
from kigi.learn.boosting.binning import FIRST_LABEL_BIN, Lanes
from kigi.learn.boosting.shard import Grown
from kigi.model.tree import Tree, cut_into_trees


def finished_trees(
    grown: Sequence[Grown], lanes: Lanes, weight_unit: float, scale: float, n_outputs: int
) -> list[Tree]:
    """The nodes of all the trees are converted together, because there may be thousands."""
    if not grown:
        return []
    nodes = _joined([tree.nodes for tree in grown])
    inner = np.flatnonzero(nodes["left"] != LEAF)
    splits = _joined([tree.splits for tree in grown])[inner]
    feature, threshold = np.full(len(nodes), LEAF, np.int32), np.zeros(len(nodes))
    feature[inner] = lanes.column_of[splits["lane"]]
    threshold[inner] = lanes.thresholds(splits["lane"], splits["cut"])
    missing = np.full(len(nodes), LEFT, np.uint8)
    missing[inner] = np.where(splits["blanks_left"], LEFT, RIGHT)
    weight = nodes["weight"] * weight_unit
    arrays = {
        "feature": feature,
        "left": nodes["left"].astype(np.int32),
        "threshold": threshold,
        "missing": missing,
        "unseen": missing,
        "chained": np.zeros(len(nodes), bool),
        "rows": nodes["rows"].copy(),
        "weight": weight,
        "impurity": np.divide(0.0 - nodes["score"], weight, np.zeros(len(nodes)), where=weight > 0),
        "value": nodes["value"].copy()[:, np.newaxis],
    }
    starts = np.cumsum([0, *(len(tree.nodes) for tree in grown)])
    by_label = splits["cut"] == 0
    owners, codes = _left_labels(grown, starts, inner[by_label], splits["lane"][by_label], lanes)
    return cut_into_trees(arrays, starts, owners, codes, scale, n_outputs)


def _joined(records: list[Array]) -> Array:
    """NumPy would compare the fields of every pair of arrays."""
    return np.frombuffer(b"".join([part.view(np.uint8).data for part in records]), records[0].dtype)


def _left_labels(
    grown: Sequence[Grown], starts: Array, nodes: Array, lane_of: Array, lanes: Lanes
) -> tuple[Array, Array]:
    """Each label that one of `nodes` sends left, as a node and a code, in order of both."""
    sides, spans = [np.empty((0, BINS), np.uint8)], pairwise(nodes.searchsorted(starts).tolist())
    for tree, start, (first, last) in zip(grown, starts, spans, strict=False):
        if tree.goes_left is not None and first < last:
            sides.append(tree.goes_left[nodes[first:last] - start])
    used, lane_of = np.unique(lane_of, return_inverse=True)
    code_of = np.full((len(used), BINS), -1, np.int32)
    for own, lane in zip(code_of, used.tolist(), strict=True):
        own[FIRST_LABEL_BIN:][: len(lanes.labels[lane])] = lanes.labels[lane]
    split, bins = np.divmod(np.flatnonzero(np.concatenate(sides).view(bool)), BINS)
    codes = code_of[lane_of[split], bins]
    order = np.lexsort((codes, split))
    order = order[codes[order] >= 0]
    return nodes[split[order]], codes[order]
