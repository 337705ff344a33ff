"""Each leaf's conditions, its estimate with an interval, and its lift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.measures.bootstrap import wilson_interval
from kigi.explain.positive import positive_index_of
from kigi.explain.segments.regions import leaf_regions, worded_region
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.predictions import Predictions
from kigi.model.model import Model
from kigi.model.outputs import by_target
from kigi.words import say

COVERAGE = 0.95
_QUANTILE = (1 + COVERAGE) / 2


class Segments:
    """`frame` has a row for each leaf, best first, and `conditions` the same rows' conditions.

    `position` is the class whose rate is shown. Without one, each leaf shows its likeliest class.
    """

    def __init__(
        self, model: Model, positive: Any = None, lang: str = "en", max_labels: int | None = None
    ) -> None:
        self.model, self.lang, self.tree = model, lang, model.trees[0]
        self.predictions = Predictions(model, self.tree, lang)
        if len(model.trees) > 1 or self.predictions.kind not in ("shares", "quantity"):
            raise InputError("segments.not_one_tree")
        self.position = positive_index_of(model, positive)
        wording, regions = Conditions(model.schema, lang, max_labels), {}
        for leaf, region in leaf_regions(self.tree, model.schema):
            regions[leaf] = {f: worded_region(wording, f, own) for f, own in region.items()}
        figures = self._figures(np.array(list(regions)))
        figures = figures.sort("estimate", "rows", descending=True, maintain_order=True)
        ranked = [regions[leaf] for leaf in figures["leaf"]]
        whole = [say("rules.all_rows", lang)]
        self.conditions = [[text for text, _ in own.values()] or whole for own in ranked]
        also_missing = [
            ", ".join(dict.fromkeys(wording.subject(f, np.inf) for f in own if own[f][1]))
            for own in ranked
        ]
        self.frame = figures.select(
            pl.Series("conditions", list(map(say("segments.and", lang).join, self.conditions))),
            pl.all(),
            pl.Series("also_missing", also_missing),
        )

    def _figures(self, leaves: Array) -> pl.DataFrame:
        tree, classes = self.tree, self.predictions.classes
        outputs = tree.value[leaves].argmax(axis=1)
        if self.position is not None:
            outputs[:] = self.position
        estimate, base = tree.value[leaves, outputs], tree.value[0, outputs]
        observed, rows = tree.unshrunk[leaves, outputs], tree.counted_rows[leaves]
        # C4.5 counts a row with a missing value in every branch, but at a part of its weight.
        size = rows if self.predictions.by_weight else np.minimum(rows, tree.weight[leaves])
        with np.errstate(divide="ignore", invalid="ignore"):
            if tree.class_rows is not None:
                observed = tree.class_rows[leaves, outputs] / rows
            lower, upper = _wilson(estimate, size) if classes else self._t_bounds(leaves, size)
            lift = estimate / base if (tree.value >= 0).all() else np.full(len(leaves), np.nan)
        figures = {"estimate": estimate, "lower": lower, "upper": upper, "lift": lift}
        named = {"class": [classes[k] for k in outputs]} if classes else {}
        columns = {"rows": rows, **figures, "observed": observed, **named, "leaf": leaves}
        return pl.DataFrame(columns).cast({"rows": pl.Int64, "leaf": pl.Int64}).fill_nan(None)

    def _t_bounds(self, leaves: Array, size: Array) -> tuple[Array, Array]:
        """A leaf of one row has no spread of its own, so its parent's counts as one more row."""
        tree, criterion = self.tree, self.model.criterion
        impurity, parents = tree.impurity.clip(0), tree.parent[leaves].clip(0)
        spread = impurity[leaves] + impurity[parents] / size
        # For normal errors, a median's standard error is π/2 × the mean distance from it ÷ √n.
        deviation = np.pi / 2 * spread if criterion == "absolute_error" else np.sqrt(spread)
        if criterion not in ("squared_error", "absolute_error"):
            deviation = np.full(len(leaves), np.nan)
        margin = special.stdtrit(size, _QUANTILE) * deviation / np.sqrt(size)
        return tree.value[leaves, 0] - margin, tree.value[leaves, 0] + margin


def segments_by_target(
    model: Model, positive: Any = None, lang: str = "en", max_labels: int | None = None
) -> list[Segments]:
    if len(model.trees) != 1:
        raise InputError("segments.not_one_tree")
    return [Segments(own, positive, lang, max_labels) for own in by_target(model)]


def frame_of(parts: Sequence[Segments]) -> pl.DataFrame:
    """Several targets come one below another, and a first column says which each row is of."""
    if len(parts) == 1:
        return parts[0].frame
    return pl.concat(
        own.frame.select(pl.lit(own.model.target).alias("target"), pl.all()) for own in parts
    )


def _wilson(rate: Array, size: Array) -> tuple[Array, Array]:
    """Rounding must not leave a rate of 0 or 1 outside its interval."""
    lower, upper = wilson_interval(rate, size)
    return np.minimum(lower, rate), np.maximum(upper, rate)
