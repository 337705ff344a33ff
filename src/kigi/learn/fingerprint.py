"""A short digest by which a model knows its training rows again, without holding any."""

from hashlib import blake2b
from operator import add

import numpy as np

from kigi.arrays import Array
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.duplicates import row_hashes
from kigi.table.table import Table

# A large dense table is known by its target and a few columns, which keeps the cost out of sight.
_CELLS_HASHED = 1 << 12
_FEWEST_COLUMNS = 3


def fingerprint(table: Table, target: Array, comm: Communicator = LOCAL) -> str:
    """A sum over the rows, so the same in any order and however workers share them."""
    n_rows, n_columns = comm.total_rows(table.n_rows), len(table.schema.inputs)
    if table.is_sparse:  # A few of its columns would be nearly all zeros, so all are added up.
        values = (table.values @ np.sqrt(np.arange(2, n_columns + 2)))[:, np.newaxis]
    else:
        step = max(1, n_columns // max(_FEWEST_COLUMNS, _CELLS_HASHED // max(1, n_rows)))
        values = table.values[:, step // 2 : n_columns : step]
    hashes = row_hashes(np.column_stack([target]), values)
    total = comm.allreduce(add, int(hashes.sum()))
    return blake2b(f"{n_rows} {total % 2**64}".encode(), digest_size=8).hexdigest()
