"""The function through which Python calls a kernel, without the GIL.

The dispatcher has matched the arguments' types, so an array needs no check of its own.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils


def define_wrapper(context: Any, kernel: Any, description: Any) -> None:
    objects = context.get_argument_type(types.pyobject)
    kind = ir.FunctionType(objects, [objects] * 3)
    wrapper = ir.Function(kernel.module, kind, description.llvm_cpython_wrapper_name)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    python, cleanups = context.get_python_api(builder), list[Any]()
    result, exception, *places = (
        cgutils.alloca_once(builder, own.type.pointee) for own in kernel.args
    )

    def unpack(kind: Any, given: Any, place: Any) -> None:
        if isinstance(kind, types.Array):
            python.numba_array_adaptor(given, builder.bitcast(place, python.voidptr))
        elif isinstance(kind, types.BaseTuple):
            for position, own in enumerate(kind):
                field = cgutils.gep_inbounds(builder, place, 0, position)
                unpack(own, python.tuple_getitem(given, position), field)
        elif not isinstance(kind, types.Omitted):
            native = python.to_native_value(kind, given)
            builder.store(native.value, place)
            cleanups.extend(filter(None, [native.cleanup]))

    for position, (own, place) in enumerate(zip(description.argtypes, places, strict=True)):
        unpack(own, python.tuple_getitem(wrapper.args[1], position), place)
    with builder.if_then(python.c_api_error(), likely=False):
        builder.ret(python.get_null_object())
    thread = python.save_thread()
    code = builder.call(kernel, [result, exception, *places])
    python.restore_thread(thread)
    for cleanup in cleanups:
        cleanup()
    status = context.call_conv._get_return_status(builder, code, builder.load(exception))
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.raise_error(builder, python, status)
        builder.ret(python.get_null_object())
    value = context.get_returned_value(builder, description.restype, builder.load(result))
    builder.ret(python.from_native_return(description.restype, value, None))
