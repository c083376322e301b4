"""Elementwise operators and activations."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from armdebug.audit.drawing import BYTES, FLOATS, INTEGERS, QUANTIZED, Draw
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import Direct, Lite, Options
from armdebug.audit.samples import CaseFunction, Recipe, add_case, case
from armdebug.formats.sketch import Operand
from workloads.tensor import Quantization, TensorInfo

FUSED = schema.ActivationFunctionType
#: The lowest and the highest value, or nothing for the usual range.
Bounds = tuple[float, ...]


def pair(draw: Draw, first: Bounds = (), second: Bounds = (), most: int = 5) -> list[Operand]:
    """Two operands that broadcast, with values in these ranges."""
    shape = draw.shape(0, most)
    shapes = [shape, draw.broadcastable(shape)][:: draw.choice(1, -1)]
    operands = [draw.tensor(shapes[0], *first), draw.tensor(shapes[1], *second)]
    if draw.varied and draw.flag():
        operands[draw.choice(1, 1, 0)].constant = True
    return operands


def nonzero(draw: Draw, operand: Operand) -> Operand:
    zero = operand.info.quantization.offsets[0] if operand.info.quantization else 0
    operand.stored[operand.stored == zero] = zero - 1 if zero in (127, 255) else zero + 1
    return operand


def with_special_values(draw: Draw, operand: Operand) -> Operand:
    if "float" in draw.kind and not (draw.large or draw.varied):
        special = draw.rng.choice([np.nan, np.inf, -np.inf, 0], operand.shape)
        chosen = draw.rng.random(operand.shape) < 0.4
        operand.stored[chosen] = special[chosen].astype(operand.stored.dtype)
    return operand


def arithmetic(builtin: str, draw: Draw) -> Recipe:
    a, b = pair(draw)
    # The oracle clamps an integer before it wraps to the narrower type.
    may_clamp = draw.is_real or draw.kind == draw.case.whole
    fused = draw.choice(FUSED.NONE, FUSED.RELU, FUSED.RELU6, FUSED.RELU_N1_TO_1)
    if not may_clamp or (draw.varied and not draw.flag()):
        fused = FUSED.NONE
    inputs = [a, nonzero(draw, b) if builtin == "DIV" else b]
    return Lite(builtin, inputs, f"{builtin.title()}Options", fusedActivationFunction=fused)


def binary(
    builtin: str, draw: Draw, first: Bounds = (), second: Bounds = (), most: int = 5
) -> Recipe:
    return Lite(builtin, pair(draw, first, second, most))


def extremum(builtin: str, draw: Draw) -> Recipe:
    """TFLite's specification gives all three tensors one quantization. Ours need not have it."""
    a, b = pair(draw)
    if not draw.varied:
        return Lite(builtin, [a, b])
    return Lite(builtin, [a, draw.tensor(b.shape, like=a, constant=b.constant)], gives=[a.info])


def floored(builtin: str, draw: Draw) -> Recipe:
    a, b = pair(draw, most=4)
    return Lite(builtin, [a, nonzero(draw, b)])


def comparison(builtin: str, draw: Draw) -> Recipe:
    a, b = pair(draw, most=4)
    if draw.kind == "bool":
        return Direct([a, b], getattr(np, builtin.lower()))
    if a.shape == b.shape and draw.flag():
        b = draw.tensor(a.shape, like=a)
        b.stored = np.where(draw.rng.random(a.shape) < 0.5, a.stored, b.stored)
    return Lite(builtin, [with_special_values(draw, a), b], gives=["bool"])


def unary(builtin: str, draw: Draw, *bounds: float) -> Recipe:
    return Lite(builtin, [draw.tensor(draw.shape(), *bounds)])


def shift(draw: Draw) -> list[Operand]:
    return pair(draw, second=(0, 31), most=4)


_ROWS: list[tuple[str, CaseFunction, Options]] = [
    ("Addition", partial(arithmetic, "ADD"), {"native": QUANTIZED}),
    ("Subtraction", partial(arithmetic, "SUB"), {"native": QUANTIZED}),
    ("Multiplication", partial(arithmetic, "MUL"), {"native": QUANTIZED}),
    ("Division", partial(arithmetic, "DIV"), {"whole": "int32"}),
    ("Maximum", partial(extremum, "MAXIMUM"), {}),
    ("Minimum", partial(extremum, "MINIMUM"), {}),
    (
        "SquaredDifference",
        partial(binary, "SQUARED_DIFFERENCE", most=4),
        {"whole": "float32", "native": "qint8"},
    ),
    ("Atan2", lambda d: Lite("ATAN2", [x := d.tensor(d.shape()), d.tensor(x.shape)]), {}),
    ("FloorMod", partial(floored, "FLOOR_MOD"), {"undefined": QUANTIZED}),
    ("Equal", partial(comparison, "EQUAL"), {}),
    ("NotEqual", partial(comparison, "NOT_EQUAL"), {}),
    ("Greater", partial(comparison, "GREATER"), {}),
    ("GreaterOrEqual", partial(comparison, "GREATER_EQUAL"), {}),
    ("Less", partial(comparison, "LESS"), {}),
    ("LessOrEqual", partial(comparison, "LESS_EQUAL"), {}),
    ("LogicalAnd", partial(binary, "LOGICAL_AND", most=4), {}),
    ("LogicalOr", partial(binary, "LOGICAL_OR", most=4), {}),
    ("LogicalNot", partial(unary, "LOGICAL_NOT"), {}),
    ("BitwiseXor", partial(binary, "BITWISE_XOR", most=4), {"whole": "int32"}),
    ("RightShift", lambda d: Lite("RIGHT_SHIFT", shift(d)), {"whole": "int32"}),
    ("Abs", partial(unary, "ABS"), {"whole": "int32", "native": "qint8 qint16"}),
    ("Neg", partial(unary, "NEG"), {"undefined": QUANTIZED}),
    ("Sign", partial(unary, "SIGN"), {"whole": "int32"}),
    ("Square", partial(unary, "SQUARE"), {"whole": "float32"}),
    ("Ceil", partial(unary, "CEIL"), {}),
    ("Floor", partial(unary, "FLOOR"), {}),
    ("Round", partial(unary, "ROUND"), {}),
    ("Exp", partial(unary, "EXP"), {"native": "qint8"}),
    ("Sin", partial(unary, "SIN"), {}),
    ("Cos", partial(unary, "COS"), {}),
    ("Log", lambda d: unary("LOG", d, 0.1, 9), {"native": "qint8"}),
    ("Sqrt", lambda d: unary("SQRT", d, 0, 9), {}),
    ("Rsqrt", lambda d: unary("RSQRT", d, 0.1, 9), {"native": "qint8"}),
]
for operator, function, traits in _ROWS:
    add_case(operator, operator, function, **traits)


@case("FloorDiv", whole="int32", kinds=f"{FLOATS} {INTEGERS}")
def floor_div(draw: Draw) -> Recipe:
    return floored("FLOOR_DIV", draw)


@case("FloorDiv", kinds=QUANTIZED)
def quantized_floor_div(draw: Draw) -> Recipe:
    """The importer's extra Floor would drop a step wherever the first rounding went down."""
    a, b = pair(draw)
    return Direct([a, nonzero(draw, b)], lambda a, b: np.floor(a.astype(float) / b))


@case("Prelu", whole="float32", native=BYTES)
def prelu(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape(0, 4))
    return Lite("PRELU", [x, draw.tensor(draw.broadcastable(x.shape), -1, 1, constant=draw.flag())])


@case("Power", whole="int32")
def power(draw: Draw) -> Recipe:
    return binary("POW", draw, (0.1, 4), (-2, 3) if draw.is_real else (0, 9), most=4)


@case("Addition", kinds="float32 int32", whole="int32")
def add_n(draw: Draw) -> Recipe:
    shape = draw.shape()
    return Lite("ADD_N", [draw.tensor(shape, -99, 99) for _ in range(draw.integer(2, 4))])


@case("Select")
def select_v2(draw: Draw) -> Recipe:
    x = draw.tensor(tuple(max(size, 2) for size in draw.shape()))  # LiteRT drops a lone 1
    condition = draw.given(draw.rng.random(draw.broadcastable(x.shape)) < 0.5)
    return Lite("SELECT_V2", [condition, x, draw.tensor(draw.broadcastable(x.shape), like=x)])


@case("Select", kinds="float32 qint8", native="qint8", native_steps=0)
def select_rows(draw: Draw) -> Recipe:
    x = draw.tensor(tuple(max(size, 2) for size in draw.shape(1, 4)))
    condition = draw.given(draw.rng.random(draw.choice(x.shape, x.shape[:1])) < 0.5)
    return Lite("SELECT", [condition, x, draw.tensor(x.shape, like=x)])


@case("Maximum", "Minimum", kinds="float32 float16")
def propagating_nan(draw: Draw) -> Recipe:
    oracle = onnx_node(draw.case.operator[:3])
    return Direct([with_special_values(draw, x) for x in pair(draw)], oracle, propagate_nan=True)


@case("Mod")
def mod(draw: Draw) -> Recipe:
    a, b = pair(draw)
    # ONNX Runtime takes the remainder of integers in double precision.
    oracle = np.frompyfunc(lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1), 2, 1)
    return Direct([a, nonzero(draw, b)], lambda a, b: np.asarray(oracle(a, b), a.dtype))


@case("BitwiseAnd", "BitwiseOr", "LogicalXor")
def bits(draw: Draw) -> Recipe:
    return Direct(pair(draw), onnx_node(draw.case.operator.removeprefix("Logical")))


@case("LeftShift")
def left_shift(draw: Draw) -> Recipe:
    return Direct(shift(draw), lambda a, b: a * 2**b)


@case("BitwiseNot")
def bitwise_not(draw: Draw) -> Recipe:
    return Direct([draw.tensor(draw.shape())], lambda x: -1 - x)


@case("IsNaN")
def is_nan(draw: Draw) -> Recipe:
    return Direct([with_special_values(draw, draw.tensor(draw.shape()))], onnx_node("IsNaN"))


@case("IsInf")
def is_inf(draw: Draw) -> Recipe:
    x, positive, negative = draw.tensor(draw.shape()), draw.flag(), draw.flag()
    oracle = onnx_node("IsInf", detect_positive=positive, detect_negative=negative)
    return Direct([with_special_values(draw, x)], oracle, positive=positive, negative=negative)


_DOMAINS = {"Asin": (-0.9, 0.9), "Acos": (-0.9, 0.9), "Atanh": (-0.9, 0.9), "Acosh": (1.1, 9)}
_DOMAINS |= {"Tan": (-1.5, 1.5), "Log1p": (-0.9, 9), "Reciprocal": (0.1, 9)}


@case("Expm1", "Erf", "Atan", "Sinh", "Cosh", "Asinh", *_DOMAINS)
def in_double_precision(draw: Draw) -> Recipe:
    name = draw.case.operator
    function = getattr(math, name.lower(), lambda x: 1 / x)
    x = draw.tensor(draw.shape(), *_DOMAINS.get(name, ()))
    return Direct([x], np.vectorize(function, [float]))


#: The quantization that TFLite's specification gives these outputs.
_FIXED = {
    "TANH": {"quint8": (2**-7, 128), "qint8": (2**-7, 0), "qint16": (2**-15, 0)},
    "LOGISTIC": {"quint8": (2**-8, 0), "qint8": (2**-8, -128), "qint16": (2**-15, 0)},
}


def squashing(builtin: str, draw: Draw) -> Recipe:
    if not draw.varied:
        return unary(builtin, draw, -8, 8)
    fixed = _FIXED.get(builtin, {}).get(draw.kind)
    x = draw.tensor(draw.shape())
    return Lite(builtin, [x], gives=[fixed and TensorInfo((), x.info.dtype, Quantization(*fixed))])


for builtin, traits in {
    "RELU": {"native": QUANTIZED},
    "RELU6": {},
    "RELU_N1_TO_1": {"native": BYTES},
    "RELU_0_TO_1": {"native": BYTES},
    "TANH": {},
    "LOGISTIC": {},
    "HARD_SWISH": {"native": BYTES},
    "ELU": {"native": "qint8"},
}.items():
    add_case(builtin, "Activation", partial(squashing, builtin), **traits)


@case("Activation", native=QUANTIZED)
def leaky_relu(draw: Draw) -> Recipe:
    x = draw.tensor(draw.shape())
    return Lite("LEAKY_RELU", [x], "LeakyReluOptions", alpha=draw.number(0.01, 0.9))


@case("Activation", native=BYTES)
def gelu(draw: Draw) -> Recipe:
    return Lite("GELU", [draw.tensor(draw.shape())], "GeluOptions", approximate=draw.flag())


def activation(function: str, oracle: Callable[[float, float], Any], draw: Draw) -> Recipe:
    a, b = draw.number(0.5, 2), draw.number(0.1, 0.5)
    x = draw.tensor(draw.shape(), 0 if function == "Sqrt" else -4)
    return Direct([x], oracle(a, b), function=function, a=a, b=b)


for name, oracle in {
    "TanH": lambda a, b: lambda x: a * np.tanh(b * x.astype(float)),
    "Linear": lambda a, b: lambda x: a * x.astype(float) + b,
    "BoundedReLu": lambda a, b: onnx_node("Clip", np.array(b, np.float32), np.array(a, np.float32)),
    "Abs": lambda a, b: onnx_node("Abs"),
    "Sqrt": lambda a, b: onnx_node("Sqrt"),
    "Square": lambda a, b: lambda x: x.astype(float) ** 2,
    "SoftReLu": lambda a, b: onnx_node("Softplus"),
    "Elu": lambda a, b: onnx_node("Elu", alpha=a),
    "HardSigmoid": lambda a, b: onnx_node("HardSigmoid", alpha=a, beta=b),
    "Selu": lambda a, b: onnx_node("Selu", alpha=a, gamma=b),
    "Celu": lambda a, b: onnx_node("Celu", alpha=a),
    "Softsign": lambda a, b: onnx_node("Softsign"),
    "Swish": lambda a, b: lambda x: x / (1 + np.exp(-a * x.astype(float))),
    "Mish": lambda a, b: onnx_node("Mish"),
    "ThresholdedReLu": lambda a, b: onnx_node("ThresholdedRelu", alpha=a),
    "Shrink": lambda a, b: onnx_node("Shrink", lambd=a, bias=b),
}.items():
    add_case(f"Activation-{name}", "Activation", partial(activation, name, oracle), "float32 qint8")
