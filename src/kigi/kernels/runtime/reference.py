"""Hand a large named tuple from kernel to kernel as one pointer.

Numba passes a tuple of arrays as hundreds of separate words, which is slow to run and to compile.
"""

from typing import Any
from zlib import crc32

from numba import types
from numba.core import cgutils
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

from kigi.kernels.runtime.numba_internals import AttributeTemplate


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
    if _is_record(kind):
        return context.make_array(kind)(context, builder, ref=field).data
    return field if isinstance(kind, types.BaseNamedTuple) else builder.load(field)


@intrinsic
def by_reference(_: Any, named_tuple: Any) -> Any:
    """Something with the tuple's fields, valid until the calling kernel returns.

    A field that is a named tuple is a reference too. An array of no dimensions is read as its one
    record, which Numba would take twenty times as long to accept from Python.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _Reference(named_tuple)(named_tuple), emit
