"""Quantization as ONNX has it: ties go to even, and scales belong to operators, not to tensors."""

from workloads.ops.operator import Descriptor, Kind, operator
from workloads.tensor import DataType, Domain, TensorInfo

_INTEGERS = Domain.QUANTIZED | Domain.INTEGER


@operator(
    "QuantizeLinear",
    takes=Domain.FLOAT,
    gives=Domain.QUANTIZED,
    kind=Kind.POINTWISE,
    per_axis=("output",),
)
def quantize_linear(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """Quantize, but with ties rounded to even."""
    return input


@operator("DynamicQuantizeLinear", takes=Domain.FLOAT)
def dynamic_quantize_linear(_: Descriptor, input: TensorInfo) -> list[TensorInfo]:
    """Plain bytes that span the input's range and zero, then their scale and their offset."""
    return [TensorInfo(input.shape, DataType.UINT8), TensorInfo(()), TensorInfo((), DataType.UINT8)]


@operator("Reinterpret", takes=_INTEGERS, gives=_INTEGERS, per_axis=("input", "output"))
def reinterpret(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """The same stored integers, under the output's quantization or none."""
    return input
