"""Reductions."""

from typing import ClassVar

from workloads.cl.formula import MEAN, Fold, FormulaWorkload
from workloads.ops.reduction import ReduceDescriptor


class Reduce(FormulaWorkload[ReduceDescriptor]):
    fold: ClassVar[Fold]

    def plan(self) -> None:
        input = self.input(0)
        self.reduce(self.outputs[0], self.fold, self.descriptor.axes_of(input.info), "a", input)


Reduce.define("fold", Mean=MEAN)
