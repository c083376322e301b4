"""TFLite's convolutions, matrix products and pooling."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.blocks import block_weights, has_blocks
from armdebug.formats.tflite.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.movement import padded_shape
from workloads.ops.operator import require_rank
from workloads.ops.window import Padding, same_padding
from workloads.tensor import Domain, Quantization, Shape


def weights(op: Operation, x: Slot) -> Slot:
    """Input 1, as floats if the layer is a float one."""
    stored = op.info(1)
    if x.info.domain is not Domain.FLOAT or stored.dtype is x.info.dtype:
        return op.input(1)
    op.node = replace(op.node, hybrid=stored.domain is Domain.QUANTIZED)
    if not op.is_known(1):
        name = f"Dequantize_for:{op.name()}"
        return op.add("Dequantize", op.input(1), name=name, like=[x.info])
    return op.real_constant(1, x.info.dtype, hybrid=True)


def bias(op: Operation, position: int, x: Slot, filters: Slot) -> Slot | None:
    """LiteRT reads neither a bias's shape nor its scale, so some converters get them wrong."""
    if not op.has(position):
        return None
    info, source, kernel = op.info(position), x.info.quantization, filters.info.quantization
    quantization = info.quantization
    if source and kernel and not quantization:
        quantization = Quantization(np.multiply(kernel.scales, source.scales[0]), axis=0)
    if info.rank == 1 and quantization is info.quantization:
        return op.input(position)
    return op.converted_constant(position, op.value(position).ravel(), quantization)


def window(op: Operation, space: Shape, kernel: Shape, axes: str = "HW") -> dict[str, Any]:
    """The fields of a `Window` descriptor."""
    require(len(space) == len(kernel) == len(axes), f"its tensors must have {len(axes) + 2} axes")
    stride = tuple(getattr(op.options, f"stride{axis}") for axis in axes)
    dilation = tuple(getattr(op.options, f"dilation{axis}Factor", 1) for axis in axes)
    fields = {"stride": stride, "dilation": dilation}
    if op.options.padding == schema.Padding.VALID:
        return fields
    return {**fields, "padding": _same(space, kernel, stride, dilation)}


def _same(space: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Padding:
    """SAME padding. It is limited, as a damaged window can ask for more than there is memory."""
    padding = same_padding(space, kernel, stride, dilation)
    padded = math.prod(padded_shape(space, padding))
    require(padded <= 16 * math.prod(space) + 2**20, f"its window needs a padding of {padding}")
    return padding


def convolution(operator: str, op: Operation) -> Slot:
    x = op.input(0)
    filters = weights(op, x)
    fields = window(op, x.info.shape[1:-1], filters.info.shape[1:-1])
    if operator == "Convolution2d":
        fields["groups"] = x.info.shape[-1] // max(filters.info.shape[-1], 1)
    return op.activated(op.add(operator, x, filters, bias(op, 2, x, filters), **fields))


def convolution3d(op: Operation) -> Slot:
    """TFLite's weights have the output channels last, and that is how Arm NN dumps them."""
    x, stored = op.input(0), op.input(1)
    fields = window(op, x.info.shape[1:-1], stored.info.shape[:-2], "DHW")
    name, order = f"Weights_for:{op.name()}", (4, 0, 1, 2, 3)
    if not stored.layer.is_constant:
        filters = op.add("Transpose", stored, axes=order, name=name, like=())
    else:
        values = stored.layer.values().transpose(order)
        quantization = stored.info.quantization
        by_filter = quantization and Quantization(quantization.scales, quantization.offsets, 0)
        filters = op.graph.network.constant(values, by_filter, name=name)
    return op.activated(op.add("Convolution3d", x, filters, op.optional(2), **fields))


def transpose_convolution(op: Operation) -> Slot:
    """The padding is that of the convolution which leads from the output to the input."""
    x, space = op.input(2), op.integers(0)[1:-1]
    filters = weights(op, x)
    require_rank(4, input=x.info)
    kernel = filters.info.shape[1:-1]
    fields = window(op, space, kernel)
    sides = fields.get("padding", ((0, 0), (0, 0)))
    axes = zip(x.info.shape[1:-1], fields["stride"], kernel, space, sides, strict=True)
    # How many outputs to crop from the end of each axis. A negative number adds outputs.
    ends = [(n - 1) * step + k - size - before for n, step, k, size, (before, _) in axes]
    fields["padding"] = [(pair[0], max(end, 0)) for pair, end in zip(sides, ends, strict=True)]
    fields["output_padding"] = [max(-end, 0) for end in ends]
    y = op.add("TransposeConvolution2d", x, filters, bias(op, 3, x, filters), **fields)
    return op.activated(y)


def fully_connected(op: Operation) -> Slot:
    x = op.input(0)
    require(not op.options.weightsFormat, "its weights are shuffled")
    if has_blocks(op, 1):
        return op.activated(_block_product(op, x))
    matrix = weights(op, x)
    require_rank(2, weights=matrix.info)
    rows = op.reshaped(x, (-1, matrix.info.shape[1])) if x.info.rank > 2 else x
    y = op.add("FullyConnected", rows, matrix, bias(op, 2, x, matrix))
    if op.options.keepNumDims and x.info.rank != 2:
        shape = *x.info.shape[:-1], matrix.info.shape[0]
        y = op.add("Reshape", y, shape=shape, name=op.name("ExpandDims"))
    return op.activated(y)


def _block_product(op: Operation, x: Slot) -> Slot:
    matrix, scales, fields = block_weights(op, 1)
    depth = matrix.info.shape[1] * 8 // fields["bits"]
    op.node = replace(op.node, hybrid=True)
    is_shaped = x.info.shape[-1:] == (depth,) and (op.options.keepNumDims or x.info.rank == 2)
    rows = x if is_shaped else op.reshaped(x, (-1, depth))
    return op.add("BlockFullyConnected", rows, matrix, bias(op, 2, x, matrix), scales, **fields)


def batch_matmul(op: Operation) -> Slot:
    x = op.input(0)
    flags = {"adjoint_x": op.options.adjX, "adjoint_y": op.options.adjY}
    return op.add("BatchMatMul", x, weights(op, x), **flags)


def pooling(algorithm: str, op: Operation) -> Slot:
    x, size = op.input(0), (op.options.filterHeight, op.options.filterWidth)
    fields = window(op, x.info.shape[1:-1], size)
    return op.activated(op.add("Pooling2d", x, algorithm=algorithm, size=size, **fields))


def pooling3d(algorithm: str, op: Operation) -> Slot:
    """A custom operator that TFLite ships, whose options are TensorFlow's attributes."""
    x = op.input(0)
    with op.custom_options() as options:
        size, stride = (tuple(map(int, options[name][1:-1])) for name in ("ksize", "strides"))
        same, layout = options["padding"] == "SAME", options.get("data_format", "NDHWC")
    require(layout == "NDHWC", f"its data format is {layout}")
    require(x.info.rank - 2 == len(size) == len(stride) == 3, "it needs 5 axes throughout")
    padding = _same(x.info.shape[1:-1], size, stride, (1, 1, 1)) if same else [(0, 0)] * 3
    return op.add("Pooling3d", x, algorithm=algorithm, size=size, stride=stride, padding=padding)


ROWS = {
    "CONV_2D": Row("Conv2D", partial(convolution, "Convolution2d"), "Conv2DOptions"),
    "DEPTHWISE_CONV_2D": Row(
        "DepthwiseConv2D", partial(convolution, "DepthwiseConvolution2d"), "DepthwiseConv2DOptions"
    ),
    "CONV_3D": Row("Conv3D", convolution3d, "Conv3DOptions"),
    "TRANSPOSE_CONV": Row("TransposeConv", transpose_convolution, "TransposeConvOptions"),
    "FULLY_CONNECTED": Row("FullyConnected", fully_connected, "FullyConnectedOptions"),
    "BATCH_MATMUL": Row("BatchMatMul", batch_matmul, "BatchMatMulOptions"),
    "AVERAGE_POOL_2D": Row("AveragePool2D", partial(pooling, "Average"), "Pool2DOptions"),
    "MAX_POOL_2D": Row("MaxPool2D", partial(pooling, "Max"), "Pool2DOptions"),
    "L2_POOL_2D": Row("L2Pool2D", partial(pooling, "L2"), "Pool2DOptions"),
    "AveragePool3D": Row("AveragePool3D", partial(pooling3d, "Average")),
    "MaxPool3D": Row("MaxPool3D", partial(pooling3d, "Max")),
}
