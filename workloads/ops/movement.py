"""Operators that move values to places known ahead of time.

Where an output is quantized differently from its input, the values are requantized.
"""

import math
from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, axis_of, operator, require_same_type
from workloads.ops.window import Padding
from workloads.tensor import Domain, Shape, TensorInfo

MOVE = {"takes": Domain.ANY, "kind": Kind.MOVE}


@dataclass(frozen=True)
class ReshapeDescriptor(Descriptor):
    #: One size may be -1, for what the others leave.
    shape: Shape = (-1,)


@operator("Reshape", descriptor=ReshapeDescriptor, **MOVE)
def reshape(d: ReshapeDescriptor, input: TensorInfo) -> TensorInfo:
    known = math.prod(size for size in d.shape if size != -1)
    shape = [input.size // max(known, 1) if size == -1 else size for size in d.shape]
    require(
        d.shape.count(-1) <= 1 and math.prod(shape) == input.size,
        f"cannot reshape {list(input.shape)} to {list(d.shape)}",
    )
    return input.with_shape(shape)


@dataclass(frozen=True)
class PadDescriptor(Descriptor):
    padding: Padding = ()
    #: A real value, also for quantized tensors.
    value: float = 0


@operator("Pad", descriptor=PadDescriptor, **MOVE)
def pad(d: PadDescriptor, input: TensorInfo) -> TensorInfo:
    require(
        len(d.padding) == input.rank and all(min(pair) >= 0 for pair in d.padding),
        f"padding needs {input.rank} pairs, none negative, got {d.padding}",
    )
    return input.with_shape([n + sum(pair) for n, pair in zip(input.shape, d.padding, strict=True)])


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
            other.rank == first.rank and _resized(other, axis, 0) == _resized(first, axis, 0),
            f"shapes {list(first.shape)} and {list(other.shape)} differ outside axis {axis}",
        )
    return first.with_shape(_resized(first, axis, sum(info.shape[axis] for info in inputs)))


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
    return [input.with_shape(_resized(input, axis, size)) for size in d.sizes]


def _resized(info: TensorInfo, axis: int, size: int) -> Shape:
    return (*info.shape[:axis], size, *info.shape[axis + 1 :])
