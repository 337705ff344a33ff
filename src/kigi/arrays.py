"""NumPy's arrays, as every layer names and shares them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def frozen(array: Array, dtype: Any = None) -> Array:
    """A read-only view. Numba compiles one copy for read-only arrays and another for the rest.

    Given a `dtype`, it is also contiguous and of that type.
    """
    view = (array if dtype is None else np.ascontiguousarray(array, dtype)).view()
    view.flags.writeable = False
    return view


def starts_of(sizes: Any) -> Array:
    """Where each run begins, when runs of these sizes are laid end to end."""
    sizes = np.asarray(sizes, np.int64)
    return np.cumsum(sizes) - sizes


def centered_ranks(values: Array) -> Array:
    """From -0.5 to 0.5, and shared by ties. scipy.stats has ranks, but is slow to import."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / max(1, len(which)) - 0.5)[which]


def records(dtype: np.dtype, count: int, **fields: Any) -> Array:
    array = np.zeros(count, dtype)
    for name, values in fields.items():
        array[name] = values
    return array
