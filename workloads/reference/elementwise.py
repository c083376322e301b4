"""Operators that work element by element."""

from collections.abc import Callable

import numpy as np

from workloads.ops import Descriptor
from workloads.ops.elementwise import ElementwiseDescriptor, ExtremumDescriptor, IsInfDescriptor
from workloads.reference.functions import choose, libm, sign
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array
from workloads.workload import D


class RefFunction(RefWorkload[D]):
    """Applies `function`, such as one of NumPy's, to the inputs."""

    function: Callable[..., Array]

    def compute(self, *inputs: Array) -> Array:
        return self.function(*inputs)


class RefExtremum(RefWorkload[ExtremumDescriptor]):
    is_beaten: Callable[..., Array]

    def compute(self, a: Array, b: Array) -> Array:
        """As `std::max` and `std::min`: the first wins unless the second beats it."""
        beaten = self.is_beaten(a, b)
        return choose(beaten | (b != b) if self.descriptor.propagate_nan else beaten, b, a)


class RefMaximumWorkload(RefExtremum, operator="Maximum"):
    is_beaten = np.less


class RefMinimumWorkload(RefExtremum, operator="Minimum"):
    is_beaten = np.greater


class RefIsInfWorkload(RefWorkload[IsInfDescriptor], operator="IsInf"):
    def compute(self, x: Array) -> Array:
        d = self.descriptor
        found: Array = np.isinf(x)
        if not (d.positive and d.negative):
            found &= (x > 0) & d.positive | (x < 0) & d.negative
        return found


class RefAdditionWorkload(RefFunction[ElementwiseDescriptor], operator="Addition"):
    function = np.add


class RefSubtractionWorkload(RefFunction[ElementwiseDescriptor], operator="Subtraction"):
    function = np.subtract


class RefMultiplicationWorkload(RefFunction[ElementwiseDescriptor], operator="Multiplication"):
    function = np.multiply


class RefDivisionWorkload(RefWorkload[ElementwiseDescriptor], operator="Division"):
    def compute(self, a: Array, b: Array) -> Array:
        quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
        return quotient


class RefSquaredDifferenceWorkload(RefWorkload[Descriptor], operator="SquaredDifference"):
    def compute(self, a: Array, b: Array) -> Array:
        return np.asarray(np.square(a - b))


class RefPreluWorkload(RefWorkload[Descriptor], operator="Prelu"):
    def compute(self, x: Array, alpha: Array) -> Array:
        return choose(x < 0, alpha * x, x)


class RefFloorDivWorkload(RefWorkload[Descriptor], operator="FloorDiv"):
    def compute(self, a: Array, b: Array) -> Array:
        if a.dtype.kind != "f":
            return a // b
        return np.asarray(np.floor(np.divide(a, b, dtype=np.float64)), np.float32)


class RefFloorModWorkload(RefFunction[Descriptor], operator="FloorMod"):
    function = np.mod


class RefModWorkload(RefFunction[Descriptor], operator="Mod"):
    function = np.fmod


class RefPowerWorkload(RefWorkload[Descriptor], operator="Power"):
    def compute(self, base: Array, exponent: Array) -> Array:
        if base.dtype.kind == "f":
            return libm("powf", base, exponent)
        # Only 1 and -1 have a whole reciprocal, which is themselves.
        powers = np.power(base, np.where(exponent < 0, exponent & 1, exponent), dtype=np.int64)
        return np.where((exponent < 0) & (np.abs(base) != 1), 0, powers).astype(base.dtype)


class RefEqualWorkload(RefFunction[Descriptor], operator="Equal"):
    function = np.equal


class RefNotEqualWorkload(RefFunction[Descriptor], operator="NotEqual"):
    function = np.not_equal


class RefGreaterWorkload(RefFunction[Descriptor], operator="Greater"):
    function = np.greater


class RefGreaterOrEqualWorkload(RefFunction[Descriptor], operator="GreaterOrEqual"):
    function = np.greater_equal


class RefLessWorkload(RefFunction[Descriptor], operator="Less"):
    function = np.less


class RefLessOrEqualWorkload(RefFunction[Descriptor], operator="LessOrEqual"):
    function = np.less_equal


class RefLogicalAndWorkload(RefFunction[Descriptor], operator="LogicalAnd"):
    function = np.logical_and


class RefLogicalOrWorkload(RefFunction[Descriptor], operator="LogicalOr"):
    function = np.logical_or


class RefLogicalXorWorkload(RefFunction[Descriptor], operator="LogicalXor"):
    function = np.logical_xor


class RefLogicalNotWorkload(RefFunction[Descriptor], operator="LogicalNot"):
    function = np.logical_not


class RefBitwiseAndWorkload(RefFunction[Descriptor], operator="BitwiseAnd"):
    function = np.bitwise_and


class RefBitwiseOrWorkload(RefFunction[Descriptor], operator="BitwiseOr"):
    function = np.bitwise_or


class RefBitwiseXorWorkload(RefFunction[Descriptor], operator="BitwiseXor"):
    function = np.bitwise_xor


class RefBitwiseNotWorkload(RefFunction[Descriptor], operator="BitwiseNot"):
    function = np.invert


class RefLeftShiftWorkload(RefFunction[Descriptor], operator="LeftShift"):
    function = np.left_shift


class RefRightShiftWorkload(RefFunction[Descriptor], operator="RightShift"):
    function = np.right_shift


class RefAbsWorkload(RefFunction[Descriptor], operator="Abs"):
    function = np.abs


class RefNegWorkload(RefFunction[Descriptor], operator="Neg"):
    function = np.negative


class RefSignWorkload(RefFunction[Descriptor], operator="Sign"):
    function = staticmethod(sign)


class RefSquareWorkload(RefFunction[Descriptor], operator="Square"):
    function = np.square


class RefCeilWorkload(RefFunction[Descriptor], operator="Ceil"):
    function = np.ceil


class RefFloorWorkload(RefFunction[Descriptor], operator="Floor"):
    function = np.floor


class RefRoundWorkload(RefFunction[Descriptor], operator="Round"):
    function = np.rint


class RefSqrtWorkload(RefFunction[Descriptor], operator="Sqrt"):
    function = np.sqrt


class RefRsqrtWorkload(RefWorkload[Descriptor], operator="Rsqrt"):
    def compute(self, x: Array) -> Array:
        return np.asarray(1 / np.sqrt(x))


class RefReciprocalWorkload(RefFunction[Descriptor], operator="Reciprocal"):
    function = np.reciprocal


class RefIsNaNWorkload(RefFunction[Descriptor], operator="IsNaN"):
    function = np.isnan


class RefSelectWorkload(RefFunction[Descriptor], operator="Select"):
    function = staticmethod(choose)


class RefLibm(RefWorkload[Descriptor]):
    """Applies the C library's function of the operator's name: `expf` for Exp."""

    def compute(self, *inputs: Array) -> Array:
        return libm(f"{self.operator.name.lower()}f", *inputs)


class RefExpWorkload(RefLibm, operator="Exp"): ...


class RefExpm1Workload(RefLibm, operator="Expm1"): ...


class RefLogWorkload(RefLibm, operator="Log"): ...


class RefLog1pWorkload(RefLibm, operator="Log1p"): ...


class RefErfWorkload(RefLibm, operator="Erf"): ...


class RefSinWorkload(RefLibm, operator="Sin"): ...


class RefCosWorkload(RefLibm, operator="Cos"): ...


class RefTanWorkload(RefLibm, operator="Tan"): ...


class RefAsinWorkload(RefLibm, operator="Asin"): ...


class RefAcosWorkload(RefLibm, operator="Acos"): ...


class RefAtanWorkload(RefLibm, operator="Atan"): ...


class RefAtan2Workload(RefLibm, operator="Atan2"): ...


class RefSinhWorkload(RefLibm, operator="Sinh"): ...


class RefCoshWorkload(RefLibm, operator="Cosh"): ...


class RefAsinhWorkload(RefLibm, operator="Asinh"): ...


class RefAcoshWorkload(RefLibm, operator="Acosh"): ...


class RefAtanhWorkload(RefLibm, operator="Atanh"): ...
