"""Normalizations."""

import numpy as np

from workloads.ops.normalization import SoftmaxDescriptor
from workloads.reference.functions import libm
from workloads.reference.sums import ordered_sum
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefSoftmaxWorkload(RefWorkload[SoftmaxDescriptor]):
    def compute(self, x: Array) -> Array:
        axis = self.descriptor.axis % x.ndim
        largest = np.fmax.reduce(x, axis, keepdims=True, initial=np.finfo(np.float32).min)
        powers = libm("expf", (x - largest) * self.descriptor.beta)
        powers /= ordered_sum(powers, (axis,))
        return powers
