"""Operators that work element by element, and broadcast as NumPy does."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from workloads.errors import InvalidArgumentError, require
from workloads.ops.activation import Fusable
from workloads.ops.operator import Descriptor, Kind, operator, require_domain, require_same_type
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, Shape, TensorInfo

pointwise = partial(operator, kind=Kind.POINTWISE)
_GENTLE = Trait.PLAIN | Trait.KEEPS_ERRORS


@dataclass(frozen=True)
class ElementwiseDescriptor(Fusable):
    pass


@dataclass(frozen=True)
class ExtremumDescriptor(Fusable):
    #: Whether NaN in the second input wins, as it always does in the first.
    propagate_nan: bool = False


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InvalidArgumentError(f"shapes {listed} do not broadcast") from None


_arithmetic = partial(pointwise, descriptor=ElementwiseDescriptor, takes=Domain.NUMBER)


@_arithmetic("Addition", traits=_GENTLE | Trait.PASSES_NAN | Trait.ADDS)
@_arithmetic("Subtraction", traits=_GENTLE | Trait.PASSES_NAN | Trait.SUBTRACTS)
@_arithmetic("Multiplication", traits=Trait.PLAIN | Trait.MULTIPLIES | Trait.PASSES_NAN)
@_arithmetic("Division", traits=Trait.PASSES_NAN | Trait.DIVIDES)
@_arithmetic("Maximum", "Minimum", descriptor=ExtremumDescriptor, traits=_GENTLE)
def arithmetic(d: Fusable, input1: TensorInfo, input2: TensorInfo) -> TensorInfo:
    """Quantized results saturate. Plain integers wrap, and their division truncates."""
    require_same_type(input1, input2)
    require(
        d.activation is None or input1.domain in Domain.REAL,
        "plain integers take no fused activation",
    )
    return input1.with_shape(broadcast(input1.shape, input2.shape))


@pointwise("SquaredDifference", "FloorDiv", "FloorMod", "Mod", takes=Domain.NUMBER)
@pointwise("Prelu", takes=Domain.NUMBER, traits=Trait.PLAIN)
@pointwise("Atan2")
@pointwise("LogicalAnd", "LogicalOr", "LogicalXor", takes=Domain.BOOLEAN)
@pointwise("BitwiseAnd", "BitwiseOr", "BitwiseXor", takes=Domain.INTEGER)
@pointwise("LeftShift", "RightShift", takes=Domain.INTEGER)
def binary(_: Descriptor, input1: TensorInfo, input2: TensorInfo) -> TensorInfo:
    """Mod has the dividend's sign, FloorMod the divisor's. An integer divided by 0 gives 0."""
    require_same_type(input1, input2)
    return input1.with_shape(broadcast(input1.shape, input2.shape))


@pointwise("Power", takes=Domain.NUMBER)
def power(_: Descriptor, base: TensorInfo, exponent: TensorInfo) -> TensorInfo:
    is_whole = base.domain is Domain.INTEGER
    require_domain("exponent", exponent, Domain.INTEGER if is_whole else Domain.NUMBER)
    return base.with_shape(broadcast(base.shape, exponent.shape))


@pointwise("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", takes=Domain.ANY)
@pointwise("NotEqual", takes=Domain.ANY)
def comparison(_: Descriptor, input1: TensorInfo, input2: TensorInfo) -> TensorInfo:
    require_same_type(input1, input2)
    return TensorInfo(broadcast(input1.shape, input2.shape), DataType.BOOLEAN)


@pointwise("Abs", "Neg", takes=Domain.NUMBER, traits=_GENTLE)
@pointwise("Sign", takes=Domain.NUMBER, traits=Trait.PLAIN)
@pointwise("Square", takes=Domain.NUMBER)
@pointwise("Ceil", "Floor", "Round", traits=Trait.PLAIN)
@pointwise("Sqrt", "Rsqrt", "Reciprocal", "Exp", "Expm1", "Log", "Log1p", "Erf")
@pointwise("Sin", "Cos", traits=Trait.PERIODIC)
@pointwise("Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")
@pointwise("LogicalNot", takes=Domain.BOOLEAN)
@pointwise("BitwiseNot", takes=Domain.INTEGER)
def unary(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """Round takes ties to even."""
    return input


@dataclass(frozen=True)
class IsInfDescriptor(Descriptor):
    positive: bool = True
    negative: bool = True


@pointwise("IsNaN", takes=Domain.FLOAT)
@pointwise("IsInf", descriptor=IsInfDescriptor, takes=Domain.FLOAT)
def classification(_: Descriptor, input: TensorInfo) -> TensorInfo:
    return TensorInfo(input.shape, DataType.BOOLEAN)


@operator("Select", takes=Domain.ANY, kind=Kind.MOVE, principal=1)
def select(
    _: Descriptor, condition: TensorInfo, if_true: TensorInfo, if_false: TensorInfo
) -> TensorInfo:
    require_domain("condition", condition, Domain.BOOLEAN)
    require_same_type(if_true, if_false)
    return if_true.with_shape(broadcast(condition.shape, if_true.shape, if_false.shape))
