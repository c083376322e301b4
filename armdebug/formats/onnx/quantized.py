"""Rows for the operators that carry scales and zero points, ONNX Runtime's own included."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from armdebug.formats.onnx.file import data_type
from armdebug.formats.onnx.matrix import multiply, transposed
from armdebug.formats.onnx.normalization import along_axis
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.formats.onnx.windows import convolve, pool
from armdebug.graph.constants import Recipe
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.ops.operator import axis_of
from workloads.tensor import DataType, Quantization, TensorInfo


def quantization(op: Operation, position: int, axis: int | None = None) -> Quantization:
    """From the scale at `position` and the zero point after it."""
    offsets = op.value(position + 1) if op.has(position + 1) else 0
    return Quantization(op.value(position), offsets, axis)


def operand(op: Operation, position: int, axis: int | None = None) -> Slot:
    """The input at `position`, under the scale and zero point that follow it."""
    return op.input(position, quantization(op, position + 1, axis))


def result(op: Operation, position: int, like: int = 0) -> dict[str, Any]:
    """The options that give a layer's output the scale at `position`."""
    dtype = op.dtype(position + 1 if op.has(position + 1) else like)
    return {"dtype": dtype, "quantization": quantization(op, position)}


def _constant_quantization(op: Operation) -> Quantization | None:
    """A Quantize- or DequantizeLinear's scales, if a tensor can carry them."""
    scales, axis = op.known(1), op.attribute("axis", 1)
    if scales is None or op["block_size"] or (op.has(2) and op.known(2) is None):
        return None
    if not np.all((scales > 0) & np.isfinite(scales)):
        return None
    return quantization(op, 1, axis_of(TensorInfo(op.shape(0)), axis) if scales.size > 1 else None)


def _plain_numbers(op: Operation, position: int, dtype: DataType) -> Slot:
    """An input as plain numbers. A constant may have a type that we lack, such as int4."""
    if op.dtype(position).name not in list(DataType):
        name, file = op.proto.input[position], op.graph.file
        if file.stored_bytes(name) is None:
            return op.constant(op.value(position), dtype.numpy)
        recipe = Recipe(lambda: file.array(name).astype(dtype.numpy), (name, dtype))
        info = TensorInfo(op.shape(position), dtype)
        return op.graph.draft.constant_from(recipe, info, name=op.name)
    x = op.input(position)
    return x if x.info.dtype is dtype else op.add("Cast", x, dtype=dtype)


def _broadcastable(op: Operation, position: int, dtype: DataType = DataType.FLOAT32) -> Slot:
    """The scales or zero points, shaped to broadcast over the first input."""
    values, whole = _plain_numbers(op, position, dtype), TensorInfo(op.shape(0))
    if values.info.size == 1:
        return op.reshaped(values, ())
    axis = axis_of(whole, op.attribute("axis", 1))
    if not op["block_size"]:
        return op.reshaped(values, (whole.shape[axis], *[1] * (whole.rank - 1 - axis)))
    places = op.add("Range", stop=whole.shape[axis], dtype=np.int64)
    return op.add("Gather", values, op.add("FloorDiv", places, op["block_size"]), axis=axis)


def quantize_linear(op: Operation) -> Slot:
    op.ignore("saturate", "block_size")
    declared = data_type(op["output_dtype"]) if op["output_dtype"] else DataType.UINT8
    dtype = DataType.of(op.dtype(2)) if op.has(2) else declared
    if op.dtype(0).kind != "i" and (fixed := _constant_quantization(op)):
        return op.add("QuantizeLinear", op.input(0), dtype=dtype, quantization=fixed)
    steps = op.add(
        "Round", op.add("Division", _plain_numbers(op, 0, DataType.FLOAT32), _broadcastable(op, 1))
    )
    return op.add(
        "Cast",
        op.add("Addition", steps, _broadcastable(op, 2)) if op.has(2) else steps,
        dtype=dtype,
    )


def dequantize_linear(op: Operation) -> Slot:
    op.ignore("block_size", "axis")
    dtype = data_type(op["output_dtype"]) if op["output_dtype"] else op.dtype(1)
    if op.dtype(0).name in list(DataType) and (fixed := _constant_quantization(op)):
        return op.add("Dequantize", op.input(0, fixed), dtype=dtype)
    steps = _plain_numbers(op, 0, DataType.FLOAT32)
    steps = op.add("Subtraction", steps, _broadcastable(op, 2)) if op.has(2) else steps
    real = op.add("Multiplication", steps, _broadcastable(op, 1))
    return real if DataType.of(dtype) is DataType.FLOAT32 else op.add("Cast", real, dtype=dtype)


def dynamic_quantize_linear(op: Operation) -> Sequence[Slot]:
    return op.add_layer("DynamicQuantizeLinear", op.input(0)).outputs


def integer_product(op: Operation) -> Slot:
    rows = op.optional(2)
    if rows and rows.info.rank == 1:
        rows = op.reshaped(rows, (*rows.info.shape, 1))
    return multiply(op, "MatMulInteger", op.input(0), op.input(1), rows, op.optional(3))


def integer_convolution(op: Operation) -> Slot:
    def steps(position: int) -> Slot:
        x = _plain_numbers(op, position, DataType.INT16)
        if not op.has(position + 2):
            return x
        offsets = _plain_numbers(op, position + 2, DataType.INT16)
        if offsets.info.size > 1:  # one for each filter
            offsets = op.reshaped(offsets, (offsets.info.size, *[1] * (x.info.rank - 1)))
        return op.add("Subtraction", x, offsets)

    return convolve(op, steps(0), steps(1), None)


def _bias(op: Operation, position: int) -> Slot | None:
    """A bias has the scale of the products: the input's times the weights'."""
    if not op.has(position):
        return None
    scales = op.value(1).astype(np.float32) * op.value(4).astype(np.float32)
    return op.reinterpreted(op.reshaped(op.input(position), (-1,)), Quantization(scales, 0, 0))


def convolution(op: Operation) -> Slot:
    return convolve(op, operand(op, 0), operand(op, 3, axis=0), _bias(op, 8), **result(op, 6))


def matrix_product(op: Operation) -> Slot:
    if len(op.shape(3)) == 2 and op.value(4).size > 1:
        return _dense(op, transposed(op, op.input(3)), None, result(op, 6))
    return multiply(op, "BatchMatMul", operand(op, 0), operand(op, 3), **result(op, 6))


def gemm(op: Operation) -> Slot:
    require(op.attribute("alpha", 1) == 1 and not op["transA"], "it scales or transposes A")
    weights = op.input(3) if op["transB"] else transposed(op, op.input(3))
    return _dense(op, weights, _bias(op, 6), result(op, 7))


def _dense(op: Operation, weights: Slot, bias: Slot | None, options: dict[str, Any]) -> Slot:
    *batch, depth = op.shape(0)
    require(weights.info.shape[-1] == depth, f"{weights.info} does not take rows of {depth}")
    weights = op.reinterpreted(weights, quantization(op, 4, axis=0))
    y = op.add("FullyConnected", operand(op, 0), weights, bias, **options)
    return op.reshaped(y, (*batch, weights.info.shape[0]))


def binary(operator: str, op: Operation) -> Slot:
    return op.add(operator, operand(op, 0), operand(op, 3), **result(op, 6))


def sigmoid(op: Operation) -> Slot:
    return op.add("Activation", operand(op, 0), function="Sigmoid", **result(op, 3))


def leaky_relu(op: Operation) -> Slot:
    return op.add(
        "Activation", operand(op, 0), function="LeakyReLu", a=op["alpha"], **result(op, 3)
    )


def softmax(op: Operation) -> Slot:
    add = partial(op.add, "Softmax", **result(op, 3))
    return along_axis(op, operand(op, 0), op.attribute("axis", -1), op["opset"], add)


def global_average_pool(op: Operation) -> Slot:
    rank = len(op.shape(0))
    axes = range(1, rank - 1) if op["channels_last"] else range(2, rank)
    return op.add("Mean", operand(op, 0), axes=tuple(axes), keep_dims=True, **result(op, 3))


def average_pool(op: Operation) -> Slot:
    require(not op["channels_last"], "its channels come last")
    return pool("Average", op, operand(op, 0), **result(op, 3))


def concat(op: Operation) -> Slot:
    parts = [operand(op, position) for position in range(2, len(op.proto.input), 3)]
    return op.add("Concat", *parts, axis=op["axis"], **result(op, 0))


def where(op: Operation) -> Slot:
    return op.add("Select", op.input(0), operand(op, 1), operand(op, 4), **result(op, 7))


ROWS: dict[str, Row] = {
    "QuantizeLinear": quantize_linear,
    "DequantizeLinear": dequantize_linear,
    "DynamicQuantizeLinear": dynamic_quantize_linear,
    "MatMulInteger": integer_product,
    "ConvInteger": integer_convolution,
    "QLinearConv": convolution,
    "QLinearMatMul": matrix_product,
    "com.microsoft.QuantizeLinear": quantize_linear,
    "com.microsoft.DequantizeLinear": dequantize_linear,
    "com.microsoft.QGemm": gemm,
    "com.microsoft.QLinearAdd": partial(binary, "Addition"),
    "com.microsoft.QLinearMul": partial(binary, "Multiplication"),
    "com.microsoft.QLinearSigmoid": sigmoid,
    "com.microsoft.QLinearLeakyRelu": leaky_relu,
    "com.microsoft.QLinearSoftmax": softmax,
    "com.microsoft.QLinearGlobalAveragePool": global_average_pool,
    "com.microsoft.QLinearAveragePool": average_pool,
    "com.microsoft.QLinearConcat": concat,
    "com.microsoft.QLinearWhere": where,
}
