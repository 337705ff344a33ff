"""NumPy's arrays, as every layer names and shares them."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def frozen(array: Array) -> Array:
    """A read-only view. Numba compiles one copy for read-only arrays and another for the rest."""
    view = array.view()
    view.flags.writeable = False
    return view
