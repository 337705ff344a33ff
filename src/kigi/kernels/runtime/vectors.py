"""Wide operations, in portable LLVM that suits any vector width."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


def _has_avx512() -> bool:
    try:
        return bool(binding.get_host_cpu_features().get("avx512bw"))
    except RuntimeError:  # LLVM cannot tell on every system.
        return False


BLOCK = 512  # Rows that are predicted together.
# Those of them that move through a tree together. They fill eight registers; more would spill.
IN_REGISTERS = BLOCK if _has_avx512() else BLOCK // 2
FAN = 16  # Edges that one comparison searches.

_BYTES = ir.VectorType(ir.IntType(8), IN_REGISTERS)


class _Slots(types.Type):
    """One byte for each of `IN_REGISTERS` rows."""


@register_model(_Slots)
class _SlotsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTES)


_slots = _Slots("kigi_slots")


def _repeated(builder: Any, value: Any, count: int) -> Any:
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    return builder.shuffle_vector(
        builder.insert_element(empty, value, ir.IntType(32)(0)), empty, zeros
    )


def _vector_at(builder: Any, pointer: Any, start: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [start]), vector.as_pointer())


@intrinsic(prefer_literal=True)
def on_stack(_: Any, count: Any, kind: Any) -> Any:
    """Room for a constant `count` of numbers, which lasts until the kernel returns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(kind.instance_type)
        room = cgutils.alloca_once(builder, ir.ArrayType(item, count.literal_value))
        room.align = 64
        return builder.bitcast(room, item.as_pointer())

    return types.CPointer(kind.instance_type)(count, kind), emit


@intrinsic
def choose(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two unsigned integers, without a branch that the processor could guess wrong."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.uint64(types.boolean, types.uint64, types.uint64), emit


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """`condition`, marked as seldom true. Its loop stays scalar, as LLVM's gathers are slower."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.if_then(args[0], likely=False):
            builder.fence("acq_rel", "singlethread")  # Emits nothing, but is never vectorised.
        return args[0]

    return types.boolean(types.boolean), emit


@intrinsic
def count_below(_: Any, edges: Any, start: Any, value: Any) -> Any:
    """How many of `edges[start : start + FAN]` are less than `value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(edges)(context, builder, args[0]).data
        vector = ir.VectorType(args[2].type, FAN)
        run = builder.load(_vector_at(builder, data, args[1], vector), align=1)
        is_float = isinstance(edges.dtype, types.Float)
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        below = compare("<", run, _repeated(builder, args[2], FAN))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(FAN)), ir.IntType(64)))

    return types.uint64(edges, types.uint64, edges.dtype), emit


@intrinsic
def first_slots(_: Any) -> Any:
    """Every row in slot 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(_BYTES, None)

    return _slots(), emit


@intrinsic
def moved(
    _: Any, slots: Any, ranks: Any, start: Any, mask: Any, cut: Any, source: Any, target: Any
) -> Any:
    """Move the rows in slot `source` to `target` where `ranks[start + row] & mask > cut`.

    The bytes are compared as signed, which AVX2 does in one instruction.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(ranks)(context, builder, args[1]).data
        rank = builder.load(_vector_at(builder, data, args[2], _BYTES), align=1)
        mask, cut, source, target = (_repeated(builder, byte, IN_REGISTERS) for byte in args[3:])
        is_here = builder.icmp_unsigned("==", args[0], source)
        goes_right = builder.icmp_signed(">", builder.and_(rank, mask), cut)
        return builder.select(builder.and_(is_here, goes_right), target, args[0])

    return _slots(_slots, ranks, types.uint64, *[types.uint8] * 4), emit


@intrinsic
def store_slots(_: Any, pointer: Any, start: Any, slots: Any) -> Any:
    """Write the slots to `pointer[start : start + IN_REGISTERS]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _vector_at(builder, args[0], args[1], _BYTES), align=1)
        return context.get_dummy_value()

    return types.void(pointer, types.uint64, _slots), emit
