"""Eight numbers that a kernel treats as one, so that it works on eight columns at a time.

They are LLVM vectors: one instruction on some processors, several on others, and the same result
on all. Operators, `where` and `to_float` also take plain numbers, so one function can serve both.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
EXACT_BITS = 50  # `to_float` is exact for whole numbers of up to this many bits.

_I32 = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _Lanes)), None)


def _widened(context: Any, builder: Any, value: Any, kind: Any, target: Any) -> Any:
    """`value` as the type `target`, with a plain number copied to every lane."""
    if isinstance(kind, _Lanes):
        return value
    if not isinstance(target, _Lanes):
        return context.cast(builder, value, kind, target)
    empty = ir.Constant(context.get_value_type(target), None)
    one = builder.insert_element(empty, context.cast(builder, value, kind, target.element), _I32(0))
    return builder.shuffle_vector(one, empty, ir.Constant(ir.VectorType(_I32, WIDTH), None))


def _define(function: Any, on_whole: str, on_floats: str = "") -> None:
    """Give lanes an operator, from the names of its instructions or its sign of comparison."""
    compares = not on_whole.strip("_").isalpha()

    def result_type(left: Any, right: Any) -> Any:
        lanes = _first_lanes(left, right)
        return _Lanes(types.boolean) if lanes is not None and compares else lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _first_lanes(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        left, right = (_widened(context, builder, *pair, lanes) for pair in pairs)
        is_float = isinstance(lanes.element, types.Float)
        if compares:
            compare = builder.fcmp_ordered if is_float else builder.icmp_signed
            return compare(on_whole, left, right)
        return getattr(builder, on_floats if is_float else on_whole)(left, right)

    type_callable(function)(lambda _: result_type)
    for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *operands)(emit)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.lshift, "shl")
_define(operator.rshift, "ashr")
_define(operator.lt, "<")
_define(operator.gt, ">")
_define(operator.ge, ">=")
_define(operator.eq, "==")


def _vector_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to `args[0][args[1] : args[1] + WIDTH]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if numba.config.BOUNDSCHECK:
        for index in (args[1], builder.add(args[1], args[1].type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), WIDTH)
    return builder.bitcast(builder.gep(array.data, [args[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_at(context, builder, signature, args), align=8)

    return _Lanes(array.dtype)(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_at(context, builder, signature, args), align=8)

    return types.void(array, types.int64, lanes), emit


@intrinsic
def unzipped(_: Any, low: Any, high: Any) -> Any:
    """The firsts and the seconds of eight pairs."""
    result = types.UniTuple(low, 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        orders = (ir.VectorType(_I32, WIDTH)([*range(i, 2 * WIDTH, 2)]) for i in range(2))
        return context.make_tuple(
            builder, result, [builder.shuffle_vector(*args, o) for o in orders]
        )

    return result(low, high), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    lanes = _Lanes(types.unliteral(number))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _widened(context, builder, args[0], number, lanes)

    return lanes(number), emit


@intrinsic
def where(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice that takes no branch."""
    result = _first_lanes(if_true, if_false) or typing.unify_types(if_true, if_false)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = _widened(context, builder, args[1], if_true, result)
        return builder.select(args[0], first, _widened(context, builder, args[2], if_false, result))

    return result(condition, if_true, if_false), emit


@intrinsic
def any_lane(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(condition), emit


@intrinsic
def to_float(_: Any, whole: Any) -> Any:
    """Few processors convert a vector of int64, so add it to the low bits of a large float."""
    is_lanes = isinstance(whole, _Lanes)
    result = _Lanes(types.float64) if is_lanes else types.float64

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if not is_lanes:
            return context.cast(builder, args[0], whole, result)
        large = ir.Constant(context.get_value_type(result), [1.5 * 2.0**52] * WIDTH)
        moved = builder.add(args[0], builder.bitcast(large, args[0].type))
        return builder.fsub(builder.bitcast(moved, large.type), large)

    return result(whole), emit
