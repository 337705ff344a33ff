"""A query as a chain of common table expressions, each of which selects from the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kigi.errors import InputError
from kigi.export.sql.dialects import Dialect, identifier
from kigi.export.sql.tables import Columns


@dataclass
class Query:
    dialect: Dialect
    prefix: str
    source: str
    steps: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    def name(self, stem: str) -> str:
        return identifier(self.prefix + stem)

    def add_step(
        self, columns: dict[str, str], carried: Sequence[str] = (), joined: str = "",
        stored: bool = False,
    ) -> None:  # fmt: skip
        """A step that is `stored` is worked out once, however often it is read."""
        items = [*self.kept, *carried, *(f"{text} AS {name}" for name, text in columns.items())]
        if len(items) > self.dialect.max_columns:
            raise InputError("export.too_wide", found=len(items), limit=self.dialect.max_columns)
        name, listed = self.name(f"step_{len(self.steps)}"), ",\n    ".join(items or ["1"])
        ending = f"FROM {self.source}{joined} {self.dialect.fence}".rstrip()
        opening = f"{name} AS {'MATERIALIZED ' if stored else ''}"
        self.steps.append(f"{opening}(\n  SELECT\n    {listed}\n  {ending}\n)")
        self.source = name

    def add_table(self, stem: str, columns: Sequence[str], body: str) -> str:
        """A table beside the chain, for a step to join."""
        name = self.name(stem)
        self.steps.append(f"{name} ({', '.join(columns)}) AS MATERIALIZED (\n  {body}\n)")
        return name

    def add_constants(self, stem: str, names: Sequence[str], columns: Columns) -> str:
        return self.add_table(stem, names, self.dialect.table(columns, self.dialect.syntax))
