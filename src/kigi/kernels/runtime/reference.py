"""Hand a large named tuple from kernel to kernel as one pointer.

Passed whole, a tuple of arrays is hundreds of words, which is slow to run and to compile.
"""

from typing import Any
from zlib import crc32

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from kigi.kernels.runtime.compiler.functions import AttributeTemplate


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return f"Reference{crc32(self.name.encode())}", ()  # The whole name runs to kilobytes.


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


def _is_record(kind: Any) -> bool:
    return isinstance(kind, types.Array) and not kind.ndim


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        kind: Any = dict(zip(reference.target.fields, reference.target, strict=True)).get(name)
        if isinstance(kind, types.BaseNamedTuple):
            return _Reference(kind)
        return kind.dtype if _is_record(kind) else kind


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    position = reference.target.fields.index(name)
    kind, field = reference.target[position], cgutils.gep_inbounds(builder, pointer, 0, position)
    if isinstance(kind, types.BaseNamedTuple):
        return field
    if _is_record(kind):
        data = context.data_model_manager[kind].get_field_position("data")
        field = cgutils.gep_inbounds(builder, field, 0, data)
    return _load_unchanging(builder, field)


def _load_unchanging(builder: Any, pointer: Any) -> Any:
    """Word by word, marked so that LLVM need not read a word again after each store elsewhere."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(pointer)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = kind(None)
    for position in range(len(kind)):
        word = _load_unchanging(builder, cgutils.gep_inbounds(builder, pointer, 0, position))
        value = builder.insert_value(value, word, position)
    return value


@intrinsic
def by_reference(_: Any, named_tuple: Any) -> Any:
    """Something with the tuple's fields, valid until the calling kernel returns.

    A field that is a named tuple is a reference too. An array of no dimensions is read as its one
    record, which Numba would take twenty times as long to accept from Python.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(args[0], ir.LoadInstr) and isinstance(args[0].operands[0], ir.Argument):
            return args[0].operands[0]  # It came from Python, and is in memory already.
        # Through an empty instruction, so that no unchanging load is moved above the copy.
        copy = cgutils.alloca_once_value(builder, args[0])
        return builder.asm(
            ir.FunctionType(copy.type, [copy.type]), "", "=r,0,~{memory}", [copy], True
        )

    return _Reference(named_tuple)(named_tuple), emit
