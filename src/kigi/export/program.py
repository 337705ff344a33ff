"""The lowering that every target starts from: what a model reads, and what each split asks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kigi.errors import InputError
from kigi.kernels.predict import plain
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.model import Model
from kigi.model.tree import Tree
from kigi.table.schema import Column

# How a raw value of each kind is read. Kinds that share a reader are alike in an export.
_READERS = {"date": "instant", "datetime": "instant", "code": "number"}
_FEW_LABELS = 8  # So many are easier to read than a shorter list that is negated.
# No UTF-8 file holds half a surrogate pair, and C and SQL end a string at NUL.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(slots=True)
class InputColumn:
    """A column as an export reads it."""

    index: int
    column: Column
    used: bool
    # Every split sends an unseen label the way of a blank, so it can be read as one.
    unseen_is_blank: bool
    stand_ins: tuple[float, float] | None  # Both ends of the numbers that are read as a blank.
    name: str
    reader: str
    labels: tuple[Any, ...]  # Those that the export holds: none if no split asks about them.

    @property
    def sorted_labels(self) -> list[Any]:
        return sorted(self.labels)

    @property
    def is_text(self) -> bool:
        """Whether conditions compare it as text. An ordered label is read as its position."""
        return self.reader == "text" and not self.column.ordered


@dataclass(slots=True)
class Predicate:
    """True of a value that passes `test`, and of a blank if `blank`."""

    input: InputColumn
    test: Literal["<=", ">", "in", "not in", "any", "none"]
    operand: Any
    blank: bool


@dataclass(frozen=True)
class Slope:
    """One column of the linear term."""

    input: InputColumn
    low: float
    high: float
    center: float
    coefficients: list[float]


@dataclass(frozen=True, eq=False)
class Program:
    model: Model
    inputs: tuple[InputColumn, ...]
    slopes: tuple[Slope, ...]

    @cached_property
    def used(self) -> list[InputColumn]:
        return [item for item in self.inputs if item.used]

    @cached_property
    def blends(self) -> bool:
        layout = self.model.trees.layout(self.model.schema.unseen_codes)
        return plain.blends(layout.splits, layout.unseen_codes)

    @cached_property
    def classes(self) -> list[Any]:
        return [] if self.model.classes is None else self.model.classes.tolist()

    def condition(self, tree: Tree, node: int, *sides: int) -> Predicate:
        """What holds of exactly the rows that `node` sends to one of `sides`."""
        item, blank = self.inputs[tree.plain.feature[node]], tree.plain.missing[node] in sides
        if item.column.is_category:
            return _label_condition(item, tree, node, sides, blank)
        threshold = tree.plain.threshold[node]
        if LEFT in sides:
            return Predicate(item, "any" if threshold == np.inf else "<=", threshold, blank)
        passes = RIGHT in sides and threshold < np.inf
        return Predicate(item, ">" if passes else "none", threshold, blank)

    def refuse_unwritable(self, target: str) -> None:
        classes = [label for label in self.classes if isinstance(label, str)]
        labelled = [(item.name, item.labels) for item in self.used if item.reader == "text"]
        for owner, texts in [
            ("", self.model.schema.names),
            *labelled,
            (self.model.target or "y", classes),
        ]:
            if _UNWRITABLE.search("".join(texts)):
                text = next(filter(_UNWRITABLE.search, texts))
                raise InputError(
                    "export.unwritable", target=target, column=owner or text, text=text
                )


def lower(model: Model) -> Program:
    used, nodes = model.uses() > 0, model.trees.arrays
    parted = (nodes["feature"] != LEAF) & (nodes["missing"] != nodes["unseen"])
    told_apart = np.bincount(nodes["feature"][parted], minlength=len(used)) > 0
    merged, stand_ins = (
        (model.schema.unseen_codes >= 0) & ~told_apart,
        model.schema.blanks.stand_ins,
    )
    columns = zip(model.schema.columns, used.tolist(), merged.tolist(), strict=True)
    inputs = tuple(
        InputColumn(
            index, column, is_used, unseen_is_blank, stand_ins if column.kind == "number" else None,
            column.name, _READERS.get(column.kind, column.kind), column.labels if is_used else (),
        )
        for index, (column, is_used, unseen_is_blank) in enumerate(columns)
    )  # fmt: skip
    return Program(model, inputs, tuple(_slopes(model, inputs)))


def blends(tree: Tree, program: Program) -> bool:
    """Whether the tree sends any row down both sides of a split."""
    return program.blends and plain.blends(tree.splits, program.model.schema.unseen_codes)


def shares_of(tree: Tree, node: int) -> tuple[float, float]:
    """How a row that goes both ways is divided between the children."""
    share = tree.left_share(node)
    return share, 1 - share


def _slopes(model: Model, inputs: tuple[InputColumn, ...]) -> Iterator[Slope]:
    if (linear := model.linear) is not None:
        arrays = (linear.features, linear.low, linear.high, linear.center, linear.coefficients)
        for feature, *numbers in zip(*(array.tolist() for array in arrays), strict=True):
            yield Slope(inputs[feature], *numbers)


def _label_condition(
    item: InputColumn, tree: Tree, node: int, sides: tuple[int, ...], blank: bool
) -> Predicate:
    passes = np.full(len(item.labels), RIGHT in sides)
    passes[tree.labels(node)] = LEFT in sides
    # A list names what is unlike an unseen label. With none left to meet, either list serves.
    is_long = passes.sum() > max(_FEW_LABELS, len(passes) / 2)
    negated = is_long if item.unseen_is_blank else tree.unseen[node] in sides
    labels = [item.labels[code] for code in np.flatnonzero(passes != negated)]
    if not labels:
        return Predicate(item, "any" if negated else "none", None, blank)
    return Predicate(item, "not in" if negated else "in", labels, blank)
