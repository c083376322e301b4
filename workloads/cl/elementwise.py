"""Operators that work element by element."""

from typing import Any, ClassVar, NamedTuple

from workloads.cl.formula import FormulaWorkload
from workloads.tensor import Domain


class ByDomain(NamedTuple):
    """Formulas that differ between real values and plain integers."""

    real: str
    integer: str


class Elementwise(FormulaWorkload[Any]):
    """The inputs are the operands of `formula`, in order."""

    formula: ClassVar[str | ByDomain]

    def plan(self) -> None:
        inputs = list(filter(None, self.inputs))
        formula = self.formula
        if isinstance(formula, ByDomain):
            formula = formula.real if inputs[0].info.domain in Domain.REAL else formula.integer
        activation = getattr(self.descriptor, "activation", None)
        self.compute(self.outputs[0], formula, *inputs, activation=activation)


Elementwise.define(
    "formula",
    Addition="a + b",
    Subtraction="a - b",
    Multiplication="a * b",
    Division=ByDomain("a / b", "divide(a, b)"),
    Maximum="a < b ? b : a",
    Minimum="b < a ? b : a",
)
