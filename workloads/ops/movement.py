"""Operators that move values to places known ahead of time.

Where an output is quantized differently from its input, the values are requantized.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, axis_of, operator, require_same_type
from workloads.ops.traits import Trait
from workloads.ops.window import Padding
from workloads.tensor import Array, Domain, Shape, TensorInfo

MOVE: dict[str, Any] = {"takes": Domain.ANY, "kind": Kind.MOVE}


@dataclass(frozen=True)
class ReshapeDescriptor(Descriptor):
    #: One size may be -1, for what the others leave.
    shape: Shape = (-1,)


@operator("Reshape", descriptor=ReshapeDescriptor, traits=Trait.RESHAPES, **MOVE)
def reshape(d: ReshapeDescriptor, input: TensorInfo) -> TensorInfo:
    known = math.prod(size for size in d.shape if size != -1)
    shape = [input.size // max(known, 1) if size == -1 else size for size in d.shape]
    require(
        d.shape.count(-1) <= 1 and math.prod(shape) == input.size,
        f"cannot reshape {list(input.shape)} to {list(d.shape)}",
    )
    return input.with_shape(shape)


@operator("Copy", **MOVE)
def copy(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return input


class PaddingMode(StrEnum):
    """What goes before `a b c`."""

    CONSTANT = "Constant"
    REFLECT = "Reflect"  #: c b
    SYMMETRIC = "Symmetric"  #: b a
    EDGE = "Edge"  #: a a
    WRAP = "Wrap"  #: b c

    def extend(self, x: Array, padding: Padding) -> Array:
        mode: Any = self.lower()
        return np.asarray(np.pad(x, padding, mode))


@dataclass(frozen=True)
class PadDescriptor(Descriptor):
    padding: Padding = ()
    #: A real value, also for quantized tensors.
    value: float = 0
    mode: PaddingMode = PaddingMode.CONSTANT


@operator("Pad", descriptor=PadDescriptor, **MOVE)
def pad(d: PadDescriptor, input: TensorInfo) -> TensorInfo:
    require_pairs("padding", d.padding, input.rank)
    output = input.with_shape(padded_shape(input.shape, d.padding))
    require(
        d.mode is PaddingMode.CONSTANT or input.size or not output.size,
        f"{d.mode} padding needs values to repeat, but the input is empty",
    )
    if input.domain is Domain.INTEGER:
        low, high = input.dtype.limits
        require(low <= d.value <= high, f"{d.value} does not fit in {input.dtype}")
    return output


def padded_shape(shape: Shape, padding: Padding) -> Shape:
    return tuple(size + sum(pair) for size, pair in zip(shape, padding, strict=True))


def interior(shape: Shape, padding: Padding) -> tuple[slice, ...]:
    """Where a tensor of `shape` lies, once it is padded."""
    return tuple(slice(pair[0], pair[0] + size) for size, pair in zip(shape, padding, strict=True))


def side_by_side(sizes: Iterable[int], axis: int, rank: int) -> list[tuple[slice, ...]]:
    """Where each piece lies in the whole, given their sizes along `axis`."""
    before = (slice(None),) * (axis % rank)
    return [(*before, slice(*bounds)) for bounds in pairwise(accumulate(sizes, initial=0))]


def require_pairs(name: str, pairs: Padding, count: int) -> None:
    require(
        len(pairs) == count and all(len(pair) == 2 and min(pair) >= 0 for pair in pairs),
        f"{name} needs {count} pairs, none negative, got {pairs}",
    )


@dataclass(frozen=True)
class ConcatDescriptor(Descriptor):
    axis: int = 0


@operator("Concat", descriptor=ConcatDescriptor, **MOVE)
def concat(d: ConcatDescriptor, *inputs: TensorInfo) -> TensorInfo:
    require_same_type(*inputs)
    first = inputs[0]
    axis = axis_of(first, d.axis)
    for other in inputs:
        require(
            other.rank == first.rank and resized(other, axis, 0) == resized(first, axis, 0),
            f"shapes {list(first.shape)} and {list(other.shape)} differ outside axis {axis}",
        )
    return first.with_shape(resized(first, axis, sum(info.shape[axis] for info in inputs)))


@dataclass(frozen=True)
class StackDescriptor(Descriptor):
    #: The place of the new axis in the output.
    axis: int = 0


@operator("Stack", descriptor=StackDescriptor, **MOVE)
def stack(d: StackDescriptor, *inputs: TensorInfo) -> TensorInfo:
    require_same_type(*inputs)
    first = inputs[0]
    for other in inputs:
        require(other.shape == first.shape, f"shapes of {first} and {other} differ")
    axis = axis_of(first.with_shape((1, *first.shape)), d.axis)
    return first.with_shape((*first.shape[:axis], len(inputs), *first.shape[axis:]))


@dataclass(frozen=True)
class SplitterDescriptor(Descriptor):
    sizes: tuple[int, ...] = ()
    axis: int = 0


@operator("Splitter", descriptor=SplitterDescriptor, **MOVE)
def splitter(d: SplitterDescriptor, input: TensorInfo) -> list[TensorInfo]:
    axis = axis_of(input, d.axis)
    require(
        d.sizes and sum(d.sizes) == input.shape[axis],
        f"sizes {list(d.sizes)} do not add up to {input.shape[axis]}",
    )
    return [input.with_shape(resized(input, axis, size)) for size in d.sizes]


def resized(info: TensorInfo, axis: int, *sizes: int) -> Shape:
    """The shape, with `sizes` in the place of `axis`."""
    return (*info.shape[:axis], *sizes, *info.shape[axis + 1 :])
