"""One C4.5 tree from start to finish: grow, collapse, prune."""

from dataclasses import dataclass, replace

import numpy as np

from kigi.kernels.c45.prune import CUT, collapse, prune
from kigi.kernels.c45.scan import C45Inputs
from kigi.kernels.c45.scheduler import C45Grower
from kigi.learn.c45.record import C45Watcher
from kigi.learn.c45.tree import Thresholds, finished_tree, name_branches
from kigi.learn.cart.rows import DistinctRows, rows_of
from kigi.learn.learner import Learned
from kigi.learn.progress import progress_listener
from kigi.learn.training import TrainingSet, model_of
from kigi.model.records import Recorder
from kigi.table.table import Table, matrix_of


@dataclass(frozen=True)
class C45Settings:
    confidence: float = 0.25
    min_samples_leaf: float = 2
    prune: bool = True


def fit_c45(
    data: TrainingSet, settings: C45Settings, threads: int, recorder: Recorder | None = None
) -> Learned:
    # C4.5 reads weights as counts, so shares that add up to 1 would stop it at the root.
    if data.weights is not None and data.weights.mean() < 1:
        data = replace(data, weights=data.weights / data.weights.mean())
    rows, report = rows_of(data, "gini"), progress_listener.get()
    table, n_labels = Table(data.table.schema, rows.table.dense()), data.table.schema.unseen_codes
    weights = rows.targets.weight if len(rows.targets.weight) else np.ones(table.n_rows)
    inputs, thresholds = _inputs(rows, settings), Thresholds(table)
    watcher = None if recorder is None else C45Watcher(data, inputs, thresholds)
    observer = None if watcher is None else watcher.saw
    growth = C45Grower(
        rows.sorted_cells(threads), weights.copy(), n_labels, inputs, threads, observer
    ).grow()
    report(1, 2)
    name_branches(growth, thresholds)
    cuts = np.zeros(growth.n_nodes[0], CUT)
    collapse(growth, cuts)
    if settings.prune:
        values, most = matrix_of(table.values), max(2, int(n_labels.max()))
        growth = prune(growth, values, inputs, weights.copy(), most, settings.confidence, cuts)
    tree, origins = finished_tree(growth, n_labels)
    report(2, 2)
    if recorder is not None and watcher is not None:
        recorder.trees.append(watcher.finish(origins, cuts, settings.prune))
    return Learned(model_of(data, [tree], "gain_ratio"))


def _inputs(rows: DistinctRows, settings: C45Settings) -> C45Inputs:
    whole = np.arange(1.0, rows.table.n_rows + 1)
    return C45Inputs(
        class_of=rows.targets.class_of,
        copies=rows.sizes.astype(np.float64),
        x_log_x=np.concatenate([[0], whole * np.log2(whole)]),
        least=float(settings.min_samples_leaf),
        n_classes=rows.n_outputs,
        cross_fitting=rows.cross_fitting,
    )
