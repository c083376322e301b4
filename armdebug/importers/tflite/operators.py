"""The table of TFLite operators: the prefix that Arm NN's parser gives each, and its layers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from armdebug.graph.network import Slot
from armdebug.importers.tflite.file import integers
from armdebug.importers.tflite.operation import ACTIVATIONS, Operation, Row
from workloads.errors import require
from workloads.ops.activation import ActivationDescriptor
from workloads.ops.operator import axis_of, require_rank
from workloads.ops.window import same_padding
from workloads.reference.coding import decode
from workloads.tensor import DataType, Domain, Shape, TensorInfo


def plain(operator: str, op: Operation, **parameters: Any) -> Slot:
    """One layer that takes all of the operator's inputs."""
    return op.add(operator, *op.inputs, **parameters)


def arithmetic(operator: str, op: Operation) -> Slot:
    return op.activated(plain(operator, op))


def activation(name: str, descriptor: ActivationDescriptor) -> Row:
    return Row(f"Activation:{name}", partial(plain, "Activation", descriptor=descriptor))


def leaky_relu(op: Operation) -> Slot:
    return plain("Activation", op, function="LeakyReLu", a=op.options.alpha)


def gelu(op: Operation) -> Slot:
    return plain("Activation", op, function="GeluTanh" if op.options.approximate else "Gelu")


def weights(op: Operation, position: int) -> Slot:
    """The weights, as floats if the layer is a float one."""
    tensor = op.tensor(position)
    if op.input(0).info.domain is not Domain.FLOAT or op.graph.file.info(tensor).dtype.is_float:
        return op.input(position)
    op.node = replace(op.node, hybrid=True)
    return dequantized_constant(op, position)


def dequantized_constant(op: Operation, position: int) -> Slot:
    tensor = op.tensor(position)
    info = op.graph.file.info(tensor)
    require(info.domain in Domain.REAL, f"input {position} is {info}, with no quantization")
    return op.graph.constant(tensor, decode(op.value(position), info), TensorInfo(info.shape))


def dequantize(op: Operation) -> Slot:
    """As in Arm NN, a constant is converted once, and the layer vanishes."""
    is_stored = len(op.graph.file.buffer(op.tensor(0))) and op.tensor(0) not in op.graph.file.inputs
    if is_stored and op.output_infos[0].dtype is DataType.FLOAT32:
        return dequantized_constant(op, 0)
    return plain("Dequantize", op)


def window(op: Operation, x: Slot, kernel: Shape) -> dict[str, Any]:
    """The fields of a `Window` descriptor."""
    require_rank(4, input=x.info)
    require(len(kernel) == 2, "weights must have 4 axes")
    stride = op.options.strideH, op.options.strideW
    dilation = getattr(op.options, "dilationHFactor", 1), getattr(op.options, "dilationWFactor", 1)
    fields = {"stride": stride, "dilation": dilation}
    if op.options.padding == schema.Padding.VALID:
        return fields
    return {**fields, "padding": same_padding(x.info.shape[1:3], kernel, stride, dilation)}


def convolution(operator: str, op: Operation) -> Slot:
    x, filters = op.input(0), weights(op, 1)
    fields = window(op, x, filters.info.shape[1:3])
    if operator == "Convolution2d":
        fields["groups"] = x.info.shape[-1] // max(filters.info.shape[-1], 1)
    return op.activated(op.add(operator, x, filters, op.optional(2), **fields))


def fully_connected(op: Operation) -> Slot:
    x, matrix = op.input(0), weights(op, 1)
    require(not op.options.weightsFormat, "its weights are shuffled")
    require_rank(2, weights=matrix.info)
    rows = x
    if x.info.rank > 2:
        shape, name = (-1, matrix.info.shape[1]), f"Reshape_for:{op.name()}"
        rows = op.add("Reshape", x, shape=shape, name=name, like=())
    y = op.add("FullyConnected", rows, matrix, op.optional(2))
    if op.options.keepNumDims and x.info.rank != 2:
        y = op.add("Reshape", y, shape=(*x.info.shape[:-1], -1), name=op.name("ExpandDims"))
    return op.activated(y)


def pooling(algorithm: str, op: Operation) -> Slot:
    x, size = op.input(0), (op.options.filterHeight, op.options.filterWidth)
    y = op.add("Pooling2d", x, algorithm=algorithm, size=size, **window(op, x, size))
    return op.activated(y)


def softmax(op: Operation) -> Slot:
    return plain("Softmax", op, beta=op.options.beta)


def reduction(operator: str, op: Operation) -> Slot:
    return op.add(operator, op.input(0), axes=op.integers(1), keep_dims=op.options.keepDims)


def reshape(op: Operation) -> Slot:
    if op.has(1) and op.value(1).ndim == 1:
        shape = op.integers(1)
    elif op.options.newShape is not None:
        shape = integers(op.options.newShape)
    else:
        shape = op.output_infos[0].shape
    return op.add("Reshape", op.input(0), shape=shape)


def pad(op: Operation) -> Slot:
    amounts = op.integers(1)
    return op.add("Pad", op.input(0), padding=tuple(zip(amounts[::2], amounts[1::2], strict=False)))


def concatenation(op: Operation) -> Slot:
    return op.activated(plain("Concat", op, axis=op.options.axis))


def split(op: Operation) -> Sequence[Slot]:
    x, count = op.input(1), len(op.output_infos)
    axis = axis_of(x.info, sum(op.integers(0)))
    return op.add_layer(
        "Splitter", x, axis=axis, sizes=[x.info.shape[axis] // count] * count
    ).outputs


ROWS = {
    "ADD": Row("Add", partial(arithmetic, "Addition"), "AddOptions"),
    "SUB": Row("Sub", partial(arithmetic, "Subtraction"), "SubOptions"),
    "MUL": Row("Mul", partial(arithmetic, "Multiplication"), "MulOptions"),
    "DIV": Row("Div", partial(arithmetic, "Division"), "DivOptions"),
    "MAXIMUM": Row("Maximum", partial(plain, "Maximum")),
    "MINIMUM": Row("Minimum", partial(plain, "Minimum")),
    **{name: activation(name, descriptor) for name, descriptor in ACTIVATIONS.items()},
    "LOGISTIC": activation("SIGMOID", ActivationDescriptor("Sigmoid")),
    "HARD_SWISH": activation("HARDSWISH", ActivationDescriptor("HardSwish")),
    "ELU": activation("ELU", ActivationDescriptor("Elu")),
    "LEAKY_RELU": Row("Activation:LEAKYRELU", leaky_relu, "LeakyReluOptions"),
    "GELU": Row("Activation:GELU", gelu, "GeluOptions"),
    "CONV_2D": Row("Conv2D", partial(convolution, "Convolution2d"), "Conv2DOptions"),
    "DEPTHWISE_CONV_2D": Row(
        "DepthwiseConv2D", partial(convolution, "DepthwiseConvolution2d"), "DepthwiseConv2DOptions"
    ),
    "FULLY_CONNECTED": Row("FullyConnected", fully_connected, "FullyConnectedOptions"),
    "AVERAGE_POOL_2D": Row("AveragePool2D", partial(pooling, "Average"), "Pool2DOptions"),
    "MAX_POOL_2D": Row("MaxPool2D", partial(pooling, "Max"), "Pool2DOptions"),
    "L2_POOL_2D": Row("L2Pool2D", partial(pooling, "L2"), "Pool2DOptions"),
    "SOFTMAX": Row("Softmax", softmax, "SoftmaxOptions"),
    "MEAN": Row("Mean", partial(reduction, "Mean"), "ReducerOptions"),
    "RESHAPE": Row("Reshape", reshape, "ReshapeOptions"),
    "PAD": Row("Pad", pad),
    "CONCATENATION": Row("Concatenation", concatenation, "ConcatenationOptions"),
    "SPLIT": Row("Split", split),
    "QUANTIZE": Row("Quantize", partial(plain, "Quantize")),
    "DEQUANTIZE": Row("Dequantize", dequantize),
}

#: What to do about custom operators that users are likely to meet.
HINTS = {
    "ethos-u": "compiled for an NPU: give the model from before Vela",
    "edgetpu-custom-op": "compiled for an Edge TPU: give the model from before that",
}
