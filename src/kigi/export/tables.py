"""All of a model's trees as a few flat lists, which a loop in the exported source walks."""

from dataclasses import dataclass, field

import numpy as np

from kigi.export.program import InputColumn, Program
from kigi.kernels.predict.route import BOTH, LEAF, LEFT
from kigi.model.tree import Tree


@dataclass
class Tables:
    """One entry a node in `slot`, `step`, `number`, `blank_both`, `unseen` and `share`.

    A split reads the row at `slot` and moves `step` nodes on, or one further unless the value is
    at most `number`. The row has two slots for each of `inputs`. They differ only for a blank,
    which is -inf in the first and so goes left, and NaN in the second and so goes right.
    Inputs with labels come last, and there `number` is a position in `label_sets`.

    A leaf has a step of 0 and reads slot 0, which is always -inf. Its `number` is its value or, if
    `wide`, where its values start in `values`.
    """

    inputs: list[InputColumn]
    wide: bool
    roots: list[int] = field(default_factory=list)
    slot: list[int] = field(default_factory=list)
    step: list[int] = field(default_factory=list)
    number: list[float] = field(default_factory=list)
    blank_both: list[int] = field(default_factory=list)
    unseen: list[int] = field(default_factory=list)
    share: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    label_sets: dict[tuple[int, ...], int] = field(default_factory=dict)
    deepest: int = 0

    @property
    def first_label_slot(self) -> int:
        return 1 + 2 * sum(not item.column.is_category for item in self.inputs)

    def packed_sets(self) -> tuple[list[int], list[int], list[int]]:
        """For C: a mask of each set's codes below 64, where its other codes start, and those."""
        masks, starts, others = [], [0], []
        for codes in self.label_sets:
            masks.append(sum(1 << code for code in codes if code < 64))
            others += [code for code in codes if code >= 64]
            starts.append(len(others))
        return masks, starts, others


def tables_of(program: Program) -> Tables:
    inputs = sorted(program.used, key=lambda item: item.column.is_category)
    trees = program.model.trees
    tables = Tables(inputs, wide=any(tree.value.shape[1] > 1 for tree in trees))
    slots = np.zeros(len(program.columns), np.int64)
    slots[[item.index for item in inputs]] = 1 + 2 * np.arange(len(inputs))
    value_starts: dict[tuple[float, ...], int] = {}
    for tree in trees:
        is_leaf = tree.feature == LEAF
        tables.roots.append(len(tables.slot))
        tables.slot += np.where(is_leaf, 0, slots[tree.feature] + (tree.missing != LEFT)).tolist()
        tables.step += np.where(is_leaf, 0, tree.left - np.arange(len(tree))).tolist()
        tables.unseen += np.where(is_leaf, LEFT, tree.unseen).tolist()
        tables.number += _numbers(program, tree, tables, value_starts)
        if program.blends:
            tables.blank_both += (tree.missing == BOTH).astype(int).tolist()
            tables.share += [0 if leaf else tree.left_share(i) for i, leaf in enumerate(is_leaf)]
            tables.deepest = max(tables.deepest, tree.height)
    return tables


def _numbers(
    program: Program, tree: Tree, tables: Tables, value_starts: dict[tuple[float, ...], int]
) -> list[float]:
    # A blend starts from the scale instead, so as to round exactly as kigi does.
    values = tree.value if program.blends else tree.value * tree.scale
    is_leaf = tree.feature == LEAF
    numbers = np.where(is_leaf, values[:, 0], tree.threshold)
    for node in np.flatnonzero(~is_leaf & (program.model.schema.unseen_codes[tree.feature] >= 0)):
        codes = tuple(tree.labels(int(node)).tolist())
        numbers[node] = tables.label_sets.setdefault(codes, len(tables.label_sets))
    if tables.wide:
        for node in np.flatnonzero(is_leaf):
            vector = tuple(values[node].tolist())
            if vector not in value_starts:
                value_starts[vector] = len(tables.values)
                tables.values += vector
            numbers[node] = value_starts[vector]
    return numbers.tolist()
