"""The rows that reach a leaf, as one condition for each column that its path asks about."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kigi.explain.text.conditions import Conditions, WordedSplit
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.tree import Tree
from kigi.table.schema import Schema
from kigi.words import say


@dataclass(frozen=True)
class Allowed:
    """The values of one column that pass every split on a path: `low < x <= high`, or `labels`."""

    low: float = -math.inf
    high: float = math.inf
    labels: frozenset[int] | None = None
    blanks: bool = True
    unseen: bool = True


def leaf_regions(tree: Tree, schema: Schema) -> Iterator[tuple[int, Mapping[int, Allowed]]]:
    """Each leaf, with its columns in the order in which the path first asks about them."""
    nodes, pending = tree.plain, [(0, dict[int, Allowed]())]
    while pending:
        node, region = pending.pop()
        if (feature := nodes.feature[node]) == LEAF:
            yield node, region
            continue
        above, column = region.get(feature, Allowed()), schema.columns[feature]
        if column.is_category:
            labels = frozenset(range(len(column.labels))) if above.labels is None else above.labels
            left = frozenset(tree.labels(node).tolist())
            sides = replace(above, labels=labels & left), replace(above, labels=labels - left)
        else:
            cut = nodes.threshold[node]
            sides = (
                replace(above, high=min(above.high, cut)),
                replace(above, low=max(above.low, cut)),
            )
        for side in (RIGHT, LEFT):
            blanks = above.blanks and nodes.missing[node] == side
            unseen = above.unseen and nodes.unseen[node] == side
            allowed = replace(sides[side], blanks=blanks, unseen=unseen)
            pending.append((nodes.left[node] + side, {**region, feature: allowed}))


def worded_region(conditions: Conditions, feature: int, allowed: Allowed) -> tuple[str, bool]:
    """The condition, and whether missing values pass it although it does not say so."""
    if allowed.labels == frozenset() or allowed.low >= allowed.high:
        if allowed.blanks or allowed.labels is None:
            return conditions.of(WordedSplit(feature, math.inf))[RIGHT].text, False
        return conditions.of(WordedSplit(feature, labels=[()]))[LEFT].text, False
    text = _test(conditions, feature, allowed)
    if allowed.blanks and feature in conditions.schema.often_blank:
        either = text + say("conditions.or_missing", conditions.lang)
        return say("segments.bracketed", conditions.lang, condition=either), False
    return text, allowed.blanks


def _test(conditions: Conditions, feature: int, allowed: Allowed) -> str:
    if allowed.labels is not None:
        others = set(range(len(conditions.schema.columns[feature].labels))) - allowed.labels
        if not others and not allowed.blanks and allowed.unseen:
            return conditions.of(WordedSplit(feature, math.inf))[LEFT].text
        # "Not these" would take in labels that training never saw.
        labels = [sorted(allowed.labels), sorted(others) if allowed.unseen else []]
        return conditions.of(WordedSplit(feature, labels=labels))[LEFT].text
    if allowed.low == -math.inf:
        return conditions.of(WordedSplit(feature, allowed.high))[LEFT].text
    if allowed.high == math.inf:
        return conditions.of(WordedSplit(feature, allowed.low))[RIGHT].text
    return conditions.between(feature, allowed.low, allowed.high)
