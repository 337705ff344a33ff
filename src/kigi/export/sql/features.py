"""Features in SQL: steps between those that read the columns and those that add up the trees."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kigi.export.features import Clock, Lexicon, calendar_formula
from kigi.export.program import InputColumn, Program
from kigi.export.sql.dialects import identifier
from kigi.export.sql.query import Query
from kigi.features import (
    CalendarPart,
    Contains,
    DaysBetween,
    LabelStatistic,
    Offset,
    Pair,
    TextLength,
)
from kigi.features.text import SCORE_UNIT
from kigi.table.dates.instants import DAY, MINUTE

_CHANGES_IN_A_ROW = 16


@dataclass
class FeatureSteps:
    """`values` names each column that the trees read, by its position in the schema."""

    program: Program
    query: Query
    complaint: str  # How a message about a bad value begins.
    carried: list[str] = field(default_factory=list)
    values: dict[int, str] = field(default_factory=dict)
    row_key: str | None = None  # Only where tables are joined.

    def text(self, index: int) -> str:
        return self.query.name(f"text_{index}")

    def add(self) -> None:
        """After a step that has the columns that are used, and the `text` of those in `texts`."""
        program, shared = self.program, self.program.shared
        own = [item for item in program.used if item.feature is None]
        self.values = {item.index: identifier(item.name) for item in own}
        self.carried = [*self.values.values(), *self._texts()]
        self.values |= {x.index: self.query.name(f"feature_{x.index}") for x in program.derived}
        for lowered in self.query.dialect.lowering:
            self._set({name: lowered.format(name) for name in self._texts()})
        if shared.lexicons or shared.statistics:
            self.row_key = self.query.name("row")
            self.query.add_step(
                {self.row_key: self.query.dialect.row_key}, self.carried, stored=True
            )
            self.query.kept.append(self.row_key)
            numbered = self.query.source
            for k, lexicon in enumerate(shared.lexicons):
                self._join_scores(k, lexicon, numbered)
            for source, statistics in shared.statistics.items():
                self._join_means(program.inputs[source], statistics)
        self._set({self._clock(k): self._minutes(own) for k, own in enumerate(shared.clocks)})
        stages = {item.index: self._stages(item) for item in program.derived}
        for k in range(max(map(len, stages.values()), default=0)):
            self._set({self.values[i]: own[k] for i, own in stages.items() if k < len(own)})

    def _texts(self) -> list[str]:
        return [self.text(item.index) for item in self.program.texts]

    def _clock(self, number: int) -> str:
        return self.query.name(f"minutes_{number}")

    def _set(self, columns: dict[str, str], joined: str = "") -> None:
        if columns:
            others = [name for name in self.carried if name not in columns]
            self.query.add_step(columns, others, joined)
            self.carried = [*others, *columns]

    def _stages(self, item: InputColumn) -> list[str]:
        """Its value in each of a few steps, each of which may name the value before."""
        dialect, own = self.query.dialect, self.values[item.index]
        number, arithmetic = dialect.syntax.number, dialect.arithmetic
        finite = f"CASE WHEN abs({own}) < {number(float('inf'))} THEN {own} END"
        match feature := item.feature:
            case CalendarPart():
                minutes = self._clock(self.program.shared.clock_number(feature))
                formula = calendar_formula(minutes, feature.part, dialect.quotient)
                return [f"CAST({formula} AS float8)"]
            case DaysBetween():
                start, end = (self.values[index] for index in feature.sources)
                return [f"({end} - {start}) / {number(float(DAY))}", finite]
            case Pair():
                a, b = (self.values[index] for index in feature.sources)
                if feature.operator != "sum":
                    return [arithmetic[feature.operator].format(a=a, b=b), finite]
                weighted = arithmetic["product"].format(a=b, b=number(float(feature.weight)))
                return [weighted, arithmetic["sum"].format(a=a, b=own), finite]
            case Offset():
                cell = self.values[feature.source]
                valid = f"{cell} > {number(feature.floor)} AND {cell} < {number(float('inf'))}"
                reader = dialect.reader(item, cell, dialect.syntax, self.complaint)
                message = dialect.syntax.text(f"{self.complaint}{feature.of}: ")
                failure = reader.failure(f"{message} || COALESCE({reader.text}, 'NULL')")
                value = f"ln({cell})" if feature.is_exposure else cell
                return [f"CASE WHEN {valid} THEN {value} ELSE {failure} END"]
            case Contains():
                text, token = self.text(feature.source), dialect.syntax.text(feature.token)
                return [f"CAST({dialect.position}({text}, {token}) > 0 AS INTEGER)"]
            case TextLength():
                return [f"length({self.text(feature.source)})"]
        return []  # It was joined.

    def _minutes(self, clock: Clock) -> str:
        instant, dialect = self.values[clock.source], self.query.dialect
        ticks = f"CAST({instant} AS BIGINT)"
        local = f"({ticks} + {_offset(ticks, clock.changes, clock.offsets)})"
        is_finite = f"abs({instant}) < {dialect.syntax.number(float('inf'))}"
        return f"CASE WHEN {is_finite} THEN {dialect.quotient.format(local, MINUTE)} END"

    def _names_of(self, features: Sequence[object]) -> list[str]:
        index_of = {id(item.feature): item.index for item in self.program.derived}
        return [self.values[index_of[id(feature)]] for feature in features]

    def _join_means(self, item: InputColumn, statistics: list[LabelStatistic]) -> None:
        syntax, value = self.query.dialect.syntax, self.values[item.index]
        key, names = self.query.name("label"), self._names_of(statistics)
        labels = list(map(float, range(len(item.labels)))) if item.column.ordered else item.labels
        columns = [labels, *(own.means[:-1].tolist() for own in statistics)]
        table = self.query.add_constants(f"means_{item.index}", [key, *names], columns)
        unseen = [float(own.means[-1]) for own in statistics]
        means = {
            name: f"CASE WHEN {value} IS NOT NULL THEN COALESCE({name}, {syntax.number(mean)}) END"
            for name, mean in zip(names, unseen, strict=True)
        }
        self._set(means, f" LEFT JOIN {table} ON {key} = {value}")

    def _join_scores(self, number: int, lexicon: Lexicon, numbered: str) -> None:
        """At each place in a text, the next three characters say which lengths a token may have."""
        query, dialect = self.query, self.query.dialect
        names, text = self._names_of(lexicon.scores), self.text(lexicon.source)
        tokens, weights = lexicon.entries()
        columns = [tokens, *zip(*weights, strict=True)]
        entries = query.add_constants(f"tokens_{number}", ["token", *names], columns)
        heads = query.add_table(
            f"heads_{number}", ["head", "size"],
            f"SELECT DISTINCT substr(token, 1, 3), length(token) FROM {entries}",
        )  # fmt: skip
        pieces = dialect.pieces.format(
            row=self.row_key, text=text, size=max(map(len, tokens)), table=numbered
        )
        key, sums = query.name("scored"), ", ".join(
            f"CAST(sum({name}) AS float8) / sqrt(CAST(count(*) AS float8)) / {SCORE_UNIT}"
            for name in names
        )  # fmt: skip
        body = f"""SELECT owner, {sums} FROM (
    SELECT DISTINCT owner, token, {", ".join(names)} FROM ({pieces}) AS pieces
    CROSS JOIN (SELECT 1 AS head_size UNION ALL SELECT 2 UNION ALL SELECT 3) AS head_sizes
    CROSS JOIN {heads} CROSS JOIN {entries}
    WHERE head = substr(piece, 1, head_size) AND token = substr(piece, 1, size)
  ) AS held GROUP BY owner"""
        table = query.add_table(f"scores_{number}", [key, *names], body)
        scores = {x: f"CASE WHEN {text} IS NOT NULL THEN COALESCE({x}, 0) END" for x in names}
        self._set(scores, f" LEFT JOIN {table} ON {key} = {self.row_key}")


def _offset(ticks: str, changes: Sequence[int], offsets: Sequence[int]) -> str:
    """A search among the changes of a zone, in levels of `_CHANGES_IN_A_ROW`."""
    if not changes:
        return str(offsets[0])
    step, cases = -(-len(offsets) // _CHANGES_IN_A_ROW), []
    for start in range(0, len(offsets), step):
        last = start + step - 1
        own = _offset(ticks, changes[start:last], offsets[start : last + 1])
        cases.append(
            f"WHEN {ticks} < {changes[last]} THEN {own}" if last < len(changes) else f"ELSE {own}"
        )
    return "CASE " + "\n      ".join(cases) + " END"
