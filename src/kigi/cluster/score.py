"""Accuracy and R², from a few sums over each partition."""

import copy
from typing import Any

import numpy as np

from kigi.cluster.monitor import Monitor, current_client
from kigi.cluster.placement import Placement, Shard
from kigi.table.target import encode_quantities, encode_weights, one_column


def score(estimator: Any, inputs: dict[str, Any]) -> float:
    monitor, frozen = Monitor(current_client()), copy.copy(estimator)
    frozen.n_jobs, classes = 1, estimator._model.classes
    placement, tasks = Placement(monitor, inputs), []
    shared = monitor.client.submit(copy.copy, frozen, pure=False)
    for index in np.flatnonzero(placement.lengths):
        partitions: list[Any] = []
        shard = placement.shard([index], partitions)
        tasks.append(monitor.client.submit(_sums, shared, shard, partitions, pure=False))
    weight, misses, mean, spread = np.array(monitor.results(tasks)).T
    if classes is not None:
        return float(1 - misses.sum() / weight.sum())
    total = spread.sum() + weight @ np.square(mean - np.average(mean, weights=weight))
    return float(1 - misses.sum() / total) if total else float(not misses.any())


def _sums(estimator: Any, shard: Shard, partitions: list[Any]) -> tuple[Any, ...]:
    """The weight, the errors, the target's mean and its squared distances from that."""
    (X,), given = shard.opened(partitions)
    predicted = estimator.predict(X)
    y, weights = one_column(given["y"], "y", len(predicted)), given["sample_weight"]
    weights = encode_weights(1 if weights is None else weights, len(predicted))
    if estimator.model_.classes is not None:
        return weights.sum(), weights @ (np.asarray(y) != predicted), 0, 0
    actual = encode_quantities(y, "y")
    mean = np.average(actual, weights=weights) if weights.any() else 0.0
    errors, distances = np.square(actual - predicted), np.square(actual - mean)
    return weights.sum(), weights @ errors, mean, weights @ distances
