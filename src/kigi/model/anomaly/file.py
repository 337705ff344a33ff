"""A detector to and from the document of a model file (see docs/model-format.md)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from kigi.model.anomaly.checks import Bound, Check, LabelCheck, LookupCheck, NumberCheck
from kigi.model.anomaly.detector import Detector, Usual
from kigi.model.anomaly.series import SeriesCheck, Timeline
from kigi.model.checks import check_model, check_sums, require
from kigi.model.file import model_document, model_from
from kigi.model.forest import INDEX_TYPES, Forest
from kigi.model.model import LinearTerm, Model
from kigi.model.tree import ARRAY_TYPES
from kigi.table.schema import Schema

_KINDS: dict[str, Any] = {own.kind: own for own in (NumberCheck, SeriesCheck)}
_FIGURES = "median_length", "cutoff", "event_unit"
_MOST_WINDOW = 1_000


def detector_document(detector: Detector) -> dict[str, Any]:
    """All trees lie in the arrays of one forest, those of the isolation forest first."""
    timeline, forest = detector.timeline, detector.forest
    checks = [*detector.checks, *(timeline.checks if timeline else ())]
    trees = Forest.joined([forest.trees, *(check.model.trees for check in checks)])
    return {
        "forest": model_document(replace(forest, trees=trees)),
        "n_trees": len(forest.trees),
        **{name: getattr(detector, name) for name in _FIGURES},
        "checks": list(map(_check_document, checks)),
        "usual": [usual._asdict() for usual in detector.usual],
        "timeline": timeline
        and {name: getattr(timeline, name) for name in ("time", "by", "longest_step", "bounds")},
    }


def _check_document(check: Check) -> dict[str, Any]:
    own, model = {item.name: getattr(check, item.name) for item in fields(check)}, check.model
    linear = model.linear and {
        name: array.tolist() for name, array in asdict(model.linear).items() if array is not None
    }
    own["model"] = {"base": model.base.tolist(), "n_trees": len(model.trees), "linear": linear}
    return {"kind": check.kind, **own}


def detector_from(document: Mapping[str, Any]) -> Detector:
    """Checked, as its trees are read by kernels."""
    whole, entries = model_from(document["forest"]), document["checks"]
    counts = [document["n_trees"], *(entry["model"]["n_trees"] for entry in entries)]
    require(min(counts) >= 0 and sum(counts) == len(whole.trees), "bad list of trees")
    forests, schema = _parted(whole.trees, counts), whole.schema
    check_model(forest := replace(whole, trees=next(forests)))
    require(forest.link == "isolation", "unknown link")
    checks = [_check_from(schema, next(forests), **entry) for entry in entries]
    in_time = tuple(check for check in checks if isinstance(check, SeriesCheck))
    timeline = document["timeline"] and _timeline_from(schema, in_time, **document["timeline"])
    usual = tuple(_usual_from(schema, i, **entry) for i, entry in enumerate(document["usual"]))
    require(len(schema.inputs) <= len(usual) <= len(schema), "bad usual values")
    figures = {name: _finite(document[name]) for name in _FIGURES}
    alone = tuple(check for check in checks if not isinstance(check, SeriesCheck))
    detector = Detector(forest, checks=alone, usual=usual, timeline=timeline, **figures)  # type: ignore[arg-type]
    require(detector.length_unit > 0, "bad cut-off")
    return detector


def _parted(forest: Forest, counts: list[int]) -> Iterator[Forest]:
    ends = np.cumsum([0, *counts])
    starts = {name: np.append(0, own.cumsum())[ends] for name, own in forest.lengths().items()}
    for k in range(len(counts)):
        yield Forest(
            {name: forest.arrays[name][slice(*starts[name][k : k + 2])] for name in ARRAY_TYPES},
            **{name: getattr(forest, name)[ends[k] : ends[k + 1]] for name in INDEX_TYPES},
        )


def _check_from(schema: Schema, trees: Forest, kind: str, **own: Any) -> Check:
    saved, column = own.pop("model"), _column(own.pop("column"), schema)
    linear = saved["linear"] and LinearTerm(**{
        name: np.array(array, np.int64 if name == "features" else np.float64)
        for name, array in saved["linear"].items()
    })  # fmt: skip
    model = Model(schema, np.array(list(map(_finite, saved["base"]))), trees, linear=linear)
    check_sums(model)
    given = tuple(_column(index, schema) for index in own.pop("given"))
    bounds = _bounds_from(own.pop("bounds"), schema)
    if kind == "lookup":
        require(model.n_outputs == 1 and schema.unseen_codes[column] > 0, "bad labels")
        return LookupCheck(column, given, bounds, model)
    if kind == "label":
        labels, shares = (tuple(map(_finite, own[name])) for name in ("labels", "shares"))
        is_whole = len(labels) <= len(shares) == model.n_outputs <= len(labels) + 1
        is_ordered = labels and list(labels) == sorted(set(labels)) and min(shares) > 0
        require(is_whole and is_ordered and _are_values(labels, schema, column), "bad labels")
        return LabelCheck(column, given, bounds, model, labels, shares)
    require(model.n_outputs == (3 if kind == "number" else 2), "unknown output")
    require(schema.unseen_codes[column] < 0, "a check of numbers on categories")
    require(all(_finite(v) >= 0 or name == "median" for name, v in own.items()), "a bad check")
    check = _KINDS[kind](column, given, bounds, model, **own)
    if kind == "series":
        windows = check.window, check.shift_window
        require(all(n in range(1, _MOST_WINDOW) and type(n) is int for n in windows), "bad window")
    sizes = (
        own.get(name, 1) for name in ("step", "scale", "freedom", "shift_scale", "longest_run")
    )
    require(min(sizes) > 0, "a bad check")
    return check


def _timeline_from(
    schema: Schema, checks: tuple[SeriesCheck, ...], time: int, by: list[int], longest_step: float,
    bounds: list[Any],
) -> Timeline:  # fmt: skip
    require(_finite(longest_step) > 0, "a bad step")
    keys = tuple(_column(index, schema) for index in by)
    return Timeline(_column(time, schema), keys, longest_step, _bounds_from(bounds, schema), checks)


def _usual_from(
    schema: Schema, column: int, values: list[float], typical: float, rare: list[float],
    is_seldom_blank: bool, step: float,
) -> Usual:  # fmt: skip
    usual = Usual(
        tuple(map(float, values)), float(typical), tuple(map(float, rare)), bool(is_seldom_blank),
        _finite(step),
    )  # fmt: skip
    is_blamed = not math.isnan(usual.typical)
    is_whole = not is_blamed or schema.unseen_codes[column] >= 0 or len(values) == 2
    known = [*usual.values, *usual.rare, *[usual.typical] * is_blamed]
    require(is_whole and usual.step >= 0 and _are_values(known, schema, column), "bad usual values")
    return usual


def _bounds_from(entries: list[Any], schema: Schema) -> tuple[Bound, ...]:
    return tuple(Bound(_column(i, schema), float(low), float(high)) for i, low, high in entries)


def _are_values(values: Any, schema: Schema, column: int) -> bool:
    """Kernels look a label's code up without checking it."""
    count = int(schema.unseen_codes[column])
    return count < 0 or all(value % 1 == 0 and 0 <= value < count for value in values)


def _column(index: Any, schema: Schema) -> int:
    require(type(index) is int and 0 <= index < len(schema), "unknown column")
    return index


def _finite(value: Any) -> float:
    require(isinstance(value, int | float) and math.isfinite(value), "a value is not finite")
    return float(value)
