"""Sixteen float32 values side by side, as a type for compiled loops.

LLVM will not keep a block of sums in registers by itself. With these it does, in whatever vector
registers the processor has. Nothing here checks bounds, and a product is never fused with its sum.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's name for the type."""


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *operands)` callable from compiled code. Arrays arrive as pointers."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            operands = (
                context.make_array(type_)(context, builder, value).data
                if isinstance(type_, types.Array)
                else value
                for type_, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            )
            return emit(builder, *operands) or context.get_dummy_value()

        def typed(_: Any, *operands: Any) -> Any:
            return result(types.StarArgTuple.from_types(operands)), generate

        operation: Callable[..., Any] = intrinsic(typed)
        return operation

    return define


def _address(builder: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), _VECTOR.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


@_operation(_lanes)
def repeat(builder: Any, value: Any) -> Any:
    """A float32 in every lane."""
    return _repeat(builder, value)


@_operation(_lanes)
def load(builder: Any, array: Any, index: Any) -> Any:
    """`array[index : index + LANES]`."""
    return builder.load(_address(builder, array, index), align=4)


@_operation(_lanes)
def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


@_operation(_lanes)
def add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + a * b`, rounded twice."""
    return builder.fadd(total, builder.fmul(a, b))


@_operation(_lanes)
def add_scaled(builder: Any, total: Any, array: Any, index: Any, b: Any) -> Any:
    """`total + array[index] * b`, rounded twice."""
    a = _repeat(builder, builder.load(builder.gep(array, [index])))
    return builder.fadd(total, builder.fmul(a, b))


@_operation(_lanes)
def larger(builder: Any, best: Any, value: Any) -> Any:
    """`value if value > best else best`, so NaN never wins."""
    return builder.select(builder.fcmp_ordered(">", value, best), value, best)


@_operation(types.none)
def store(builder: Any, array: Any, index: Any, values: Any, count: Any) -> None:
    """Write the first `count` lanes, or all if there are fewer, from `array[index]` on."""
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
        with whole:
            builder.store(values, _address(builder, array, index), align=4)
        with part:
            spare = cgutils.alloca_once_value(builder, values)
            source = builder.bitcast(spare, array.type)
            cgutils.raw_memcpy(builder, builder.gep(array, [index]), source, count, 4)
