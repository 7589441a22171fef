"""Eight float32 values that kernels treat as one number: a row of a patch in one register.

Numba vectorises long loops by itself, but not the 8 x 8 blocks that patch priors are made of.
LLVM maps this type to whatever the processor has. Arrays are C-ordered float32, indexed as if
flat, and nothing checks the bounds. Numba's cache does not notice edits to this file: delete
``__pycache__`` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, unpack_tuple
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


class _LanesType(types.Type):
    pass


_TYPE = _LanesType("priorfit_lanes")
_SQUARE = types.UniTuple(_TYPE, LANES)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of ``emit(builder, *operands)``, with numbers spread over lanes."""

    def operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if kind == _TYPE:
            return value
        number = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(operand(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, row: int = 0) -> Any:
    """The place that the arguments ``(array, index, step)`` give for a row."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = (
        builder.add(values[1], builder.mul(values[2], values[2].type(row))) if row else values[1]
    )
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _is_plain(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4)

    return (_TYPE(array, types.intp), generate) if _is_plain(array) else None


@_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _TYPE), generate) if _is_plain(array) else None


@_intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return _operation(_TYPE, lambda builder, lanes: lanes, number)


@_intrinsic
def exceeds(_: Any, left: Any, right: Any) -> Any:
    """1 in the lanes where ``left > right``, and 0 in the others."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        ones = _VECTOR([1.0] * LANES)
        return builder.select(builder.fcmp_ordered(">", left, right), ones, _VECTOR(None))

    return _operation(_TYPE, emit, left, right)


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add = get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v8f32")
        return builder.call(add, [ir.FloatType()(-0.0), lanes], fastmath=("reassoc",))

    return _operation(types.float32, emit, lanes)


@_intrinsic
def transposed(_: Any, rows: Any) -> Any:
    """The columns of a square that is given as a tuple of rows."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lines = unpack_tuple(builder, values[0])
        halves = _INDICES([0, 8, 1, 9, 2, 10, 3, 11]), _INDICES([4, 12, 5, 13, 6, 14, 7, 15])
        for _ in range(3):  # three perfect shuffles swap the bits of the row and the column
            pairs = zip(lines[:4], lines[4:], strict=True)
            lines = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        return context.make_tuple(builder, signature.return_type, lines)

    return rows(rows), generate


@_intrinsic
def load_square(_: Any, array: Any, index: Any, step: Any) -> Any:
    """A tuple of eight rows that start ``step`` apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [_address(context, builder, signature, values, row) for row in range(LANES)]
        rows = [builder.load(place, align=4) for place in places]
        return context.make_tuple(builder, _SQUARE, rows)

    return (_SQUARE(array, types.intp, types.intp), generate) if _is_plain(array) else None


@_intrinsic
def store_square(_: Any, array: Any, index: Any, step: Any, rows: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for row, lanes in enumerate(unpack_tuple(builder, values[3])):
            builder.store(lanes, _address(context, builder, signature, values, row), align=4)

    signature = types.void(array, types.intp, types.intp, _SQUARE)
    return (signature, generate) if _is_plain(array) else None


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    apply = _intrinsic(lambda _, left, right: _operation(_TYPE, emit, left, right))

    def choose(left: Any, right: Any) -> Any:
        return implementation if _TYPE in (left, right) else None

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    for symbol in operators:
        overload(symbol)(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
