from itertools import product

import numpy as np
import pytest
from scipy import sparse

from kigi.learn.duplicates import first_identical_rows


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_rows_match_only_if_every_cell_does(form):
    grid = np.array(list(product([-1, 0, 1, 2, 1e300, np.nan], repeat=6)))
    drawn = np.random.default_rng(0).integers(len(grid), size=60_000)
    _, first, which = np.unique(drawn, return_index=True, return_inverse=True)
    assert np.array_equal(first_identical_rows(form(grid[drawn])), first[which])
