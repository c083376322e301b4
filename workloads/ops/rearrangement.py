"""Operators whose output is a strided view of their input, read in order.

Each descriptor says which view, so each backend runs them all with one copy.
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.ops.movement import MOVE, interior, padded_shape, require_pairs
from workloads.ops.operator import Descriptor, axis_of, operator, require_rank
from workloads.ops.traits import Trait
from workloads.ops.window import DataLayout, Padding
from workloads.tensor import Array, Shape, TensorInfo


@dataclass(frozen=True)
class Rearrangement(Descriptor):
    def view(self, x: Array) -> Array:
        """The output's values in order, though perhaps not in its shape. It never copies."""
        raise NotImplementedError

    def viewed(self, info: TensorInfo) -> TensorInfo:
        """`info` with the shape of its view."""
        return info.with_shape(self.view(np.broadcast_to(False, info.shape)).shape)


@dataclass(frozen=True)
class TransposeDescriptor(Rearrangement):
    #: For each axis of the output, the axis of the input.
    axes: tuple[int, ...] = ()

    def view(self, x: Array) -> Array:
        return x.transpose(self.axes)


@dataclass(frozen=True)
class PermuteDescriptor(Rearrangement):
    #: For each axis of the input, the axis of the output.
    axes: tuple[int, ...] = ()

    def view(self, x: Array) -> Array:
        return np.moveaxis(x, range(x.ndim), self.axes)


@operator("Transpose", descriptor=TransposeDescriptor, traits=Trait.TRANSPOSES, **MOVE)
@operator("Permute", descriptor=PermuteDescriptor, traits=Trait.TRANSPOSES, **MOVE)
def transpose(d: TransposeDescriptor | PermuteDescriptor, input: TensorInfo) -> TensorInfo:
    require(
        sorted(axis_of(input, axis) for axis in d.axes) == list(range(input.rank)),
        f"{list(d.axes)} is not an order of {input.rank} axes",
    )
    return d.viewed(input)


@dataclass(frozen=True)
class SliceDescriptor(Rearrangement):
    begin: tuple[int, ...] = ()
    size: Shape = ()

    def view(self, x: Array) -> Array:
        bounds = zip(self.begin, self.size, strict=True)
        return x[tuple(slice(begin, begin + size) for begin, size in bounds) or ...]


@operator("Slice", descriptor=SliceDescriptor, **MOVE)
def slice_(d: SliceDescriptor, input: TensorInfo) -> TensorInfo:
    bounds = zip(d.begin, d.size, input.shape, strict=True)
    require(
        len(d.begin) == len(d.size) == input.rank
        and all(0 <= begin <= begin + size <= whole for begin, size, whole in bounds),
        f"a slice of {list(d.size)} at {list(d.begin)} is not within {list(input.shape)}",
    )
    return d.viewed(input)


@dataclass(frozen=True)
class StridedSliceDescriptor(Rearrangement):
    """A slice of each axis, as in Python: bounds may be `None`, negative or out of range."""

    begin: tuple[int | None, ...] = ()
    end: tuple[int | None, ...] = ()
    stride: tuple[int, ...] = ()
    #: The output's shape, if axes of size 1 are to come or go.
    shape: Shape | None = None

    def view(self, x: Array) -> Array:
        return x[tuple(map(slice, self.begin, self.end, self.stride)) or ...]

    def as_long_as(self, other: "StridedSliceDescriptor", shape: Shape) -> "StridedSliceDescriptor":
        """This slice of a tensor of `shape`, ending where it has as many elements as `other`."""
        pairs = zip(self._ranges(shape), other._ranges(shape), strict=True)
        ends = (own.start + own.step * len(wanted) for own, wanted in pairs)
        return replace(self, end=tuple(end if end >= 0 else None for end in ends))

    def _ranges(self, shape: Shape) -> list[range]:
        bounds = zip(shape, self.begin, self.end, self.stride, strict=True)
        return [range(size)[begin:end:stride] for size, begin, end, stride in bounds]


@operator("StridedSlice", descriptor=StridedSliceDescriptor, traits=Trait.SLICES, **MOVE)
def strided_slice(d: StridedSliceDescriptor, input: TensorInfo) -> TensorInfo:
    require(
        len(d.begin) == len(d.end) == len(d.stride) == input.rank and all(d.stride),
        f"begin, end and stride need {input.rank} entries each, and no stride may be 0",
    )
    sliced = d.viewed(input)
    output = sliced if d.shape is None else input.with_shape(d.shape)
    require(output.size == sliced.size, f"the slice is {sliced}, which does not fill {output}")
    return output


@dataclass(frozen=True)
class ReverseV2Descriptor(Rearrangement):
    axes: tuple[int, ...] = ()

    def view(self, x: Array) -> Array:
        return np.flip(x, self.axes) if self.axes else x


@operator("ReverseV2", descriptor=ReverseV2Descriptor, **MOVE)
def reverse(d: ReverseV2Descriptor, input: TensorInfo) -> TensorInfo:
    distinct = {axis_of(input, axis) for axis in d.axes}
    require(len(distinct) == len(d.axes), f"axes {list(d.axes)} repeat")
    return input


@dataclass(frozen=True)
class BroadcastToDescriptor(Rearrangement):
    shape: Shape = ()

    def view(self, x: Array) -> Array:
        return np.broadcast_to(x, self.shape)


@operator("BroadcastTo", descriptor=BroadcastToDescriptor, **MOVE)
def broadcast_to(d: BroadcastToDescriptor, input: TensorInfo) -> TensorInfo:
    output = input.with_shape(d.shape)
    require(broadcast(input.shape, d.shape) == d.shape, f"{input} is larger than {list(d.shape)}")
    return output


@dataclass(frozen=True)
class TileDescriptor(Rearrangement):
    multiples: tuple[int, ...] = ()

    def view(self, x: Array) -> Array:
        spaced = np.expand_dims(x, tuple(range(0, 2 * x.ndim, 2)))
        return np.broadcast_to(spaced, _interleaved(self.multiples, x.shape))


@operator("Tile", descriptor=TileDescriptor, **MOVE)
def tile(d: TileDescriptor, input: TensorInfo) -> TensorInfo:
    require(
        len(d.multiples) == input.rank and min(d.multiples, default=0) >= 0,
        f"multiples needs {input.rank} entries, none negative, got {list(d.multiples)}",
    )
    return input.with_shape([n * size for n, size in zip(d.multiples, input.shape, strict=True)])


@dataclass(frozen=True)
class ChannelShuffleDescriptor(Rearrangement):
    groups: int = 1
    axis: int = -1

    def view(self, x: Array) -> Array:
        axis = self.axis % x.ndim
        split = self.groups, x.shape[axis] // self.groups
        return x.reshape(*x.shape[:axis], *split, *x.shape[axis + 1 :]).swapaxes(axis, axis + 1)


@operator("ChannelShuffle", descriptor=ChannelShuffleDescriptor, **MOVE)
def channel_shuffle(d: ChannelShuffleDescriptor, input: TensorInfo) -> TensorInfo:
    channels = input.shape[axis_of(input, d.axis)]
    require(
        d.groups > 0 and channels % d.groups == 0,
        f"{channels} channels do not make {d.groups} groups",
    )
    return input


class DepthOrder(StrEnum):
    """Whether a block's position, or the channel, changes more slowly along the depth."""

    DCR = "DCR"
    CRD = "CRD"


@dataclass(frozen=True)
class _Depth(Rearrangement):
    block: int = 1
    layout: DataLayout = DataLayout.NHWC
    order: DepthOrder = DepthOrder.DCR

    def moved(self, x: Array, height: int, width: int, channels: int, *, to_depth: bool) -> Array:
        """The sizes are those that are left once blocks are axes of their own, `y` and `x`."""
        sizes = dict(
            zip("nhwcyx", (len(x), height, width, channels, *[self.block] * 2), strict=True)
        )
        depth = "yxc" if self.order is DepthOrder.DCR else "cyx"
        last = self.layout is DataLayout.NHWC
        deep, wide = (f"nhw{depth}", "nhywxc") if last else (f"n{depth}hw", "nchywx")
        source, target = (wide, deep) if to_depth else (deep, wide)
        return x.reshape([sizes[axis] for axis in source]).transpose([*map(source.index, target)])


@dataclass(frozen=True)
class DepthToSpaceDescriptor(_Depth):
    def view(self, x: Array) -> Array:
        _, (height, width), depth = self.layout.dimensions(x.shape)
        return self.moved(x, height, width, depth // self.block**2, to_depth=False)


@dataclass(frozen=True)
class SpaceToDepthDescriptor(_Depth):
    def view(self, x: Array) -> Array:
        _, (height, width), channels = self.layout.dimensions(x.shape)
        return self.moved(x, height // self.block, width // self.block, channels, to_depth=True)


@operator("DepthToSpace", descriptor=DepthToSpaceDescriptor, **MOVE)
def depth_to_space(d: DepthToSpaceDescriptor, input: TensorInfo) -> TensorInfo:
    require_rank(4, input=input)
    batch, space, depth = d.layout.dimensions(input.shape)
    (channels,) = _divided((depth,), (d.block * abs(d.block),))
    return input.with_shape(d.layout.shape(batch, tuple(n * d.block for n in space), channels))


@operator("SpaceToDepth", descriptor=SpaceToDepthDescriptor, **MOVE)
def space_to_depth(d: SpaceToDepthDescriptor, input: TensorInfo) -> TensorInfo:
    require_rank(4, input=input)
    batch, space, channels = d.layout.dimensions(input.shape)
    blocks = _divided(space, (d.block, d.block))
    return input.with_shape(d.layout.shape(batch, blocks, channels * d.block**2))


@dataclass(frozen=True)
class SpaceBatchDescriptor(Rearrangement):
    """Between a padded image, and a batch of the images that each position in a block makes."""

    #: A size for each of the first spatial axes.
    block: tuple[int, ...] = (1, 1)
    #: What SpaceToBatchNd adds to those axes, and BatchToSpaceNd crops from them.
    padding: Padding = ((0, 0), (0, 0))
    layout: DataLayout = DataLayout.NHWC

    @property
    def space(self) -> slice:
        """The axes that are cut into blocks."""
        first = 1 if self.layout is DataLayout.NHWC else 2
        return slice(first, first + len(self.block))

    def view(self, x: Array) -> Array:
        """The padded image, in the order of the batch."""
        blocks, space = _divided(x.shape[self.space], self.block), self.space
        shape = *x.shape[: space.start], *_interleaved(blocks, self.block), *x.shape[space.stop :]
        positions = range(space.start + 1, space.start + 2 * len(blocks), 2)
        return np.moveaxis(x.reshape(shape), positions, range(len(blocks)))

    def padded(self, shape: Shape) -> tuple[Shape, tuple[slice, ...]]:
        """The shape of an image once it is padded, and where the image lies in that."""
        padding = [(0, 0)] * len(shape)
        padding[self.space] = self.padding
        return padded_shape(shape, tuple(padding)), interior(shape, tuple(padding))

    def check(self, input: TensorInfo) -> None:
        require(input.rank >= self.space.stop, f"{input} has too few axes for block {self.block}")
        require_pairs("padding", self.padding, len(self.block))


@operator("SpaceToBatchNd", descriptor=SpaceBatchDescriptor, **MOVE)
def space_to_batch(d: SpaceBatchDescriptor, input: TensorInfo) -> TensorInfo:
    d.check(input)
    shape = list(d.padded(input.shape)[0])
    shape[d.space] = _divided(tuple(shape[d.space]), d.block)
    return input.with_shape([shape[0] * math.prod(d.block), *shape[1:]])


@operator("BatchToSpaceNd", descriptor=SpaceBatchDescriptor, **MOVE)
def batch_to_space(d: SpaceBatchDescriptor, input: TensorInfo) -> TensorInfo:
    d.check(input)
    require(min(d.block, default=1) > 0, f"block {d.block} must be positive")
    shape = [*_divided(input.shape[:1], (math.prod(d.block),)), *input.shape[1:]]
    sizes = zip(shape[d.space], d.block, d.padding, strict=True)
    shape[d.space] = [size * block - sum(crops) for size, block, crops in sizes]
    return input.with_shape(shape)


def _interleaved(first: Shape, second: Shape) -> list[int]:
    return [size for pair in zip(first, second, strict=True) for size in pair]


def _divided(sizes: Shape, block: Shape) -> Shape:
    pairs = list(zip(sizes, block, strict=True))
    require(
        all(part > 0 and size % part == 0 for size, part in pairs),
        f"{list(sizes)} is not made of blocks of {list(block)}",
    )
    return tuple(size // part for size, part in pairs)
