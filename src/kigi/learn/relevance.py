"""What a ranker is given beside X: each row's grade of relevance, and its group."""

from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.kernels.ranking.groups import MOST_RELEVANT, RankedGroups
from kigi.table.target import encode_groups, encode_quantities, name_of


def encode_relevance(y: Any) -> Array:
    grades = encode_quantities(y, "y")
    if len(wrong := grades[(grades < 0) | (grades > MOST_RELEVANT)]):
        column = name_of(y) or "y"
        raise InputError("losses.relevance", column=column, value=wrong[0], most=MOST_RELEVANT)
    return grades


def encode_queries(groups: Any, n_rows: int) -> Array:
    if groups is None:
        raise InputError("losses.no_groups")
    if np.ndim(groups) == 1 and len(groups) < n_rows:
        sizes = np.asarray(groups)
        if sizes.dtype.kind in "iuf" and sizes.sum() == n_rows:
            raise InputError("losses.group_sizes", found=len(sizes), count=n_rows)
    codes = encode_groups(groups, n_rows)
    # Rows without an id would be ranked against each other, as if of one query.
    blanks = [encode_groups(own, 2)[0] for own in (np.full(2, np.nan), [None, "text"])]
    if len(rows := np.flatnonzero(np.isin(codes, blanks))):
        raise RowError("losses.blank_group", row=int(rows[0]))
    return codes


def check_order(groups: Any, relevance: Array, name: str | None = None) -> None:
    if not RankedGroups(groups, relevance):
        raise InputError("losses.nothing_to_rank", column=name or "y")
