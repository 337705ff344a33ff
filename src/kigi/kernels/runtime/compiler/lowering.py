"""Write variables, loops and array indexing as LLVM, in few instructions.

The meaning is Numba's, which writes all the rest. But Numba moves each of these through the stack,
for LLVM to undo: 150 instructions for a slice, and 100 for a loop.
"""

import operator
from collections import Counter
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import analysis, cgutils, lowering
from numba.core import ir as numba_ir

from kigi.kernels.runtime.compiler.functions import call_type, is_min_or_max

_WORD = ir.IntType(64)
_ZERO, _ONE, _END = _WORD(0), _WORD(1), _WORD(2**63 - 1)


class BodyLower(lowering.Lower):
    context: Any
    module: Any

    def init(self) -> None:
        blocks = self.func_ir.blocks.values()
        assigns = (own for block in blocks for own in block.find_insts(numba_ir.Assign))
        self.n_assigns = Counter(assign.target.name for assign in assigns)
        self.values: dict[str, Any] = {}
        self.spans: dict[Any, tuple[Any, Any]] = {}  # Of each range whose step is 1.

    def lower_function_body(self) -> Any:
        """Each block comes after those that dominate it, and so each value before its uses."""
        self.blkmap = {label: self.function.append_basic_block() for label in self.blocks}
        self.pyapi, entry = None, self.builder.basic_block
        for label in analysis.compute_cfg_from_blocks(self.func_ir.blocks).topo_order():
            self.builder.position_at_end(self.blkmap[label])
            for statement in self.blocks[label].body:
                self.loc = statement.loc
                if isinstance(statement, numba_ir.Assign):
                    name = statement.target.name
                    self.storevar(self.lower_assign(self.typeof(name), statement), name)
                else:
                    self.lower_inst(statement)
        for block in self.blkmap.values():
            if not block.is_terminated:
                ir.IRBuilder(block).unreachable()
        return entry

    def getvar(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def loadvar(self, name: str) -> Any:
        return self.values[name] if name in self.values else self.builder.load(self.getvar(name))

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        """A variable that is assigned once is just its value."""
        if self.n_assigns[name] == 1 and name not in self.varmap:
            self.values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def _load_as(self, variable: Any, kind: Any) -> Any:
        return self._cast(self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _cast(self, value: Any, kind: Any, target: Any) -> Any:
        return self.context.cast(self.builder, value, kind, target)

    def _field(self, kind: Any, value: Any, name: str, *axis: int) -> Any:
        position = self.context.data_model_manager[kind].get_field_position(name)
        return self.builder.extract_value(value, [position, *axis])

    def _struct(self, kind: Any, **fields: Any) -> Any:
        model = self.context.data_model_manager[kind]
        value = model.get_value_type()(None)
        for name, field in fields.items():
            value = self.builder.insert_value(value, field, model.get_field_position(name))
        return value

    def _operate(self, operation: Any, kinds: tuple[Any, ...], *values: Any) -> Any:
        function = self.context.typing_context.resolve_value_type(operation)
        return self.context.get_function(function, call_type(function, kinds))(self.builder, values)

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        kinds, operands = signature.args, (expression.lhs, expression.rhs)
        if operation is operator.pow:
            if getattr(self.typeof(expression.rhs.name), "literal_value", None) != 2:
                return super().lower_binop(result_type, expression, operation)
            operation, kinds, operands = (
                operator.mul,
                (signature.return_type,) * 2,
                operands[:1] * 2,
            )
        result = self._operate(operation, kinds, *map(self._load_as, operands, kinds))
        own = call_type(self.context.typing_context.resolve_value_type(operation), kinds)
        return self._cast(
            self._cast(result, own.return_type, signature.return_type),
            signature.return_type,
            result_type,
        )

    def lower_call(self, result_type: Any, call: Any) -> Any:
        callee, signature = self.typeof(call.func.name), self.fndesc.calltypes[call]
        builtin, kinds, kind = (
            getattr(callee, "typing_key", None),
            signature.args,
            signature.return_type,
        )
        is_length = builtin is len and _is_array(kinds[0])
        is_span = builtin in (range, slice) and len(kinds) < 3
        if not (is_length or is_span or is_min_or_max(callee, kinds)):
            return super().lower_call(result_type, call)
        values = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
        if is_length:
            result = self._field(kinds[0], values[0], "shape", 0)
        elif builtin is range:
            start, stop = [values[0].type(0), *values][-2:]
            result = self._struct(kind, start=start, stop=stop, step=stop.type(1))
            self.spans[result] = start, stop
        elif builtin is slice:
            given = [
                None if own == types.none else value
                for own, value in zip(kinds, values, strict=True)
            ]
            start, stop = [None, *given][-2:]
            result = self._struct(kind, start=start or _ZERO, stop=stop or _END, step=_ONE)
        else:  # As in Python, the first wins a tie or a comparison with NaN.
            result, beats = values[0], operator.gt if builtin is max else operator.lt
            for value in values[1:]:
                wins = self._operate(beats, (kind, kind), value, result)
                result = self.builder.select(wins, value, result)
        return self._cast(result, kind, result_type)

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        builder, operation = self.builder, expression.op
        if operation not in ("getiter", "iternext", "pair_first", "pair_second"):
            return super().lower_expr(result_type, expression)
        kind, value = self.typeof(expression.value.name), self.loadvar(expression.value.name)
        if operation.startswith("pair_"):
            return self._field(kind, value, operation.removeprefix("pair_"))
        if operation == "getiter" and value in self.spans:
            start, stop = self.spans[value]
            number, count = (
                cgutils.alloca_once_value(builder, own) for own in (start, builder.sub(stop, start))
            )
            return self._struct(result_type, iter=number, stop=stop, step=stop.type(1), count=count)
        if operation == "iternext" and isinstance(kind, types.RangeIteratorType):
            at, step, left = (self._field(kind, value, name) for name in ("iter", "step", "count"))
            number, count = builder.load(at), builder.load(left)
            builder.store(builder.add(number, step), at)
            builder.store(builder.sub(count, count.type(1), flags=["nsw"]), left)
            return self._struct(
                result_type, first=number, second=builder.icmp_signed(">", count, count.type(0))
            )
        return super().lower_expr(result_type, expression)

    def lower_getitem(
        self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        kind, result, builder = self.typeof(array.name), signature.return_type, self.builder
        if not self._is_basic(array, index):
            return super().lower_getitem(result_type, expression, array, index, signature)
        value = self.loadvar(array.name)
        data, shape, strides = self._index(kind, value, index)
        if not shape:
            return self._cast(
                self.context.unpack_value(builder, kind.dtype, data), result, result_type
            )
        view = self._struct(
            result, data=data, itemsize=self._field(kind, value, "itemsize"),
            nitems=reduce(builder.mul, shape), shape=cgutils.pack_array(builder, shape),
            strides=cgutils.pack_array(builder, strides),
        )  # fmt: skip
        return self._cast(view, result, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        kind, indices = self.typeof(array.name), _parts(self.typeof(index.name))
        is_item = self._is_basic(array, index) and len(indices) == kind.ndim
        if not is_item or not all(isinstance(own, types.Integer) for own in indices):
            super().lower_setitem(array, index, value, signature)
            return
        data = self._index(kind, self.loadvar(array.name), index)[0]
        item = self._cast(self._load_as(value, signature.args[2]), signature.args[2], kind.dtype)
        self.context.pack_value(self.builder, kind.dtype, item, data)

    def _is_basic(self, array: Any, index: Any) -> bool:
        """Whether an array is indexed by only whole numbers and slices without a step."""
        kind = self.typeof(array.name)
        return (
            _is_array(kind)
            and kind.aligned
            and all(
                isinstance(own, types.Integer)
                or (isinstance(own, types.SliceType) and not own.has_step)
                for own in _parts(self.typeof(index.name))
            )
        )

    def _index(self, kind: Any, array: Any, index: Any) -> tuple[Any, list[Any], list[Any]]:
        """The first item that `index` picks out, and the shape and strides of the axes left."""
        builder, index_type, given = self.builder, self.typeof(index.name), self.loadvar(index.name)
        kinds, axes = _parts(index_type), range(kind.ndim)
        sizes = [self._field(kind, array, "shape", axis) for axis in axes]
        places, kept = [_ZERO] * kind.ndim, {axis: sizes[axis] for axis in axes[len(kinds) :]}
        for axis, own in enumerate(kinds):
            part = builder.extract_value(given, axis) if own is not index_type else given
            if isinstance(own, types.SliceType):
                start, stop = (
                    self._bound(self._field(own, part, name), sizes[axis])
                    for name in ("start", "stop")
                )
                places[axis], kept[axis] = start, self._at_least_zero(builder.sub(stop, start))
                continue
            place = self._cast(part, own, types.intp if own.signed else types.uintp)
            places[axis] = self._from_start(place, sizes[axis]) if own.signed else place
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, places[axis], sizes[axis], axis)
        data, needed = self._field(kind, array, "data"), axes if kind.layout == "A" else kept
        strides = {axis: self._field(kind, array, "strides", axis) for axis in sorted(needed)}
        if kind.ndim == 1 and kind.layout == "C":
            data = builder.gep(data, places)
        else:
            data = cgutils.get_item_pointer2(
                self.context, builder, data, sizes, list(strides.values()), kind.layout, places
            )
        return data, [kept[axis] for axis in sorted(kept)], [strides[axis] for axis in sorted(kept)]

    def _from_start(self, place: Any, size: Any) -> Any:
        builder = self.builder
        return builder.select(
            builder.icmp_signed("<", place, _ZERO), builder.add(place, size), place
        )

    def _at_least_zero(self, number: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", number, _ZERO), _ZERO, number)

    def _bound(self, place: Any, size: Any) -> Any:
        place = self._at_least_zero(self._from_start(place, size))
        return self.builder.select(self.builder.icmp_signed("<", place, size), place, size)


def _is_array(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim > 0


def _parts(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]
