"""Operators that work element by element."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from workloads.cl.formula import FormulaWorkload
from workloads.ops.elementwise import ExtremumDescriptor, IsInfDescriptor
from workloads.tensor import Domain, Tensor

_TABULATED = 4096  # elements from which a CPU is quicker to look 8-bit results up


class ByDomain(NamedTuple):
    """Formulas that differ between real values and plain integers."""

    real: str
    integer: str


class Elementwise(FormulaWorkload[Any]):
    """The inputs are the operands of `formula`, in order."""

    formula: ClassVar[str | ByDomain]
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


class SlowElementwise(Elementwise):
    wide = True


class Extremum(FormulaWorkload[ExtremumDescriptor]):
    is_beaten: ClassVar[str]

    def plan(self) -> None:
        d, operands = self.descriptor, (self.input(0), self.input(1))
        formula = f"{self.is_beaten}{' || b != b' * d.propagate_nan} ? b : a"
        self.compute(self.outputs[0], formula, *operands, activation=d.activation)


class ClIsInfWorkload(FormulaWorkload[IsInfDescriptor]):
    def plan(self) -> None:
        signs = self.descriptor.positive, self.descriptor.negative
        self.compute(self.outputs[0], "isinf(a) && (a > 0 ? b : c)", self.input(0), *signs)


_SLOW_BUILT_IN = "Expm1 Log Log1p Erf Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"

Extremum.define("is_beaten", Maximum="a < b", Minimum="b < a")
Elementwise.define(
    "formula",
    Addition="a + b",
    Subtraction="a - b",
    Multiplication="a * b",
    Division=ByDomain("a / b", "divide(a, b)"),
    SquaredDifference="(a - b) * (a - b)",
    Prelu="a < 0 ? a * b : a",
    FloorDiv=ByDomain("floor_divide(a, b)", "divide(a, b) - ROUNDED_UP(modulo(a, b), b)"),
    Equal="a == b",
    NotEqual="a != b",
    Greater="a > b",
    GreaterOrEqual="a >= b",
    Less="a < b",
    LessOrEqual="a <= b",
    LogicalAnd="a & b",
    LogicalOr="a | b",
    LogicalXor="a ^ b",
    LogicalNot="!a",
    BitwiseAnd="a & b",
    BitwiseOr="a | b",
    BitwiseXor="a ^ b",
    BitwiseNot="~a",
    LeftShift="(ulong)b < 64 ? a << b : 0",
    RightShift="a >> ((ulong)b < 64 ? b : 63)",
    Abs=ByDomain("fabs(a)", "a < 0 ? -a : a"),
    Neg="-a",
    Sign="a > 0 ? 1 : a < 0 ? -1 : a * a",
    Square="a * a",
    Round="nearest(a)",
    Floor="below(a)",
    Ceil="above(a)",
    Reciprocal="1 / a",
    Select="a ? b : c",
    **{name: f"{name.lower()}(a)" for name in ("Sqrt", "Rsqrt", "Exp", "IsNaN")},
)
SlowElementwise.define(
    "formula",
    FloorMod=ByDomain(
        "fmod(a, b) + (ROUNDED_UP(fmod(a, b), b) ? b : 0.0f)",
        "modulo(a, b) + (ROUNDED_UP(modulo(a, b), b) ? b : 0)",
    ),
    Mod=ByDomain("fmod(a, b)", "modulo(a, b)"),
    Power=ByDomain("pow(a, (Value)b)", "whole_power(a, b)"),
    Atan2="atan2(a, b)",
    **{name: f"{name.lower()}(a)" for name in _SLOW_BUILT_IN.split()},
)
