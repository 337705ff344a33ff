"""Lay a model's trees out for `tree_shap`, and make room for its work."""

from functools import cache
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import roots_sh_legendre

from kigi.arrays import Array, records, starts_of
from kigi.kernels.predict.plain import PlainLayout
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import aligned_zeros
from kigi.kernels.runtime.lanes import WIDTH
from kigi.kernels.runtime.threads import blocks, run
from kigi.kernels.shap.tree_shap import (
    LEVEL,
    SHAP_TREE,
    PairEntries,
    PathState,
    ShapLayout,
    add_shap,
    mark_values,
    survey,
)

ROWS = 8 * WIDTH  # The most that go through a tree together.
_FLOATS_PER_LEVEL = 512  # Rows × points. With more, a deep path leaves the processor's cache.
_WORK_AT_ONCE = 1 << 28  # Nodes × points × outputs × rows: a tenth of a second or so.
_MOST_ROWS_AT_ONCE = 1024
_WORK_WORTH_A_THREAD = 1 << 19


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


class TreeExplainer:
    """`base` is the model's own, plus what each tree adds to the average training row."""

    def __init__(self, plain: PlainLayout, base: Array) -> None:
        self.base = np.array(base, np.float64)
        self.groups: list[tuple[Array, int]] = []  # Some trees, and their work for one row.
        if len(plain.sizes):
            self._lay_out(plain)

    def _lay_out(self, plain: PlainLayout) -> None:
        feature, is_inner = plain.splits.feature.copy(), plain.is_inner
        is_split = np.bincount(feature[is_inner], minlength=len(plain.unseen_codes)) > 0
        feature[is_inner] = (is_split.cumsum() - 1)[feature[is_inner]]
        splits, size = plain.splits._replace(feature=feature), len(feature)
        reach, depth, distinct = np.ones(size), np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.parent = np.full(size, -1, np.int32)
        survey(splits, self.parent, reach, depth, distinct)
        reach[is_inner] = 0
        n_points = points_for(np.maximum.reduceat(distinct, plain.roots))
        trees = records(
            SHAP_TREE,
            len(n_points),
            root=plain.roots,
            values_at=starts_of(plain.sizes * plain.widths),
            width=plain.widths,
            output=plain.outputs,
            points_at=starts_of(n_points),
            points=n_points,
        )
        by_tree = zip(trees.tolist(), plain.sizes.tolist(), plain.scales.tolist(), strict=True)
        for (root, values_at, width, output, *_), n_nodes, scale in by_tree:
            own = plain.values[values_at : values_at + n_nodes * width].reshape(n_nodes, width)
            mean = (reach[root : root + n_nodes, np.newaxis] * own).sum(axis=0)
            self.base[output : output + width] += scale * mean
        points, weights = np.hstack([_gauss(count) for count in n_points.tolist()])
        columns, values = np.flatnonzero(is_split), plain.scaled_values()
        unseen_codes, matter = plain.unseen_codes[columns], np.empty(len(values), bool)
        self.layout = ShapLayout(splits, columns, unseen_codes, values, matter, points, weights)
        mark_values(self.layout, trees)
        self.n_levels, self.n_points = int(depth.max()) + 1, int(n_points.max())
        self.width = int(plain.widths.max())
        # The groups depend on the model alone, so a row's values are the same in any batch.
        work = plain.sizes * (n_points + 1) * plain.widths
        cuts = np.flatnonzero(np.diff(starts_of(work) // (_WORK_AT_ONCE // ROWS))) + 1
        works = np.add.reduceat(work, [0, *cuts]).tolist()
        self.groups = list(zip(np.split(trees, cuts), works, strict=True))

    def pairs(self, groups: Array) -> tuple[PairEntries, Array]:
        """Given each column's group, the pairs of groups that share a path, as 2 × pairs."""
        used, groups = np.unique(groups[self.layout.columns], return_inverse=True)
        feature, meet = self.layout.splits.feature, np.zeros((len(used), len(used)), bool)
        above: Array = np.flatnonzero(feature != LEAF)
        own = groups[feature[above]]
        while len(above):
            has_parent = self.parent[above] >= 0
            own, above = own[has_parent], self.parent[above[has_parent]]
            meet[own, groups[feature[above]]] = True
        first, second = np.nonzero(np.triu(meet | meet.T, 1))
        entries = np.full(meet.shape, -1, np.int32)
        entries[first, second] = entries[second, first] = len(groups) + np.arange(len(first))
        return PairEntries(groups, entries), used[np.array([first, second])]

    def add(
        self, cells: Array, row_step: int, column_step: int, shap: Array, threads: int,
        pairs: PairEntries | None = None, n_pairs: int = 0,
    ) -> None:  # fmt: skip
        """Add the trees' SHAP values to rows × columns × outputs, and any pairs after those."""
        for trees, work in self.groups:

            def add_block(span: tuple[int, int], trees: Array = trees) -> None:
                start, stop = span
                matrix = cells[start * row_step :], row_step, column_step
                path = self._new_path(stop - start, n_pairs)
                add_shap(self.layout, trees, path, *matrix, shap[start:stop], pairs)

            rows = min(_WORK_AT_ONCE // work, _MOST_ROWS_AT_ONCE, len(shap) // (2 * threads))
            rows = max(rows, _WORK_WORTH_A_THREAD // work)
            run(add_block, blocks(len(shap), (rows // ROWS + 1) * ROWS), threads)

    def _new_path(self, n_rows: int, n_pairs: int) -> PathState:
        n_columns, by_point = len(self.layout.columns), self.n_levels * self.n_points
        sizes = {
            "cells": n_columns,
            "known": self.n_levels,
            "lefts": self.n_levels,
            "chances": by_point,
            "goes_left": by_point,
            "rates": by_point,
            "zeros": self.n_points,
            "means": 2 * by_point * self.width,
            "slopes": by_point if n_pairs else 0,
            "phi": (n_columns + n_pairs) * len(self.base),
        }
        n_rows = min(n_rows, ROWS, _FLOATS_PER_LEVEL // max(1, self.n_points) + 1)
        room = aligned_zeros((sum(sizes.values()), -(-n_rows // WIDTH) * WIDTH), np.float64)
        spans = zip(sizes, pairwise(accumulate(sizes.values(), initial=0)), strict=True)
        parts = {name: room[start:stop] for name, (start, stop) in spans}
        levels, last_level = np.zeros(self.n_levels, LEVEL), np.zeros(n_columns, np.int64)
        by_code = np.zeros(self.layout.unseen_codes.max(initial=0) + 2)
        return PathState(levels, last_level, by_code, **parts)
