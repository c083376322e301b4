"""The real values that a quantized tensor can hold."""

from workloads.tensor import TensorInfo


def real_range(info: TensorInfo) -> tuple[float, float]:
    """The lowest and highest values that round to a stored integer, over all channels."""
    assert info.quantization
    low, high = info.dtype.limits
    pairs = list(zip(info.quantization.scales, info.quantization.offsets, strict=True))
    return (
        min((low - 0.5 - offset) * scale for scale, offset in pairs),
        max((high + 0.5 - offset) * scale for scale, offset in pairs),
    )
