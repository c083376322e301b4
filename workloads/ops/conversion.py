"""Operators that keep each value and change how it is stored. The output's info says how."""

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, operator
from workloads.tensor import DataType, Domain, TensorInfo


@operator("Quantize", gives=Domain.QUANTIZED, kind=Kind.POINTWISE, per_axis=("input", "output"))
def quantize(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return input


@operator("Dequantize", gives=Domain.FLOAT, kind=Kind.POINTWISE, per_axis=("input",))
def dequantize(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo(input.shape, DataType.FLOAT32)


@operator("ConvertFp32ToFp16", takes=Domain.FLOAT, kind=Kind.POINTWISE)
def to_float16(_: Descriptor, input: TensorInfo) -> TensorInfo:
    require(input.dtype is DataType.FLOAT32, f"input must be float32, got {input.dtype}")
    return TensorInfo(input.shape, DataType.FLOAT16)


@operator("ConvertFp16ToFp32", takes=Domain.FLOAT, kind=Kind.POINTWISE)
def to_float32(_: Descriptor, input: TensorInfo) -> TensorInfo:
    require(input.dtype is DataType.FLOAT16, f"input must be float16, got {input.dtype}")
    return TensorInfo(input.shape, DataType.FLOAT32)
