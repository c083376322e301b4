"""The faults that real runtimes have, each in the middle of a network of over 50 operators."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.builder import ModelBuilder

RELU, SAME = schema.ActivationFunctionType.RELU, schema.Padding.SAME
CHANNELS = 8
_UNIT = {"strideH": 1, "strideW": 1, "padding": SAME}


class Net:
    """Residual blocks on images of 8 channels, in float32 or int8."""

    def __init__(self, dtype="float32", size=8):
        self.m, self.dtype, self.rng = ModelBuilder(), dtype, np.random.default_rng(0)
        self.q = (0.04, 3) if dtype == "int8" else None
        self.x = self.m.input((1, size, size, CHANNELS), dtype, self.q, "image")
        self.outputs = []

    def shape(self, tensor):
        return tuple(self.m.graph.tensors[tensor].shape)

    def op(self, kind, inputs, shape=None, options=None, **fields):
        output = self.m.tensor(shape or self.shape(inputs[0]), self.dtype, self.q)
        return self.m.operator(kind, inputs, [output], options, **fields)

    def ints(self, *values):
        return self.m.constant(np.int32(values))

    def weights(self, *shape):
        values = self.rng.normal(0, 0.8 / np.prod(shape[1:]) ** 0.5, shape)
        bias = self.rng.normal(0, 0.2, shape[0])
        if not self.q:
            return self.m.constant(np.float32(values)), self.m.constant(np.float32(bias))
        scale = abs(values).max() / 127
        return (
            self.m.constant(np.int8(np.rint(values / scale)), (scale, 0)),
            self.m.constant(np.int32(bias / scale / self.q[0]), (scale * self.q[0], 0)),
        )

    def conv(self, x, size=3, groups=1, **fields):
        inputs = [x, *self.weights(CHANNELS, size, size, CHANNELS // groups)]
        return self.op("CONV_2D", inputs, None, "Conv2DOptions", **_UNIT, **fields)

    def blocks(self, x, count):
        for _ in range(count):
            inner = self.conv(self.conv(x, fusedActivationFunction=RELU), 1)
            x = self.op("ADD", [x, inner], None, "AddOptions")
        return x

    def save(self, folder, last):
        """The model's path, and those of its inputs."""
        paths = []
        for tensor in self.m.graph.inputs:
            data = self.rng.normal(0, 1, self.shape(tensor))
            paths.append(folder / f"input{tensor}.npy")
            is_quantized = self.m.graph.tensors[tensor].quantization
            np.save(paths[-1], np.int8(data * 25) if is_quantized else np.float32(data))
        return self.m.save(folder / "model.tflite", [last, *self.outputs]), paths


def transposed_with_relu(net, x):
    weights, bias = net.weights(CHANNELS, 3, 3, CHANNELS)
    inputs, shape = [net.ints(1, 16, 16, CHANNELS), weights, x, bias], (1, 16, 16, CHANNELS)
    fields = {"strideH": 2, "strideW": 2, "padding": SAME, "fusedActivationFunction": RELU}
    return net.op("TRANSPOSE_CONV", inputs, shape, "TransposeConvOptions", **fields)


def padded_at_rank_3(net, x):
    x = net.op("RESHAPE", [x, net.ints(8, 8, CHANNELS)], (8, 8, CHANNELS))
    x = net.op("PAD", [x, net.ints([1, 1], [0, 0], [0, 0])], (10, 8, CHANNELS), "PadOptions")
    return net.op("RESHAPE", [x, net.ints(1, 10, 8, CHANNELS)], (1, 10, 8, CHANNELS))


def summed_add(net, x):
    """Healthy as it is. On LiteRT's GPU accelerator, a tap on the Add makes it wrong."""
    added = net.op("ADD", [x, net.conv(x)], None, "AddOptions")
    inputs = [added, net.ints(1, 2, 3)]
    total = net.op("SUM", inputs, (1, 1, 1, 1), "ReducerOptions", keepDims=True)
    return net.op("ADD", [x, net.op("TANH", [total])], None, "AddOptions")


def output_that_is_read(net, x):
    x = summed_add(net, x)
    net.outputs += net.m.graph.operators[-4].outputs
    return x


def conv_with_separate_bias(net, x):
    """Healthy as it is. That accelerator adds the constant to a tapped convolution too."""
    bias = net.m.constant(np.float32(net.rng.normal(0, 1, CHANNELS)))
    return net.op("ADD", [net.conv(x), bias], None, "AddOptions")


def half_pixel_resize(net, x):
    inputs, shape = [x, net.ints(16, 16)], (1, 16, 16, CHANNELS)
    return net.op("RESIZE_BILINEAR", inputs, shape, "ResizeBilinearOptions", halfPixelCenters=True)


def aligned_nearest_resize(net, x):
    inputs, shape, options = [x, net.ints(13, 13)], (1, 13, 13, CHANNELS), "ResizeNearestNeighbor"
    return net.op("RESIZE_NEAREST_NEIGHBOR", inputs, shape, f"{options}Options", alignCorners=True)


def padded_with_a_value(net, x):
    inputs = [x, net.ints([0, 0], [1, 1], [1, 1], [0, 0]), net.m.constant(np.int8([40]), net.q)]
    return net.op("PADV2", inputs, (1, 10, 10, CHANNELS), "PadV2Options")


def grouped(net, x):
    return net.conv(x, groups=2)


def dequantized_by_channel(net, x):
    """Arm NN aborts on scales along a later axis, and on an input or a constant that has them."""
    rows = net.op("RESHAPE", [x, net.ints(8, 64)], (8, 64))
    coded = net.m.tensor((8, 64), "int8", (np.linspace(0.03, 0.1, 8), 0, 0))
    rows = net.op("DEQUANTIZE", [net.m.operator("QUANTIZE", [rows], [coded])])
    return net.op("RESHAPE", [rows, net.ints(*net.shape(x))], net.shape(x))


def mean_of_three_axes(net, x):
    mean = net.op("MEAN", [x, net.ints(1, 2, 3)], (1, 1, 1, 1), "ReducerOptions", keepDims=True)
    net.m.graph.tensors[mean].quantization.scale = [0.01]
    net.m.graph.tensors[mean].quantization.zeroPoint = [-20]
    return net.op("ADD", [x, mean], None, "AddOptions")


def waves(net, x):
    return net.op("ADD", [net.op("SIN", [x]), net.op("COS", [x])], None, "AddOptions")


def buried(folder, middle=None, dtype="float32", blocks=9):
    """A model with `middle` after its first blocks, from operator 3 x `blocks` on, and inputs."""
    net = Net(dtype)
    x = net.blocks(net.x, blocks)
    return net.save(folder, net.blocks(middle(net, x) if middle else x, blocks))
