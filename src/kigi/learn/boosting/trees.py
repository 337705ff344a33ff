"""From what the kernels grew to the model's trees."""

from collections.abc import Sequence

import numpy as np

from kigi.kernels.boost_state import BINS
from kigi.kernels.jit import Array
from kigi.kernels.route import LEAF, LEFT, RIGHT
from kigi.learn.boosting.binning import FIRST_LABEL_BIN, Lanes
from kigi.learn.boosting.shard import Grown
from kigi.model.tree import Tree, cut_into_trees


def finished_trees(
    grown: Sequence[Grown], n_trees: int, lanes: Lanes, weight_unit: float, scale: float,
    n_outputs: int,
) -> list[Tree]:  # fmt: skip
    """The first `n_trees`. Their nodes are converted together, because there may be thousands."""
    nodes = _joined([part.nodes for part in grown])
    starts = np.append(np.flatnonzero(nodes["node"] == 0), len(nodes))[: n_trees + 1]
    nodes = nodes[: starts[-1]]
    inner = np.flatnonzero(nodes["left"] != LEAF)
    splits = {name: nodes[name][inner] for name in ("lane", "cut", "blanks_left")}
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
    by_label = splits["cut"] == 0
    sides = np.concatenate([part.sides for part in grown])[: by_label.sum()]
    owners, codes = _left_labels(sides, splits["lane"][by_label], lanes)
    return cut_into_trees(arrays, starts, inner[by_label][owners], codes, scale, n_outputs)


def _joined(records: list[Array]) -> Array:
    """NumPy would compare the fields of every pair of arrays."""
    return np.frombuffer(b"".join([part.tobytes() for part in records]), records[0].dtype)


def _left_labels(sides: Array, lane_of: Array, lanes: Lanes) -> tuple[Array, Array]:
    """Each label that a split of categories sends left, as the split and a code, in order."""
    used, lane_of = np.unique(lane_of, return_inverse=True)
    code_of = np.full((len(used), BINS), -1, np.int32)
    for own, lane in zip(code_of, used.tolist(), strict=True):
        own[FIRST_LABEL_BIN:][: len(lanes.labels[lane])] = lanes.labels[lane]
    split, bins = np.divmod(np.flatnonzero(sides.view(bool)), BINS)
    codes = code_of[lane_of[split], bins]
    return np.divmod(np.sort((split << 32 | codes)[codes >= 0]), 1 << 32)
