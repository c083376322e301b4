"""Reductions."""

import math

from workloads.ops.reduction import ReduceDescriptor
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefMeanWorkload(RefWorkload[ReduceDescriptor]):
    def compute(self, x: Array) -> Array:
        axes = self.descriptor.axes_of(self.input_info(0))
        count = math.prod(x.shape[axis] for axis in axes)
        return (ordered_sum(x, axes) / count).reshape(self.output_infos[0].shape)
