"""TFLite's gathers and scatters, and its operators that make tensors from shapes."""

from functools import partial

import numpy as np

from armdebug.formats.tflite.blocks import block_weights, has_blocks
from armdebug.formats.tflite.operation import Operation, Row, plain
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.tensor import DataType, TensorInfo


def gather(op: Operation) -> Slot:
    batch_dims = op.options.batchDims
    if batch_dims < 0:
        batch_dims += op.info(1).rank
    return plain("Gather", op, axis=op.options.axis, batch_dims=batch_dims)


def embedding_lookup(op: Operation) -> Slot:
    """A quantized table may give floats."""
    if has_blocks(op, 1):
        table, scales, fields = block_weights(op, 1)
        return op.add("BlockGather", table, op.input(0), scales, **fields)
    if op.output_infos[0].dtype.is_float and op.info(1).quantization:
        return op.add("Gather", op.real_constant(1, DataType.FLOAT32, hybrid=True), op.input(0))
    return op.add("Gather", op.input(1), op.input(0))


def scatter_nd(op: Operation) -> Slot:
    return op.add("ScatterNd", op.input(0), op.input(1), function="Add", shape=op.integers(2))


def one_hot(op: Operation) -> Slot:
    values = {"on": op.number(2), "off": op.number(3)}
    return op.add("OneHot", op.input(0), depth=op.integer(1), axis=op.options.axis, **values)


def fill(op: Operation) -> Slot:
    if not op.is_known(1):
        return op.add("BroadcastTo", op.input(1), shape=op.integers(0))
    return op.add("Fill", shape=op.integers(0), value=op.number(1))


def zeros_like(op: Operation) -> Slot:
    return op.add("Fill", shape=op.info(0).shape)


def range_(op: Operation) -> Slot:
    start, stop, step = map(op.number, range(3))
    if isinstance(step, float) and step:  # TFLite counts the elements in float32
        with np.errstate(all="ignore"):
            count = np.ceil(np.float32(stop - start) / np.float32(step))
        stop = start + (float(count) - 0.5) * step
    return op.add("Range", start=start, stop=stop, step=step)


def broadcast_args(op: Operation) -> Slot:
    shapes = [TensorInfo(op.integers(position)).shape for position in (0, 1)]
    dtype = op.output_infos[0].dtype
    require(dtype is op.info(0).dtype, f"its output is {dtype}")
    return op.graph.network.constant(np.array(broadcast(*shapes), dtype.numpy), name=op.name())


ROWS = {
    "GATHER": Row("Gather", gather, "GatherOptions"),
    "GATHER_ND": Row("GatherNd", partial(plain, "GatherNd")),
    "EMBEDDING_LOOKUP": Row("EmbeddingLookup", embedding_lookup),
    "SCATTER_ND": Row("ScatterND", scatter_nd),
    "ONE_HOT": Row("OneHot", one_hot, "OneHotOptions"),
    "FILL": Row("Fill", fill),
    "ZEROS_LIKE": Row("ZerosLike", zeros_like),
    "RANGE": Row("Range", range_),
    "SHAPE": Row("Shape", partial(plain, "Shape")),
    "RANK": Row("Rank", partial(plain, "Rank")),
    "BROADCAST_ARGS": Row("BroadcastArgs", broadcast_args),
}
