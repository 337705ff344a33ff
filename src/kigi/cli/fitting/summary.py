"""What `kigi fit` tells of the columns and the model."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from kigi.cli.output import language, tell
from kigi.explain.text.document import padded
from kigi.explain.text.formatting import exact, label_text, percent, plain, rounded
from kigi.io.cells.labels import holds_free_text
from kigi.model.model import Curve
from kigi.model.offsets import linear_columns
from kigi.model.tree import Tree

_COLUMNS_LISTED = 40
_TREE_LINES = 40
_IMPORTANT_COLUMNS = 10


def columns_text(X: pl.DataFrame, reads_words: bool = False) -> str:
    """How each column was read."""
    rows = []
    for column in X[:, :_COLUMNS_LISTED]:
        kind = _kind(column)
        kind = "words" if kind == "text" and reads_words and holds_free_text(column) else kind
        rows.append((plain(column.name), tell(f"fit.{kind}"), _contents(column, kind)))
    lines = _aligned(rows)
    if rest := Counter(map(_kind, X.get_columns()[_COLUMNS_LISTED:])):
        kinds = ", ".join(f"{tell(f'fit.{kind}')} {count:,}" for kind, count in rest.items())
        lines.append("  " + tell("fit.more_columns", count=rest.total(), kinds=kinds))
    return "\n".join(lines)


def _kind(column: pl.Series) -> str:
    if column.null_count() == len(column):
        return "empty"
    if column.dtype.is_temporal():
        return "date" if column.dtype in (pl.Date, pl.Datetime) else "time"
    if column.dtype == pl.Boolean:
        return "boolean"
    return "number" if column.dtype.is_numeric() else "text"


def _contents(column: pl.Series, kind: str) -> str:
    values, parts = column.alias("").drop_nulls(), []
    if kind == "words":
        lengths = values.cast(pl.String).str.len_chars()
        parts.append(tell("fit.characters", low=lengths.min(), high=lengths.max()))
    elif kind == "text":
        labels = values.cast(pl.String).unique().sort()
        listed = ", ".join(label_text(_short(label)) for label in labels.head(4))
        parts.append(
            listed if len(labels) <= 4 else tell("fit.labels", count=len(labels), some=listed)
        )
    elif kind in ("number", "date", "time"):
        ends: Any = values.min(), values.max()
        low, high = (_figure(end) if kind == "number" else str(end) for end in ends)
        parts.append(tell("fit.range", low=low, high=high))
    if column.has_nulls() and len(values):
        parts.append(tell("fit.blanks", count=column.null_count()))
    return " ".join(parts)


def _figure(number: float) -> str:
    return min(exact(number), rounded(float(number), 7).replace(",", ""), key=len)


def _short(label: str) -> str:
    return label if len(label) <= 16 else label[:15] + "…"


def _aligned(rows: list[tuple[str, str, str]]) -> list[str]:
    widths = [min(32, max(cell_len(row[i]) for row in rows)) for i in (0, 1)] + [0]
    return [("  " + "  ".join(map(padded, row, widths, "<<<"))).rstrip() for row in rows]


def shown_depth(tree: Tree) -> int | None:
    """The most levels that fit a screen or so, or None if the whole tree does."""
    level, lines, depth = [0], 1, 0
    while level := [child for node in level for child in tree.branches(node)]:
        lines += len(level)
        if lines > _TREE_LINES and depth:
            return depth
        depth += 1
    return None


def model_text(estimator: Any, is_single_tree: bool, positive: str | None = None) -> str:
    """A single tree itself, or the columns that many trees rely on."""
    model = estimator.model_
    if is_single_tree:
        return str(estimator.rules(0, language(), shown_depth(model.trees[0]), positive=positive))
    shares = estimator.feature_importances_
    rows = [
        (plain(model.schema.names[i]), percent(shares[i]).rjust(5), "#" * round(30 * shares[i]))
        for i in np.argsort(-shares, kind="stable")[:_IMPORTANT_COLUMNS]
        if shares[i]
    ]
    key = "fit.importances" if not len(linear_columns(model)) else "fit.importances_with_linear"
    heading = tell(key if rows else "fit.no_splits", count=len(model.trees))
    if model.additive is not None and rows:
        heading = tell("additive.fitted", count=len(model.additive.terms))
    if model.link == "exp":
        heading = f"{tell('fit.logarithm', column=', '.join(model.target_columns))}\n{heading}"
    return "\n".join([heading, *(_aligned(rows) if rows else [])])


def curve_text(curve: Curve | None) -> str:
    """The score of a fit on a cluster, where fitting again for each fold would cost too much."""
    if curve is None:
        return tell("cluster.no_score")
    return tell("cluster.held_out", metric=curve.metric, loss=rounded(curve.held_out[curve.chosen]))
