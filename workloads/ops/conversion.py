"""Operators that keep each value and change how it is stored. The output's info says how."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, operator
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, Quantization, TensorInfo

_conversion = partial(operator, kind=Kind.POINTWISE, traits=Trait.PLAIN)


@_conversion("Quantize", gives=Domain.QUANTIZED, per_axis=("input", "output"))
def quantize(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return input


@_conversion("Dequantize", gives=Domain.FLOAT, per_axis=("input",))
def dequantize(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo(input.shape, DataType.FLOAT32)


@_conversion("ConvertFp32ToFp16", only=(DataType.FLOAT32,))
def to_float16(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo(input.shape, DataType.FLOAT16)


@_conversion("ConvertFp16ToFp32", only=(DataType.FLOAT16,))
def to_float32(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo(input.shape, DataType.FLOAT32)


@_conversion("Cast", takes=Domain.ANY, gives=Domain.ANY)
def cast(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """Converts the stored numbers, whatever their quantization.

    Integers wrap. Floats become integers by truncating and saturating, and NaN becomes 0.
    """
    return input


@dataclass(frozen=True)
class DepthConvertDescriptor(Descriptor):
    #: Whether integers that do not fit saturate. Otherwise they wrap.
    saturate: bool = False
    #: Bits to shift integers by: to the right into a narrower type, otherwise to the left.
    shift: int = 0


@operator(
    "DepthConvert",
    descriptor=DepthConvertDescriptor,
    takes=Domain.NUMBER,
    gives=Domain.NUMBER,
    kind=Kind.POINTWISE,
)
def depth_convert(d: DepthConvertDescriptor, input: TensorInfo) -> TensorInfo:
    """Cast, with the Compute Library's options."""
    require(0 <= d.shift < 8, f"shift must be 0 to 7, got {d.shift}")
    require(not (d.shift and input.dtype.is_float), "floats take no shift")
    return input


@dataclass(frozen=True)
class FakeQuantizationDescriptor(Descriptor):
    min: float = -6.0
    max: float = 6.0

    @property
    def quantization(self) -> Quantization:
        """That of the uint8 values that span the range."""
        low, extent = np.float32(self.min), np.float32(self.max) - np.float32(self.min)
        return Quantization(extent / 255, int(-low * 255 / extent))


@operator(
    "FakeQuantization",
    descriptor=FakeQuantizationDescriptor,
    takes=Domain.FLOAT,
    kind=Kind.POINTWISE,
)
def fake_quantization(d: FakeQuantizationDescriptor, input: TensorInfo) -> TensorInfo:
    """As in Arm NN, the result is the step that a value would be stored as: 0 to 255."""
    require(
        d.min <= 0 <= d.max and 1e-30 < d.max - d.min < 1e30,
        f"the range must be finite and hold 0, got {d.min} to {d.max}",
    )
    return input
