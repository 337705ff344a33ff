"""Which columns are no longer like the training columns, and what that does to the predictions.

Every check asks whether one kind of cell, such as "blank", "Osaka" or "at most 35", has another
share than it had. It must differ by more than chance allows, and by enough to matter.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.findings import Shift
from kigi.explain.text.formatting import label_text, percent, plain, rounded, value_text
from kigi.features.encode import values_of
from kigi.model.model import Model
from kigi.model.serving.predict import finished_scores, linked
from kigi.model.summary import TrainingSummary
from kigi.table.encode import unseen_labels
from kigi.table.schema import Column
from kigi.table.table import Table
from kigi.words import say

ROWS_COMPARED = 10_000
CLEAR, GROSS = 0.25, 0.9  # Cohen's h: from 50% to 62%, or from 1% to 5%; and from 50% to 89%.
_FALSE_ALARMS = 1e-4  # For a whole table.
_ROWS_PREDICTED, _MOST_CELLS = 1_000, 1 << 24


class Reference(NamedTuple):
    """One column of a `TrainingSummary`."""

    column: Column
    values: Array
    shares: Array
    blank: float
    novel: float
    rows: int


class _Change(NamedTuple):
    size: float
    kind: str  # "blank", "label", "unseen", "new_label", "at_most" or "at_least".
    value: Any
    before: float
    after: float


def references(model: Model, summary: TrainingSummary) -> dict[int, Reference]:
    columns = model.schema.columns
    parts = summary.columns.tolist(), summary.values, summary.shares, summary.blank, summary.novel
    return {
        index: Reference(columns[index], values, shares, blank, novel, summary.rows)
        for index, values, shares, blank, novel in zip(*parts, strict=True)
        if columns[index].kind not in ("words", "blank")
    }


def shifts_in(
    model: Model, X: Any, table: Table, lang: str, least: float = CLEAR, threads: int = 1
) -> list[Shift] | None:
    """`table` encodes `X`. The largest effect is first. None if the model keeps no summary."""
    if model.summary is None:
        return None
    random = np.random.default_rng(0)
    size = min(table.n_rows, ROWS_COMPARED, max(200, _MOST_CELLS // len(table.schema)))
    rows = random.choice(table.n_rows, size, replace=False)
    values = np.array(table.take(rows).dense(), np.float64, order="F")
    inputs, known = model.schema.inputs, references(model, model.summary)
    new_labels: dict[int, Counter] = {index: Counter() for index in known}
    own = Table(inputs, values[:, : len(inputs)])
    for (_, index), label in unseen_labels(X, own, rows).items():
        new_labels.get(index, Counter())[label] += 1

    def change(index: int, reference: Reference) -> _Change | None:
        found = _changes(values[:, index], reference, new_labels[index], len(known))
        return max((own for own in found if own.size >= least), key=_interest, default=None)

    changes = {index: found for index in known if (found := change(index, known[index]))}
    some, uses, shifts = Table(model.schema, values[:_ROWS_PREDICTED].copy()), model.uses(), []
    outputs = finished_scores(model, some, linked, threads) if changes else np.empty(0)
    for index, found in changes.items():
        text = _description(found, values[:, index], known[index], lang)
        for other in changes if inputs.is_number[index] and len(changes) <= 20 else ():
            pairs = (index, known[other]), (other, known[index])
            if inputs.is_number[other] and not any(change(*pair) for pair in pairs):
                text = say("evaluate.swapped", lang, change=text, other=plain(inputs.names[other]))
                break
        effect = 0.0
        if uses[index]:
            restored = with_column(some, index, _restored(some.values[:, index], known[index]))
            moved = finished_scores(model, restored, linked, threads)
            moves = np.abs(moved - outputs)
            if model.targets:  # They have no unit in common.
                moves /= np.vstack([moved, outputs]).std(axis=0) + 1e-9 * abs(moved[0]) + 1e-300
            effect = float(moves.max(axis=1).mean())
        shifts.append(Shift(inputs.names[index], found.size, effect, text))
    return sorted(shifts, key=lambda shift: (-shift.effect, -shift.size))


def _interest(change: _Change) -> tuple[bool, float]:
    """A label that is new and common says more than the count of all new ones."""
    return change.kind == "new_label", change.size


def _changes(cells: Array, known: Reference, new: Counter, n_columns: int) -> Iterator[_Change]:
    """Those that are no accident, by a likelihood-ratio test with Bonferroni's correction."""
    bar = 2 * np.log(n_columns * (2 * len(known.values) + 3) / _FALSE_ALARMS)

    def compare(
        kind: str, values: Any, before: Any, after: Any, sign: int = 0
    ) -> Iterator[_Change]:
        values, before, after = np.atleast_1d(values, before, after)
        sizes = 2 * (np.arcsin(after**0.5) - np.arcsin(before**0.5))
        sizes = (sign * sizes if sign else abs(sizes)) * (_g(before, n_old, after, n_new) > bar)
        if len(sizes):
            at = sizes.argmax()
            yield _Change(float(sizes[at]), kind, values[at], before[at], after[at])

    filled, n_old, n_new = np.sort(cells[~np.isnan(cells)]), float(known.rows), len(cells)
    yield from compare("blank", None, known.blank, 1 - len(filled) / n_new)
    if known.column.is_category:
        counts = np.bincount(filled.astype(np.intp), minlength=len(known.column.labels) + 1)
        kept = known.shares > 0
        codes = known.values[kept].astype(np.intp)
        yield from compare("label", codes, known.shares[kept], counts[codes] / n_new)
        yield from compare("unseen", None, known.novel, counts[-1] / n_new, 1)
        for label, count in new.most_common(1):
            yield from compare("new_label", label, 0.0, count / n_new, 1)
    elif len(filled) and known.blank < 1:
        n_old, n_new, points = n_old * (1 - known.blank), len(filled), known.values
        # With ties, the share up to a quantile is at least its level. So only a fall is news.
        levels = (np.arange(len(points)) + 0.5) / len(points)
        if known.column.kind not in ("date", "datetime"):  # That new rows are later is no news.
            up_to = filled.searchsorted(points, "right") / n_new
            yield from compare("at_most", points, levels, up_to, -1)
        yield from compare(
            "at_least", points, 1 - levels, 1 - filled.searchsorted(points) / n_new, -1
        )


def _g(first: Array, n_first: float, second: Array, n_second: float) -> Array:
    def entropy(share: Array) -> Array:
        return -np.add(*(own * np.log(own.clip(1e-300)) for own in (share, 1 - share)))

    pooled = entropy((first * n_first + second * n_second) / (n_first + n_second))
    return 2 * (n_first * (pooled - entropy(first)) + n_second * (pooled - entropy(second)))


def _description(change: _Change, cells: Array, known: Reference, lang: str) -> str:
    column, kind, before, after = known.column, change.kind, change.before, change.after
    if kind not in ("at_most", "at_least"):
        value = value_text(column, change.value, lang) if kind == "label" else change.value
        value = label_text(value)[:40] if kind == "new_label" else value
        shares = {"before": percent(before), "after": percent(after)}
        return say(f"evaluate.{kind}", lang, value=value, **shares)
    filled = np.sort(cells[~np.isnan(cells)])
    was, now = known.values[len(known.values) // 2], filled[len(filled) // 2]
    if column.kind == "number" and abs(np.mean(filled < was) - np.mean(known.values < was)) > 0.2:
        text = say("evaluate.median", lang, before=rounded(was), after=rounded(now))
        with np.errstate(all="ignore"):
            factor = now / was
        if 0 < factor < np.inf and not 0.5 < factor < 2:
            factor = float(f"{factor:.{2 if 0.1 < factor < 10 else 1}g}")
            return say("evaluate.rescaled", lang, change=text, factor=rounded(factor))
        return text
    is_beyond = np.greater if kind == "at_most" else np.less
    then, since = (percent(is_beyond(own, change.value).mean()) for own in (known.values, filled))
    value = (
        rounded(change.value) if column.kind == "number" else value_text(column, change.value, lang)
    )
    key = "evaluate.above" if kind == "at_most" else "evaluate.below"
    if column.kind == "boolean":
        key, value = "evaluate.label", value_text(column, float(kind == "at_most"), lang)
    return say(key, lang, value=value, before=then, after=since)


def _restored(cells: Array, known: Reference) -> Array:
    """The column as it was distributed in training, with as little changed as may be."""
    random, cells = np.random.default_rng(0), cells.copy()
    is_filled, kept = ~np.isnan(cells), known.shares > 0
    values, shares = known.values[kept], known.shares[kept]
    # Each row is of a kind: a common label, anything else, or blank. Kinds in excess give up rows.
    kinds = np.where(is_filled, len(values), len(values) + 1)
    if known.column.is_category:
        for kind, code in enumerate(values):
            kinds[cells == code] = kind
    elif len(values) and is_filled.any():
        order = np.flatnonzero(is_filled)[np.argsort(cells[is_filled], kind="stable")]
        kinds[order] = np.arange(len(order)) * len(values) // len(order)
        cells[order] = values[kinds[order]]
    wanted = np.r_[shares, max(0, 1 - shares.sum() - known.blank), known.blank]
    found = np.bincount(kinds, minlength=len(wanted)) / len(cells)
    moves, lacking = (
        random.random(len(cells)) * found[kinds] > wanted[kinds],
        (wanted - found).clip(0),
    )
    if lacking.any():
        cells[moves] = random.choice(
            np.r_[values, np.nan, np.nan], moves.sum(), p=lacking / lacking.sum()
        )
    return cells


def with_column(table: Table, index: int, cells: Array) -> Table:
    schema, values = table.schema, table.values.copy()
    values[:, index] = cells
    for place, feature in enumerate(schema.features, len(schema.inputs)):
        if index in feature.sources and not feature.reads_text:
            values[:, place] = values_of(feature, values)
    return Table(schema, values)
