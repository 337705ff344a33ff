"""Machine operations that Numba has no name for, in portable LLVM."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

yield_processor = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.int32()
)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to `args[0][args[1]]`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@intrinsic
def atomic_add(_: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to `array[index]` and return what it held before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.atomic_rmw("add", address, args[2], "seq_cst")

    return types.int64(array, types.int64, types.int64), emit


@intrinsic
def atomic_store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array[index]`. A thread that reads it also sees all that was written before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, signature, args), "release", 8)

    return types.void(array, types.int64, types.int64), emit


@intrinsic
def atomic_load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.int64), emit


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Any:
    """`2.0 ** exponent` for a whole exponent within ±1022, in a form that vectorises."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = args[0].type
        bits = builder.shl(builder.add(args[0], whole(1023)), whole(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.int64), emit


@intrinsic
def call_python(_: Any, address: Any, number: Any) -> Any:
    """Call the function whose `id` is `address`, under the GIL. What it raises ends the kernel.

    Numba's `objmode` would compile again in every process.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        argument = python.long_from_longlong(args[1])
        result = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), [argument])
        python.decref(argument)
        python.decref(result)
        python.gil_release(lock)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            context.call_conv.return_exc(builder)

    return types.void(types.int64, types.int64), emit
