"""Operators that scale values by statistics of their neighbours."""

from dataclasses import dataclass

from workloads.ops.operator import Descriptor, axis_of, operator
from workloads.tensor import TensorInfo


@dataclass(frozen=True)
class SoftmaxDescriptor(Descriptor):
    beta: float = 1.0
    axis: int = -1


@operator("Softmax", descriptor=SoftmaxDescriptor)
def softmax(d: SoftmaxDescriptor, input: TensorInfo) -> TensorInfo:
    axis_of(input, d.axis)
    return input
