"""Operators that fold axes away."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from workloads.errors import require
from workloads.ops.movement import MOVE, resized
from workloads.ops.operator import Descriptor, Kind, axis_of, operator
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, TensorInfo


@dataclass(frozen=True)
class ReduceDescriptor(Descriptor):
    #: `None` is every axis.
    axes: tuple[int, ...] | None = None
    keep_dims: bool = False

    @property
    def traits(self) -> Trait:
        return Trait.REDUCES

    def axes_of(self, info: TensorInfo) -> tuple[int, ...]:
        """The reduced axes: distinct, ascending and not negative."""
        axes = range(info.rank) if self.axes is None else self.axes
        return tuple(sorted({axis_of(info, axis) for axis in axes}))


@dataclass(frozen=True)
class ReduceExtremumDescriptor(ReduceDescriptor):
    #: Otherwise NaN is passed over, as in Arm NN and LiteRT.
    propagate_nan: bool = False


_reduction = partial(operator, descriptor=ReduceDescriptor)
_sum = partial(_reduction, takes=Domain.NUMBER, kind=Kind.SUM)
_RANKING = Trait.RANKS | Trait.GIVES_INDICES


@_sum("Mean", traits=Trait.STAGED | Trait.ADDS | Trait.AVERAGES)
@_sum("ReduceSum", traits=Trait.STAGED | Trait.ADDS)
@_sum("ReduceL1")
@_sum("ReduceSumSquare", traits=Trait.SQUARES)
@_reduction("ReduceProd", takes=Domain.NUMBER)
@_reduction("ReduceL2", "ReduceLogSum", "ReduceLogSumExp")
@operator("ReduceMax", "ReduceMin", descriptor=ReduceExtremumDescriptor, **MOVE)
def reduce(d: ReduceDescriptor, input: TensorInfo) -> TensorInfo:
    """An empty set gives the identity of the operation. The mean of integers truncates."""
    axes = d.axes_of(input)
    kept = [1 if axis in axes else size for axis, size in enumerate(input.shape)]
    dropped = [size for axis, size in enumerate(input.shape) if axis not in axes]
    return input.with_shape(kept if d.keep_dims else dropped)


class Extreme(StrEnum):
    MAX = "Max"
    MIN = "Min"


@dataclass(frozen=True)
class ArgMinMaxDescriptor(Descriptor):
    function: Extreme = Extreme.MAX
    axis: int = -1
    keep_dims: bool = False
    #: Whether the last of equal values wins, not the first.
    last: bool = False


@operator(
    "ArgMinMax",
    descriptor=ArgMinMaxDescriptor,
    takes=Domain.ANY,
    gives=Domain.INTEGER,
    traits=_RANKING,
)
def arg_min_max(d: ArgMinMaxDescriptor, input: TensorInfo) -> TensorInfo:
    """NaN wins only where the search starts with it, as in Arm NN and LiteRT."""
    axis = axis_of(input, d.axis)
    require(input.shape[axis], f"axis {axis} of {input} is empty")
    shape = resized(input, axis, 1) if d.keep_dims else resized(input, axis)
    return TensorInfo(shape, DataType.INT32)


@dataclass(frozen=True)
class TopKDescriptor(Descriptor):
    k: int = 1
    function: Extreme = Extreme.MAX
    axis: int = -1
    index_type: DataType = DataType.INT32


@operator("TopK", descriptor=TopKDescriptor, takes=Domain.NUMBER, traits=_RANKING)
def top_k(d: TopKDescriptor, input: TensorInfo) -> list[TensorInfo]:
    """The values, most extreme first, and their indices. Equals keep their order; NaN is last."""
    axis = axis_of(input, d.axis)
    require(0 <= d.k <= input.shape[axis], f"k must be 0 to {input.shape[axis]}, got {d.k}")
    shape = resized(input, axis, d.k)
    indices = TensorInfo(shape, d.index_type)
    require(indices.domain is Domain.INTEGER, f"index_type cannot be {d.index_type}")
    return [input.with_shape(shape), indices]


@dataclass(frozen=True)
class CumSumDescriptor(Descriptor):
    axis: int = 0
    #: Whether each sum stops short of its own element.
    exclusive: bool = False
    reverse: bool = False


@operator("CumSum", descriptor=CumSumDescriptor, takes=Domain.NUMBER, kind=Kind.SUM)
def cumulative_sum(d: CumSumDescriptor, input: TensorInfo) -> TensorInfo:
    axis_of(input, d.axis)
    return input
