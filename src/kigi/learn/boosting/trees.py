"""From what the kernels grew to the model's trees."""

from collections.abc import Sequence

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.bins import BinMapper
from kigi.kernels.histogram.finished import Grown
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.forest import Forest


def finished_trees(
    grown: Sequence[Grown], mapper: BinMapper, weight_unit: float, rounds: int, per_round: int,
    scale: float,
) -> Forest:  # fmt: skip
    """Those of the first `rounds`, all converted together, because there may be thousands."""
    nodes = _joined([part.nodes for part in grown])
    starts = np.append(np.flatnonzero(nodes["node"] == 0), len(nodes))[: rounds * per_round + 1]
    nodes = nodes[: starts[-1]]
    inner = np.flatnonzero(nodes["left"] != LEAF)
    splits = {name: nodes[name][inner] for name in ("feature", "cut", "missing_left")}
    feature, threshold = np.full(len(nodes), LEAF, np.int32), np.zeros(len(nodes))
    feature[inner] = mapper.column_of[splits["feature"]]
    threshold[inner] = mapper.thresholds(splits["feature"], splits["cut"])
    missing = np.full(len(nodes), LEFT, np.uint8)
    missing[inner] = np.where(splits["missing_left"], LEFT, RIGHT)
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
        "impurity": np.divide(0.0 - nodes["merit"], weight, np.zeros(len(nodes)), where=weight > 0),
        "value": nodes["value"].copy().reshape(len(nodes), *nodes["value"].shape[1:] or [1]),
    }
    by_category = splits["cut"] == 0
    goes_left = np.concatenate([part.goes_left for part in grown])[: by_category.sum()]
    owners, codes = mapper.left_categories(splits["feature"][by_category], goes_left)
    outputs = np.arange(len(starts) - 1) % per_round
    return Forest.of_nodes(arrays, starts, inner[by_category][owners] << 32 | codes, scale, outputs)


def _joined(records: list[Array]) -> Array:
    """NumPy would compare the fields of every pair of arrays."""
    return np.frombuffer(b"".join([part.tobytes() for part in records]), records[0].dtype)
