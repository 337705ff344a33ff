"""Features in Python, JavaScript and C: statements that call the helpers in the templates."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kigi.export.branches import Statements
from kigi.export.features import calendar_formula
from kigi.export.languages import Syntax
from kigi.export.program import InputColumn, Program
from kigi.features import (
    CalendarPart,
    Contains,
    DaysBetween,
    LabelStatistic,
    Offset,
    Pair,
    TextLength,
    TextScore,
)
from kigi.table.dates.instants import DAY

_LOGARITHMS = {"python": "math.log", "javascript": "Math.log", "c": "log"}
_QUOTIENTS = {"python": "({} // {})", "javascript": "Math.floor({} / {})", "c": "({} / {})"}


@dataclass(frozen=True)
class FeatureCode:
    """The template has put each text that features read in `text_<its column's position>`."""

    program: Program
    language: str
    syntax: Syntax
    statements: Statements
    value_of: Callable[[InputColumn], str]
    prefix: str = ""  # C's.

    def name(self, stem: str) -> str:
        """Of a helper or a constant, in the language's own style."""
        if self.language == "javascript":
            return re.sub("_(.)", lambda match: match[1].upper(), stem)
        return f"{self.prefix}_{stem}"

    def has(self, *operations: str) -> bool:
        return any(type(item.feature).__name__ in operations for item in self.program.derived)

    def calendar_functions(self) -> dict[str, str]:
        """The name of each, and its formula of `minutes`."""
        features = (item.feature for item in self.program.derived)
        parts = [own.part for own in features if isinstance(own, CalendarPart)]
        quotient = _QUOTIENTS[self.language]
        return {self.name(f"{own}_of"): calendar_formula("minutes", own, quotient) for own in parts}

    def constants(self) -> Iterator[tuple[str, str, list[Any]]]:
        """The name, the C type and the values of each list."""
        shared = self.program.shared
        for k, clock in enumerate(shared.clocks):
            yield self.name(f"changes_{k}"), "double", [*map(float, clock.changes), math.inf]
            yield self.name(f"offsets_{k}"), "double", list(map(float, clock.offsets))
        for k, lexicon in enumerate(shared.lexicons):
            tokens, weights = lexicon.entries()
            yield self.name(f"tokens_{k}"), "char *const", tokens
            yield self.name(f"weights_{k}"), "int32_t", [w for own in weights for w in own]
        for item in self.program.derived:
            if isinstance(item.feature, LabelStatistic):
                *means, unseen = item.feature.means.tolist()
                yield self.name(f"means_{item.index}"), "double", [unseen, *means]

    def lines(self) -> Iterator[str]:
        shared, define = self.program.shared, self.statements.define
        for k, clock in enumerate(shared.clocks):
            zone = self.name(f"changes_{k}"), self.name(f"offsets_{k}")
            minutes = self._call("local_minutes", self._source(clock.source), *zone)
            yield define.format(f"minutes_{k}", minutes)
        for k, lexicon in enumerate(shared.lexicons):
            text, weights = f"text_{lexicon.source}", self.name(f"weights_{k}")
            count, width = len(lexicon.vocabulary.tokens), len(lexicon.scores)
            if self.language == "c":
                arguments = text, self.name(f"tokens_{k}"), count, weights, width, f"scores_{k}"
                yield f"double scores_{k}[{width}];"
                yield self._call("text_scores", *arguments) + ";"
            else:
                scores = self._call("text_scores", text, self.name(f"index_{k}"), weights, width)
                yield define.format(f"scores_{k}", scores)
        for item in self.program.derived:
            if isinstance(own := item.feature, Offset) and self.language == "c":
                cell, floor = self._source(own.source), self.syntax.number(own.floor)
                yield f"if (!({cell} > {floor} && {cell} < HUGE_VAL)) return {own.source + 1};"
            target = self.value_of(item)
            line = f"{target} = {self._value(item)}{';' if self.statements.end else ''}"
            name = self.syntax.text(item.name)
            is_named = name in target or (self.language == "c" and not item.name.isascii())
            yield line if is_named else f"{line}  {self.statements.comment.format(name)}"

    def _value(self, item: InputColumn) -> str:
        call, source, shared = self._call, self._source, self.program.shared
        match feature := item.feature:
            case CalendarPart():
                return call(f"{feature.part}_of", f"minutes_{shared.clock_number(feature)}")
            case DaysBetween():
                gap = f"{source(feature.end)} - {source(feature.start)}"
                return call("ratio", gap, self.syntax.number(float(DAY)))
            case Pair(operator="sum"):
                weight = self.syntax.number(float(feature.weight))
                second = call("product", weight, source(feature.second))
                return call("finite", f"{source(feature.first)} + {second}")
            case Pair():
                return call(feature.operator, *map(source, feature.sources))
            case Offset():
                cell, floor = source(feature.source), self.syntax.number(feature.floor)
                if self.language != "c":
                    cell = call("required", cell, floor, self.syntax.text(feature.of))
                return f"{_LOGARITHMS[self.language]}({cell})" if feature.is_exposure else cell
            case LabelStatistic():
                return call("mean_for", source(feature.source), self.name(f"means_{item.index}"))
            case Contains():
                return call("contains", f"text_{feature.source}", self.syntax.text(feature.token))
            case TextLength():
                return call("text_length", f"text_{feature.source}")
            case TextScore():
                return "scores_{}[{}]".format(*shared.score_place(feature))
        raise NotImplementedError(type(feature).__name__)

    def _source(self, index: int) -> str:
        return self.value_of(self.program.inputs[index])

    def _call(self, helper: str, *arguments: Any) -> str:
        return f"{self.name(helper)}({', '.join(map(str, arguments))})"
