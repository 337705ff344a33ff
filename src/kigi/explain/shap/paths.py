"""Saabas's approximation to SHAP values: each split gets the change in value along a row's path."""

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.explain.shap.values import add_linear
from kigi.kernels.runtime.threads import run
from kigi.model.model import Model
from kigi.model.serving.predict import leaves_of
from kigi.table.table import Table

_LEAVES_AT_ONCE = 1 << 22


class PathCredits:
    """A row costs about what predicting it does, since each node's credits are added up once."""

    def __init__(self, model: Model) -> None:
        self.model, entries, links = model, [], []
        for tree, root in zip(model.trees, model.trees.roots.tolist(), strict=True):
            parents = np.tile(tree.inner, 2)
            children = np.r_[tree.left[tree.inner], tree.left[tree.inner] + 1]
            steps = tree.scale * (tree.value[children] - tree.value[parents])
            firsts = tree.feature[parents].astype(np.intp) * model.n_outputs + tree.output
            places = firsts[:, np.newaxis] + np.arange(steps.shape[1])
            entries.append(
                (steps.ravel(), (root + children).repeat(steps.shape[1]), places.ravel())
            )
            links.append(np.array([root + children, root + parents]))
        n_nodes = int(model.trees.nodes.sum())
        steps, *where = map(np.concatenate, zip(*entries, strict=True))
        self.credits = sparse.csr_array(
            (steps, where), (n_nodes, len(model.schema) * model.n_outputs)
        )
        pairs = np.hstack(links)
        ancestors = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), (n_nodes, n_nodes))
        while ancestors.nnz:  # Each turn doubles the length of path that a node has added up.
            self.credits, ancestors = self.credits + ancestors @ self.credits, ancestors @ ancestors

    def of(self, values: Array, threads: int = 1) -> Array:
        """Of dense rows: rows × all that the trees read × outputs."""
        model, table, count = self.model, Table(self.model.schema, values), len(values)
        totals, step = np.zeros((count, self.credits.shape[1])), max(1, _LEAVES_AT_ONCE // count)
        for first in range(0, len(model.trees), step):
            indexes = range(first, min(first + step, len(model.trees)))
            leaves = np.array(run(lambda k: leaves_of(model.trees[k], table), indexes, threads)).T
            leaves = (leaves + model.trees.roots[first : first + step]).ravel()
            starts = np.arange(count + 1) * len(indexes)
            reached = sparse.csr_array(
                (np.ones(len(leaves)), leaves, starts), (count, self.credits.shape[0])
            )
            totals += (reached @ self.credits).toarray()
        totals = totals.reshape(count, len(model.schema), model.n_outputs)
        add_linear(model, values, totals)
        return totals
