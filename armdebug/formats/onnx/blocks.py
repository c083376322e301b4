"""Rows for ONNX Runtime's operators whose weights are quantized by blocks."""

from dataclasses import replace

import numpy as np

from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.tensor import Array

_INT8_ACCURACY = 4
_NIBBLES = {"int4": True, "uint4": False}


def mat_mul_n_bits(op: Operation) -> Slot:
    bits, (channels, depth) = op.attribute("bits", 4), (op.shape(1)[0], op.shape(0)[-1])
    require((op["N"], op["K"]) == (channels, depth), "its N and K do not fit its inputs")
    require(not (op.has(4) or op["weight_prepacked"]), "its weights are reordered")
    # At this level, ONNX Runtime may quantize each block of the input to int8.
    op.node = replace(op.node, hybrid=op["accuracy_level"] == _INT8_ACCURACY)
    inputs = op.input(0), op.input(1), op.optional(5), op.input(2), op.optional(3)
    zero_point = 0 if op.has(3) else 2 ** (bits - 1)
    fields = {"bits": bits, "block_size": op["block_size"], "zero_point": zero_point}
    return op.add("BlockFullyConnected", *inputs, **fields)


def gather_block_quantized(op: Operation) -> Slot:
    rows, columns = op.shape(0)
    axes = op.attribute("gather_axis", 0), op.attribute("quantize_axis", 1)
    require(axes in ((0, 1), (0, -1)), "its blocks must lie along the rows that it gathers")
    fields = {"bits": op.attribute("bits", 4), "block_size": op.attribute("block_size", 128)}
    if op.dtype(0) == np.uint8:
        fields["zero_point"] = 0 if op.has(3) else 2 ** (fields["bits"] - 1)
        return op.add(
            "BlockGather", op.input(0), op.input(1), op.input(2), op.optional(3), **fields
        )
    require(op.dtype(0).name in _NIBBLES and not columns % 2, "its rows must be whole bytes")
    name = op.proto.input[0]
    stored = op.graph.file.stored_bytes(name)
    packed = _packed(op.value(0)) if stored is None else stored.reshape(rows, columns // 2)
    offsets = op.graph.constant(op.proto.input[3], _packed(op.value(3))) if op.has(3) else None
    inputs = op.graph.constant(name, packed), op.input(1), op.input(2), offsets
    return op.add("BlockGather", *inputs, signed=_NIBBLES[op.dtype(0).name], **fields)


def _packed(nibbles: Array) -> Array:
    """Each row in bytes of its own. In the file, a row may start in the middle of one."""
    codes = np.pad(nibbles.astype(np.int8).view(np.uint8), [(0, 0), (0, nibbles.shape[1] % 2)])
    return np.asarray(codes[:, ::2] & 0xF | codes[:, 1::2] << 4)


ROWS: dict[str, Row] = {
    "com.microsoft.MatMulNBits": mat_mul_n_bits,
    "com.microsoft.GatherBlockQuantized": gather_block_quantized,
}
