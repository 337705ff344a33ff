"""A column of many labels that another column settles, as a product's code settles its name."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF, RIGHT
from kigi.learn.anomaly.boosters import trees_of_one_shape
from kigi.learn.anomaly.context import Draft
from kigi.model.anomaly.checks import Check, LookupCheck
from kigi.model.forest import Forest
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

_KEYS_TRIED = 4
_FEWEST_AGREEING, _MAJORITY = 3, 0.75  # For one key to count as settled.
_PURITY, _COVERAGE = 0.97, 0.3  # Of the rows whose key is as common as that, and of all rows.


class LookupDraft(Draft):
    def __init__(self, table: Table, column: int, related: list[int]) -> None:
        super().__init__(table, column)
        keys = [k for k in related if table.schema.columns[k].is_category][:_KEYS_TRIED]
        found = [(*self._settled(key), key) for key in keys]
        if not found:
            return
        covered, codes, answers, self.key = max(found, key=lambda own: own[0])
        if covered < _COVERAGE * self.is_known.sum():
            return
        model = self._model([-1.0], [_stumps(self.key, codes, answers + 1)])
        self.check, self.raw = LookupCheck(column, (), (), model), raw_scores(model, table)
        self.suspicion = 2.0 * (self.is_known & (self.check.surprise(self.cells, self.raw) > 0))
        self.is_useful = True

    def finished(self, is_trusted: Array) -> tuple[Check, Array]:
        return self.check, 1.0 * (np.arange(len(self.table.schema)) == self.key)

    def _settled(self, key: int) -> tuple[int, Array, Array]:
        """How many rows the key settles, which of its codes do so, and the label of each."""
        both = self.table.values[:, [key, self.column]]
        keys, cells = both[~np.isnan(both).any(axis=1)].astype(np.int64).T
        pairs, counts = np.unique(keys << 32 | cells, return_counts=True)
        sizes = np.bincount(keys)
        is_settled = (counts >= _FEWEST_AGREEING) & (counts >= _MAJORITY * sizes[pairs >> 32])
        covered = int(counts[is_settled].sum())
        is_pure = covered >= _PURITY * sizes[sizes > _FEWEST_AGREEING].sum()
        return covered * is_pure, pairs[is_settled] >> 32, pairs[is_settled] & 0xFFFFFFFF


def _stumps(key: int, codes: Array, numbers: Array) -> Forest:
    """Trees of one split each that add up to each code's number, a binary digit at a time."""
    bits = np.arange(int(numbers.max()).bit_length())
    tree, place = np.nonzero(numbers >> bits[:, np.newaxis] & 1)
    arrays = {
        "feature": [key, LEAF, LEAF],
        "left": [1, LEAF, LEAF],
        "value": np.outer(2.0**bits, [0, 1, 0]),
        **dict.fromkeys(("missing", "unseen"), RIGHT),
    }
    return trees_of_one_shape(arrays, (len(bits), 3), 3 * tree << 32 | codes[place])
