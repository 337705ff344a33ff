"""Summarise the training columns for the model to keep. It must cost a fit next to nothing."""

from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.summary import TrainingSummary
from kigi.table.schema import Schema

_FEWEST_ROWS = 20  # A summary of fewer would be little else than their cells.
_SAMPLE_ROWS, _SAMPLE_SHARE = (1_000, 5_000), 1 / 50
_MOST_COLUMNS = 256  # Of a wider table, those that the model reads most.
_MOST_POINTS, _ROWS_PER_POINT = 64, 5


def training_summary(model: Model, data: TrainingSet) -> TrainingSummary | None:
    """The rows' numbers choose the sample, so it is the same on any cluster."""
    if (n_rows := data.total_rows) < _FEWEST_ROWS:
        return None
    inputs = model.schema.inputs
    columns = np.arange(len(inputs))
    if len(inputs) > _MOST_COLUMNS:
        columns = np.sort(np.argsort(-model.uses()[columns], kind="stable")[:_MOST_COLUMNS])
    size = min(max(_SAMPLE_ROWS[0], int(n_rows * _SAMPLE_SHARE)), _SAMPLE_ROWS[1])
    return data.on_sample(partial(_summary, inputs, columns, n_rows), size)


def _summary(inputs: Schema, columns: Array, n_rows: int, sample: TrainingSet) -> TrainingSummary:
    cells, count = sample.table.values[:, columns], sample.n_rows
    cells = np.ascontiguousarray(cells.T.toarray() if sample.table.is_sparse else cells.T)
    cells.sort()  # Blanks go last.
    filled = np.full(len(columns), count)
    for place in np.flatnonzero(np.isnan(cells[:, -1])).tolist():
        filled[place] = cells[place].searchsorted(cells[place, -1])
    n_points = min(_MOST_POINTS, count // _ROWS_PER_POINT)
    values = _quantiles(cells, filled, n_points)
    shares = (filled / (count * n_points)).repeat(n_points).reshape(values.shape)
    novel, n_labels = np.zeros(len(columns)), inputs.unseen_codes[columns]
    for place in np.flatnonzero(n_labels >= 0).tolist():
        counts = np.bincount(cells[place, : filled[place]].astype(np.intp))
        commonest = (-counts).argsort(kind="stable")[:n_points]
        values[place] = shares[place] = 0
        values[place, : len(commonest)] = commonest
        shares[place, : len(commonest)] = counts[commonest] / count
        # Good and Turing: new labels come as often as labels that were seen once.
        novel[place] = min(np.count_nonzero(counts == 1) / count, n_labels[place] / n_rows)
    classes = None
    if sample.classes is not None:
        classes = np.bincount(sample.target, minlength=len(sample.classes)) / count
    return TrainingSummary(count, columns, values, shares, 1 - filled / count, novel, classes)


def _quantiles(cells: Array, filled: Array, n_points: int) -> Array:
    """Each lies midway between two cells, so that no row's own value is kept."""
    ranks = (filled[:, np.newaxis] * np.arange(1, 2 * n_points, 2) // (2 * n_points)).clip(1)
    ranks = np.minimum(ranks, filled[:, np.newaxis] - 1)
    starts = np.arange(0, cells.size, cells.shape[1])[:, np.newaxis]
    above = cells.take(starts + ranks).astype(np.float64)
    below = cells.take(starts + np.maximum(ranks - 1, 0)).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return below / 2 + above / 2
