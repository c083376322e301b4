"""Operators that take places from data. A negative index counts from the end of its axis."""

import math
from dataclasses import dataclass
from enum import StrEnum

from workloads.errors import require
from workloads.ops.movement import MOVE, resized
from workloads.ops.operator import (
    Descriptor,
    Kind,
    axis_of,
    operator,
    require_domain,
    require_same_type,
)
from workloads.tensor import Domain, Shape, TensorInfo

OUT_OF_RANGE = "index {} is out of range"


@dataclass(frozen=True)
class Lookup:
    """Which runs of a tensor the indices pick. Gathers read them in order; scatters write them.

    The run at place `p` of `grid` is number `p · origins + indices[p] · steps`, once the indices
    are reshaped to `(*index_shape, len(sizes))` and broadcast over the grid.
    """

    grid: Shape
    origins: Shape
    index_shape: Shape
    #: For each axis that is indexed, its size and its stride in runs.
    sizes: Shape
    steps: Shape
    #: The elements in a run.
    run: int


@dataclass(frozen=True)
class Indexing(Descriptor):
    def lookup(self, data: Shape, indices: Shape) -> Lookup:
        raise NotImplementedError


@dataclass(frozen=True)
class GatherDescriptor(Indexing):
    axis: int = 0
    #: How many leading axes the input and the indices share.
    batch_dims: int = 0

    def lookup(self, data: Shape, indices: Shape) -> Lookup:
        axis, split = self.axis % len(data), self.batch_dims
        batch, outer, count = map(math.prod, (data[:split], data[split:axis], indices[split:]))
        size, run = data[axis], math.prod(data[axis + 1 :])
        grid, origins = (batch, outer, count), (outer * size, size, 0)
        return Lookup(grid, origins, (batch, 1, count), (size,), (1,), run)


@operator("Gather", descriptor=GatherDescriptor, **MOVE)
def gather(d: GatherDescriptor, input: TensorInfo, indices: TensorInfo) -> TensorInfo:
    axis = axis_of(input, d.axis)
    _check_batch(d.batch_dims, min(axis, indices.rank), input, indices)
    return input.with_shape(resized(input, axis, *indices.shape[d.batch_dims :]))


@dataclass(frozen=True)
class GatherNdDescriptor(Indexing):
    batch_dims: int = 0

    def lookup(self, data: Shape, indices: Shape) -> Lookup:
        split = self.batch_dims
        sizes, run = data[split : split + indices[-1]], math.prod(data[split + indices[-1] :])
        grid = math.prod(data[:split]), math.prod(indices[split:-1])
        return Lookup(grid, (math.prod(sizes), 0), grid, sizes, _strides(sizes), run)


@operator("GatherNd", descriptor=GatherNdDescriptor, **MOVE)
def gather_nd(d: GatherNdDescriptor, input: TensorInfo, indices: TensorInfo) -> TensorInfo:
    """The last axis of `indices` holds an index for each of the input's first axes."""
    require(indices.rank, "indices must not be a scalar")
    _check_batch(d.batch_dims, indices.rank - 1, input, indices)
    indexed = d.batch_dims + indices.shape[-1]
    require(indexed <= input.rank, f"indices {list(indices.shape)} name more axes than {input} has")
    return input.with_shape((*indices.shape[:-1], *input.shape[indexed:]))


@dataclass(frozen=True)
class GatherElementsDescriptor(Indexing):
    axis: int = 0

    def lookup(self, data: Shape, indices: Shape) -> Lookup:
        origins = list(_strides(data))
        step, origins[self.axis] = origins[self.axis], 0
        return Lookup(indices, tuple(origins), indices, (data[self.axis],), (step,), 1)


@operator("GatherElements", descriptor=GatherElementsDescriptor, **MOVE)
def gather_elements(
    d: GatherElementsDescriptor, input: TensorInfo, indices: TensorInfo
) -> TensorInfo:
    """Each index replaces its own place along `axis`."""
    require_domain("indices", indices, Domain.INTEGER)
    axis = axis_of(input, d.axis)
    outside = zip(resized(indices, axis), resized(input, axis), strict=True)
    require(
        indices.rank == input.rank and all(used <= size for used, size in outside),
        f"indices {list(indices.shape)} do not fit in {list(input.shape)} outside axis {axis}",
    )
    return input.with_shape(indices.shape)


class ScatterFunction(StrEnum):
    """How an update joins the value at its place. Updates apply in order."""

    UPDATE = "Update"
    ADD = "Add"
    SUB = "Sub"
    MUL = "Mul"
    MAX = "Max"
    MIN = "Min"


@dataclass(frozen=True)
class ScatterNdDescriptor(Indexing):
    function: ScatterFunction = ScatterFunction.UPDATE
    #: The shape of the zeros that stand in for an absent input.
    shape: Shape = ()

    def lookup(self, data: Shape, indices: Shape) -> Lookup:
        return GatherNdDescriptor().lookup(data, indices)


@dataclass(frozen=True)
class ScatterElementsDescriptor(GatherElementsDescriptor):
    function: ScatterFunction = ScatterFunction.UPDATE


_SCATTER = {"takes": Domain.ANY, "kind": Kind.SUM, "principal": 1}


@operator("ScatterNd", descriptor=ScatterNdDescriptor, **_SCATTER)
def scatter_nd(
    d: ScatterNdDescriptor,
    indices: TensorInfo,
    updates: TensorInfo,
    input: TensorInfo | None = None,
) -> TensorInfo:
    output = input or updates.with_shape(d.shape)
    _check_updates(updates, gather_nd(GatherNdDescriptor(), output, indices))
    return output


@operator("ScatterElements", descriptor=ScatterElementsDescriptor, **_SCATTER)
def scatter_elements(
    d: ScatterElementsDescriptor, indices: TensorInfo, updates: TensorInfo, input: TensorInfo
) -> TensorInfo:
    _check_updates(updates, gather_elements(d, input, indices))
    return input


@dataclass(frozen=True)
class OneHotDescriptor(Descriptor):
    depth: int = 1
    #: The place of the new axis in the output.
    axis: int = -1
    on: float = 1
    off: float = 0
    #: Whether a negative index counts from the end. An index out of range turns nothing on.
    wrap: bool = False


@operator("OneHot", descriptor=OneHotDescriptor, takes=Domain.INTEGER, gives=Domain.ANY)
def one_hot(d: OneHotDescriptor, indices: TensorInfo) -> TensorInfo:
    axis = axis_of(indices.with_shape((1, *indices.shape)), d.axis)
    return TensorInfo((*indices.shape[:axis], d.depth, *indices.shape[axis:]))


def _check_batch(count: int, most: int, input: TensorInfo, indices: TensorInfo) -> None:
    require_domain("indices", indices, Domain.INTEGER)
    require(
        0 <= count <= most and input.shape[:count] == indices.shape[:count],
        f"{list(input.shape)} and indices {list(indices.shape)} cannot share {count} batch axes",
    )


def _check_updates(updates: TensorInfo, picked: TensorInfo) -> None:
    require_same_type(updates, picked)
    require(
        updates.shape == picked.shape,
        f"updates must have shape {list(picked.shape)}, got {list(updates.shape)}",
    )


def _strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
