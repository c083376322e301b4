"""Activation as a layer of its own."""

from workloads.ops.activation import ActivationDescriptor
from workloads.reference.functions import activate
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefActivationWorkload(RefWorkload[ActivationDescriptor], operator="Activation"):
    def compute(self, x: Array) -> Array:
        return activate(x, self.descriptor)
