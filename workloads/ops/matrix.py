"""Matrix products, and the rules for weights and biases that convolutions share."""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.activation import Fusable
from workloads.ops.operator import Kind, operator, require_domain, require_rank, require_same_type
from workloads.tensor import DataType, Domain, TensorInfo

WEIGHTED = {"kind": Kind.SUM, "per_axis": ("weights", "bias")}


def check_weights(
    input: TensorInfo, weights: TensorInfo, bias: TensorInfo | None, channel_axis: int
) -> int:
    """Check the types, and return the number of output channels."""
    channels = weights.shape[channel_axis]
    if bias:
        require(bias.shape == (channels,), f"bias must have shape [{channels}], got {bias}")
    if input.domain is Domain.FLOAT:
        require_same_type(input, weights, bias or input)
        return channels
    require_domain("weights", weights, Domain.QUANTIZED)
    require(
        weights.dtype in (DataType.UINT8, DataType.INT8), f"weights must be 8-bit, got {weights}"
    )
    require(
        weights.quantization and weights.quantization.axis in (None, channel_axis),
        f"weights must have their scales along axis {channel_axis}, got {weights}",
    )
    if bias:
        require(
            bias.quantization and bias.dtype in (DataType.INT32, DataType.INT64),
            f"bias must be quantized int32 or int64, got {bias}",
        )
    return channels


@dataclass(frozen=True)
class FullyConnectedDescriptor(Fusable):
    pass


@operator("FullyConnected", descriptor=FullyConnectedDescriptor, **WEIGHTED)
def fully_connected(
    _: FullyConnectedDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
) -> TensorInfo:
    """Weights are [outputs, inputs]. The input is read as rows of that many inputs."""
    require_rank(2, weights=weights)
    channels = check_weights(input, weights, bias, 0)
    depth = weights.shape[1]
    require(depth and input.size % depth == 0, f"{input} is not made of rows of {depth}")
    return input.with_shape((input.size // depth, channels))
