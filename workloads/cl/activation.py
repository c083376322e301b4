"""Activation as a layer of its own."""

from workloads.cl.formula import FormulaWorkload
from workloads.ops.activation import ActivationDescriptor


class ClActivationWorkload(FormulaWorkload[ActivationDescriptor]):
    def plan(self) -> None:
        self.compute(self.outputs[0], "a", self.input(0), activation=self.descriptor)
