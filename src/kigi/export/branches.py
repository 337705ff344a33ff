"""A small model as if/else statements that a person can read."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kigi.export.languages import Syntax
from kigi.export.program import InputColumn, Predicate, Program, blends, shares_of
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, RIGHT
from kigi.model.tree import Tree

MAX_LEAVES = 256
MAX_LEVELS = 40  # Python allows 100 levels of indentation, and C99 promises 63 nested ifs.
MAX_LABELS = 256


@dataclass(frozen=True)
class Statements:
    """How a language spells the few statements that a tree needs."""

    indent: str
    comment: str
    first: str
    further: str
    otherwise: str
    end: str | None
    add: str
    define: str
    choice: str


INDENTED = Statements(
    "    ", "# {}", "if {}:", "elif {}:", "else:", None, "raw[{}] += {}", "{} = {}",
    "({yes} if {test} else 1.0)",
)  # fmt: skip


def braced(indent: str, declaration: str) -> Statements:
    return Statements(
        indent, "/* {} */", "if ({}) {{", "}} else if ({}) {{", "} else {", "}", "raw[{}] += {};",
        declaration + " {} = {};", "({test} ? {yes} : 1.0)",
    )  # fmt: skip


def is_small(program: Program) -> bool:
    trees = program.model.trees
    return (
        sum(tree.n_leaves for tree in trees) <= MAX_LEAVES
        and all(tree.height <= MAX_LEVELS for tree in trees)
        and all(len(item.labels) <= MAX_LABELS for item in program.used if not item.column.ordered)
        and not program.shared.statistics
    )


@dataclass(frozen=True)
class Branches:
    program: Program
    syntax: Syntax
    statements: Statements
    value_of: Callable[[InputColumn], str]

    def lines(self) -> Iterator[str]:
        trees = self.program.model.trees
        for index, tree in enumerate(trees):
            if len(trees) > 1:
                yield self.statements.indent + self.statements.comment.format(f"Tree {index}")
            for level, line in self._tree(tree):
                yield self.statements.indent * level + line

    def _tree(self, tree: Tree) -> Iterator[tuple[int, str]]:
        """Work through a stack of lines that are ready and nodes that are still to be written."""
        blended = blends(tree, self.program)
        pending: list[tuple[int, int | str]] = [(1, 0)]
        while pending:
            level, item = pending.pop()
            if isinstance(item, str):
                yield level, item
            elif tree.plain.feature[item] == LEAF:
                share = f"share{level - 1}" if blended else None
                yield from ((level, line) for line in self._leaf(tree, item, share))
            else:
                write = self._blend if blended else self._split
                pending += reversed(list(write(tree, item, level)))

    def _split(self, tree: Tree, node: int, level: int) -> Iterator[tuple[int, int | str]]:
        opening = self.statements.first
        while tree.plain.feature[node] != LEAF:
            yield level, self._opening(opening, self.program.condition(tree, node, LEFT))
            yield level + 1, tree.plain.left[node]
            opening, node = self.statements.further, tree.plain.left[node] + 1
        yield level, self.statements.otherwise
        yield level + 1, node
        if self.statements.end:
            yield level, self.statements.end

    def _blend(self, tree: Tree, node: int, level: int) -> Iterator[tuple[int, int | str]]:
        """Both sides get an `if` of their own, since a row may take both."""
        both = self._spell(self.program.condition(tree, node, BOTH))
        for side, share in zip((LEFT, RIGHT), shares_of(tree, node), strict=True):
            above = f"share{level - 1}" if node else self.syntax.number(float(tree.scale))
            factor = self.statements.choice.format(test=both, yes=self.syntax.number(share))
            reaches = self.program.condition(tree, node, side, BOTH)
            yield level, self._opening(self.statements.first, reaches)
            yield level + 1, self.statements.define.format(f"share{level}", f"{above} * {factor}")
            yield level + 1, tree.plain.left[node] + side
            if self.statements.end:
                yield level, self.statements.end

    def _leaf(self, tree: Tree, node: int, share: str | None) -> Iterator[str]:
        values = (tree.value[node] if share else tree.value[node] * tree.scale).tolist()
        model = self.program.model
        for output, value in enumerate(values, tree.output):
            if value or (output == tree.output and not any(values)):
                amount = self.syntax.number(value)
                line = self.statements.add.format(
                    output, f"{share} * {amount}" if share else amount
                )
                if model.n_outputs > 1 and (names := self.program.classes or model.output_names):
                    line = self._noted(line, self.syntax.literal(names[output]))
                yield line

    def _opening(self, form: str, condition: Predicate) -> str:
        line = form.format(self._spell(condition))
        note = threshold_note(condition, self.syntax.literal)
        return self._noted(line, note) if note else line

    def _spell(self, condition: Predicate) -> str:
        return self.syntax.condition(condition, self.value_of(condition.input))

    def _noted(self, line: str, note: str) -> str:
        return f"{line}  {self.statements.comment.format(note)}"


def threshold_note(condition: Predicate, literal: Callable[[Any], str]) -> str | None:
    """The time or the ordered label that a threshold stands for."""
    item = condition.input
    if item.reader in ("instant", "duration") and condition.test in ("<=", ">"):
        with suppress(OverflowError):  # A threshold may lie outside the calendar.
            return str(item.column.decode(condition.operand))
    if item.column.ordered and condition.test in ("<=", ">"):
        label = item.column.decode(min(condition.operand, len(item.labels) - 1))
        return None if label is None else literal(label)
    return None
