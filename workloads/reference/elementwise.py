"""Operators that work element by element."""

from collections.abc import Callable
from functools import partial

import numpy as np

from workloads.ops import Descriptor
from workloads.ops.elementwise import ExtremumDescriptor, IsInfDescriptor
from workloads.reference.functions import choose, libm, sign
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefElementwise(RefWorkload[Descriptor]):
    function: Callable[..., Array]

    def compute(self, *inputs: Array) -> Array:
        return self.function(*inputs)


class RefExtremum(RefWorkload[ExtremumDescriptor]):
    is_beaten: Callable[..., Array]

    def compute(self, a: Array, b: Array) -> Array:
        """As `std::max` and `std::min`: the first wins unless the second beats it."""
        beaten = self.is_beaten(a, b)
        return choose(beaten | (b != b) if self.descriptor.propagate_nan else beaten, b, a)


RefExtremum.define("is_beaten", Maximum=np.less, Minimum=np.greater)


class RefIsInfWorkload(RefWorkload[IsInfDescriptor]):
    def compute(self, x: Array) -> Array:
        d = self.descriptor
        found: Array = np.isinf(x)
        if not (d.positive and d.negative):
            found &= (x > 0) & d.positive | (x < 0) & d.negative
        return found


def _divide(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


def _floor_divide(a: Array, b: Array) -> Array:
    if a.dtype.kind != "f":
        return a // b
    return np.asarray(np.floor(np.divide(a, b, dtype=np.float64)), np.float32)


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "f":
        return libm("powf", base, exponent)
    # Only 1 and -1 have a whole reciprocal, which is themselves.
    powers = np.power(base, np.where(exponent < 0, exponent & 1, exponent), dtype=np.int64)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, powers).astype(base.dtype)


_IN_LIBM = "Exp Expm1 Log Log1p Erf Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Asinh Acosh Atanh"

RefElementwise.define(
    "function",
    Addition=np.add,
    Subtraction=np.subtract,
    Multiplication=np.multiply,
    Division=_divide,
    SquaredDifference=lambda a, b: np.square(a - b),
    Prelu=lambda x, alpha: choose(x < 0, alpha * x, x),
    FloorDiv=_floor_divide,
    FloorMod=np.mod,
    Mod=np.fmod,
    Power=_power,
    Equal=np.equal,
    NotEqual=np.not_equal,
    Greater=np.greater,
    GreaterOrEqual=np.greater_equal,
    Less=np.less,
    LessOrEqual=np.less_equal,
    LogicalAnd=np.logical_and,
    LogicalOr=np.logical_or,
    LogicalXor=np.logical_xor,
    LogicalNot=np.logical_not,
    BitwiseAnd=np.bitwise_and,
    BitwiseOr=np.bitwise_or,
    BitwiseXor=np.bitwise_xor,
    BitwiseNot=np.invert,
    LeftShift=np.left_shift,
    RightShift=np.right_shift,
    Abs=np.abs,
    Neg=np.negative,
    Sign=sign,
    Square=np.square,
    Ceil=np.ceil,
    Floor=np.floor,
    Round=np.rint,
    Sqrt=np.sqrt,
    Rsqrt=lambda x: 1 / np.sqrt(x),
    Reciprocal=np.reciprocal,
    IsNaN=np.isnan,
    Select=choose,
    **{name: partial(libm, f"{name.lower()}f") for name in _IN_LIBM.split()},
)
