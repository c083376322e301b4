"""Normalizations."""

from workloads.cl.formula import MAXIMUM, SUM, FormulaWorkload
from workloads.ops.normalization import SoftmaxDescriptor


class ClSoftmaxWorkload(FormulaWorkload[SoftmaxDescriptor]):
    def plan(self) -> None:
        x, beta = self.input(0), float(self.descriptor.beta)
        axes = [self.descriptor.axis % x.info.rank]
        largest = self.statistic(MAXIMUM, axes, "a", x)
        total = self.statistic(SUM, axes, "exp((a - b) * c)", x, largest, beta)
        self.compute(self.outputs[0], "exp((a - b) * c) / d", x, largest, beta, total)
