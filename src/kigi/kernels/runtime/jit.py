"""The decorators that compile kernels."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from numba.core import event

from kigi.arrays import Array
from kigi.kernels.runtime.numba_internals import WITHOUT_RUNTIME, cache_on_disk

Compiled: TypeAlias = Callable[..., Any]
# In a kernel `int` means this type, and a cast to it keeps a literal from compiling another copy.
int64 = cast("Callable[[Any], int]", np.int64)

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **WITHOUT_RUNTIME}


def kernel(function: Callable[..., Any]) -> Compiled:
    """Compile a function that Python calls. It allocates nothing: pass it its buffers."""
    compiled = numba.njit(**_OPTIONS, forceinline=True)(function)
    cache_on_disk(compiled)
    return compiled


def subkernel(function: Callable[..., Any]) -> Compiled:
    """Compile a function that only kernels call, which is quicker to compile."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=False)(function)


def inlined(function: Callable[..., Any]) -> Compiled:
    """Compile a function that only kernels call, and that is always merged into its caller."""
    return numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)


def pasted(function: Callable[..., Any]) -> Compiled:
    """Paste a step into its one caller before compiling. Compiled apart, it would be optimised
    with all that it calls, only to be optimised again in the caller."""
    return numba.njit(**_OPTIONS, inline="always")(function)


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.int64) -> Array:
    """Zeros that begin a cache line, and are followed by one that nothing else uses."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 128, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


@contextmanager
def on_compiling(notify: Callable[[bool], None]) -> Iterator[None]:
    """Call `notify(True)` when Numba starts compiling and `notify(False)` when it is done."""

    class Listener(event.Listener):
        depth = 0

        def on_start(self, _: object) -> None:
            self.depth += 1
            if self.depth == 1:
                notify(True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                notify(False)

    with event.install_listener("numba:compile", Listener()):
        yield
