"""One C4.5 tree from start to finish: grow, collapse, prune."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from kigi.kernels import c45_prune
from kigi.kernels.c45_grow import Growth
from kigi.kernels.c45_scan import Training
from kigi.kernels.jit import Array
from kigi.learn.c45.grow import Grower, with_room
from kigi.learn.c45.record import Watcher
from kigi.learn.c45.tree import Thresholds, finished_tree, name_branches
from kigi.learn.cart.rows import Rows, rows_of
from kigi.learn.presort import refuse_too_sparse
from kigi.learn.progress import progress_listener
from kigi.learn.training import TrainingSet, model_of
from kigi.model.model import Model
from kigi.model.records import Recorder
from kigi.table.table import Table, matrix_of

_ROWS_A_CALL = 2_000_000  # So that Ctrl-C is heard.


@dataclass(frozen=True)
class C45Settings:
    confidence: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True


def fit_c45(
    data: TrainingSet, settings: C45Settings, threads: int, recorder: Recorder | None = None
) -> Model:
    data, report = _prepared(data), progress_listener.get()
    rows = rows_of(data, "gini")
    merged = _merged(data, rows)
    training, thresholds = _training(merged, rows, settings), Thresholds(merged.table)
    watcher = None if recorder is None else Watcher(data, merged, training, thresholds)
    growth = Grower(merged, training, threads, None if watcher is None else watcher.saw).grow()
    report(1, 2)
    name_branches(growth, thresholds)
    cuts = np.zeros(growth.n_nodes[0], c45_prune.CUT)
    c45_prune.collapse(growth, cuts)
    if settings.prune:
        growth = _pruned(growth, merged, training.copies, settings.confidence, cuts)
    tree, origins = finished_tree(growth, data.table.schema.unseen_codes)
    report(2, 2)
    if recorder is not None and watcher is not None:
        recorder.trees.append(watcher.finish(origins, cuts, settings.prune))
    return model_of(data, [tree], "gain_ratio")


def _prepared(data: TrainingSet) -> TrainingSet:
    """C4.5 reads weights as counts, so shares that add up to 1 would stop it at the root."""
    refuse_too_sparse(data.table)
    weights = data.weights
    if weights is not None and weights.mean() < 1:
        weights = weights / weights.mean()
    return replace(data, table=Table(data.table.schema, data.table.dense()), weights=weights)


def _merged(data: TrainingSet, rows: Rows) -> TrainingSet:
    if not len(rows.sizes):
        return data
    return TrainingSet(rows.table, rows.targets.label, rows.targets.weight, data.classes)


def _training(data: TrainingSet, rows: Rows, settings: C45Settings) -> Training:
    assert data.classes is not None
    whole = np.arange(1.0, data.n_rows + 1)
    x_log_x = np.concatenate([[0], whole * np.log2(whole)])
    least, copies = float(settings.min_samples_leaf), rows.sizes.astype(np.float64)
    return Training(data.target, copies, x_log_x, least, len(data.classes), rows.cross_fitting)


def _pruned(
    growth: Growth, data: TrainingSet, copies: Array, confidence: float, cuts: Array
) -> Growth:
    n_rows, n_labels = data.n_rows, max(2, int(data.table.schema.unseen_codes.max()))
    weights = np.ones(n_rows) if data.weights is None else data.weights.copy()
    descent = c45_prune.Descent(
        rows=np.arange(n_rows),
        branches=np.empty(n_rows, np.int64),
        spare=np.empty((2, n_rows), np.int64),
        places=np.zeros(n_labels, np.int64),
        ends=np.empty(n_labels + 2, np.int64),
        shares=np.empty(growth.values.shape[1]),
        visits=np.zeros(len(cuts) + 2, c45_prune.VISIT),
        label=data.target,
        copies=copies,
        weight=weights,
        confidence=float(confidence),
        z=-NormalDist().inv_cdf(confidence),
    )
    descent.visits["stop"][0], growth.nodes["errors"] = n_rows, -1
    table, depth = matrix_of(data.table.values), 0
    while depth >= 0:
        growth = with_room(growth)
        depth = c45_prune.prune(growth, table, descent, cuts, depth, _ROWS_A_CALL)
    return growth
