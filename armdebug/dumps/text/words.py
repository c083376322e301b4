"""Machine operations that Numba lacks, for handling text eight or 64 bytes at a time.

A word is an int64 that holds eight characters, the first in its lowest byte. All is plain LLVM IR,
so it compiles for any little-endian processor. Accesses obey `NUMBA_BOUNDSCHECK`.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64

_WORD = ir.IntType(64)
_BLOCK = ir.VectorType(ir.IntType(8), BLOCK)


def word(text: str) -> int:
    """The word that begins with `text`."""
    return int.from_bytes(text.encode(), "little", signed=len(text) == 8)


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _pointer(context: Any, builder: Any, text: Any, value: Any, at: Any, to: Any) -> Any:
    """The address of `text[at]`, as a pointer `to` a word or a block."""
    array = context.make_array(text)(context, builder, value)
    if context.enable_boundscheck:
        last = builder.add(at, _WORD(BLOCK - 1 if to is _BLOCK else 7))
        for index in (at, last):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), to.as_pointer())


@_operation
def load(_: Any, text: Any, at: Any) -> Any:
    """The word at `text[at]`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, at = values
        return builder.load(_pointer(context, builder, text, array, at, _WORD), align=1)

    return types.int64(text, types.int64), generate


@_operation
def store(_: Any, text: Any, at: Any, value: Any) -> Any:
    """Write a word at `text[at]`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        array, at, value = values
        builder.store(value, _pointer(context, builder, text, array, at, _WORD), align=1)

    return types.void(text, types.int64, types.int64), generate


@_operation
def between(_: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """A bit for each byte of the block at `text[at]`, set where it is from `low` to `high`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, at, low, high = values
        block = builder.load(_pointer(context, builder, text, array, at, _BLOCK), align=1)
        above = builder.sub(block, _repeated(builder, low))
        inside = builder.icmp_unsigned("<=", above, _repeated(builder, builder.sub(high, low)))
        return builder.bitcast(inside, _WORD)

    return types.int64(text, types.int64, types.uint8, types.uint8), generate


def _repeated(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BLOCK(None), byte, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


@_operation
def trailing_zeros(_: Any, value: Any) -> Any:
    """The count of zero bits below the lowest one: 64 for 0."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.cttz(*values, cgutils.false_bit)

    return types.int64(types.int64), generate


@_operation
def leading_zeros(_: Any, value: Any) -> Any:
    """The count of zero bits above the highest one: 64 for 0."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.ctlz(*values, cgutils.false_bit)

    return types.int64(types.int64), generate
