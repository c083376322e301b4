"""Matrix products, and the rules for weights and biases that convolutions share."""

from dataclasses import dataclass

from workloads.errors import require
from workloads.ops.activation import Fusable
from workloads.ops.elementwise import broadcast
from workloads.ops.operator import (
    Descriptor,
    Kind,
    operator,
    require_domain,
    require_rank,
    require_same_type,
)
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, Shape, TensorInfo

_PRODUCTS = Trait.MULTIPLIES | Trait.PASSES_NAN
WEIGHTED = {"kind": Kind.SUM, "traits": _PRODUCTS, "per_axis": ("weights", "bias")}


def integer_product(shape: Shape, *factors: TensorInfo) -> TensorInfo:
    """Plain integers of any widths give sums that wrap around, in 32 bits unless one has 64."""
    for info in factors:
        require_domain("each factor", info, Domain.INTEGER)
    wide = any(info.dtype is DataType.INT64 for info in factors)
    return TensorInfo(shape, DataType.INT64 if wide else DataType.INT32)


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
    @property
    def traits(self) -> Trait:
        return Trait.DENSE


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


@dataclass(frozen=True)
class BatchMatMulDescriptor(Descriptor):
    #: Whether the last two axes of that input are swapped first.
    adjoint_x: bool = False
    adjoint_y: bool = False


@operator(
    "BatchMatMul",
    descriptor=BatchMatMulDescriptor,
    takes=Domain.NUMBER,
    kind=Kind.SUM,
    traits=_PRODUCTS,
)
def batch_mat_mul(d: BatchMatMulDescriptor, input1: TensorInfo, input2: TensorInfo) -> TensorInfo:
    """The last two axes hold matrices, and those before them broadcast."""
    shapes = f"{list(input1.shape)} and {list(input2.shape)}"
    require(min(input1.rank, input2.rank) >= 2, f"inputs need 2 or more axes, got {shapes}")
    rows, depth = input1.shape[-2:][:: -1 if d.adjoint_x else 1]
    terms, columns = input2.shape[-2:][:: -1 if d.adjoint_y else 1]
    require(depth == terms, f"the matrices of {shapes} do not multiply")
    shape = (*broadcast(input1.shape[:-2], input2.shape[:-2]), rows, columns)
    if input1.domain is Domain.INTEGER:
        return integer_product(shape, input1, input2)
    if input1.domain is Domain.FLOAT:
        require_same_type(input1, input2)
    require_domain("input2", input2, input1.domain)
    return input1.with_shape(shape)
