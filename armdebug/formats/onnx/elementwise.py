"""Rows for the operators that work element by element."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import helper

from armdebug.formats.onnx.file import data_type
from armdebug.formats.onnx.graph import Value
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.graph.network import Slot
from workloads.errors import require
from workloads.tensor import DataType


def plain(operator: str, op: Operation, **parameters: Any) -> Slot:
    """One layer that takes all of the node's inputs."""
    return op.add(operator, *op.inputs, **parameters)


def chained(operator: str, op: Operation, **parameters: Any) -> Slot:
    """A layer for each input after the first."""
    return reduce(partial(op.add, operator, **parameters), op.inputs)


def mean(op: Operation) -> Slot:
    return op.add("Division", chained("Addition", op), len(op.inputs))


def activation(function: str, *attributes: str) -> Row:
    """The `attributes` are the function's `a` and `b`."""

    def row(op: Operation) -> Slot:
        parameters = {field: op[name] for field, name in zip("ab", attributes, strict=False)}
        return plain("Activation", op, function=function, **parameters)

    return row


def gelu(op: Operation) -> Slot:
    function = op.choice("approximate", {"none": "Gelu", "tanh": "GeluTanh"})
    return plain("Activation", op, function=function)


def biased_gelu(function: str, op: Operation) -> Slot:
    x = op.add("Addition", *op.inputs) if op.has(1) else op.input(0)
    return op.add("Activation", x, function=function)


def relu(op: Operation) -> Slot:
    x = op.input(0)
    return (
        op.add("Activation", x, function="Clip")
        if x.info.dtype.is_float
        else op.add("Maximum", x, 0)
    )


def clip(op: Operation) -> Slot:
    x = op.input(0)
    if x.info.dtype.is_float and all(op.known(n) is not None for n in (1, 2) if op.has(n)):
        (low,), (high,) = map(
            np.ravel, (op.parameter("min", 1, -math.inf), op.parameter("max", 2, math.inf))
        )
        return op.add("Activation", x, function="Clip", a=high, b=low)
    for position, operator in enumerate(("Maximum", "Minimum"), 1):
        x = op.add(operator, x, op.input(position), propagate_nan=True) if op.has(position) else x
    return x


def power(op: Operation) -> Slot:
    base, exponent = op.input(0), op.input(1)
    # Exporters write a square as a power of 2, and a product is many times faster than `pow`.
    if exponent.info.size == 1 and exponent.info.rank <= base.info.rank and op.known(1) == 2:
        return op.add("Square", base)
    if exponent.info.dtype.is_float and not base.info.dtype.is_float:
        require(not np.any(op.value(1) % 1), "integers take only whole exponents")
        exponent = op.add("Cast", exponent, dtype=DataType.INT64)
    return op.add("Power", base, exponent)


def cast(op: Operation, to: int) -> Value:
    op.ignore("saturate", "round_mode")  # they concern only 8-bit floats
    if not isinstance(op.argument(0), Slot) and op.dtype(0).name not in list(DataType):
        require(op.dtype(0).kind != "O", "strings are not supported")
        with np.errstate(all="ignore"):
            return op.value(0).astype(data_type(to).numpy)
    return op.add("Cast", op.input(0), dtype=data_type(to))


def cast_like(op: Operation) -> Value:
    return cast(op, helper.np_dtype_to_tensor_dtype(op.dtype(1)))


def is_inf(op: Operation) -> Slot:
    positive, negative = bool(op["detect_positive"]), bool(op["detect_negative"])
    return plain("IsInf", op, positive=positive, negative=negative)


_SAME_NAMES = (
    *("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "IsNaN"),
    *("Exp", "Expm1", "Log", "Log1p", "Erf"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
    *("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"),
)

ROWS: dict[str, Row] = {
    **{name: partial(plain, name) for name in _SAME_NAMES},
    **{name: partial(plain, f"Logical{name}") for name in ("And", "Or", "Xor", "Not")},
    "Add": partial(plain, "Addition"),
    "Sub": partial(plain, "Subtraction"),
    "Mul": partial(plain, "Multiplication"),
    "Div": partial(plain, "Division"),
    "Mod": lambda op: plain("Mod" if op["fmod"] else "FloorMod", op),
    "Pow": power,
    "BitShift": lambda op: plain(
        op.choice("direction", {"LEFT": "LeftShift", "RIGHT": "RightShift"}), op
    ),
    "Sum": partial(chained, "Addition"),
    "Mean": mean,
    "Max": partial(chained, "Maximum", propagate_nan=True),
    "Min": partial(chained, "Minimum", propagate_nan=True),
    "Where": partial(plain, "Select"),
    "IsInf": is_inf,
    "Cast": lambda op: cast(op, op["to"]),
    "CastLike": cast_like,
    "Clip": clip,
    "Relu": relu,
    "PRelu": partial(plain, "Prelu"),
    "LeakyRelu": activation("LeakyReLu", "alpha"),
    "ThresholdedRelu": activation("ThresholdedReLu", "alpha"),
    "Sigmoid": activation("Sigmoid"),
    "HardSigmoid": activation("HardSigmoid", "alpha", "beta"),
    "Tanh": activation("TanH"),
    "Softplus": activation("SoftReLu"),
    "Softsign": activation("Softsign"),
    "Elu": activation("Elu", "alpha"),
    "Selu": activation("Selu", "alpha", "gamma"),
    "Celu": activation("Celu", "alpha"),
    "Swish": activation("Swish", "alpha"),
    "HardSwish": activation("HardSwish"),
    "Mish": activation("Mish"),
    "Shrink": activation("Shrink", "lambd", "bias"),
    "Gelu": gelu,
    "com.microsoft.Gelu": activation("Gelu"),
    "com.microsoft.BiasGelu": partial(biased_gelu, "Gelu"),
    "com.microsoft.FastGelu": partial(biased_gelu, "GeluTanh"),
}
