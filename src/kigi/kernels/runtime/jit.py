"""The decorators that compile kernels."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, cast

import numpy as np
from numba.core import event

from kigi.arrays import Array
from kigi.kernels.runtime.compiler.functions import Callee
from kigi.kernels.runtime.compiler.kernels import Kernel

Compiled: TypeAlias = Callable[..., Any]
# In a kernel `int` means this type, and a cast to it keeps a literal from compiling another copy.
int64 = cast("Callable[[Any], int]", np.int64)


def kernel(function: Callable[..., Any]) -> Compiled:
    """Compile a function that Python calls. It allocates nothing: pass it its buffers."""
    return Kernel(function)


def subkernel(function: Callable[..., Any]) -> Compiled:
    """A function that only kernels call, and that stays a function of its own."""
    return Callee(function, "called")


def inlined(function: Callable[..., Any]) -> Compiled:
    """A function that only kernels call, and that is always merged into its caller."""
    return Callee(function, "inlined")


def apart(function: Callable[..., Any]) -> Compiled:
    """A large part of a kernel, which another process may compile meanwhile, and which is compiled
    once for all its callers. Its annotated result is None, a number or a tuple of numbers."""
    return Callee(function, "apart")


def deferred(function: Callable[..., Any]) -> Compiled:
    """Like `apart`, but compiled only once it is reached: for a path that many fits never take.

    Not for a task that other threads spin on, since they would spin while it compiles.
    """
    return Callee(function, "deferred")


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
