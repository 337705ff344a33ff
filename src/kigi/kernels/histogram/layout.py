"""How bins and their sums lie in memory.

A *feature* is one binned column, a byte a row. Eight features are a *tile*, whose histograms are
interleaved, one *line* a bin, so that all eight are summed and scored at once.

Sums are whole numbers, and so do not depend on the order of adding. A set of rows has a *gradient*
and a *mass*, which is `(rows << count_shift) + hessian`.
"""

from typing import Any

import numpy as np

from kigi.kernels.runtime.jit import aligned_zeros
from kigi.kernels.runtime.lanes import WIDTH

BINS = 256
MISSING_BIN, OTHER_BIN, FIRST_CATEGORY_BIN = range(3)  # Rare categories share the other bin.
LINE = 2 * WIDTH  # Eight gradients, then eight masses.
PANEL_TILES = 4  # This many tiles of a row lie side by side in memory.
PANEL_FEATURES = PANEL_TILES * WIDTH
TILE_CELLS = (BINS + 1) * WIDTH  # The spare line keeps tiles off each other's cache sets.
ROWS_AT_ONCE = 512  # They stay in the cache while each column is binned.
READ_AHEAD = 64  # To fetch memory in time, kernels look this far past the end of a list of rows.
NONE = -1


def record_type(whole: str, real: str = "") -> np.dtype[Any]:
    fields = [(name, np.int64) for name in whole.split()]
    return np.dtype([*fields, *((name, np.float64) for name in real.split())], align=True)


def new_record(kind: np.dtype[Any], **fields: Any) -> Any:
    """Named numbers that both Python and kernels can change. Those not given are 0."""
    record = aligned_zeros((), kind)
    for name, value in fields.items():
        record[name] = value
    return record
