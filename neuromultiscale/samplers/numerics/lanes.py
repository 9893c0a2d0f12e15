"""32 whole numbers, or 16 floats, that a kernel holds in vector registers.

A loop over so few spends longer on starting and ending than on its arithmetic. Operators act on
each lane, with a number or with other lanes: `+ - *` on floats, and `+ - & <<` on whole numbers.
For those, `== <=` give a mask: a number with a bit for each lane. LLVM fits all this to the
processor's own vectors. None of it can be called from Python.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES, FLOATS = 32, 16
EVERY_LANE = 2**LANES - 1
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_VECTOR, _FLOAT_VECTOR = ir.VectorType(_INT64, LANES), ir.VectorType(ir.DoubleType(), FLOATS)


class _Lanes(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_WHOLE, _FLOATS = _Lanes("WholeLanes"), _Lanes("FloatLanes")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR if kind == _WHOLE else _FLOAT_VECTOR)


def _compiled(result: Any, build: Callable[..., Any]) -> Any:
    """`build` takes LLVM's builder and the arguments: lanes, numbers, or arrays' pointers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Integer):
                return context.cast(builder, value, kind, types.int64)
            return value

        built = build(builder, *map(plain, signature.args, values))
        return context.get_dummy_value() if result is types.void else built

    by_arguments = [
        lambda context, first: (result(first), generate),
        lambda context, first, second: (result(first, second), generate),
        lambda context, first, second, third: (result(first, second, third), generate),
    ]
    return intrinsic(by_arguments[build.__code__.co_argcount - 2])


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    vector = _VECTOR if value.type == _INT64 else _FLOAT_VECTOR
    first = builder.insert_element(vector(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values, fastmath=flags)


def _address(builder: Any, data: Any, start: Any) -> Any:
    element = data.type.pointee
    vector = ir.VectorType(element, LANES if isinstance(element, ir.IntType) else FLOATS)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _load(builder: Any, data: Any, start: Any) -> Any:
    loaded = builder.load(_address(builder, data, start), align=1)
    return loaded if loaded.type == _VECTOR else builder.sext(loaded, _VECTOR)


def _load_floats(builder: Any, data: Any, start: Any) -> Any:
    loaded = builder.load(_address(builder, data, start), align=1)
    return loaded if loaded.type == _FLOAT_VECTOR else builder.fpext(loaded, _FLOAT_VECTOR)


def _total(builder: Any, floats: Any) -> Any:
    name, zero = f"llvm.vector.reduce.fadd.v{FLOATS}f64", ir.DoubleType()(0)
    return _call(builder, name, zero.type, zero, floats, flags=["reassoc"])


def _store(builder: Any, data: Any, start: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, data, start), align=1)


def _square(builder: Any, lanes: Any) -> Any:
    narrow = builder.sext(builder.trunc(lanes, ir.VectorType(_INT32, LANES)), _VECTOR)
    return builder.mul(narrow, narrow)


def _where(builder: Any, mask: Any, these: Any, those: Any) -> Any:
    flags = builder.bitcast(builder.trunc(mask, _INT32), ir.VectorType(ir.IntType(1), LANES))
    return builder.select(flags, _spread(builder, these), _spread(builder, those))


def _minimum(builder: Any, these: Any, those: Any) -> Any:
    return builder.select(builder.icmp_signed("<", these, those), these, those)


def _reduction(name: str) -> Any:
    name = f"llvm.vector.reduce.{name}.v{LANES}i64"
    return _compiled(types.int64, lambda builder, lanes: _call(builder, name, _INT64, lanes))


def _first_lane(builder: Any, mask: Any) -> Any:
    return _call(builder, "llvm.cttz.i64", _INT64, mask, ir.IntType(1)(0))


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    reading, keeping, not_code = _INT32(0), _INT32(3), _INT32(1)
    _call(builder, "llvm.prefetch", ir.VoidType(), address, reading, keeping, not_code)


def _operator(symbol: Any, kind: _Lanes, how: str) -> None:
    """`how` is a method of LLVM's builder, or a comparison."""
    compares, flags = how.endswith("="), ["contract"] * (kind == _FLOATS)

    def build(builder: Any, these: Any, those: Any) -> Any:
        if not compares:
            return getattr(builder, how)(these, _spread(builder, those), flags=flags)
        answers = builder.icmp_signed(how, these, _spread(builder, those))
        return builder.zext(builder.bitcast(answers, _INT32), _INT64)

    apply = _compiled(types.int64 if compares else kind, build)

    @overload(symbol, jit_options={"forceinline": True}, strict=False)
    def choose(these: Any, those: Any) -> Any:
        return (lambda these, those: apply(these, those)) if these == kind else None


# Arrays must be contiguous, and hold a value for every lane.
load = _compiled(_WHOLE, _load)  # (int32 or int64 array, start)
load_floats = _compiled(_FLOATS, _load_floats)  # (float32 or float64 array, start)
store = _compiled(types.void, _store)  # (int64 or float64 array, start, lanes)
total = _compiled(types.float64, _total)  # Of floats.
spread = _compiled(_WHOLE, _spread)  # A number, in every lane.
square = _compiled(_WHOLE, _square)  # Of lanes that fit 32 bits.
where = _compiled(_WHOLE, _where)  # (mask, if set, if not)
minimum = _compiled(_WHOLE, _minimum)
least, greatest = _reduction("smin"), _reduction("smax")
first_lane = _compiled(types.int64, _first_lane)  # That is set in a mask.
prefetch = _compiled(types.void, _prefetch)  # (array, index): into the cache, without waiting.

_operator(operator.add, _FLOATS, "fadd")
_operator(operator.sub, _FLOATS, "fsub")
_operator(operator.mul, _FLOATS, "fmul")
_operator(operator.add, _WHOLE, "add")
_operator(operator.sub, _WHOLE, "sub")
_operator(operator.and_, _WHOLE, "and_")
_operator(operator.lshift, _WHOLE, "shl")
_operator(operator.eq, _WHOLE, "==")
_operator(operator.le, _WHOLE, "<=")
