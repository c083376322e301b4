"""Convolutions, matrix products and pooling."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.audit.drawing import INTEGERS, QUANTIZED, REALS, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, Options, int32
from armdebug.audit.samples import Recipe, case

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6
#: The size, dilation and stride, along every axis.
_COMMON_WINDOWS = ((1, 1, 1), (2, 1, 2), (3, 1, 1), (3, 1, 1), (3, 1, 2), (5, 1, 1))


def window(
    draw: Draw, axes: str = "HW", dilates: bool = True
) -> tuple[Options, list[int], list[int]]:
    """The options, the kernel's sizes and the input's sizes, in which the kernel fits."""
    options: Options = {"padding": draw.choice(SAME, VALID)}
    options["fusedActivationFunction"] = draw.choice(0, RELU, RELU6)
    kernel, space = [], []
    # Runtimes have kernels of their own for the windows that networks commonly have.
    common = draw.choice(*_COMMON_WINDOWS, *[None] * 4) if draw.varied else None
    for axis in axes:
        size, dilation, options[f"stride{axis}"] = common or (
            draw.size(4, 3),
            draw.size(2, 1) if dilates else 1,
            draw.size(3, 1),
        )
        if dilates:
            options[f"dilation{axis}Factor"] = dilation
        kernel.append(size)
        space.append((size - 1) * dilation + draw.size(7, 14 if "D" in axes else 62))
    return options, kernel, space


@case("Convolution2d", kinds=REALS, native=QUANTIZED)
def convolution(draw: Draw) -> Recipe:
    options, kernel, space = window(draw)
    groups = draw.choice(1, 1, 2) if draw.varied else draw.size(2, 1)
    depth, filters = draw.size(5, 32), draw.size(19, 32)
    x = draw.tensor((draw.size(2, 1), *space, groups * depth))
    weights = draw.weights((groups * filters, *kernel, depth))
    inputs = [x, weights, draw.bias(groups * filters, x, weights)]
    return Lite("CONV_2D", inputs, "Conv2DOptions", **options)


@case("DepthwiseConvolution2d", native=QUANTIZED)
def depthwise(draw: Draw) -> Recipe:
    options, kernel, space = window(draw)
    channels, multiplier = draw.size(19, 128), draw.size(3, 1)
    x = draw.tensor((draw.size(2, 1), *space, channels))
    weights = draw.weights((1, *kernel, channels * multiplier), 3)
    inputs = [x, weights, draw.bias(channels * multiplier, x, weights)]
    name = "DepthwiseConv2DOptions"
    return Lite("DEPTHWISE_CONV_2D", inputs, name, depthMultiplier=multiplier, **options)


@case("Convolution3d", kinds="float32 float16 bfloat16 quint8")
def convolution3d(draw: Draw) -> Recipe:
    options, kernel, space = window(draw, "DHW")
    depth, filters = draw.size(3, 16), draw.size(9, 32)
    x = draw.tensor((draw.size(2, 1), *space, depth))
    weights = draw.weights((*kernel, depth, filters), 4)
    weights.constant = draw.flag() or draw.large
    return Lite("CONV_3D", [x, weights, draw.bias(filters, x, weights)], "Conv3DOptions", **options)


@case("TransposeConvolution2d", native=QUANTIZED)
def transpose_convolution(draw: Draw) -> Recipe:
    options, kernel, space = window(draw, dilates=False)
    options |= {"strideH": 2, "strideW": 2} if draw.large else {}
    strides = options["strideH"], options["strideW"]
    room = space if options["padding"] == SAME else np.subtract(space, kernel) + 1
    batch, depth, filters = draw.size(2, 1), draw.size(5, 64), draw.size(9, 32)
    x = draw.tensor((batch, *-(-np.array(room) // strides), depth))
    weights = draw.weights((filters, *kernel, depth))
    bias = draw.choice([], [draw.bias(filters, x, weights)])
    shape = int32([batch, *space, filters])
    return Lite("TRANSPOSE_CONV", [shape, weights, x, *bias], "TransposeConvOptions", **options)


def onnx_window(draw: Draw, rank: int) -> tuple[Options, Options, list[int], list[int]]:
    """A window as ONNX's attributes and as our fields, and the sizes of input and kernel."""
    kernel = [draw.size(3, 3) for _ in range(rank)]
    stride, dilation = ([draw.size(2, 1) for _ in kernel] for _ in range(2))
    padding = [draw.integers(2, 0, size - 1) for size in kernel]
    extra = [draw.size(5, 62 if rank == 2 else 14) for _ in kernel]
    space = (np.subtract(kernel, 1) * dilation + extra).tolist()
    attributes = {"strides": stride, "dilations": dilation, "pads": np.transpose(padding).ravel()}
    fields: Options = {"stride": stride, "dilation": dilation, "padding": padding, "layout": "NCHW"}
    return attributes, fields, space, kernel


@case("Convolution2d", "Convolution3d", kinds=REALS)
def convolution_nchw(draw: Draw) -> Recipe:
    attributes, fields, space, kernel = onnx_window(draw, int(draw.case.operator[-2]))
    groups, depth, filters = draw.size(2, 1), draw.size(3, 16), draw.size(9, 32)
    x = draw.tensor((draw.size(2, 1), groups * depth, *space))
    weights = draw.weights((groups * filters, depth, *kernel))
    inputs = [x, weights, draw.bias(groups * filters, x, weights)]
    return Direct(inputs, onnx_node("Conv", group=groups, **attributes), groups=groups, **fields)


@case("Convolution2d", "Convolution3d", kinds=INTEGERS, whole="float32")
def of_plain_integers(draw: Draw) -> Recipe:
    attributes, fields, space, kernel = onnx_window(draw, int(draw.case.operator[-2]))
    x = draw.tensor((draw.size(2, 1), draw.size(3, 16), *space))
    weights = draw.tensor((draw.size(9, 32), x.shape[1], *kernel), constant=draw.flag())
    return Direct([x, weights], onnx_node("Conv", **attributes), **fields)


@case("BatchMatMul", kinds=INTEGERS)
def product_of_plain_integers(draw: Draw) -> Recipe:
    rows, depth, columns = (draw.size(19, 192) for _ in range(3))
    return Direct([draw.tensor((2, rows, depth)), draw.tensor((depth, columns))], np.matmul)


@case("DepthwiseConvolution2d", kinds="float32 qint8")
def depthwise_nchw(draw: Draw) -> Recipe:
    attributes, fields, space, kernel = onnx_window(draw, 2)
    channels = draw.size(9, 128)
    x = draw.tensor((draw.size(2, 1), channels, *space))
    weights = draw.weights((1, *kernel, channels * draw.size(2, 1)), 3)
    node = onnx_node("Conv", group=channels, **attributes)
    return Direct([x, weights], lambda x, w: node(x, np.moveaxis(w, 3, 0)), **fields)


@case("TransposeConvolution2d", kinds="float32 qint8")
def transpose_convolution_nchw(draw: Draw) -> Recipe:
    attributes, fields, space, kernel = onnx_window(draw, 2)
    extra = [draw.integer(0, step - 1) for step in fields["stride"]]
    x = draw.tensor((draw.size(2, 1), draw.size(3, 32), *np.add(space, 1)))
    weights = draw.weights((draw.size(5, 32), x.shape[1], *kernel))
    node = onnx_node("ConvTranspose", output_padding=extra, **attributes)
    return Direct(
        [x, weights], lambda x, w: node(x, w.swapaxes(0, 1)), output_padding=extra, **fields
    )


@case("FullyConnected", native=QUANTIZED)
def fully_connected(draw: Draw) -> Recipe:
    x = draw.tensor((128, 512) if draw.large else draw.shape(2) if draw.plain else draw.shape(1, 4))
    weights = draw.weights((draw.size(19, 512), x.shape[-1]))
    weights.constant = draw.is_quantized or draw.large or draw.plain or draw.flag()
    bias = draw.bias(weights.shape[0], x, weights)
    inputs = [x, weights, bias if draw.plain or draw.flag() else None]
    options: Options = {"keepNumDims": draw.flag(), "fusedActivationFunction": draw.choice(0, RELU)}
    return Lite("FULLY_CONNECTED", inputs, "FullyConnectedOptions", **options)


@case("BatchMatMul", kinds=REALS, native="qint8 qint16")
def batch_matmul(draw: Draw) -> Recipe:
    batch = (4,) if draw.large else tuple(draw.integers(draw.integer(0, 3), 1, 3))
    rows, depth, columns = (draw.size(19, 192) for _ in range(3))
    flips = draw.choice(1, -1), draw.choice(1, -1)
    x = draw.tensor((*draw.broadcastable(batch), *(rows, depth)[:: flips[0]]))
    y = draw.tensor(
        (*draw.broadcastable(batch), *(depth, columns)[:: flips[1]]), constant=draw.flag()
    )
    return Lite("BATCH_MATMUL", [x, y], "BatchMatMulOptions", adjX=flips[0] < 0, adjY=flips[1] < 0)


def _pool(draw: Draw, builtin: str) -> Recipe:
    options, (height, width), space = window(draw, dilates=False)
    x = draw.tensor((draw.size(2, 1), *space, draw.size(19, 128)))
    gives = [x.info if draw.is_quantized else None]
    return Lite(
        builtin, [x], "Pool2DOptions", gives, filterHeight=height, filterWidth=width, **options
    )


@case("Pooling2d", native=QUANTIZED, native_steps=0)
def max_pool(draw: Draw) -> Recipe:
    return _pool(draw, "MAX_POOL_2D")


@case("Pooling2d", native=QUANTIZED)
def average_pool(draw: Draw) -> Recipe:
    return _pool(draw, "AVERAGE_POOL_2D")


@case("Pooling2d")
def l2_pool(draw: Draw) -> Recipe:
    return _pool(draw, "L2_POOL_2D")


@case("Pooling2d", "Pooling3d")
def pooling_nchw(draw: Draw) -> Recipe:
    attributes, fields, space, kernel = onnx_window(draw, int(draw.case.operator[-2]))
    algorithm, counts = draw.choice("Max", "Average"), draw.flag()
    del attributes["dilations"], fields["dilation"]
    attributes |= {"count_include_pad": counts} if algorithm == "Average" else {}
    oracle = onnx_node(f"{algorithm}Pool", kernel_shape=kernel, **attributes)
    x = draw.tensor((draw.size(2, 1), draw.size(5, 128), *space))
    return Direct([x], oracle, algorithm=algorithm, size=kernel, count_padding=counts, **fields)
