"""An anomaly detector's score in SQL, from the outputs of its trees."""

from kigi.export.program import Predicate, Program
from kigi.export.sql.query import Query
from kigi.model.anomaly import checks as rules
from kigi.model.anomaly.checks import Bound, Check, LabelCheck, NumberCheck
from kigi.model.anomaly.detector import BEND, ORDINARY_SURPRISE, RISE, SLOPE

_LARGEST_EXPONENT = 300.0  # PostgreSQL raises an error where a result would be 0 or infinity.


class ScoreSteps:
    """`raw` names the outputs, and `values` the columns."""

    def __init__(self, program: Program, query: Query, raw: list[str], values: dict[int, str]):
        self.program, self.query, self.raw, self.values = program, query, raw, values
        self.number = query.dialect.syntax.number

    def results(self) -> list[tuple[str, str]]:
        """The name and the expression of each column of the result."""
        scoring, query, n = self.program.scoring, self.query, self.number
        detector = scoring.detector
        isolation = f"(({n(detector.median_length)} - {self.raw[0]}) / {n(detector.length_unit)})"
        beyond = self._most(f"{isolation} - {n(BEND)}", n(0.0))
        parts = [f"{n(SLOPE)} * {isolation} + {n(RISE)} * {beyond}"]
        parts += [self._excess(check, self.raw[first:]) for check, first in scoring.checks]
        names = [query.name(f"part_{k}") for k in range(len(parts))]
        query.add_step(dict(zip(names, parts, strict=True)))
        while len(names) > 1:  # A database limits the depth of an expression.
            sums = [" + ".join(names[start : start + 100]) for start in range(0, len(names), 100)]
            names = names[: len(sums)]
            query.add_step(dict(zip(names, sums, strict=True)))
        verdict = f"CASE WHEN {names[0]} > {n(detector.cutoff)} THEN -1 ELSE 1 END"
        return [("prediction", verdict), ("score", f"-{names[0]}")]

    def _excess(self, check: Check, raw: list[str]) -> str:
        tests = [f"{self.values[check.column]} IS NOT NULL", *map(self._within, check.bounds)]
        surprise = getattr(self, f"_of_{check.kind}")
        zero, ordinary = self.number(0.0), self.number(ORDINARY_SURPRISE)
        excess = self._most(f"{surprise(check, raw)} - {ordinary}", zero)
        return f"CASE WHEN {' AND '.join(tests)} THEN {excess} ELSE {zero} END"

    def _within(self, bound: Bound) -> str:
        item = self.program.columns[bound.column]
        if item.column.is_category:
            return self._is_among(bound.column, range(len(item.labels)))
        low, high = self.number(bound.low), self.number(bound.high)
        return f"{self.values[bound.column]} BETWEEN {low} AND {high}"

    def _is_among(self, column: int, encoded: "range | tuple[float]") -> str:
        item, x = self.program.columns[column], self.values[column]
        if not item.column.is_category:
            return f"{x} = {self.number(float(encoded[0]))}"
        labels = [item.labels[int(code)] for code in encoded]
        return self.query.dialect.syntax.condition(Predicate(item, "in", labels, False), x)

    def _of_number(self, check: NumberCheck, raw: list[str]) -> str:
        n, x, knee = self.number, self.values[check.column], check.knee

        def compressed(value: str) -> str:
            return f"sign({value}) * ln(1 + abs({value}) / {n(knee)})" if knee else value

        distance = self._least(f"abs({compressed(x)} - {n(check.median)})", n(check.reach))
        rounding = n(check.step / 2) + (f" / (abs({x}) + {n(knee)})" if knee else "")
        spread = self._most(f"exp({raw[2]})", rounding, f"{n(check.tail_error)} * {distance}")
        error = f"({compressed(x)} - ({compressed(raw[0])} + {raw[1]})) / {spread}"
        alone = self._student(f"{distance} / {n(check.scale)}")
        return f"{self._student(error, check.freedom)} - {n(rules.RARITY_DISCOUNT)} * {alone}"

    def _student(self, error: str, freedom: float = rules.DEGREES_OF_FREEDOM) -> str:
        n, freedom = self.number, float(freedom)
        size = self._most(self._least(f"abs({error})", n(rules.MOST_SPREADS)), n(1e-9))
        return f"{n((freedom + 1) / 2)} * ln(1 + power({size}, 2) / {n(freedom)})"

    def _of_label(self, check: LabelCheck, raw: list[str]) -> str:
        n, limit = self.number, self.number(_LARGEST_EXPONENT)
        odds = [
            f"exp({self._most(self._least(logit, limit), f'-{limit}')})"
            for logit in raw[: len(check.shares)]
        ]
        total = f"({' + '.join(odds)})"
        own = [f"{odds[k]} / {n(share)}" for k, share in enumerate(check.shares)]
        cases = "".join(
            f"\n      WHEN {self._is_among(check.column, (label,))} THEN {own[k]}"
            for k, label in enumerate(check.labels)
        )
        other = own[-1] if len(own) > len(check.labels) else total
        ratio = f"CASE{cases}\n      ELSE {other} END / {total}"
        return f"{n(-rules.LABEL_WEIGHT)} * ln({ratio} + {n(rules.LEAST_RATIO)})"

    def _of_lookup(self, check: Check, raw: list[str]) -> str:
        n, codes = self.number, range(len(self.program.columns[check.column].labels))
        cases = "".join(
            f"\n      WHEN {self._is_among(check.column, (code,))} THEN {code}" for code in codes
        )
        differs = f"{raw[0]} >= 0 AND {raw[0]} <> CASE{cases}\n      ELSE -1 END"
        return f"CASE WHEN {differs} THEN {n(rules.MISMATCH)} ELSE {n(0.0)} END"

    def _most(self, *items: str) -> str:
        return f"{self.query.dialect.greatest}({', '.join(items)})"

    def _least(self, *items: str) -> str:
        return f"(-{self._most(*(f'-({item})' for item in items))})"
