"""Quantization as ONNX has it."""

from workloads.cl.conversion import Requantize
from workloads.cl.formula import SUM, Fold, FormulaWorkload
from workloads.cl.matrix import ClBatchMatMulWorkload
from workloads.cl.view import View
from workloads.ops import Descriptor
from workloads.ops.matrix import BatchMatMulDescriptor
from workloads.tensor import DataType

_LARGEST = Fold("0", "total < term ? term : total")


class ClQuantizeLinearWorkload(Requantize, operator="QuantizeLinear"): ...


class ClDynamicQuantizeLinearWorkload(
    FormulaWorkload[Descriptor], operator="DynamicQuantizeLinear"
):
    def plan(self) -> None:
        x, (steps, scale, offset) = self.input(0), self.outputs
        flat = View.of(x).reshape((x.info.size,))
        above, below = (self.statistic(_LARGEST, [0], "a * b", flat, sign) for sign in (1.0, -1.0))
        self.compute(View.of(scale).reshape((1,)), "a + b == 0 ? 1 : (a + b) / 255", above, below)
        quantize = "a / b == a / b ? nearest(a / b) + c : c"
        self.compute(View.of(offset).reshape((1,)), quantize, below, scale, 0)
        self.compute(steps, quantize, x, scale, offset)


class ClReinterpretWorkload(FormulaWorkload[Descriptor], operator="Reinterpret"):
    def plan(self) -> None:
        self.copy(View.of(self.outputs[0]).stored(), View.of(self.input(0)).stored())


class ClMatMulIntegerWorkload(ClBatchMatMulWorkload, operator="MatMulInteger"):
    """Bytes are multiplied as they are, which is fastest. The offsets' share comes off after."""

    def plan(self) -> None:
        x, y, x_offset, y_offset = (*self.inputs, None, None)[:4]
        assert x and y
        self.multiply_matrices(BatchMatMulDescriptor())
        rows = self.scratch((*x.info.shape[:-1], 1), DataType.INT32)
        columns = self.scratch((*y.info.shape[:-2], 1, y.info.shape[-1]), DataType.INT32)
        self.reduce(rows, SUM, [x.info.rank - 1], "a - b", x, x_offset or 0)
        with self.preparing(y) as weights:
            self.reduce(columns, SUM, [y.info.rank - 2], "a - b", weights, 0)
        (sums,) = self.outputs
        self.compute(sums, "a - b * c - d * e", sums, x_offset or 0, columns, y_offset or 0, rows)
