"""TFLite's weights that are quantized by blocks. Their scales and zero points are tensors."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.file import integers
from armdebug.formats.tflite.operation import Operation
from armdebug.graph.constants import Recipe
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.tensor import TensorInfo

#: The bits of each type, and whether it is signed.
_CODES = {
    schema.TensorType.INT2: (2, True),
    schema.TensorType.INT4: (4, True),
    schema.TensorType.UINT4: (4, False),
    schema.TensorType.INT8: (8, True),
}


def has_blocks(op: Operation, position: int) -> bool:
    return op.graph.file.blocks(op.tensor(position)) is not None


def block_weights(op: Operation, position: int) -> tuple[Slot, Slot, dict[str, Any]]:
    """A matrix as rows of bytes, its scales, and the fields of a `BlocksDescriptor`."""
    graph, file, index = op.graph, op.graph.file, op.tensor(position)
    tensor, blocks, stored = file.tensor(index), file.blocks(index), file.buffer(index)
    shape = integers(tensor.shape)
    require(
        tensor.type in _CODES and len(shape) == 2 and min(shape) > 0 and not tensor.sparsity,
        "its weights in blocks must be a dense matrix of narrow integers",
    )
    (bits, signed), (rows, length) = _CODES[tensor.type], shape
    require(
        not length * bits % 8 and len(stored) == rows * length * bits // 8,
        f"its weights in blocks must be constant rows of whole bytes, got {len(stored)} bytes",
    )
    *outer, block_size = integers(blocks.blockShape) or (blocks.blockSize,)
    require(set(outer) <= {1}, "its blocks must lie along the rows")
    has_offsets = blocks.zeroPoints >= 0 and np.any(graph.value(blocks.zeroPoints))
    require(not has_offsets, "its blocks have zero points")
    packed = stored.reshape(rows, -1)
    recipe = Recipe.of(packed, (file.number, index))
    weights = graph.constant_from(index, recipe, TensorInfo(packed.shape, np.uint8))
    return (
        weights,
        graph.slot(blocks.scales),
        {"bits": bits, "block_size": block_size, "signed": signed},
    )
