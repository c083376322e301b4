"""Conversions."""

from workloads.cl.elementwise import Elementwise
from workloads.cl.formula import FormulaWorkload, Operand
from workloads.cl.view import View
from workloads.ops import Descriptor
from workloads.tensor import Tensor


class Requantize(FormulaWorkload[Descriptor]):
    """Either side may have a scale for each index of an axis, so the scales are operands."""

    def plan(self) -> None:
        input, output = self.input(0), self.outputs[0]
        operands: list[Operand] = [View.of(input).stored(), *self._quantization(input)]
        if output.info.quantization is None:
            self.compute(output, "(a - c) * b", *operands)
        else:
            formula = "a == a ? rint((a - c) * b / d) + e : e"
            self.compute(View.of(output).stored(), formula, *operands, *self._quantization(output))

    def _quantization(self, tensor: Tensor) -> list[Tensor]:
        """The scales and the offsets."""
        info = tensor.info
        arrays = info.quantization.arrays(info.rank) if info.quantization else (1, 0)
        return [self.table(array) for array in arrays]


class ClQuantizeWorkload(Requantize):
    pass


class ClDequantizeWorkload(Requantize):
    pass


Elementwise.define("formula", ConvertFp32ToFp16="a", ConvertFp16ToFp32="a")
