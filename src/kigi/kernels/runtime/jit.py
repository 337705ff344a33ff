"""The decorators that compile kernels, and their cache on disk."""

import hashlib
import marshal
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys

from kigi.arrays import Array

Compiled: TypeAlias = Callable[..., Any]
# In a kernel `int` means this type, and a cast to it keeps a literal from compiling another copy.
int64 = cast("Callable[[Any], int]", np.int64)

# Without Numba's runtime a kernel cannot allocate, and so pays for no reference counting.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Compiled:
    """Compile a function that Python calls. It allocates nothing: pass it its buffers."""
    compiled = numba.njit(**_OPTIONS, forceinline=True)(function)
    with suppress(RuntimeError):  # Nowhere to write a cache: compile in every process.
        compiled._cache = _Cache(function)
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


@cache
def _digest_and_imports(name: str) -> tuple[str, frozenset[str]]:
    """A module's hash, and the kernel modules that it imports. Its loader may read an archive."""
    module: Any = import_module(name)
    code, source = module.__loader__.get_code(name), module.__loader__.get_source(name)
    # Frozen apps keep no source. Later versions of marshal vary with reference counts.
    content = marshal.dumps(code, 2) if source is None else source.encode()
    held = (value.__name__ for value in vars(module).values() if isinstance(value, ModuleType))
    named = [*code.co_names, *(own for own in held if own.rpartition(".")[2] in code.co_names)]
    imports = frozenset(own for own in named if own.startswith("kigi.kernels."))
    return hashlib.sha256(content).hexdigest(), imports


@cache
def _source_digest(name: str) -> str:
    """A hash of a kernel module and of all the kernel modules that it draws on."""
    digests: dict[str, str] = {}
    waiting = {name}
    while waiting:
        own = waiting.pop()
        digests[own], imports = _digest_and_imports(own)
        waiting |= imports - digests.keys()
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


class _ArchiveLocator(caching.UserWideCacheLocator):
    """The place for kernels with no file of their own, as in a zip or a frozen app."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_ArchiveLocator | None":
        return None if Path(file).is_file() else cls(function, file)

    def get_cache_path(self) -> str:
        usual, chosen = Path(super().get_cache_path()), numba.config.CACHE_DIR
        return str(Path(chosen, usual.name) if chosen else usual)

    def get_source_stamp(self) -> None:
        """`_source_digest` stands in for it."""


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_ArchiveLocator, *caching.CompileResultCacheImpl._locator_classes)


class _CacheFiles(caching.IndexDataCacheFile):
    """One file a signature. Numba's shared index lets racing processes swap their entries."""

    def _name(self, key: object) -> str:
        variant = repr((key, self._version, numba.config.BOUNDSCHECK)).encode()
        return f"{Path(self._index_name).stem}.{hashlib.sha256(variant).hexdigest()[:16]}.nbc"

    def save(self, key: object, data: object) -> None:
        self._save_data(self._name(key), (self._source_stamp, data))

    def load(self, key: object) -> object:
        with suppress(Exception):  # An absent or damaged entry only means compiling again.
            stamp, data = self._load_data(self._name(key))
            return data if stamp == self._source_stamp else None
        return None


class _Cache(caching.FunctionCache):
    """Numba's own cache misses a change to a callee in another file."""

    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_digest(function.__module__)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: object, context: Any) -> object:
        """Numba would first import all that it needs to compile, in a fifth of a second."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, data: object) -> None:
        with suppress(OSError):  # A full disk costs only the cache.
            super().save_overload(signature, data)
