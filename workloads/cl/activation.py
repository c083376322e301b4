"""Activation as a layer of its own."""

from workloads.cl.formula import FormulaWorkload
from workloads.ops.activation import ActivationDescriptor

_SLOW = ("TanH", "SoftReLu", "Gelu", "Mish")


class ClActivationWorkload(FormulaWorkload[ActivationDescriptor]):
    def plan(self) -> None:
        d = self.descriptor
        self.compute(self.outputs[0], "a", self.input(0), activation=d, wide=d.function in _SLOW)
