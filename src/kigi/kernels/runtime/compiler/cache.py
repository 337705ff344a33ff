"""A cache on disk that notices a change to a callee, and works from a zip."""

import hashlib
import marshal
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

from kigi.kernels.runtime.compiler.backlog import backlog


def cache_on_disk(compiled: Any) -> None:
    with suppress(RuntimeError):  # Nowhere to write a cache: compile in every process.
        compiled._cache = _KernelCache(compiled.py_func)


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


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """Where nothing can be written, what was compiled beforehand can still be read."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (
        _ArchiveLocator,
        *caching.CompileResultCacheImpl._locator_classes,
        _ReadOnlyLocator,
    )


class _CacheFiles(caching.IndexDataCacheFile):
    """One file a signature. Numba's shared index lets racing processes swap their entries."""

    folders: Iterable[str]  # To read from.

    def _name(self, key: object) -> str:
        variant = repr((key, self._version, numba.config.BOUNDSCHECK)).encode()
        return f"{Path(self._index_name).stem}.{hashlib.sha256(variant).hexdigest()[:16]}.nbc"

    def save(self, key: object, data: object) -> None:
        self._save_data(self._name(key), (self._source_stamp, data))

    def load(self, key: object) -> object:
        for folder in self.folders:
            with suppress(Exception):  # An absent or damaged entry only means compiling again.
                stamp, data = pickle.loads(Path(folder, self._name(key)).read_bytes())
                if stamp == self._source_stamp:
                    return data
        return None


class _KernelCache(caching.FunctionCache):
    """Numba's own cache misses a change to a callee in another file."""

    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_digest(function.__module__)
        self._cache_file = _CacheFiles(self.cache_path, self._impl.filename_base, stamp)
        # Numba passes over a folder that it cannot write to, such as one that root warmed up.
        chosen = caching.UserProvidedCacheLocator if numba.config.CACHE_DIR else _ReadOnlyLocator
        first_choice = chosen(function, function.__code__.co_filename).get_cache_path()
        self._cache_file.folders = dict.fromkeys([self.cache_path, first_choice])

    def load_overload(self, signature: object, context: Any) -> object:
        """Numba would first import all that it needs to compile, in a fifth of a second."""
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        if found is None and not isinstance(self._impl.locator, _ReadOnlyLocator):
            backlog().start_helper()
        return found

    def save_overload(self, signature: object, data: object) -> None:
        with suppress(OSError):  # A full disk costs only the cache.
            super().save_overload(signature, data)
