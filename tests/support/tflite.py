"""Small `.tflite` models, and ways to plant faults in them."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.formats.tflite.builder import ModelBuilder
from armdebug.formats.tflite.writing import packed

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6


def edited(path, change):
    """A copy of the model, as a faulty device might run it."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    change(model, model.subgraphs[0])
    path.with_name("faulty.tflite").write_bytes(packed(model))
    return path.with_name("faulty.tflite")


def without_bias(index):
    def change(model, graph):
        bias = model.buffers[graph.tensors[graph.operators[index].inputs[2]].buffer]
        bias.data = np.zeros_like(bias.data)

    return change


def small_convnet(path, dtype="float32", seed=0):
    """Conv and ReLU, depthwise and ReLU6, Add, average pool, FullyConnected and Softmax."""
    rng = np.random.default_rng(seed)
    quantized = dtype != "float32"
    middle = 128 if dtype == "uint8" else 0
    m = ModelBuilder()

    def q(scale, offset=0):
        return (scale, middle + offset) if quantized else None

    def parameters(shape, channels, input_scale):
        if not quantized:
            weights, bias = rng.normal(0, 0.3, shape), rng.normal(0, 0.3, channels)
            return m.constant(np.float32(weights)), m.constant(np.float32(bias))
        weights = (rng.integers(-100, 101, shape) + middle).astype(dtype)
        bias = rng.integers(-3000, 3000, channels, dtype=np.int32)
        return m.constant(weights, q(0.005)), m.constant(bias, (input_scale * 0.005, 0))

    def layer(kind, inputs, shape, quantization, options, **fields):
        return m.operator(kind, inputs, [m.tensor(shape, dtype, quantization)], options, **fields)

    image, unit = (1, 8, 8, 8), {"strideH": 1, "strideW": 1}
    x = m.input((1, 8, 8, 3), dtype, q(0.01), name="image")
    inputs = [x, *parameters((8, 3, 3, 3), 8, 0.01)]
    a = layer(
        "CONV_2D",
        inputs,
        image,
        q(0.02, -128),
        "Conv2DOptions",
        fusedActivationFunction=RELU,
        **unit,
    )
    inputs = [a, *parameters((1, 3, 3, 8), 8, 0.02)]
    fields = {"fusedActivationFunction": RELU6, "depthMultiplier": 1, **unit}
    b = layer("DEPTHWISE_CONV_2D", inputs, image, q(0.02, -128), "DepthwiseConv2DOptions", **fields)
    y = layer("ADD", [a, b], image, q(0.03, -128), "AddOptions")
    fields = {"filterHeight": 4, "filterWidth": 4, "strideH": 4, "strideW": 4}
    y = layer("AVERAGE_POOL_2D", [y], (1, 2, 2, 8), q(0.03, -128), "Pool2DOptions", **fields)
    y = layer("RESHAPE", [y], (1, 32), q(0.03, -128), "ReshapeOptions", newShape=[1, 32])
    inputs = [y, *parameters((5, 32), 5, 0.03)]
    y = layer("FULLY_CONNECTED", inputs, (1, 5), q(0.05), "FullyConnectedOptions")
    layer("SOFTMAX", [y], (1, 5), q(1 / 256, -128), "SoftmaxOptions", beta=1.0)
    return m.save(path)
