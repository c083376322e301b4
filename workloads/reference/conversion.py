"""Conversions, which decoding and encoding already carry out."""

from workloads.reference.elementwise import RefElementwise
from workloads.tensor import Array


def _unchanged(x: Array) -> Array:
    return x


RefElementwise.define(
    "function",
    Quantize=_unchanged,
    Dequantize=_unchanged,
    ConvertFp32ToFp16=_unchanged,
    ConvertFp16ToFp32=_unchanged,
)
