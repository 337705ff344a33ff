"""The detector's isolation forest, for rows that are odd as a whole and for far values."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF, LEFT
from kigi.learn.anomaly.boosters import trees_of_one_shape
from kigi.learn.anomaly.profiles import ColumnProfiles
from kigi.model.anomaly.detector import BEND, RISE, SLOPE, Detector
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

_FAR = 2.0  # Ranges between a column's outliers and the rest of it.
_OUTLYING_SHARE, _OUTLYING_ROWS = 0.002, 5
_UPPER = [0.5, 0.75, 0.875, 0.94, 0.97, 0.985]
_UPPER_WEIGHT = 0.25  # Against the random trees, in standard deviations.
_MOST_ORDINARY = -0.5  # About the lowest isolation of any row.


def limit_outliers(profiles: ColumnProfiles, n_rows: int) -> None:
    """Real tables have rare labels and gaps in many columns. Only a few, and the far, are odd."""
    columns, ends = np.arange(len(profiles.outliers))[:, np.newaxis], np.array([0, 1])
    edges, nearest = (profiles.ends[columns, ends, profiles.outliers - k] for k in (0, 1))
    with np.errstate(invalid="ignore", over="ignore"):
        is_far = np.abs(nearest - edges) > _FAR * np.abs(edges - edges[:, ::-1])
    near = (profiles.outliers * (~is_far | profiles.is_only_rare)).ravel()
    ranked = np.argsort(near, kind="stable")
    is_over = near[ranked].cumsum() > max(_OUTLYING_SHARE * n_rows, _OUTLYING_ROWS)
    profiles.outliers.reshape(-1)[ranked[is_over]] = 0


def with_upper_tails(forest: Model, sample: Table, is_cut: Array, n_random: int) -> Model:
    """Among rows that are isolated alike, those with large numbers are more often the anomalies.

    Each column gets a ladder of splits, which shortens a path at each quantile that it passes.
    """
    columns = np.flatnonzero(is_cut & sample.schema.is_number)
    if sample.is_sparse or not len(columns):
        return forest
    ordered = np.sort(sample.values[:, columns], axis=0)  # Blanks come last.
    places = np.outer(_UPPER, np.count_nonzero(~np.isnan(ordered), axis=0)).astype(np.intp)
    ladders = _ladders(columns, np.take_along_axis(ordered, places, 0).T.astype(np.float64))
    steps = raw_scores(replace(forest, trees=ladders), sample)
    lengths = raw_scores(replace(forest, trees=Forest.of(forest.trees[:n_random])), sample)
    scale = _UPPER_WEIGHT * lengths.std() / (steps.std() or 1)
    ladders = replace(ladders, scale=-scale * ladders.scale)
    trees = Forest.joined([forest.trees, ladders])
    return replace(forest, base=forest.base + scale * np.median(steps), trees=trees)


def _ladders(columns: Array, thresholds: Array) -> Forest:
    """A split's left child is a leaf, which holds the number of thresholds below."""
    node = np.arange(2 * thresholds.shape[1] + 1)
    is_split, shape = (node % 2 == 0) & (node < node[-1]), (len(columns), len(node))
    arrays = {
        "feature": np.where(is_split, columns[:, np.newaxis], LEAF),
        "left": np.where(is_split, node + 1, LEAF),
        "threshold": np.where(is_split, thresholds.take(node // 2, 1, mode="clip"), 0),
        "value": node // 2,
        **dict.fromkeys(("missing", "unseen"), LEFT),
    }
    return trees_of_one_shape(arrays, shape)


def with_far_values_flagged(detector: Detector, range_trees: slice) -> Detector:
    """Range trees are strengthened to pass the detector's cut-off, as they did the forest's."""
    needed = (detector.cutoff + RISE * BEND) / (SLOPE + RISE)
    scale = detector.forest.trees.scale.copy()
    scale[range_trees] *= (needed - _MOST_ORDINARY) / (1 - _MOST_ORDINARY)
    trees = replace(detector.forest.trees, scale=scale)
    return replace(detector, forest=replace(detector.forest, trees=trees))
