"""Operators that work element by element."""

from typing import ClassVar, NamedTuple

import numpy as np

from workloads.cl.formula import FormulaWorkload
from workloads.ops import Descriptor
from workloads.ops.elementwise import ElementwiseDescriptor, ExtremumDescriptor, IsInfDescriptor
from workloads.tensor import Domain, Tensor
from workloads.workload import D

_TABULATED = 4096  # elements from which a CPU is quicker to look 8-bit results up


class ByDomain(NamedTuple):
    """Formulas that differ between real values and plain integers."""

    real: str
    integer: str


class Elementwise(FormulaWorkload[D]):
    """The inputs are the operands of `formula`, in order."""

    formula: ClassVar[str | ByDomain]
    #: Whether the formula calls slow functions, and also holds for `float8` operands.
    wide: ClassVar[bool] = False

    def plan(self) -> None:
        inputs, output = list(filter(None, self.inputs)), self.outputs[0]
        sides = [tensor.info for tensor in (*inputs, output)]
        are_bytes = all(info.quantization and info.nbytes == info.size for info in sides)
        if self.device.is_cpu and len(inputs) == 1 and are_bytes and output.info.size >= _TABULATED:
            self._tabulate(output, inputs[0])
        else:
            self.apply(output, inputs)

    def apply(self, output: Tensor, inputs: list[Tensor]) -> None:
        formula = self.formula
        if isinstance(formula, ByDomain):
            formula = formula.real if inputs[0].info.domain in Domain.REAL else formula.integer
        activation = getattr(self.descriptor, "activation", None)
        self.compute(output, formula, *inputs, activation=activation, wide=self.wide)

    def _tabulate(self, output: Tensor, input: Tensor) -> None:
        every_byte = np.arange(256, dtype=np.uint8).view(input.info.dtype.numpy)
        table = Tensor(output.info.with_shape(every_byte.shape))
        with self.preparing(Tensor.of(every_byte, input.info.quantization, constant=True)) as x:
            self.apply(table, [x])
        self.launch("bytes", output.info.size, input=input, table=table, output=output)


class ClSubtractionWorkload(Elementwise[ElementwiseDescriptor], operator="Subtraction"):
    """`inputs[0] - inputs[1]`, broadcast as in NumPy, on the OpenCL device.

    This is the model of a workload. The operator's rule, in `workloads/ops/elementwise.py`, checks
    the tensors. `Workload` logs and profiles. `Elementwise` compiles the formula into a kernel for
    the tensors' types, with the descriptor's activation fused in.

    >>> a, b = Tensor.of(np.float32([5, 6])), Tensor.of(np.float32([1]))
    >>> difference = Tensor(a.info)
    >>> ClSubtractionWorkload([a, b], [difference]).execute()
    >>> difference.data.tolist()
    [4.0, 5.0]
    """

    formula = "a - b"


class ClAdditionWorkload(Elementwise[ElementwiseDescriptor], operator="Addition"):
    formula = "a + b"


class ClMultiplicationWorkload(Elementwise[ElementwiseDescriptor], operator="Multiplication"):
    formula = "a * b"


class ClDivisionWorkload(Elementwise[ElementwiseDescriptor], operator="Division"):
    formula = ByDomain("a / b", "divide(a, b)")


class ClSquaredDifferenceWorkload(Elementwise[Descriptor], operator="SquaredDifference"):
    formula = "(a - b) * (a - b)"


class ClPreluWorkload(Elementwise[Descriptor], operator="Prelu"):
    formula = "a < 0 ? a * b : a"


class ClFloorDivWorkload(Elementwise[Descriptor], operator="FloorDiv"):
    formula = ByDomain("floor_divide(a, b)", "divide(a, b) - ROUNDED_UP(modulo(a, b), b)")


class ClEqualWorkload(Elementwise[Descriptor], operator="Equal"):
    formula = "a == b"


class ClNotEqualWorkload(Elementwise[Descriptor], operator="NotEqual"):
    formula = "a != b"


class ClGreaterWorkload(Elementwise[Descriptor], operator="Greater"):
    formula = "a > b"


class ClGreaterOrEqualWorkload(Elementwise[Descriptor], operator="GreaterOrEqual"):
    formula = "a >= b"


class ClLessWorkload(Elementwise[Descriptor], operator="Less"):
    formula = "a < b"


class ClLessOrEqualWorkload(Elementwise[Descriptor], operator="LessOrEqual"):
    formula = "a <= b"


class ClLogicalAndWorkload(Elementwise[Descriptor], operator="LogicalAnd"):
    formula = "a & b"


class ClLogicalOrWorkload(Elementwise[Descriptor], operator="LogicalOr"):
    formula = "a | b"


class ClLogicalXorWorkload(Elementwise[Descriptor], operator="LogicalXor"):
    formula = "a ^ b"


class ClLogicalNotWorkload(Elementwise[Descriptor], operator="LogicalNot"):
    formula = "!a"


class ClBitwiseAndWorkload(Elementwise[Descriptor], operator="BitwiseAnd"):
    formula = "a & b"


class ClBitwiseOrWorkload(Elementwise[Descriptor], operator="BitwiseOr"):
    formula = "a | b"


class ClBitwiseXorWorkload(Elementwise[Descriptor], operator="BitwiseXor"):
    formula = "a ^ b"


class ClBitwiseNotWorkload(Elementwise[Descriptor], operator="BitwiseNot"):
    formula = "~a"


class ClLeftShiftWorkload(Elementwise[Descriptor], operator="LeftShift"):
    formula = "(ulong)b < 64 ? a << b : 0"


class ClRightShiftWorkload(Elementwise[Descriptor], operator="RightShift"):
    formula = "a >> ((ulong)b < 64 ? b : 63)"


class ClAbsWorkload(Elementwise[Descriptor], operator="Abs"):
    formula = ByDomain("fabs(a)", "a < 0 ? -a : a")


class ClNegWorkload(Elementwise[Descriptor], operator="Neg"):
    formula = "-a"


class ClSignWorkload(Elementwise[Descriptor], operator="Sign"):
    formula = "a > 0 ? 1 : a < 0 ? -1 : a * a"


class ClSquareWorkload(Elementwise[Descriptor], operator="Square"):
    formula = "a * a"


class ClRoundWorkload(Elementwise[Descriptor], operator="Round"):
    formula = "nearest(a)"


class ClFloorWorkload(Elementwise[Descriptor], operator="Floor"):
    formula = "below(a)"


class ClCeilWorkload(Elementwise[Descriptor], operator="Ceil"):
    formula = "above(a)"


class ClReciprocalWorkload(Elementwise[Descriptor], operator="Reciprocal"):
    formula = "1 / a"


class ClSelectWorkload(Elementwise[Descriptor], operator="Select"):
    formula = "a ? b : c"


class ClFloorModWorkload(Elementwise[Descriptor], operator="FloorMod"):
    formula = ByDomain(
        "fmod(a, b) + (ROUNDED_UP(fmod(a, b), b) ? b : 0.0f)",
        "modulo(a, b) + (ROUNDED_UP(modulo(a, b), b) ? b : 0)",
    )
    wide = True


class ClModWorkload(Elementwise[Descriptor], operator="Mod"):
    formula = ByDomain("fmod(a, b)", "modulo(a, b)")
    wide = True


class ClPowerWorkload(Elementwise[Descriptor], operator="Power"):
    formula = ByDomain("pow(a, (Value)b)", "whole_power(a, b)")
    wide = True


class ClSqrtWorkload(Elementwise[Descriptor], operator="Sqrt"):
    formula = "sqrt(a)"


class ClRsqrtWorkload(Elementwise[Descriptor], operator="Rsqrt"):
    formula = "rsqrt(a)"


class ClExpWorkload(Elementwise[Descriptor], operator="Exp"):
    formula = "exp(a)"


class ClIsNaNWorkload(Elementwise[Descriptor], operator="IsNaN"):
    formula = "isnan(a)"


class Extremum(FormulaWorkload[ExtremumDescriptor]):
    is_beaten: ClassVar[str]

    def plan(self) -> None:
        d, operands = self.descriptor, (self.input(0), self.input(1))
        is_beaten = f"{self.is_beaten} || b != b" if d.propagate_nan else self.is_beaten
        self.compute(self.outputs[0], f"{is_beaten} ? b : a", *operands, activation=d.activation)


class ClMaximumWorkload(Extremum, operator="Maximum"):
    is_beaten = "a < b"


class ClMinimumWorkload(Extremum, operator="Minimum"):
    is_beaten = "b < a"


class ClIsInfWorkload(FormulaWorkload[IsInfDescriptor], operator="IsInf"):
    def plan(self) -> None:
        signs = self.descriptor.positive, self.descriptor.negative
        self.compute(self.outputs[0], "isinf(a) && (a > 0 ? b : c)", self.input(0), *signs)


class BuiltIn(Elementwise[Descriptor]):
    """Applies OpenCL C's function of the operator's name: `sin` for Sin."""

    def apply(self, output: Tensor, inputs: list[Tensor]) -> None:
        operands = "a" if len(inputs) == 1 else "a, b"
        self.compute(output, f"{self.operator.name.lower()}({operands})", *inputs, wide=True)


class ClExpm1Workload(BuiltIn, operator="Expm1"): ...


class ClLogWorkload(BuiltIn, operator="Log"): ...


class ClLog1pWorkload(BuiltIn, operator="Log1p"): ...


class ClErfWorkload(BuiltIn, operator="Erf"): ...


class ClSinWorkload(BuiltIn, operator="Sin"): ...


class ClCosWorkload(BuiltIn, operator="Cos"): ...


class ClTanWorkload(BuiltIn, operator="Tan"): ...


class ClAsinWorkload(BuiltIn, operator="Asin"): ...


class ClAcosWorkload(BuiltIn, operator="Acos"): ...


class ClAtanWorkload(BuiltIn, operator="Atan"): ...


class ClAtan2Workload(BuiltIn, operator="Atan2"): ...


class ClSinhWorkload(BuiltIn, operator="Sinh"): ...


class ClCoshWorkload(BuiltIn, operator="Cosh"): ...


class ClAsinhWorkload(BuiltIn, operator="Asinh"): ...


class ClAcoshWorkload(BuiltIn, operator="Acosh"): ...


class ClAtanhWorkload(BuiltIn, operator="Atanh"): ...
