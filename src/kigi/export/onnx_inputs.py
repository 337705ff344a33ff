"""Raw ONNX inputs to the doubles that trees compare."""

from dataclasses import dataclass

import numpy as np

from kigi.export.onnx_graph import DOUBLE, INTEGER, ML, Graph
from kigi.export.program import InputColumn
from kigi.table.schema import Column

_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_DAY = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_HOUR = r"([01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}:[0-5]\d(:[0-5]\d(\.\d{{1,9}})?)?(Z|[+-]{_HOUR}(:?[0-5]\d)?)?"
_DATE_OR_BLANK = rf"((\d{{4}}-{_DAY}|{_LEAP_YEAR}-02-29)([T ]{_CLOCK})?)?"
_ZONED_OR_BLANK, _UNZONED = r"(.{10}.*[-+Z].*)?", r"(.{10}[^-+]*([-+][0:]*)?)?"
# Days from 1 March to the first of each month, by the month's number.
_SINCE_MARCH = [0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275]
_DAYS_TO_1970 = 719469


def read_input(graph: Graph, item: InputColumn) -> str:
    """A label becomes its code, with one more code for an unseen label and another for a blank."""
    codes = _read(graph, item)
    if not item.column.ordered:
        return codes
    return graph.apply("Where", graph.apply("Less", codes, float(len(item.labels))), codes, np.nan)


def _read(graph: Graph, item: InputColumn) -> str:
    name, count = item.name, len(item.labels)
    match item.column.kind:
        case "text":
            codes = graph.apply(
                "LabelEncoder", name, domain=ML,
                keys_strings=[*item.labels, ""],
                values_int64s=[*range(count), count + 1],
                default_int64=count,
            )  # fmt: skip
            return graph.apply("Cast", codes, to=DOUBLE)
        case "code":
            if item.column.bare_codes:
                is_whole = graph.apply("Not", graph.apply("Less", graph.apply("Floor", name), name))
                name = checked(graph, name, is_whole, f"{name!r} should be a whole number")
            codes = graph.apply(
                "LabelEncoder", name, domain=ML,
                keys_tensor=np.array([*item.labels, np.inf]),
                values_tensor=np.arange(count + 1.0),
                default_tensor=np.array([float(count)]),
            )  # fmt: skip
            return graph.apply("Where", graph.apply("IsNaN", name), count + 1.0, codes)
        case "boolean":
            is_truth = graph.apply("Or", *(graph.apply("Equal", name, end) for end in (0.0, 1.0)))
            valid = graph.apply("Or", is_truth, graph.apply("IsNaN", name))
            return checked(graph, name, valid, f"{name!r} should be 0, 1 or NaN")
        case "duration":
            return graph.apply("Round", graph.apply("Mul", name, 1e6))
        case "date" | "datetime":
            return _Dates(graph).instant(name, item.column)
        case "blank":
            return graph.apply("Mul", name, np.nan)
        case "number" if item.stand_ins:
            low, high = item.stand_ins
            ends = graph.apply("GreaterOrEqual", name, low), graph.apply("LessOrEqual", name, high)
            return graph.apply("Where", graph.apply("And", *ends), np.nan, name)
    return name


def checked(graph: Graph, values: str, valid: str, complaint: str) -> str:
    """ONNX cannot raise an error. An index out of range can, and it is reported by node name."""
    invalid = graph.apply("Cast", graph.apply("Not", valid), to=INTEGER)
    passed = graph.apply("Gather", [True], invalid, name=complaint)
    return graph.apply("Where", passed, values, values)


@dataclass(frozen=True)
class _Dates:
    """ISO 8601 text, taken apart by splitting it at its marks."""

    graph: Graph

    def instant(self, name: str, column: Column) -> str:
        apply = self.graph.apply
        valid = apply("RegexFullMatch", name, pattern=_DATE_OR_BLANK)
        text = checked(self.graph, name, valid, f"{name!r} should be an ISO 8601 date")
        if column.checks_zone:
            pattern, article = (_ZONED_OR_BLANK, "a") if column.zoned else (_UNZONED, "no")
            valid = apply("RegexFullMatch", text, pattern=pattern)
            text = checked(self.graph, text, valid, f"{name!r} should have {article} time zone")
        day = self._piece(self._piece(text, "T", 0), " ", 0)
        rest = apply("StringConcat", self._piece(text, "T", 1), self._piece(text, " ", 1))
        clock = self._piece(self._piece(self._piece(rest, "Z", 0), "+", 0), "-", 0)
        seconds = self._piece(clock, ":", 2)
        # After "0." the digits are a fraction, however many of them there are.
        fraction = apply("StringConcat", ["0."], self._piece(seconds, ".", 1))
        nanoseconds = apply("Round", apply("Mul", apply("Cast", fraction, to=DOUBLE), 1e9))
        ticks = self._sum(
            (self._days(day), 86_400_000_000),
            (self._whole(self._piece(clock, ":", 0)), 3_600_000_000),
            (self._whole(self._piece(clock, ":", 1)), 60_000_000),
            (self._whole(self._piece(seconds, ".", 0)), 1_000_000),
            (apply("Div", apply("Cast", nanoseconds, to=INTEGER), 1000), 1),
            (self._zone_minutes(self._piece(rest, "+", 1)), -60_000_000),
            (self._zone_minutes(self._piece(rest, "-", 1)), 60_000_000),
        )
        return apply("Where", apply("Equal", text, [""]), np.nan, apply("Cast", ticks, to=DOUBLE))

    def _piece(self, text: str, mark: str, position: int) -> str:
        """What stands after `position` marks, or empty text if there are fewer."""
        padded = self.graph.apply("StringConcat", text, [mark * (position + 1)])
        # One spare row keeps the shape of the result when there are no rows at all.
        spare = self.graph.apply("Concat", padded, [mark * (position + 1)], axis=0)
        pieces = self.graph.apply("StringSplit", spare, outputs=2, delimiter=mark)
        return self.graph.apply(
            "Slice", self.graph.apply("Gather", pieces, position, axis=1), [0], [-1]
        )

    def _whole(self, digits: str) -> str:
        return self.graph.apply("Cast", self.graph.apply("StringConcat", ["0"], digits), to=INTEGER)

    def _sum(self, *terms: tuple[str, int]) -> str:
        total, *others = (self.graph.apply("Mul", value, factor) for value, factor in terms)
        for other in others:
            total = self.graph.apply("Add", total, other)
        return total

    def _days(self, text: str) -> str:
        apply = self.graph.apply
        year, month, day = (self._whole(self._piece(text, "-", i)) for i in range(3))
        # In a year that starts in March, the leap day comes last.
        year = apply("Sub", year, apply("Cast", apply("Less", month, 3), to=INTEGER))
        leap_days = [(apply("Div", year, n), sign) for n, sign in ((4, 1), (100, -1), (400, 1))]
        days = self._sum(
            (year, 365), *leap_days, (apply("Gather", _SINCE_MARCH, month), 1), (day, 1)
        )
        return apply("Sub", days, _DAYS_TO_1970)

    def _zone_minutes(self, zone: str) -> str:
        """From "09", "0900" or "09:00"."""
        apply = self.graph.apply
        digits = apply("StringConcat", self._piece(zone, ":", 0), self._piece(zone, ":", 1))
        only_hours = apply("RegexFullMatch", digits, pattern=r"\d\d")
        number = self._whole(
            apply("StringConcat", digits, apply("Where", only_hours, ["00"], [""]))
        )
        return self._sum((apply("Div", number, 100), 60), (apply("Mod", number, 100), 1))
