"""Conversions."""

from dataclasses import replace

from workloads.cl.elementwise import Elementwise
from workloads.cl.formula import FormulaWorkload, Operand
from workloads.cl.view import View
from workloads.ops import Descriptor
from workloads.ops.conversion import DepthConvertDescriptor, FakeQuantizationDescriptor
from workloads.tensor import DataType, Quantization, TensorInfo


class Requantize(FormulaWorkload[Descriptor]):
    """Either side may have a scale for each index of an axis, so the scales are operands."""

    def plan(self) -> None:
        input, output = self.input(0), self.outputs[0]
        operands: list[Operand] = [View.of(input).stored(), *self.quantization(input.info)]
        if output.info.quantization is None:
            self.compute(output, "(a - c) * b", *operands)
        else:
            operands += self.quantization(output.info)
            # Stored with a scale of 1, as storing plain integers would call the slow `trunc`.
            whole_steps = replace(output.info, quantization=Quantization(1))
            steps = replace(View.of(output), info=whole_steps)
            self.compute(steps, "nearest(((a == a ? a : c) - c) * b / d) + e", *operands)


class ClQuantizeWorkload(Requantize, operator="Quantize"): ...


class ClDequantizeWorkload(Requantize, operator="Dequantize"): ...


class ClConvertFp32ToFp16Workload(Elementwise[Descriptor], operator="ConvertFp32ToFp16"):
    formula = "a"


class ClConvertFp16ToFp32Workload(Elementwise[Descriptor], operator="ConvertFp16ToFp32"):
    formula = "a"


class ClCastWorkload(FormulaWorkload[Descriptor], operator="Cast"):
    def plan(self) -> None:
        self.copy(View.of(self.outputs[0]).stored(), View.of(self.input(0)).stored())


class ClDepthConvertWorkload(FormulaWorkload[DepthConvertDescriptor], operator="DepthConvert"):
    def plan(self) -> None:
        input, output = View.of(self.input(0)).stored(), View.of(self.outputs[0]).stored()
        d, source, target = self.descriptor, input.info.dtype, output.info.dtype
        if source.is_float:
            self.copy(output, input)
            return
        shifts = (0, d.shift) if target.numpy.itemsize < source.numpy.itemsize else (d.shift, 0)
        bounds = target if d.saturate and not target.is_float else DataType.INT64
        self.compute(output, "clamp(a << b >> c, d, e)", input, *shifts, *bounds.limits)


class ClFakeQuantizationWorkload(
    FormulaWorkload[FakeQuantizationDescriptor], operator="FakeQuantization"
):
    def plan(self) -> None:
        steps = self.quantization(TensorInfo((), DataType.UINT8, self.descriptor.quantization))
        formula = "clamp(round((a == a ? a : 0.0f) / b) + c, 0.0f, 255.0f)"
        self.compute(self.outputs[0], formula, self.input(0), *steps, wide=True)
