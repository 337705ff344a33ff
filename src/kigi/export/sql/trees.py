"""Trees as SQL expressions that stay shallow, however deep the tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from kigi.export.languages import Syntax
from kigi.export.program import Program, Slope, blends, shares_of
from kigi.export.sql.dialects import identifier
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, RIGHT
from kigi.model.tree import Tree

MAX_NESTING = 8  # SQLite 3.40 overflows its parser at 24 nested CASEs.
MAX_FACTORS = 24


@dataclass
class ScoreTerms:
    """What each output adds up, in kigi's order, so that the sums round as kigi's do."""

    program: Program
    syntax: Syntax
    prefix: str
    names: dict[int, str]  # Of the columns, by their positions in the schema.
    leaf: Callable[[float], str]
    by_output: list[list[str]] = field(init=False)
    # Columns that the terms name: the part of a row that reaches a node deep in a blending tree.
    # Each dict needs only those before it.
    shares: list[dict[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        model = self.program.model
        self.by_output = [[] for _ in range(model.n_outputs)]
        for slope in self.program.slopes:
            for terms, coefficient in zip(self.by_output, slope.coefficients, strict=False):
                if coefficient:
                    terms.append(f"{self._offset(slope)} * {self.syntax.number(coefficient)}")
        for index, tree in enumerate(model.trees):
            if blends(tree, self.program):
                self._add_blend(tree, index)
            else:
                condition = cache(partial(self._condition, tree))  # Every output asks the same.
                for k, values in enumerate((tree.value * tree.scale).T.tolist()):
                    lines = case_lines(tree, values, condition, self.leaf)
                    self.by_output[tree.output + k].append("\n    ".join(lines))

    def _offset(self, slope: Slope) -> str:
        x = self.names[slope.input.index]
        low, high, center = map(self.syntax.number, (slope.low, slope.high, slope.center))
        clipped = f"CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END"
        return f"COALESCE({clipped} - {center}, 0)"

    def _condition(self, tree: Tree, node: int, *sides: int) -> str:
        condition = self.program.condition(tree, node, *sides)
        return self.syntax.condition(condition, self.names[condition.input.index])

    def _add_blend(self, tree: Tree, index: int) -> None:
        """A term for each leaf: its value times the share of the row on each edge above it."""
        pending = [(0, 0, "TRUE", [self.syntax.number(float(tree.scale))])]
        while pending:
            node, step, last_test, factors = pending.pop()
            product = " * ".join(factors)
            if tree.feature[node] == LEAF:
                for output, value in enumerate(tree.value[node].tolist(), tree.output):
                    if value:
                        term = f"{product} * {self.syntax.number(value)}"
                        self.by_output[output].append(_if(last_test, term))
                continue
            if len(factors) > MAX_FACTORS and tree.leaves_below[node] > MAX_FACTORS:
                name = identifier(f"{self.prefix}share_{index}_{node}")
                self._define_share(step, name, _if(last_test, product))
                step, factors = step + 1, [name]
            for side in (RIGHT, LEFT):
                edge, test = self._edge(tree, node, side), self._condition(tree, node, side, BOTH)
                pending.append((tree.plain.left[node] + side, step, test, [*factors, edge]))

    def _define_share(self, step: int, name: str, product: str) -> None:
        if step == len(self.shares):
            self.shares.append({})
        # This turns a vanishing share into 0 before it underflows, which PostgreSQL refuses.
        tiny = self.syntax.number(2.0**-150)
        self.shares[step][name] = f"{product} + {tiny} - {tiny}"

    def _edge(self, tree: Tree, node: int, side: int) -> str:
        share = self.syntax.number(shares_of(tree, node)[side])
        taken, both = self._condition(tree, node, side), self._condition(tree, node, BOTH)
        return f"CASE WHEN {taken} THEN 1 WHEN {both} THEN {share} ELSE 0 END"


def case_lines(
    tree: Tree, values: list, condition: Callable[[int, int], str], leaf: Callable[[Any], str]
) -> Iterator[str]:
    """The lines of a CASE.

    The first WHEN that holds wins, so the side that comes second needs no test. Taking the
    smaller side first leaves each leaf at most log2(leaves) tests: nested at first, and
    past `MAX_NESTING` joined by AND.
    """
    sizes, values = merged(tree, values)
    if sizes[0] == 1:
        yield leaf(values[0])
        return
    yield "CASE"
    pending: list[str | tuple[int, int, tuple[str, ...]]] = ["END", (0, 1, ())]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
            continue
        node, level, tests = item
        start = "  " * level + (f"WHEN {' AND '.join(tests)} THEN" if tests else "ELSE")
        if sizes[node] == 1:
            yield f"{start} {leaf(values[node])}"
        elif tests and level < MAX_NESTING:
            yield f"{start} CASE"
            pending += ["  " * level + "END", (node, level + 1, ())]
        else:
            left = tree.plain.left[node]
            side = LEFT if sizes[left] <= sizes[left + 1] else RIGHT
            pending.append((left + 1 - side, level, tests))
            pending.append((left + side, level, (*tests, condition(node, side))))


def _if(test: str, product: str) -> str:
    """The test only saves work: at run time, and in DuckDB's search for repeated expressions."""
    return f"CASE WHEN {test} THEN {product} ELSE 0 END"


def merged(tree: Tree, values: list) -> tuple[list[int], list]:
    """Each node's number of leaves and its value, once subtrees of one value count as a leaf."""
    sizes, inner = [1] * len(tree), tree.inner[::-1]
    for node, left in zip(inner.tolist(), tree.left[inner].tolist(), strict=True):
        if sizes[left] == sizes[left + 1] == 1 and values[left] == values[left + 1]:
            values[node] = values[left]
        else:
            sizes[node] = sizes[left] + sizes[left + 1]
    return sizes, values
