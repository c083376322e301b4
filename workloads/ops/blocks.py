"""Products and lookups with weights that are packed into bytes, and quantized by blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workloads.errors import require
from workloads.ops.operator import Descriptor, Kind, operator, require_domain, require_same_type
from workloads.ops.traits import Trait
from workloads.tensor import Array, DataType, Domain, TensorInfo


@dataclass(frozen=True)
class BlocksDescriptor(Descriptor):
    """A weight is `(code - zero point) * scale`. Each row's codes fill bytes from the low bits up.

    Every `block_size` codes of a row share a scale. They share a zero point too, if the input
    `offsets` is given, which is packed as the weights are.
    """

    bits: int = 4
    block_size: int = 32
    #: Whether codes are in two's complement.
    signed: bool = False
    #: That of every block, without `offsets`.
    zero_point: int = 0

    def blocks(self, length: int) -> int:
        """How many blocks a row of `length` weights has."""
        return -(-length // self.block_size)

    def packed_length(self, length: int) -> int:
        """How many bytes `length` codes take."""
        return -(-length * self.bits // 8)

    def codes(self, packed: Array, length: int) -> Array:
        """The first `length` codes of each row of bytes."""
        dtype = np.dtype(np.int8 if self.signed else np.uint8)
        return unpacked(packed, self.bits, dtype)[..., :length]

    def steps(self, packed: Array, offsets: Array | None, length: int) -> Array:
        """Rows of `length` weights before they are scaled, as float32."""
        codes = self.codes(packed, length).astype(np.float32)
        if offsets is None:
            return codes - self.zero_point
        return np.asarray(codes - self.spread(self.codes(offsets, self.blocks(length)), length))

    def spread(self, by_block: Array, length: int) -> Array:
        """A value for each of a row's `length` weights, from one for each block."""
        return by_block[..., np.arange(length) // self.block_size]


def unpacked(packed: Array, bits: int, dtype: np.dtype[Any]) -> Array:
    """Each byte's codes, the lowest bits first, as bytes of their own along the last axis."""
    codes = np.empty((*packed.shape, 8 // bits), dtype)
    for place in range(8 // bits):  # a signed shift extends the sign
        codes[..., place] = (packed << (8 - bits * (place + 1))).view(dtype) >> (8 - bits)
    return codes.reshape(*packed.shape[:-1], packed.shape[-1] * (8 // bits))


@operator(
    "BlockFullyConnected",
    descriptor=BlocksDescriptor,
    takes=Domain.FLOAT,
    kind=Kind.SUM,
    traits=Trait.UNPACKS | Trait.MULTIPLIES | Trait.PASSES_NAN,
)
def block_fully_connected(
    d: BlocksDescriptor,
    input: TensorInfo,
    weights: TensorInfo,
    bias: TensorInfo | None = None,
    scales: TensorInfo | None = None,
    offsets: TensorInfo | None = None,
) -> TensorInfo:
    """The weights have a row for each output, as long as the input's last axis."""
    require(input.rank and input.shape[-1], f"input must have a last axis to sum over, got {input}")
    channels = _check_blocks(d, input.shape[-1], weights, scales, offsets)
    if bias:
        require_same_type(input, bias)
        require(bias.shape == (channels,), f"bias must have shape [{channels}], got {bias}")
    return input.with_shape((*input.shape[:-1], channels))


@operator(
    "BlockGather",
    descriptor=BlocksDescriptor,
    takes=Domain.FLOAT,
    gives=Domain.FLOAT,
    principal=2,
    traits=Trait.UNPACKS,
)
def block_gather(
    d: BlocksDescriptor,
    weights: TensorInfo,
    indices: TensorInfo,
    scales: TensorInfo,
    offsets: TensorInfo | None = None,
) -> TensorInfo:
    """The rows of the weights that the indices name. Negative ones count from the end."""
    require(weights.rank == 2, f"weights must have 2 axes, got {weights}")
    require_domain("indices", indices, Domain.INTEGER)
    length = weights.shape[1] * 8 // max(d.bits, 1)
    _check_blocks(d, length, weights, scales, offsets)
    return scales.with_shape((*indices.shape, length))


def _check_blocks(
    d: BlocksDescriptor,
    length: int,
    weights: TensorInfo,
    scales: TensorInfo | None,
    offsets: TensorInfo | None,
) -> int:
    """Check that they hold rows of `length`, in any shapes. Return the number of rows."""
    require(d.bits in (2, 4, 8), f"bits must be 2, 4 or 8, got {d.bits}")
    require(d.block_size > 0, f"block_size must be positive, got {d.block_size}")
    require(weights.rank and weights.size, f"weights must have rows, got {weights}")
    for name, info in (("weights", weights), ("offsets", offsets)):
        is_bytes = not info or (info.dtype is DataType.UINT8 and not info.quantization)
        require(is_bytes, f"{name} must be plain uint8, got {info}")
    rows, blocks = weights.shape[0], d.blocks(length)
    # The last block may be filled up.
    least, most = d.packed_length(length), d.packed_length(blocks * d.block_size)
    require(least <= weights.size // rows <= most, f"{weights} does not hold rows of {length}")
    require(
        scales and scales.dtype.is_float and scales.size == rows * blocks,
        f"scales must be {blocks} floats for each of {rows} rows, got {scales}",
    )
    require(
        not offsets or offsets.size == rows * d.packed_length(blocks),
        f"offsets must be {blocks} codes for each of {rows} rows, got {offsets}",
    )
    return rows
