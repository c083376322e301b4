"""Quantization as ONNX has it."""

from workloads.cl.conversion import Requantize
from workloads.cl.formula import Fold, FormulaWorkload
from workloads.cl.view import View
from workloads.ops import Descriptor

_LARGEST = Fold("0", "total < term ? term : total")


class ClQuantizeLinearWorkload(Requantize):
    pass


class ClDynamicQuantizeLinearWorkload(FormulaWorkload[Descriptor]):
    def plan(self) -> None:
        x, (steps, scale, offset) = self.input(0), self.outputs
        flat = View.of(x).reshape((x.info.size,))
        above, below = (self.statistic(_LARGEST, [0], "a * b", flat, sign) for sign in (1.0, -1.0))
        self.compute(View.of(scale).reshape((1,)), "a + b == 0 ? 1 : (a + b) / 255", above, below)
        quantize = "a / b == a / b ? rint(a / b) + c : c"
        self.compute(View.of(offset).reshape((1,)), quantize, below, scale, 0)
        self.compute(steps, quantize, x, scale, offset)


class ClReinterpretWorkload(FormulaWorkload[Descriptor]):
    def plan(self) -> None:
        self.copy(View.of(self.outputs[0]).stored(), View.of(self.input(0)).stored())
