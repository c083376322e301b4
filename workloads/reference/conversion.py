"""Conversions, most of which decoding and encoding already carry out."""

import numpy as np

from workloads.ops import Descriptor
from workloads.ops.conversion import DepthConvertDescriptor, FakeQuantizationDescriptor
from workloads.parallel import compiled, spread
from workloads.reference.coding import decode, encode, readonly
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array, DataType, TensorInfo
from workloads.workload import D


class RefConversion(RefWorkload[Descriptor]):
    def compute(self, x: Array) -> Array:
        return x


class RefQuantizeWorkload(RefConversion, operator="Quantize"): ...


class RefDequantizeWorkload(RefConversion, operator="Dequantize"): ...


class RefConvertFp32ToFp16Workload(RefConversion, operator="ConvertFp32ToFp16"): ...


class RefConvertFp16ToFp32Workload(RefConversion, operator="ConvertFp16ToFp32"): ...


class _Cast(RefWorkload[D]):
    def compute(self, x: Array) -> Array:
        source, target = self.input_info(0).with_shape(x.shape), self.output_infos[0]
        if source.quantization:
            x = encode(x, source)
        if x.dtype.kind != "f":
            x = self.adjusted(x, target.dtype)
        if target.dtype.is_float:
            return x.astype(np.float32, copy=False)
        if x.dtype.kind == "f" and target.dtype is not DataType.BOOLEAN:
            x = _truncated(x, target.dtype)
        return decode(x.astype(target.dtype.numpy, copy=False), target)

    def adjusted(self, integers: Array, target: DataType) -> Array:
        return integers


class RefCastWorkload(_Cast[Descriptor], operator="Cast"): ...


class RefDepthConvertWorkload(_Cast[DepthConvertDescriptor], operator="DepthConvert"):
    def adjusted(self, integers: Array, target: DataType) -> Array:
        d, wide = self.descriptor, integers.astype(np.int64)
        shifted = wide >> d.shift if target.numpy.itemsize < integers.itemsize else wide << d.shift
        saturates = d.saturate and not target.is_float
        return np.asarray(shifted.clip(*target.limits) if saturates else shifted)


class RefFakeQuantizationWorkload(
    RefWorkload[FakeQuantizationDescriptor], operator="FakeQuantization"
):
    def compute(self, x: Array) -> Array:
        steps = TensorInfo(x.shape, DataType.UINT8, self.descriptor.quantization)
        return encode(x, steps).astype(np.float32)


def _truncated(x: Array, dtype: DataType) -> Array:
    integers = np.empty(x.shape, dtype.numpy)
    spread(_truncate, x.size, readonly(x).ravel(), integers.ravel(), *dtype.limits)
    return integers


@compiled
def _truncate(start: int, stop: int, x: Array, integers: Array, low: int, high: int) -> None:
    source, target = x[start:stop], integers[start:stop]
    for i in range(len(source)):
        value = source[i] if source[i] == source[i] else np.float32(0)
        is_inside = np.float32(low) < value < np.float32(high)
        target[i] = int(value) if is_inside else low if value <= 0 else high
