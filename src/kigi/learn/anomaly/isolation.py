"""Isolation forests: an odd row is parted from the rest by few random cuts.

A row's raw score is its mean path length, in units of what is usual for the sample's size. Range
trees then shorten it for a value that lies far outside its column.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.isolation.grow import (
    ISOLATION_NODE,
    IsolationWorkspace,
    draw_rows,
    grow_isolation_trees,
)
from kigi.kernels.predict.route import LEAF, RIGHT
from kigi.kernels.runtime.threads import blocks
from kigi.learn.anomaly.passing import dates_of, leeway_for_time
from kigi.learn.anomaly.profiles import ColumnProfiles, profile_columns
from kigi.learn.anomaly.range_trees import range_trees
from kigi.learn.learner import Learned
from kigi.learn.progress import progress_listener
from kigi.learn.thresholds import thresholds_between
from kigi.learn.training import TrainingSet
from kigi.model.forest import Forest
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.model.serving.predict import raw_scores
from kigi.table.schema import Schema
from kigi.table.table import Table, matrix_of

_ROWS_AT_ONCE = 1 << 15
_MOST_CHANCES = 5  # So that one column of many labels cannot crowd out the rest.
_ROWS_FOR_CUTOFF = 10_000
_MOST_FLAGGED = 0.01  # Of the training rows, by the random trees alone.
_FENCE = 2.0  # Interquartile ranges below the first quartile.


@dataclass(frozen=True)
class IsolationSettings:
    n_trees: int
    n_samples: int
    contamination: float | None  # None chooses the cut-off from the scores.
    seed: int


def fit_isolation(
    data: TrainingSet, settings: IsolationSettings, threads: int, recorder: Recorder | None = None
) -> Learned:
    """The target is not read, and random cuts leave nothing to record."""
    profiles = profile_columns(data.table, threads)
    leeway = leeway_for_time(data.table, profiles)
    model = isolation_model(data.table, data.weights, profiles, leeway, settings, threads)
    return Learned(model, {"max_samples_": settings.n_samples, "_usual": profiles.usual})


def isolation_model(
    table: Table, weights: Array | None, profiles: ColumnProfiles, leeway: Array,
    settings: IsolationSettings, threads: int,
) -> Model:  # fmt: skip
    """`leeway` widens a column's range, and so keeps random cuts off it. See `range_trees`."""
    rng, report = np.random.default_rng(settings.seed), progress_listener.get()
    keys, parts = rng.integers(2**32, size=settings.n_trees + 1), []
    chances = _draw_chances(profiles) * (leeway == 1).all(axis=1)
    chances[dates_of(table.schema)] = 0
    at_once = 1 if table.is_sparse else max(1, _ROWS_AT_ONCE // settings.n_samples)
    for start, stop in blocks(settings.n_trees, at_once):
        samples = _drawn(keys[start:stop], table.n_rows, settings.n_samples, weights)
        parts += [_random_trees(table, samples, keys[start:stop], chances, 1 / settings.n_trees)]
        report(stop, settings.n_trees)
    trees = Forest.joined(parts)
    forest, some = Model(table.schema, np.zeros(1), trees, "isolation", cutoff=0.0), table
    if table.n_rows > _ROWS_FOR_CUTOFF:
        some = table.take(np.sort(_drawn(keys[-1:], table.n_rows, _ROWS_FOR_CUTOFF, weights)[0]))
    lengths = raw_scores(forest, some, threads)[:, 0]
    cutoff = _fence(lengths)
    # At half strength, a range tree takes even the most ordinary row down to the cut-off.
    full_length = 2 * (lengths.max() - cutoff)
    ranges = range_trees(profiles, leeway, table.schema, table.n_rows, full_length)
    model = replace(forest, trees=Forest.joined([trees, ranges]), cutoff=cutoff)
    if settings.contamination is not None:
        lengths = raw_scores(model, table, threads)[:, 0]
        method: Any = "linear" if weights is None else "inverted_cdf"
        cutoff = np.quantile(lengths, settings.contamination, method=method, weights=weights)
        model = replace(model, cutoff=float(cutoff))
    return model


def usual_lengths(most: int) -> Array:
    """For each n up to `most`, the mean number of cuts that part one row of n: 2 (H(n) - 1)."""
    return np.concatenate([[0, 0], np.cumsum(2 / np.arange(2, most + 1))])


def _draw_chances(profiles: ColumnProfiles) -> Array:
    """A column of k labels counts as k - 1 of yes or no, unless it is a column of names."""
    chances = np.ones(len(profiles.present), np.intp)
    for feature, counts in profiles.counts.items():
        if profiles.novelty(feature):
            chances[feature] = min(max(1, len(counts) - 1), _MOST_CHANCES)
    return chances


def _drawn(keys: Array, n_rows: int, count: int, weights: Array | None) -> Array:
    """For each key, rows without repeats, the heavier ones more often."""
    samples = np.empty((len(keys), count), np.int64)
    if weights is None or count == n_rows:
        draw_rows(keys, np.zeros(n_rows, bool), samples)
        return samples
    for key, sample in zip(keys, samples, strict=True):
        waits = np.random.default_rng(key).exponential(size=n_rows) / weights
        sample[:] = np.argpartition(waits, count)[:count]
    return samples


def _fence(lengths: Array) -> float:
    """A cut-off well below the bulk of the scores, which clean rows seldom pass."""
    lowest, first, median, third = np.quantile(lengths, [_MOST_FLAGGED, 0.25, 0.5, 0.75])
    return float(min(first - _FENCE * (third - first), lowest, 0.8 * median))


def _random_trees(
    table: Table, samples: Array, keys: Array, chances: Array, scale: float
) -> Forest:
    values, held, n_rows = table.values, np.arange(len(chances)), samples.shape[1]
    if table.is_sparse:  # Of its one sample, only the columns that hold something are made dense.
        values, samples = values[samples[0]], np.arange(n_rows)[np.newaxis]
        held = np.union1d(values.indices, [0])
        values = values[:, held].toarray()
    n_labels, max_depth = table.schema.unseen_codes[held], math.ceil(math.log2(n_rows))
    work = IsolationWorkspace(
        is_category=n_labels >= 0,
        columns=np.arange(len(held)).repeat(chances[held]),
        values=np.empty(n_rows),
        sides=np.empty(n_rows, np.uint8),
        spare=np.empty(n_rows, np.int64),
        last_listed=np.full(n_labels.max() + 1, -1),
    )
    nodes, roots = np.empty(2 * samples.size, ISOLATION_NODE), np.empty(len(samples) + 1, np.int64)
    labels = np.empty(samples.size * max_depth * work.is_category.any(), np.int64)
    count = grow_isolation_trees(
        *matrix_of(values), samples, keys, max_depth, work, nodes, roots, labels
    )
    labels = np.sort(labels[:count])
    arrays = _arrays_of(nodes[: roots[-1]], np.append(held, LEAF), table.schema)
    return Forest.of_nodes(arrays, roots, labels, scale)


def _arrays_of(nodes: Array, features: Array, schema: Schema) -> dict[str, Array]:
    feature, rows, threshold = features[nodes["feature"]], nodes["rows"], nodes["threshold"].copy()
    loose = np.flatnonzero((nodes["slack"] > 0) & (nodes["slack"] < np.inf))
    cut, slack = threshold[loose], nodes["slack"][loose] / 2
    with np.errstate(invalid="ignore", over="ignore"):
        threshold[loose] = thresholds_between(cut - slack, cut + slack, feature[loose], schema)
    usual = usual_lengths(rows[0])
    length = (nodes["depth"] + usual[rows]) / usual[-1] if usual[-1] else np.ones(len(nodes))
    return {
        "feature": feature,
        "left": nodes["left"],
        "threshold": threshold,
        "missing": nodes["missing"],
        "unseen": np.full(len(nodes), RIGHT, np.uint8),
        "chained": np.zeros(len(nodes), bool),
        "rows": rows,
        "weight": rows,
        "impurity": np.zeros(len(nodes)),
        "value": length[:, np.newaxis],
    }
