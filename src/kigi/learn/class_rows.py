"""Weights hide how many rows of each class a node holds, so a weighted fit counts them after."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.predict.class_rows import add_class_rows
from kigi.kernels.runtime.threads import run
from kigi.model.tree import Tree
from kigi.table.table import Matrix, Table, matrix_of

_ROWS_PER_CALL = 1 << 16  # So that Ctrl-C is heard.


def with_class_rows(
    trees: Sequence[Tree], table: Table, classes: Array, threads: int
) -> list[Tree]:
    """`classes` are positions. Every row is counted, whether or not a forest's tree drew it."""
    counts = {tree: np.zeros(tree.value.shape, np.int32) for tree in trees}
    unseen_codes = table.schema.unseen_codes

    def count(matrix: Matrix, own: Array, tree: Tree) -> None:
        for start in range(0, len(own), _ROWS_PER_CALL):
            block = own[start : start + _ROWS_PER_CALL]
            add_class_rows(tree.splits, unseen_codes, matrix.from_row(start), block, counts[tree])

    for first, values in table.dense_parts():
        own = classes[first : first + len(values)].astype(np.int32)
        run(partial(count, matrix_of(values), own), trees, threads)
    return [replace(tree, class_rows=frozen(counts[tree])) for tree in trees]
