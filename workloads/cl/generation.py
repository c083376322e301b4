"""Operators whose output depends on no input's values."""

import numpy as np

from workloads.cl.formula import FormulaWorkload
from workloads.ops import Descriptor
from workloads.ops.generation import FillDescriptor, RangeDescriptor, number
from workloads.tensor import DataType


class ClFillWorkload(FormulaWorkload[FillDescriptor], operator="Fill"):
    def plan(self) -> None:
        output = self.outputs[0]
        self.compute(output, "a", number(self.descriptor.value, output.info).item())


class ClRangeWorkload(FormulaWorkload[RangeDescriptor], operator="Range"):
    def plan(self) -> None:
        d, output = self.descriptor, self.outputs[0]
        start, step = (number(value, output.info).item() for value in (d.start, d.step))
        index = self.table(np.arange(output.info.size), DataType.INT32)
        self.compute(output, "a * b + c", index, step, start)


class ClShapeWorkload(FormulaWorkload[Descriptor], operator="Shape"):
    def plan(self) -> None:
        self.copy(self.outputs[0], self.table(self.input_info(0).shape, DataType.INT32))


class ClRankWorkload(FormulaWorkload[Descriptor], operator="Rank"):
    def plan(self) -> None:
        self.compute(self.outputs[0], "a", self.input_info(0).rank)
