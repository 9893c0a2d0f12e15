"""Vectors of 32 integers, or of 16 floats, that a kernel holds in SIMD registers.

A loop over so few values spends longer on starting and ending than on its arithmetic. Operators
act on each lane, with a number or with other lanes: `+ - *` on floats, and `+ - & <<` on integers.
For integers, `== <=` give a mask, which is a number with a bit for each lane. LLVM fits all this
to the processor's vector instructions. None of it can be called from Python.

An array must be contiguous, have one axis and be of a listed type, or its kernel does not compile.
It must also hold a value for every lane, which is checked whenever numba checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import TypingError, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
FLOATS = 16
EVERY_LANE = 2**LANES - 1
_INT32, _INT64 = map(ir.IntType, (32, 64))
_INT_VECTOR = ir.VectorType(_INT64, LANES)
_FLOAT_VECTOR = ir.VectorType(ir.DoubleType(), FLOATS)


class _Lanes(types.Type):
    """The numba type of a vector of integers, or of one of floats."""


_INTS, _FLOATS = map(_Lanes, ("IntegerLanes", "FloatLanes"))


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _INT_VECTOR if kind == _INTS else _FLOAT_VECTOR)


def _address(context: Any, builder: Any, kind: types.Array, value: Any, start: Any) -> Any:
    """Return a pointer to the vector that begins at `start` in an array."""
    array = context.make_array(kind)(context, builder, value)
    count = LANES if isinstance(kind.dtype, types.Integer) else FLOATS
    if context.enable_boundscheck:
        for index in (start, builder.add(start, _INT64(count - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(array.data.type.pointee, count)
    return builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())


def _compiled(build: Callable[..., Any], *signatures: Any) -> Any:
    """Make a function for kernels, whose arguments must convert safely to one of the signatures.

    `build` takes LLVM's builder and the arguments. An array and its start become one address.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(signature.args[0], types.Array):
            values = [_address(context, builder, signature.args[0], *values[:2]), *values[2:]]
        built = build(builder, *values)
        return context.get_dummy_value() if signature.return_type is types.void else built

    def resolve(context: Any, *given: Any) -> Any:
        signature = context.resolve_overload(build, signatures, given, {}, unsafe_casting=False)
        if signature is None:
            raise TypingError(f"This vector operation takes one of {signatures}, not {given}.")
        return signature, generate

    by_count = [
        lambda context, first: resolve(context, first),
        lambda context, first, second: resolve(context, first, second),
        lambda context, first, second, third: resolve(context, first, second, third),
    ]
    return intrinsic(by_count[len(signatures[0].args) - 1])


def _reading(result: types.Type, *dtypes: types.Type) -> list[Any]:
    """Return the signatures of (array, start), for contiguous arrays that may be read-only."""
    return [result(types.Array(dtype, 1, "C", readonly=True), types.int64) for dtype in dtypes]


def _broadcast(builder: Any, value: Any) -> Any:
    """Put a number in every lane, and leave lanes as they are."""
    if isinstance(value.type, ir.VectorType):
        return value
    vector = _INT_VECTOR if value.type == _INT64 else _FLOAT_VECTOR
    first = builder.insert_element(vector(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector.count)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, flags: Any = ()) -> Any:
    """Call one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values, fastmath=flags)


def _load(builder: Any, address: Any) -> Any:
    """Load lanes, and widen them to 64 bits."""
    loaded = builder.load(address, align=1)
    if loaded.type.count == LANES:
        return builder.sext(loaded, _INT_VECTOR)
    return builder.fpext(loaded, _FLOAT_VECTOR)


def _total(builder: Any, floats: Any) -> Any:
    """Add up the lanes, in any order."""
    name = f"llvm.vector.reduce.fadd.v{FLOATS}f64"
    return _call(builder, name, ir.DoubleType(), ir.DoubleType()(0), floats, flags=["reassoc"])


def _square(builder: Any, lanes: Any) -> Any:
    """Square lanes that fit in 32 bits."""
    narrow = builder.sext(builder.trunc(lanes, ir.VectorType(_INT32, LANES)), _INT_VECTOR)
    return builder.mul(narrow, narrow)


def _where(builder: Any, mask: Any, if_set: Any, otherwise: Any) -> Any:
    flags = builder.bitcast(builder.trunc(mask, _INT32), ir.VectorType(ir.IntType(1), LANES))
    return builder.select(flags, if_set, _broadcast(builder, otherwise))


def _minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.icmp_signed("<", left, right), left, right)


def _reduction(name: str) -> Any:
    name = f"llvm.vector.reduce.{name}.v{LANES}i64"
    return _compiled(lambda builder, lanes: _call(builder, name, _INT64, lanes), types.int64(_INTS))


def _first_lane(builder: Any, mask: Any) -> Any:
    """Find the first lane that is set in a mask."""
    return _call(builder, "llvm.cttz.i64", _INT64, mask, ir.IntType(1)(0))


def _prefetch(builder: Any, address: Any) -> None:
    """Start to read data into the cache, without waiting for it."""
    address = builder.bitcast(address, ir.IntType(8).as_pointer())
    reading, keeping, not_code = map(_INT32, (0, 3, 1))
    _call(builder, "llvm.prefetch", ir.VoidType(), address, reading, keeping, not_code)


def _operator(symbol: Callable[..., Any], kind: _Lanes, instruction: str) -> None:
    """Define an operator on lanes. `instruction` is a method of LLVM's builder, or a comparison."""
    compares = instruction.endswith("=")
    flags = ["contract"] if kind == _FLOATS else []

    def build(builder: Any, left: Any, right: Any) -> Any:
        if not compares:
            return getattr(builder, instruction)(left, _broadcast(builder, right), flags=flags)
        answers = builder.icmp_signed(instruction, left, _broadcast(builder, right))
        return builder.zext(builder.bitcast(answers, _INT32), _INT64)

    result = types.int64 if compares else kind
    number = types.float64 if kind == _FLOATS else types.int64
    apply = _compiled(build, result(kind, kind), result(kind, number))

    @overload(symbol, jit_options={"forceinline": True}, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == kind else None


load = _compiled(_load, *_reading(_INTS, types.int32, types.int64))
load_floats = _compiled(_load, *_reading(_FLOATS, types.float32, types.float64))
prefetch = _compiled(_prefetch, *_reading(types.void, types.float32))
store = _compiled(
    lambda builder, address, lanes: builder.store(lanes, address, align=1),
    types.void(types.int64[::1], types.int64, _INTS),
    types.void(types.float64[::1], types.int64, _FLOATS),
)
total = _compiled(_total, types.float64(_FLOATS))
broadcast = _compiled(_broadcast, _INTS(types.int64))
square = _compiled(_square, _INTS(_INTS))
where = _compiled(_where, _INTS(types.int64, _INTS, _INTS), _INTS(types.int64, _INTS, types.int64))
minimum = _compiled(_minimum, _INTS(_INTS, _INTS))
least, greatest = map(_reduction, ("smin", "smax"))
first_lane = _compiled(_first_lane, types.int64(types.int64))

_operator(operator.add, _FLOATS, "fadd")
_operator(operator.sub, _FLOATS, "fsub")
_operator(operator.mul, _FLOATS, "fmul")
_operator(operator.add, _INTS, "add")
_operator(operator.sub, _INTS, "sub")
_operator(operator.and_, _INTS, "and_")
_operator(operator.lshift, _INTS, "shl")
_operator(operator.eq, _INTS, "==")
_operator(operator.le, _INTS, "<=")
