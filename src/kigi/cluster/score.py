"""Accuracy and R², from a few sums over each partition."""

import copy
from typing import Any

import numpy as np

from kigi.cluster.monitor import Monitor, current_client
from kigi.cluster.placement import Placement, Shard
from kigi.errors import InputError
from kigi.table.target import encode_targets, encode_weights, one_column


def score(estimator: Any, inputs: dict[str, Any]) -> float:
    monitor, frozen = Monitor(current_client()), copy.copy(estimator)
    if estimator._model.quantiles:
        raise InputError("targets.no_score_on_cluster")
    frozen.n_jobs, classes = 1, estimator._model.classes
    placement, tasks = Placement(monitor, inputs), []
    shared = monitor.client.submit(copy.copy, frozen, pure=False)
    for index in np.flatnonzero(placement.lengths):
        partitions: list[Any] = []
        shard = placement.shard([index], partitions)
        tasks.append(monitor.client.submit(_sums, shared, shard, partitions, pure=False))
    weight, misses, mean, spread = map(np.array, zip(*monitor.results(tasks), strict=True))
    if classes is not None:
        return float(1 - misses.sum() / weight.sum())
    total = spread.sum(axis=0) + weight @ np.square(mean - np.average(mean, 0, weight))
    missed = misses.sum(axis=0)
    return float(np.where(total, 1 - missed / np.where(total, total, 1), missed == 0).mean())


def _sums(estimator: Any, shard: Shard, partitions: list[Any]) -> tuple[Any, ...]:
    """The weight, the errors, the target's mean and its squared distances from that."""
    (X,), given = shard.opened(partitions)
    predicted = estimator.predict(X)
    y, weights, n_rows = given["y"], given["sample_weight"], len(predicted)
    weights = encode_weights(1 if weights is None else weights, n_rows)
    if estimator.model_.classes is not None:
        return weights.sum(), weights @ (np.asarray(one_column(y, "y", n_rows)) != predicted), 0, 0
    actual = encode_targets(y, n_rows, estimator.model_.targets)
    mean = np.average(actual, 0, weights if weights.any() else None)
    errors, distances = np.square(actual - predicted), np.square(actual - mean)
    return weights.sum(), weights @ errors, mean, weights @ distances
