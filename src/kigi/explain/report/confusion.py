"""The confusion matrix of a report."""

from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from scipy.sparse import coo_array

from kigi.arrays import Array
from kigi.explain.measures.scored import ScoredRows
from kigi.words import say

MAX_CLASSES_SHOWN = 16
_WIDEST_HEADINGS = 32  # In half-width characters, which is what a phone has room for.


class Confusion(NamedTuple):
    names: list[str]
    counts: Array  # Actual × predicted.
    right: Array  # Its diagonal, without the mix-ups within the row of "other" classes.

    @property
    def is_numbered(self) -> bool:
        """Whether the names would crush the columns, which then go by their rows' numbers."""
        widths = list(map(cell_len, self.names))
        return max(widths) > 3 and sum(widths) + max(widths) > _WIDEST_HEADINGS


def confusion_of(scored: ScoredRows, lang: str) -> Confusion | None:
    """Counts of rows. Past `MAX_CLASSES_SHOWN`, the rarest classes share a row and a column."""
    actual, names = scored.actual, scored.classes
    if actual is None or names is None:
        return None
    position = np.arange(len(names))
    if len(names) > MAX_CLASSES_SHOWN:
        by_size = np.argsort(-np.bincount(actual, minlength=len(names)), kind="stable")
        kept = np.sort(by_size[: MAX_CLASSES_SHOWN - 1])
        position[:], position[kept] = len(kept), np.arange(len(kept))
        others = say("pictures.other_classes", lang, count=len(names) - len(kept))
        names = [*(names[k] for k in kept), others]
    cells = position[actual], position[scored.predicted]
    counts = coo_array((np.ones(len(actual), np.int64), cells), (len(names),) * 2).toarray()
    right = np.bincount(cells[0][actual == scored.predicted], minlength=len(names))
    return Confusion(names, counts, right)
