"""Activation as a layer of its own."""

from workloads.cl.elementwise import Elementwise
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import Tensor

_SLOW = ("TanH", "SoftReLu", "Gelu", "Mish")


class ClActivationWorkload(Elementwise[ActivationDescriptor], operator="Activation"):
    def apply(self, output: Tensor, inputs: list[Tensor]) -> None:
        d = self.descriptor
        self.compute(output, "a", *inputs, activation=d, wide=d.function in _SLOW)
