"""Interactions as tables: the strongest pairs to read, and all of them to save."""

import numpy as np

from kigi.arrays import Array
from kigi.explain.shap.interactions import interacting
from kigi.explain.shap.waterfall import MAX_BARS
from kigi.explain.text.document import Block, Lines, Row, TextTable
from kigi.explain.text.formatting import plain, rounded
from kigi.kernels.runtime.threads import blocks
from kigi.model.model import Model
from kigi.words import say

_VALUES_AT_ONCE = 1 << 16
_NOISE = 1e-12  # Of the largest value: a pair this small is only rounding.


def pair_name(first: str, second: str) -> str:
    return f"{first} × {second}"


def pair_columns(model: Model, interactions: Array, tag: str) -> dict[str, Array]:
    """Of one output: main effects, and both halves of each pair. They add up as SHAP values do."""
    names = model.schema.inputs.names
    columns = {f"main{tag}_{name}": interactions[:, i, i].copy() for i, name in enumerate(names)}
    for i, j in interacting(model).T.tolist():
        columns[f"interaction{tag}_{pair_name(names[i], names[j])}"] = 2 * interactions[:, i, j]
    return columns


def pair_blocks(interactions: Array, names: list[str], measure: str, lang: str) -> list[Block]:
    """`interactions` are rows × columns × columns × outputs. A pair's effect is both its halves.

    A lone row and output keeps its signs.
    """
    n_rows, _, _, n_outputs = interactions.shape
    sizes = np.zeros(interactions.shape[1:])
    for start, stop in blocks(n_rows, 1 + _VALUES_AT_ONCE // sizes.size):
        sizes += np.abs(interactions[start:stop]).sum(axis=0)
    sizes = np.einsum("ijk->ij", sizes) / n_outputs
    first, second = np.nonzero(np.triu(sizes > _NOISE * sizes.max(), 1))
    if not len(first):
        return [Lines([say("explain.no_pairs", lang)])]
    is_signed, sizes = n_rows == n_outputs == 1, 2 * sizes[first, second] / n_rows
    effects = 2 * interactions[0, first, second, 0] if is_signed else sizes
    rows = [
        Row(
            [
                pair_name(plain(names[first[i]]), plain(names[second[i]])),
                rounded(effects[i], 3, signed=is_signed),
            ],
            bar=sizes[i] / sizes.max(),
        )
        for i in np.argsort(-sizes, kind="stable")[:MAX_BARS]
    ]
    keys = "pair", "effect" if is_signed else "mean"
    headings = [say(f"explain.{key}_heading", lang) for key in keys]
    return [Lines([say("explain.pairs", lang, score=measure)]), TextTable(headings, "<>", rows)]
