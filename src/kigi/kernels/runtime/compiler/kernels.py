"""Turn a kernel into machine code, optimising all that it calls just once."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from numba.core import codegen, compiler, targetconfig, typing
from numba.core.cpu import CPUContext
from numba.core.registry import CPUDispatcher

from kigi.kernels.runtime.compiler.backlog import backlog
from kigi.kernels.runtime.compiler.cache import cache_on_disk
from kigi.kernels.runtime.compiler.calls import FunctionLower
from kigi.kernels.runtime.compiler.functions import CalleeType, declared_result, typed
from kigi.kernels.runtime.compiler.wrapper import define_wrapper

# Without Numba's runtime a kernel cannot allocate, and so pays for no reference counting.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False}
KERNELS: list["Kernel"] = []


class Kernel(CPUDispatcher):
    """Python calls its machine code. Another kernel takes in its source instead."""

    def __init__(self, function: Callable[..., Any], for_python: bool = True) -> None:
        options = {**_OPTIONS, "no_cpython_wrapper": not for_python}
        super().__init__(function, {}, options, _Compiler)
        cache_on_disk(self)
        KERNELS.append(self)

    def compile(self, signature: Any) -> Any:
        entry_point = super().compile(signature)
        backlog().finish()
        return entry_point

    @property
    def _numba_type_(self) -> CalleeType:
        return CalleeType(self.py_func, "inlined")


class Deferred(NamedTuple):
    """A callee that is compiled, or read from the cache, when a kernel first reaches it."""

    module: str
    name: str
    arguments: tuple[Any, ...]

    def compiled(self) -> Any:
        kernel = _kernel_of(getattr(import_module(self.module), self.name).py_func)
        kernel.compile(declared_result(kernel.py_func)(*self.arguments))
        return kernel.overloads[self.arguments]

    def __call__(self) -> int:
        backlog().finish()
        compiled = self.compiled()
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@cache
def _kernel_of(function: Callable[..., Any]) -> Kernel:
    return Kernel(function, for_python=False)


def _defer(callee: CalleeType, arguments: tuple[Any, ...]) -> Deferred:
    job = Deferred(callee.function.__module__, callee.function.__name__, arguments)
    if callee.linkage == "apart":
        backlog().add(job)
    return job


def compile_deferred() -> None:
    """Compile every path of the kernels that have run, whether or not they took it."""
    done: set[Deferred] = set()
    while jobs := _deferred_callees() - done:
        for job in jobs:
            backlog().add(job)
        backlog().finish()
        for job in jobs:  # Those that the helper compiled may have paths of their own.
            job.compiled()
        done |= jobs


def _deferred_callees() -> set[Deferred]:
    copies = [copy for kernel in KERNELS for copy in list(kernel.overloads.values())]
    return {job for copy in copies for job in copy.environment.consts if isinstance(job, Deferred)}


class _Context(CPUContext):
    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        """Numba reloads its registries after each miss, and most look-ups by name do miss."""
        return super().get_function(function, signature, _firstcall and type(function) is not str)


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, _: Any) -> None:
        """The passes over the whole module do it all."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _Compiler(compiler.CompilerBase):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state, context = self.state, self.state.targetctx
        context.__class__ = _Context  # It is this compiler's own copy.
        library = _Library(context.codegen(), function.__qualname__)
        library.enable_object_caching()
        with _without_collecting(), targetconfig.ConfigStack().enter(state.flags.copy()):
            own = typed(function, tuple(state.args), state.return_type)
            context.refresh()
            with context.push_code_library(library):
                lower = FunctionLower(context, library, own, _defer)
                lower.emit_environment_object()
                for_python = not state.flags.no_cpython_wrapper
                entry = lower.define(lower.fndesc.llvm_func_name, from_memory=for_python)
                if for_python:
                    entry.attributes.add("noinline")
                    define_wrapper(lower.context, entry, lower.fndesc)
                library.add_ir_module(lower.module)
            entry_point = context.get_executable(library, lower.fndesc, lower.env)
        return compiler.compile_result(
            typing_context=state.typingctx, target_context=context, entry_point=entry_point,
            library=library, signature=typing.signature(own.return_type, *state.args),
            objectmode=False, lifted=(), fndesc=lower.fndesc, environment=lower.env,
            metadata={}, reload_init=[],
        )  # fmt: skip


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes millions of objects, and looking through them for garbage is time lost."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
