"""A small TFLite network, in float and quantized by arithmetic here, with ways to spoil it."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from armdebug.formats.tflite.builder import ModelBuilder

DATA = np.random.default_rng(5).uniform(-1, 1, (12, 8, 8, 4)).astype(np.float32)
LAYERS = "Conv2D:0:0", "Conv2D:0:1", "Conv2D:0:2"
_RELU = schema.ActivationFunctionType.RELU


def parameters(seed=0):
    """The weights and the bias of three 1x1 convolutions. A ReLU follows the first two."""
    rng = np.random.default_rng(seed)
    return [
        [np.float32(rng.normal(0, 0.4, (16, 1, 1, depth))), np.float32(rng.normal(0, 0.2, 16))]
        for depth in (4, 16, 16)
    ]


def activations(layers, x=DATA):
    tensors = [x]
    for number, (weights, bias) in enumerate(layers):
        y = tensors[-1] @ weights[:, 0, 0].T + bias
        tensors.append(np.maximum(y, 0) if number < 2 else y)
    return tensors


def _convolution(m, number, inputs, dtype, quantization=None):
    output = m.tensor((1, 8, 8, 16), dtype, quantization)
    fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": _RELU if number < 2 else 0}
    return m.operator("CONV_2D", inputs, [output], "Conv2DOptions", **fields)


def float_model(path, layers):
    m = ModelBuilder()
    x = m.input((1, 8, 8, 4), "float32", name="x")
    for number, constants in enumerate(layers):
        x = _convolution(m, number, [x, *map(m.constant, constants)], "float32")
    return m.save(path)


def quantized_model(path, layers, *, stretch=None, shift=None, per_tensor=(), channel_gain=None):
    """`stretch` and `shift` map a layer to a factor on its scale and a change of its zero point."""
    ranges = []
    for number, tensor in enumerate(activations(layers), -1):
        low, high = min(tensor.min(), 0), tensor.max()
        scale = (high - low) / 255
        offset = round(-128 - low / scale) + (shift or {}).get(number, 0)
        ranges.append((float(scale * (stretch or {}).get(number, 1)), offset))
    m = ModelBuilder()
    x = m.input((1, 8, 8, 4), "int8", ranges[0], name="x_int8")
    for number, (weights, bias) in enumerate(layers):
        scales = np.abs(weights).max((1, 2, 3)) / 127
        if number in per_tensor:
            scales[:] = scales.max()
        stored = np.rint(weights / scales[:, None, None, None]).astype(np.int8)
        scales[3] *= (channel_gain or {}).get(number, 1)
        steps = scales.astype(np.float64) * ranges[number][0]
        whole = np.rint(bias / steps).clip(-(2**31), 2**31 - 2**24).astype(np.int32)
        zeros = np.zeros(16, int)
        constants = m.constant(stored, (scales, zeros, 0)), m.constant(whole, (steps, zeros, 0))
        x = _convolution(m, number, [x, *constants], "int8", ranges[number + 1])
    return m.save(path)


def litert_results(path, data=DATA):
    """The real values of the output, from LiteRT's reference kernels."""
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    results = []
    for x in data[:, None]:
        scale, offset = source["quantization"]
        stored = (np.rint(x / scale) + offset).clip(-128, 127).astype(np.int8) if scale else x
        interpreter.set_tensor(source["index"], stored)
        interpreter.invoke()
        scale, offset = result["quantization"]
        results.append(
            (interpreter.get_tensor(result["index"]) - np.float32(offset)) * (scale or 1)
        )
    return np.concatenate(results)


def sqnr(right, actual):
    return 10 * np.log10(np.square(right).sum() / np.square(actual - right).sum())
