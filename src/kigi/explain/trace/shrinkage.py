"""How each node's estimate came from what its rows hold."""

from collections.abc import Iterator, Sequence

import numpy as np

from kigi.explain.text.document import Block, Heading, Lines, Row, TextTable
from kigi.explain.text.formatting import percent, rounded
from kigi.explain.text.predictions import Predictions
from kigi.explain.trace.nodes import TracedNode
from kigi.model.model import Model
from kigi.model.records import TreeRecord
from kigi.words import say


def describe_shrinkage(
    model: Model, record: TreeRecord, nodes: Sequence[TracedNode], lang: str
) -> Iterator[Block]:
    tree = model.trees[0]
    if tree.observed is None:
        return
    predictions, parent = Predictions(model, tree, lang), tree.parent
    lines = [say("trace.shrinkage_rule", lang, strength=rounded(record.shrinkage))]
    output = 0 if model.targets else model.n_outputs - 1
    if model.targets:
        lines.append(say("targets.shrinkage", lang, target=predictions.outputs[0]))
    if predictions.classes:
        lines.append(say("trace.shrinkage_class", lang, label=predictions.counted[output]))
    yield Heading(say("trace.shrinkage", lang), major=True)
    yield Lines(lines)

    def row(traced: TracedNode, node: int) -> Row:
        found, passed = (own[node] - own[parent[node]] for own in (tree.unshrunk, tree.value))
        widest = np.abs(found).argmax()
        factor = f"{passed[widest] / found[widest]:.3f}" if node and found[widest] else ""
        observed, estimate = (
            percent(own) if predictions.classes else rounded(own, predictions.digits)
            for own in (tree.unshrunk[node, output], tree.value[node, output])
        )
        rows = f"{tree.rows[node]:,}"
        return Row([str(traced.number), traced.condition, rows, observed, factor, estimate])

    names = ("number", "condition", "shrunk_rows", "observed", "factor", "estimate")
    rows = [row(traced, traced.node) for traced in nodes if traced.node is not None]
    yield TextTable([say(f"trace.{name}", lang) for name in names], "><>>>>", rows)
