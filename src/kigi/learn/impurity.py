"""`kigi.gini`, `entropy` and `gain`, to check a tree by hand.

No grower calls these: CART's gains are in `kigi.kernels.exact.gains`.
"""

import math
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, check_choice
from kigi.words import LANGUAGES, say


def gini(counts: Any) -> float:
    """1 - Σ share², from the number of rows in each class."""
    shares = _shares(counts)
    return float((shares * (1 - shares)).sum())


def entropy(counts: Any, base: float = 2) -> float:
    """-Σ share × log(share), from the number of rows in each class. Base 2 gives bits."""
    if not base > 1:
        allowed = {lang: say("allowed.number", lang, interval="(1, inf)") for lang in LANGUAGES}
        raise InputError("model.parameter", name="base", allowed=allowed, value=base)
    shares = _shares(counts)
    return float((shares * np.log(1 / shares)).sum() / math.log(base))


def gain(children: Any, criterion: str = "gini") -> float:
    """The parent's impurity less its children's, from each child's class counts."""
    check_choice("criterion", criterion, ("gini", "entropy"))
    impurity = gini if criterion == "gini" else entropy
    counts = _counts(children, dimensions=2)
    after = sum(child.sum() / counts.sum() * impurity(child) for child in counts if child.any())
    return max(0.0, float(impurity(counts.sum(axis=0)) - after))


def _shares(counts: Any) -> Array:
    checked = _counts(counts, dimensions=1)
    return checked[checked > 0] / checked.sum()


def _counts(counts: Any, dimensions: int) -> Array:
    try:
        array = np.array(list(counts.values()) if isinstance(counts, dict) else counts, np.float64)
    except (TypeError, ValueError):
        raise InputError("model.counts", value=counts) from None
    if array.ndim != dimensions or not np.isfinite(array).all() or (array < 0).any():
        raise InputError("model.counts", value=counts)
    return array
