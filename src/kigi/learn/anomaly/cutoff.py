"""The outlier score from which a row is flagged, when nobody has said how many to expect."""

import numpy as np

from kigi.arrays import Array
from kigi.model.anomaly.detector import LEAST_CUTOFF

_ORDINARY_TAIL = 0.002  # Real tables have true exceptions, and this share of rows may be flagged.
_FEW_ROWS = 3  # Or so many, up to twice that share.
_MARGIN = 1.1  # So few rows place the tail only roughly, and new rows may reach farther.
_MOST_FLAGGED = 0.1
_VALLEY, _NEARLY_EMPTY = 1.45, 0.15  # Its width as a ratio, and its rows against those above it.


def automatic_cutoff(outlier_score: Array) -> float:
    """More than the ordinary tail is flagged only if a valley parts those rows from the rest.

    True exceptions thin out gradually, whereas rows that share a mistake stand apart together.
    """
    ordered = np.sort(outlier_score)
    n_odd = int(
        np.clip(_FEW_ROWS, _ORDINARY_TAIL * len(ordered), 2 * _ORDINARY_TAIL * len(ordered))
    )
    tail = max(LEAST_CUTOFF, _MARGIN * float(ordered[-1 - n_odd]))
    cutoffs = np.geomspace(LEAST_CUTOFF, tail, 50)
    above, near = (len(ordered) - ordered.searchsorted(cutoffs / own) for own in (1, _VALLEY))
    is_valley = (near - above <= _NEARLY_EMPTY * above) & (above <= _MOST_FLAGGED * len(ordered))
    return float(cutoffs[is_valley.argmax()]) if is_valley.any() else tail
