"""Each of several targets' own variance in each node. The grower keeps only their average."""

from dataclasses import replace

import numpy as np

from kigi.arrays import frozen
from kigi.kernels.exact.prune import add_path_losses
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree


def with_variance(tree: Tree, data: TrainingSet, threads: int) -> Tree:
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    leaves, parent = leaves_of(tree, data.table, threads), tree.parent
    sums = np.zeros((len(data.target_names), len(tree), 2))
    for k, own in enumerate(sums):
        means, target = frozen(tree.unshrunk[:, k : k + 1].copy()), data.target[:, k : k + 1].copy()
        add_path_losses(leaves, parent, means, np.empty(0), target, weights, False, own)
    return replace(tree, variance=np.ascontiguousarray((sums[:, :, 0] / tree.weight).T))
