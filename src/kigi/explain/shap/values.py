"""SHAP values as an array. `kernels.shap.tree_shap` has the mathematics."""

from functools import cache
from itertools import accumulate, pairwise
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import roots_sh_legendre

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.runtime.jit import aligned_zeros
from kigi.kernels.runtime.threads import blocks, run
from kigi.kernels.shap.tree_shap import (
    LEVEL,
    ROWS,
    SHAP_TREE,
    Leaves,
    Scratch,
    add_shap,
    mark_values,
    survey,
)
from kigi.model.model import Model
from kigi.model.serving.engine import engine_of
from kigi.model.serving.joined import Joined, records, starts_of
from kigi.table.limits import MAX_SHAP_VALUES
from kigi.table.table import Table, matrix_of

_WORK_AT_ONCE = 1 << 26  # Nodes × points × outputs × rows: a tenth of a second or so.
_MOST_ROWS_AT_ONCE = 1024
_WORK_WORTH_A_THREAD = 1 << 17

_explainers: "WeakKeyDictionary[Model, _Explainer]" = WeakKeyDictionary()


def shap_values(model: Model, table: Table, threads: int = 1) -> tuple[Array, Array]:
    """Rows × columns × outputs, and the base value of each output."""
    shape = (table.n_rows, len(model.schema), model.n_outputs)
    if (count := shape[0] * shape[1] * shape[2]) > MAX_SHAP_VALUES:
        rows = MAX_SHAP_VALUES // (shape[1] * shape[2])
        raise InputError("explain.too_many", count=count, limit=MAX_SHAP_VALUES, rows=rows)
    shap = np.zeros(shape)
    if not table.is_sparse:
        explainer = _explainer_of(model)
        explainer.add(table.values, shap, threads)
        return shap, explainer.base
    columns, engine = engine_of(model).narrowed
    explainer = _explainer_of(engine.model)
    for first, values in Table(engine.model.schema, table.values[:, columns]).dense_parts():
        part = np.zeros((*values.shape, model.n_outputs))
        explainer.add(values, part, threads)
        shap[first : first + len(values), columns] = part
    return shap, explainer.base


def _explainer_of(model: Model) -> "_Explainer":
    """Laying out the trees takes longer than explaining a row, so it is done once."""
    if (explainer := _explainers.get(model)) is None:
        explainer = _explainers[model] = _Explainer(model)
    return explainer


def points_for(columns: Array) -> Array:
    """How many Gauss points integrate a product of this many factors.

    Half as many are exact. Past 80 factors, fewer leave an error of exp(-2 points² / factors),
    which at exp(-40) is below that of rounding.
    """
    return np.ceil(np.minimum(columns / 2, np.sqrt(20 * columns))).astype(np.int64)


@cache
def _gauss(count: int) -> Array:
    """The points on [0, 1], and their weights."""
    return np.array(roots_sh_legendre(count)) if count else np.empty((2, 0))


class _Explainer:
    def __init__(self, model: Model) -> None:
        self.linear, self.base = model.linear, np.array(model.base, np.float64)
        self.groups: list[tuple[Array, int]] = []  # Some trees, and their work for one row.
        if model.trees:
            self._lay_out(Joined(model.trees, model.schema))

    def _lay_out(self, joined: Joined) -> None:
        size, feature, values = len(joined.feature), joined.feature.copy(), joined.scaled_values()
        is_split = np.bincount(feature[joined.is_inner], minlength=len(joined.schema)) > 0
        feature[joined.is_inner] = (is_split.cumsum() - 1)[feature[joined.is_inner]]
        self.splits, self.columns = (
            joined.splits()._replace(feature=feature),
            np.flatnonzero(is_split),
        )
        self.unseen_codes = joined.schema.unseen_codes[self.columns]
        reach, depth, columns = np.ones(size), np.zeros(size, np.int64), np.zeros(size, np.int64)
        survey(self.splits, np.full(size, -1), reach, depth, columns)
        reach[joined.is_inner] = 0
        for tree, shares in zip(joined.trees, np.split(reach, joined.roots[1:]), strict=True):
            mean = tree.scale * (shares[:, np.newaxis] * tree.value).sum(axis=0)
            self.base[tree.output : tree.output + len(mean)] += mean
        points = points_for(np.maximum.reduceat(columns, joined.roots))
        self.points, self.weights = np.hstack([_gauss(count) for count in points.tolist()])
        self.n_levels, self.n_points = int(depth.max()) + 1, int(points.max())
        self.width = int(joined.widths.max())
        trees = records(
            SHAP_TREE,
            len(points),
            root=joined.roots,
            values_at=starts_of(joined.sizes * joined.widths),
            width=joined.widths,
            output=joined.outputs,
            points_at=starts_of(points),
            points=points,
        )
        self.leaves = Leaves(values, np.empty(len(values), bool))
        mark_values(self.splits, trees, self.leaves)
        # The groups depend on the model alone, so a row's values are the same in any batch.
        work = joined.sizes * (points + 1) * joined.widths
        cuts = np.flatnonzero(np.diff(starts_of(work) // (_WORK_AT_ONCE // ROWS))) + 1
        works = np.add.reduceat(work, [0, *cuts]).tolist()
        self.groups = list(zip(np.split(trees, cuts), works, strict=True))

    def add(self, values: Array, shap: Array, threads: int) -> None:
        if (linear := self.linear) is not None:
            offsets = linear.offsets(values)
            for index, feature in enumerate(linear.features):
                shap[:, feature] += offsets[:, index, np.newaxis] * linear.coefficients[index]
        matrix = matrix_of(values)
        for trees, work in self.groups:

            def add_block(span: tuple[int, int], trees: Array = trees) -> None:
                add_shap(
                    self.splits, self.columns, self.unseen_codes, trees, self.leaves, self.points,
                    self.weights, self._scratch(), *matrix, span[0], shap[span[0] : span[1]],
                )  # fmt: skip

            rows = min(_WORK_AT_ONCE // work, _MOST_ROWS_AT_ONCE, len(values) // (2 * threads))
            rows = max(rows, _WORK_WORTH_A_THREAD // work)
            run(add_block, blocks(len(values), (rows // ROWS + 1) * ROWS), threads)

    def _scratch(self) -> Scratch:
        n_columns, by_point = len(self.columns), self.n_levels * self.n_points
        sizes = [self.n_levels] * 2 + [by_point] * 2
        sizes += [by_point * self.width, n_columns * len(self.base)]
        room, ends = (
            aligned_zeros((sum(sizes), ROWS), np.float64),
            list(accumulate(sizes, initial=0)),
        )
        return Scratch(
            np.zeros(self.n_levels, LEVEL),
            np.zeros(n_columns, np.int64),
            *[room[start:stop] for start, stop in pairwise(ends)],
        )
