"""The functions that kernels call, and the types of their variables."""

import inspect
from collections.abc import Callable
from functools import cache, update_wrapper
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from numba import types
from numba.core import analysis, bytecode, interpreter, rewrites, ssa, typed_passes, typing
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate as AttributeTemplate
from numba.extending import models, register_model

Linkage = Literal["inlined", "called", "apart", "deferred"]
_RESULTS = {None: types.none, bool: types.boolean, int: types.int64, float: types.float64}


class Typed(NamedTuple):
    """A function in Numba's intermediate form, for one set of argument types."""

    func_ir: Any
    typemap: dict[str, Any]
    return_type: Any
    calltypes: dict[Any, Any]


class Callee:
    """A function as kernels see it. Called from Python, it runs as Python."""

    def __init__(self, function: Callable[..., Any], linkage: Linkage) -> None:
        update_wrapper(self, function)
        self.py_func, self.linkage = function, linkage

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    @property
    def _numba_type_(self) -> "CalleeType":
        return CalleeType(self.py_func, self.linkage)


class CalleeType(types.Callable, types.Dummy):
    def __init__(self, function: Callable[..., Any], linkage: Linkage) -> None:
        self.function, self.linkage, self.is_apart = (
            function,
            linkage,
            linkage in ("apart", "deferred"),
        )
        super().__init__(f"{function.__module__}.{function.__qualname__}")

    @property
    def key(self) -> object:
        return self.function

    def get_call_type(self, _: Any, positional: Any, named: Any) -> Any:
        """A constant counts as its type, or each would compile another copy."""
        parameters = inspect.signature(self.function)
        arguments = typing.fold_arguments(
            parameters, positional, dict(named), lambda _, __, kind: types.unliteral(kind),
            lambda _, __, default: cpu_target.typing_context.resolve_value_type(default), None,
        )  # fmt: skip
        if self.is_apart:
            result = declared_result(self.function)
        else:
            result = typed(self.function, arguments).return_type
        return typing.signature(result, *arguments).replace(pysig=parameters)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, _: Any) -> object:
        return self.function


register_model(CalleeType)(models.OpaqueModel)


def declared_result(function: Callable[..., Any]) -> Any:
    result = function.__annotations__["return"]
    if result in _RESULTS:
        return _RESULTS[result]
    return types.Tuple([_RESULTS[part] for part in result.__args__])


def is_min_or_max(function: Any, arguments: Any) -> bool:
    """Of plain numbers. Numba would compile a function for each mixture of their types."""
    are_numbers = all(isinstance(kind, types.Number | types.Boolean) for kind in arguments)
    return getattr(function, "typing_key", None) in (min, max) and are_numbers


class _Typing:
    """Numba's typing context, with a memory: inference asks the same things many times over."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, positional: Any, named: Any) -> Any:
        return call_type(function, tuple(positional), tuple(dict(named).items()))

    def resolve_getattr(self, owner: Any, name: str) -> Any:
        return _attribute_type(owner, name)


@cache
def call_type(function: Any, positional: tuple[Any, ...], named: tuple[Any, ...] = ()) -> Any:
    context = cpu_target.typing_context
    if isinstance(function, CalleeType):
        return function.get_call_type(context, positional, named)
    if is_min_or_max(function, positional):
        result = context.unify_types(*map(types.unliteral, positional))
        return typing.signature(result, *[result] * len(positional))
    return context.resolve_function_type(function, positional, dict(named))


@cache
def _attribute_type(owner: Any, name: str) -> Any:
    return cpu_target.typing_context.resolve_getattr(owner, name)


@cache
def typed(function: Callable[..., Any], arguments: tuple[Any, ...], result: Any = None) -> Typed:
    """Only those of Numba's passes that code without closures, lists or allocation needs."""
    identity = bytecode.FunctionIdentity.from_function(function)
    func_ir = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity))
    state = SimpleNamespace(func_ir=func_ir, typemap=None, calltypes=None)
    analysis.rewrite_semantic_constants(func_ir, arguments)
    analysis.dead_branch_prune(func_ir, arguments)
    rewrites.rewrite_registry.apply("before-inference", state)
    func_ir = ssa.reconstruct_ssa(func_ir)
    func_ir._definitions = build_definitions(func_ir.blocks)
    typemap, result, calltypes, _ = typed_passes.type_inference_stage(
        _Typing(), cpu_target.target_context, func_ir, arguments, result
    )
    if isinstance(result, types.Optional):
        raise TypingError(f"{function.__name__} returns a value on only some of its paths")
    func_ir = typed_passes.PreLowerStripPhis()._strip_phi_nodes(func_ir)
    return Typed(func_ir, typemap, result, calltypes)
