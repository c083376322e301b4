"""Products and lookups with weights that are quantized by blocks."""

from typing import Any

from workloads.cl.formula import FormulaWorkload
from workloads.ops.blocks import BlocksDescriptor
from workloads.ops.indexing import OUT_OF_RANGE
from workloads.tensor import DataType, Tensor

_ROWS = 4  # as in the kernel


class ClBlockFullyConnectedWorkload(
    FormulaWorkload[BlocksDescriptor], operator="BlockFullyConnected"
):
    def plan(self) -> None:
        x, weights = self.input(0), self.input(1)
        depth, channels = x.info.shape[-1], weights.info.shape[0]
        rows = x.info.size // depth
        if x.info.dtype is not DataType.FLOAT32:
            x = self.scratch(x.info.shape)
            self.copy(x, self.input(0))
        self.launch(
            "blocks.product",
            -(-rows // _ROWS) * channels,
            work=rows * weights.info.size,
            output=self.outputs[0],
            input=x,
            weights=_blocks(self.descriptor, depth, weights, *self.inputs[3:]),
            bias=self.inputs[2],
            rows=rows,
            channels=channels,
        )


class ClBlockGatherWorkload(FormulaWorkload[BlocksDescriptor], operator="BlockGather"):
    def plan(self) -> None:
        weights, output = self.input(0), self.outputs[0]
        self.launch(
            "blocks.gather",
            output.info.size,
            output=output,
            indices=self.input(1),
            weights=_blocks(self.descriptor, output.info.shape[-1], weights, *self.inputs[2:]),
            rows=weights.info.shape[0],
            guard=self.guard(OUT_OF_RANGE),
        )


def _blocks(
    d: BlocksDescriptor,
    length: int,
    codes: Tensor,
    scales: Tensor | None,
    offsets: Tensor | None = None,
) -> dict[str, Any]:
    """The kernels' `Blocks`, for rows of `length` weights."""
    return {
        "codes": codes,
        "scales": scales,
        "offsets": offsets,
        "bits": d.bits,
        "is_signed": d.signed,
        "zero_point": d.zero_point,
        "block_size": d.block_size,
        "length": length,
        "bytes": codes.info.size // codes.info.shape[0],
        "blocks": d.blocks(length),
        "offset_bytes": d.packed_length(d.blocks(length)),
    }
