"""Operators that fold axes away."""

from dataclasses import dataclass

from workloads.ops.operator import Descriptor, Kind, axis_of, operator
from workloads.tensor import TensorInfo


@dataclass(frozen=True)
class ReduceDescriptor(Descriptor):
    #: `None` is every axis.
    axes: tuple[int, ...] | None = None
    keep_dims: bool = False

    def axes_of(self, info: TensorInfo) -> tuple[int, ...]:
        """The reduced axes: distinct, ascending and not negative."""
        axes = range(info.rank) if self.axes is None else self.axes
        return tuple(sorted({axis_of(info, axis) for axis in axes}))


@operator("Mean", descriptor=ReduceDescriptor, kind=Kind.SUM)
def reduce(d: ReduceDescriptor, input: TensorInfo) -> TensorInfo:
    axes = d.axes_of(input)
    kept = [1 if axis in axes else size for axis, size in enumerate(input.shape)]
    dropped = [size for axis, size in enumerate(input.shape) if axis not in axes]
    return input.with_shape(kept if d.keep_dims else dropped)
