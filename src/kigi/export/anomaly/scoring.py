"""An anomaly detector as one model of many outputs, and the code that scores them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kigi.arrays import starts_of
from kigi.errors import InputError
from kigi.export import writer
from kigi.export.program import Program, lower
from kigi.export.tables import Tables
from kigi.model.anomaly import blame, checks
from kigi.model.anomaly import detector as scoring
from kigi.model.anomaly.checks import Check
from kigi.model.anomaly.detector import Detector
from kigi.model.forest import Forest


@dataclass(frozen=True, eq=False)
class Scoring:
    """What a template adds to the trees. Output 0 is the isolation forest's path length."""

    detector: Detector
    wording: Callable[[], dict[str, Any]]

    # The rules' constants, for the templates.
    checks_rules, score_rules, blame_rules = checks, scoring, blame

    @cached_property
    def checks(self) -> list[tuple[Check, int]]:
        """Each with its first output."""
        sizes = [check.model.n_outputs for check in self.detector.checks]
        return list(zip(self.detector.checks, (1 + starts_of(sizes)).tolist(), strict=True))

    def slots(self, tables: Tables) -> dict[int, int]:
        return {item.index: slot for slot, item in enumerate(tables.inputs)}

    def tables(self, slots: dict[int, int]) -> dict[str, Any]:
        """The checks and the columns as plain values. A column is known by its slot in a row."""
        wording, schema = self.wording(), self.detector.schema
        cells = []
        for index, usual in enumerate(self.detector.usual):
            if index in slots:
                own, column = wording["spellings"][index], schema.columns[index]
                cells.append({
                    "slot": slots[index],
                    "position": index,
                    "sources": wording["sources"][index],
                    **{key: own[key] for key in ("name", "kind", "labels", "usual", "step")},
                    "grouped": own["is_grouped"],
                    "positive": own["is_positive"],
                    "typical": None if np.isnan(usual.typical) else usual.typical,
                    "ends": None if column.is_category else usual.values,
                    "rare": usual.rare,
                    "seldom_blank": usual.is_seldom_blank,
                })  # fmt: skip
        entries = [_entry(check, first, slots) for check, first in self.checks]
        return {"checks": entries, "cells": cells, "phrases": wording["phrases"]}


def _entry(check: Check, first: int, slots: dict[int, int]) -> dict[str, Any]:
    own = asdict(replace(check, model=None))  # type: ignore[arg-type]
    del own["model"], own["column"]
    return own | {
        "slot": slots[check.column],
        "output": first,
        "given": [slots[column] for column in check.given],
        "bounds": [(slots[column], low, high) for column, low, high in check.bounds],
        "kind": check.kind,
        "discount": blame.place_discount(check),
    }


def export_detector(
    detector: Detector, target: str, wording: Callable[[], dict[str, Any]], **options: Any
) -> str | bytes:
    write = writer(target, options)
    if target not in ("python", "javascript", "c", "sql"):
        raise InputError("anomalies.no_export", target=target)
    if target != "sql" and options.get("layout", "auto") == "auto":
        options["layout"] = "tables"
    return write(_lowered(Scoring(detector, wording)), **options)


def _lowered(scoring: Scoring) -> Program:
    detector = scoring.detector
    parts = [(detector.forest, 0), *((check.model, first) for check, first in scoring.checks)]
    trees = Forest.joined([replace(own.trees, output=own.trees.output + k) for own, k in parts])
    base = np.concatenate([own.base for own, _ in parts])
    program = lower(replace(detector.forest, base=base, trees=trees, cutoff=-detector.cutoff))
    # The scoring reads cells too, whether or not a split does.
    columns = tuple(
        replace(item, used=True, labels=item.column.labels, unseen_is_blank=False)
        if item.column.kind != "blank"
        else item
        for item in program.columns
    )
    slopes = []
    for own, first in parts:
        for slope in lower(replace(own, trees=Forest.of([]))).slopes if own.linear else ():
            coefficients = [0.0] * first + slope.coefficients
            coefficients += [0.0] * (len(base) - len(coefficients))
            slopes.append(
                replace(slope, input=columns[slope.input.index], coefficients=coefficients)
            )
    return replace(program, columns=columns, slopes=tuple(slopes), scoring=scoring)
