"""The lowering that every target starts from: what a model reads, and what each split asks."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kigi.errors import InputError
from kigi.export.features import Shared
from kigi.features import Feature, LabelStatistic
from kigi.kernels.predict import plain
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.model import Model
from kigi.model.threshold import raw_threshold
from kigi.model.tree import Tree
from kigi.table.schema import Column

# How a raw value of each kind is read. Kinds that share a reader are alike in an export.
_READERS = {"date": "instant", "datetime": "instant", "code": "number"}
_FEW_LABELS = 8  # So many are easier to read than a shorter list that is negated.
# No UTF-8 file holds half a surrogate pair, and C and SQL end a string at NUL.
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(slots=True)
class InputColumn:
    """A column as an export reads it, or works it out if it is a `feature`."""

    index: int
    column: Column
    used: bool  # By a split, the linear term, or a feature that takes it as a number.
    # Every split sends an unseen label the way of a blank, so it can be read as one.
    unseen_is_blank: bool
    stand_ins: tuple[float, float] | None  # Both ends of the numbers that are read as a blank.
    name: str
    reader: str
    labels: tuple[Any, ...]  # Those that the export holds: none if no split asks about them.
    as_code: bool = False  # A label is read as its position, even where splits would name it.
    feature: Feature | None = None

    @property
    def sorted_labels(self) -> list[Any]:
        return sorted(self.labels)

    @property
    def is_text(self) -> bool:
        """Whether conditions compare it as text."""
        return self.reader == "text" and not self.as_code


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
    columns: tuple[InputColumn, ...]  # The user's, and then the features.
    slopes: tuple[Slope, ...]
    scoring: Any = None  # An anomaly detector's `Scoring`, which takes the place of the link.

    @cached_property
    def inputs(self) -> tuple[InputColumn, ...]:
        return self.columns[: len(self.model.schema.inputs)]

    @cached_property
    def used(self) -> list[InputColumn]:
        return [item for item in self.columns if item.used]

    @cached_property
    def derived(self) -> list[InputColumn]:
        return [item for item in self.used if item.feature]

    @cached_property
    def features(self) -> list[Feature]:
        return [item.feature for item in self.used if item.feature]

    @cached_property
    def texts(self) -> list[InputColumn]:
        """The columns that features read as free text."""
        read = {own.sources[0] for own in self.features if own.reads_text}
        return [self.inputs[index] for index in sorted(read)]

    @cached_property
    def shared(self) -> Shared:
        return Shared(self.features)

    @cached_property
    def blends(self) -> bool:
        layout = self.model.trees.layout(self.model.schema.unseen_codes)
        return plain.blends(layout.splits, layout.unseen_codes)

    @property
    def may_tie(self) -> bool:
        """Whether a sum's last bit can decide the answer, as it does in a vote or at a cut-off."""
        model = self.model
        return model.task == "anomaly" or (model.link == "identity" and bool(self.classes))

    def second_class(self, raw: Sequence[str], literal: Callable[[float], str]) -> str:
        """Under a threshold, the comparison of raw scores by which the second class is chosen."""
        model = self.model
        score = f"{raw[1]} - {raw[0]}" if model.link == "softmax" else raw[model.n_outputs - 1]
        return f"{score} >= {literal(raw_threshold(model))}"

    @cached_property
    def classes(self) -> list[Any]:
        return [] if self.model.classes is None else self.model.classes.tolist()

    def condition(self, tree: Tree, node: int, *sides: int) -> Predicate:
        """What holds of exactly the rows that `node` sends to one of `sides`."""
        item, blank = self.columns[tree.plain.feature[node]], tree.plain.missing[node] in sides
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
        labelled += [
            (self.inputs[x.source].name, x.vocabulary.tokens) for x in self.shared.lexicons
        ]
        for owner, texts in [
            ("", [*self.model.schema.names, *self.model.output_names]),
            *labelled,
            (self.model.target or "y", classes),
        ]:
            if _UNWRITABLE.search("".join(texts)):
                text = next(filter(_UNWRITABLE.search, texts))
                raise InputError(
                    "export.unwritable", target=target, column=owner or text, text=text
                )


def lower(model: Model) -> Program:
    schema, nodes = model.schema, model.trees.arrays
    read = set(np.unique(nodes["feature"]).tolist()) - {LEAF}
    read.update(model.linear.features.tolist() if model.linear else ())
    features = [own for index in read if (own := schema.feature_at(index))]
    read.update(source for own in features if not own.reads_text for source in own.sources)
    looked_up = {own.source for own in features if isinstance(own, LabelStatistic)}
    parted = (nodes["feature"] != LEAF) & (nodes["missing"] != nodes["unseen"])
    told_apart = looked_up.union(np.unique(nodes["feature"][parted]).tolist())
    names = _distinct(schema.names)
    columns = tuple(
        InputColumn(
            index, column, index in read, column.is_category and index not in told_apart,
            schema.blanks.stand_ins if column.kind == "number" else None, names[index],
            _READERS.get(column.kind, column.kind), column.labels if index in read else (),
            column.ordered or index in looked_up, schema.feature_at(index),
        )
        for index, column in enumerate(schema.inputs.columns + schema.columns[len(schema.inputs) :])
    )  # fmt: skip
    return Program(model, columns, tuple(_slopes(model, columns)))


def _distinct(names: list[str]) -> list[str]:
    """A feature may read like a column or like another feature, and then it gains a mark."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "'"
        taken[name] = None
    return list(taken)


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
