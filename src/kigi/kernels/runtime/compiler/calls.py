"""Write a kernel and all that it calls into one LLVM module.

As in Numba, a function returns a status, and its first two arguments say where to put a result or
an exception. The others come whole, where Numba would spell out each word of each array.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, funcdesc

from kigi.kernels.runtime.compiler.functions import CalleeType, Typed, typed
from kigi.kernels.runtime.compiler.lowering import BodyLower

_ADDRESS = ir.IntType(8).as_pointer()


def function_type(context: Any, result: Any, arguments: Any) -> Any:
    head = context.call_conv.get_function_type(result, ())
    return ir.FunctionType(head.return_type, [*head.args, *arguments])


class FunctionLower(BodyLower):
    """`defer` makes the object that Python calls for the address of a deferred callee."""

    def __init__(
        self, context: Any, library: Any, function: Typed, defer: Callable[..., object],
        caller: "FunctionLower | None" = None,
    ) -> None:  # fmt: skip
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            *function, mangler=context.mangler, inline=False, noalias=False, abi_tags=()
        )
        super().__init__(context, library, description, function.func_ir, {})
        self.defer, self.callees = defer, dict[Any, Any]()
        if caller is not None:
            self.module, self.context, self.callees = caller.module, caller.context, caller.callees

    def define(self, name: str, from_memory: bool = False) -> Any:
        """Write the function. If its arguments come `from_memory`, it takes a pointer to each."""
        kinds = [self.context.get_value_type(kind) for kind in self.fndesc.argtypes]
        kinds = [kind.as_pointer() for kind in kinds] if from_memory else kinds
        kind = function_type(self.context, self.fndesc.restype, kinds)
        self.function = ir.Function(self.module, kind, name)
        self.builder = builder = ir.IRBuilder(self.function.append_basic_block())
        self.call_conv.init_call_helper(builder)
        given = self.call_conv.get_arguments(self.function)
        self.fnargs = [builder.load(pointer) for pointer in given] if from_memory else given
        builder.position_at_end(self.lower_function_body())
        builder.branch(self.blkmap[self.firstblk])
        return self.function

    def lower_call(self, result_type: Any, call: Any) -> Any:
        callee, signature = self.typeof(call.func.name), self.fndesc.calltypes[call]
        if not isinstance(callee, CalleeType):
            return super().lower_call(result_type, call)
        key, result = (callee, signature.args), signature.return_type
        if key not in self.callees:
            self.callees[key] = (self._define_finder if callee.is_apart else self._define_callee)(
                *key
            )
        target = self.callees[key]
        arguments = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
        if callee.is_apart:
            kind = function_type(self.context, result, [own.type for own in arguments])
            target = self.builder.bitcast(self._call(target, types.voidptr, []), kind.as_pointer())
        return self._cast(self._call(target, result, arguments), result, result_type)

    def _call(self, target: Any, result_type: Any, arguments: list[Any]) -> Any:
        builder = self.builder
        result = cgutils.alloca_once(builder, target.function_type.args[0].pointee)
        status = builder.call(target, [result, self.function.args[1], *arguments])
        with builder.if_then(cgutils.is_not_null(builder, status), likely=False):
            builder.ret(status)
        return self.context.get_returned_value(builder, result_type, builder.load(result))

    def _define_callee(self, callee: CalleeType, arguments: tuple[Any, ...]) -> Any:
        own = FunctionLower(
            self.context, self.library, typed(callee.function, arguments), self.defer, self
        )
        function = own.define(self.module.get_unique_name(callee.name))
        function.linkage = "internal"
        function.attributes.add("alwaysinline" if callee.linkage == "inlined" else "noinline")
        return function

    def _define_finder(self, callee: CalleeType, arguments: tuple[Any, ...]) -> Any:
        """A function that gives the callee's address, for which it asks Python the first time."""
        name, convention = self.module.get_unique_name(callee.name), self.call_conv
        finder = ir.Function(self.module, function_type(self.context, types.voidptr, []), name)
        slot = cgutils.add_global_variable(self.module, _ADDRESS, f"{name}.address")
        slot.initializer, slot.linkage, finder.linkage = _ADDRESS(None), "internal", "internal"
        finder.attributes.add("alwaysinline")
        builder = ir.IRBuilder(finder.append_basic_block())
        is_unknown = cgutils.is_null(builder, builder.load_atomic(slot, "acquire", 8))
        with builder.if_then(is_unknown, likely=False):
            python, constants = (
                self.context.get_python_api(builder),
                self.context.get_env_manager(builder),
            )
            lock = python.gil_ensure()
            request = constants.read_const(constants.add_const(self.defer(callee, arguments)))
            number = python.call_function_objargs(request, [])
            with builder.if_then(cgutils.is_null(builder, number)):
                python.gil_release(lock)
                convention.return_exc(builder)
            builder.store_atomic(python.long_as_voidptr(number), slot, "release", 8)
            python.decref(number)
            python.gil_release(lock)
        convention.return_value(builder, builder.load_atomic(slot, "acquire", 8))
        return finder
