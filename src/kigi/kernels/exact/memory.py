"""The exact grower's working memory, which its kernels cannot allocate for themselves."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.buckets import MOST_BUCKETS, Buckets
from kigi.kernels.exact.cross_fit import N_SUMS
from kigi.kernels.exact.gains import ABSOLUTE_ERROR, GINI, SQUARED_ERROR
from kigi.kernels.exact.pooling import ROWS_WORTH_POOLING, Pool
from kigi.kernels.exact.sort import DIGIT_BITS
from kigi.kernels.exact.state import CartGrowth, CartScratch
from kigi.kernels.runtime.lanes import WIDTH

_NO_RANKS, _NO_INTEGERS = np.empty((0, 0), np.int32), np.empty(0, np.int32)
_NO_BUCKETS = Buckets(_NO_RANKS, _NO_RANKS, _NO_INTEGERS, np.empty((0, 0)), *[_NO_INTEGERS] * 3)


def new_scratch(growth: CartGrowth, columns: Array, buckets: Buckets | None) -> CartScratch:
    """One thread's working memory."""
    n_labels, width = int(growth.n_labels.max()) + 1, growth.values.shape[1]
    n_rows, n_table_rows = growth.cells.shape[1], len(growth.targets.quantity)
    needs_links = growth.targets.criterion == ABSOLUTE_ERROR
    return CartScratch(
        arranged=np.empty(n_rows, np.int64),
        gains=np.empty(n_rows),
        goes_left=np.empty(n_table_rows, np.uint8),
        counts=np.empty(3 * width + 16),  # The padding keeps threads off each other's lines.
        links=np.empty((n_table_rows + 1 if needs_links else 0, 2), np.int32),
        label_integers=np.empty((4, n_labels), np.int64),
        label_floats=np.empty((2, n_labels)),
        label_values=np.empty((n_labels, width)),
        columns=np.array([columns, columns]),
        pool=_new_pool(growth, _most_sums(growth)),
        fold_sums=np.empty((N_SUMS, 1 + width)),
        buckets=_NO_BUCKETS if buckets is None else buckets,
    )


def new_buckets(growth: CartGrowth, ranks: tuple[Array, Array]) -> Buckets:
    n_rows = growth.cells.shape[1] + WIDTH  # Steps of several rows go past the last.
    return Buckets(
        ranks=ranks[0],
        row_ranks=ranks[1],
        digit_counts=np.empty(1 << DIGIT_BITS, np.int32),
        by_row=np.empty((2, n_rows)),
        classes=np.empty(n_rows if len(growth.targets.class_of) else 0, np.int32),
        node_ranks=np.empty(n_rows, np.int32),
        sizes=np.zeros(_most_sums(growth) * max(2, growth.values.shape[1]), np.int32),
    )


def _most_sums(growth: CartGrowth) -> int:
    """Of labels or buckets in a column, blanks included."""
    return max(int(growth.n_labels.max()), MOST_BUCKETS) + 1


def _new_pool(growth: CartGrowth, n_sums: int) -> Pool:
    targets, n_rows, width = growth.targets, growth.cells.shape[1], growth.values.shape[1]
    room = max(min(n_rows, max(n_rows // ROWS_WORTH_POOLING, n_sums * width)), n_sums) + WIDTH
    is_binary = targets.criterion == GINI and width == 2
    return Pool(
        cells=np.empty(room, np.int64),
        targets=targets._replace(
            criterion=SQUARED_ERROR if is_binary else targets.criterion,
            quantity=np.empty(room),
            class_of=np.empty(room, np.int32),
            weight=np.empty(room),
        ),
        sizes=np.empty(room, np.int32),
        value=np.empty(width + 16),
        places=np.empty(width + 16, np.uint32),
        tally=np.zeros(n_sums * max(width, 2) + 2 * WIDTH),
    )
