"""Range trees: one small tree a column, which shortens the path of a value far from all others.

Random cuts fall inside the range of a small sample, so to them an age of 290 is only as odd as
the oldest person sampled. A range tree knows the whole column. A number that lies `gap` outside
its `range` gets a strength of about gap / (gap + range), and a new label gets `_NEW_LABEL`.
Outliers (`profiles`) are left out of the range, and outlying labels count as nearly new.
"""

import numpy as np

from kigi.arrays import Array, records
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.learn.anomaly.profiles import ColumnProfiles
from kigi.learn.thresholds import thresholds_between
from kigi.model.forest import Forest
from kigi.table.schema import Schema

_STEPS = np.array([16, 4, 2, 1, 0.5, 0.25])  # Gaps, in ranges, at which the strength rises.
_NEW_LABEL, _RARE_LABEL = 0.8, 0.65
_SIDES = np.array([[LEFT], [RIGHT]])

# A split that sends some rows to a leaf on `side`, and all others on down, blanks among them.
_EXIT = np.dtype(
    [(name, np.int64) for name in ("feature", "side", "rows", "n_labels")]
    + [(name, np.float64) for name in ("threshold", "strength")]
)


def range_trees(
    profiles: ColumnProfiles, leeway: Array, schema: Schema, n_rows: int, full_length: float
) -> Forest:
    """Each is a ladder of exits. One of strength 1 would take `full_length` off a path.

    `leeway` multiplies the range at each end of a column, or divides the strength of a new label.
    """
    by_label, codes = _label_exits(profiles, leeway[:, 0])
    exits = np.concatenate([_quantity_exits(profiles, leeway, schema), by_label])
    exits = exits.take(np.argsort(exits["feature"], kind="stable"))
    feature, side, rows = exits["feature"], exits["side"], exits["rows"]
    place, first = np.arange(len(exits)), feature.searchsorted(feature)
    is_first = place == first
    left = 2 * place + is_first.cumsum()  # Counting the nodes of all the trees.
    leaf, onward = left + side, left + 1 - side
    split = np.where(is_first, left - 1, onward[place - 1])
    roots = np.append(split[is_first], 2 * len(exits) + np.count_nonzero(is_first))

    def by_node(rest: float, nodes: Array, values: Array) -> Array:
        array = np.full(roots[-1], rest)
        array[nodes] = values
        return array

    reaching, gone = by_node(n_rows, leaf, rows), rows.cumsum()
    reaching[onward] -= gone - (gone - rows)[first]
    arrays = {
        "feature": by_node(LEAF, split, feature),
        "left": by_node(LEAF, split, 2 * (place - first) + 1),
        "threshold": by_node(0.0, split, exits["threshold"]),
        "missing": by_node(LEFT, split, 1 - side),
        "unseen": by_node(RIGHT, split, np.where(schema.unseen_codes[feature] < 0, RIGHT, LEFT)),
        "chained": np.zeros(roots[-1], bool),
        "rows": reaching,
        "weight": reaching,
        "impurity": np.zeros(roots[-1]),
        "value": by_node(0.0, leaf, -exits["strength"] * full_length)[:, np.newaxis],
    }
    return Forest.of_nodes(arrays, roots, split.repeat(exits["n_labels"]) << 32 | codes, 1.0)


def _quantity_exits(profiles: ColumnProfiles, leeway: Array, schema: Schema) -> Array:
    """Round thresholds beyond each end, the farthest first. Arrays are columns × ends × steps."""
    features = np.arange(len(schema))[:, np.newaxis, np.newaxis]
    edges = profiles.ends[features, _SIDES, profiles.outliers[..., np.newaxis]]
    with np.errstate(invalid="ignore", over="ignore"):
        span = edges[:, 1:] - edges[:, :1]
        span = np.where(schema.is_time[features] & (leeway[..., np.newaxis] > 1), span + 1, span)
        span = span * leeway[..., np.newaxis]
        # Where infinity is an ordinary value, nothing is far. In a constant column any other value
        # is, once past float32's rounding.
        is_step = np.isfinite(span) & ((span > 0) | (_STEPS[0] == _STEPS))
        span = np.where(span > 0, span, np.where(edges, np.abs(edges), 1) * 1e-7) * (2 * _SIDES - 1)
        near, far = edges + span * _STEPS * 0.1, edges + span * _STEPS * 1.9
        low, high = np.minimum(near, far), np.maximum(near, far)
        each = features.repeat(2 * len(_STEPS))
        thresholds = thresholds_between(low.ravel(), high.ravel(), each, schema).reshape(low.shape)
    is_step = is_step & np.isfinite(thresholds) & ((edges > thresholds) != _SIDES)
    outermost = profiles.ends[:, :, np.newaxis, : profiles.outliers.max()]
    is_beyond = (outermost > thresholds[..., np.newaxis]) == _SIDES[..., np.newaxis]
    rows = is_beyond.sum(axis=3) * is_step
    rows[..., 1:] -= np.maximum.accumulate(rows, axis=2)[..., :-1]
    feature, side, step = is_step.nonzero()
    return records(
        _EXIT, len(side), feature=feature, side=side, rows=rows[is_step],
        threshold=thresholds[is_step], strength=(_STEPS / (_STEPS + 1))[step],
    )  # fmt: skip


def _label_exits(profiles: ColumnProfiles, leeway: Array) -> tuple[Array, Array]:
    """For a new label and then for the outliers; and the codes of the latter, end to end."""
    exits, codes = [], [np.empty(0, np.intp)]
    for feature, counts in profiles.counts.items():
        if profiles.present[feature] and (novelty := profiles.novelty(feature) / leeway[feature]):
            exits.append((feature, LEFT, 0, 0, 0.0, _NEW_LABEL * novelty))
            if outliers := profiles.outliers[feature, 0]:
                rarest = np.argsort(counts, kind="stable")
                codes.append(np.sort(rarest[counts[rarest].cumsum() <= outliers]))
                rare = _RARE_LABEL / leeway[feature]
                exits.append((feature, LEFT, outliers, len(codes[-1]), 0.0, rare))
    return np.array(exits, _EXIT), np.concatenate(codes)
