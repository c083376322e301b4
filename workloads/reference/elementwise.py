"""Operators that work element by element."""

from collections.abc import Callable

import numpy as np

from workloads.ops import Descriptor
from workloads.reference.workload import RefWorkload
from workloads.tensor import Array


class RefElementwise(RefWorkload[Descriptor]):
    function: Callable[..., Array]

    def compute(self, *inputs: Array) -> Array:
        return self.function(*inputs)


def _divide(a: Array, b: Array) -> Array:
    quotient: Array = a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
    return quotient


RefElementwise.define(
    "function",
    Addition=np.add,
    Subtraction=np.subtract,
    Multiplication=np.multiply,
    Division=_divide,
    # As `std::max` and `std::min`: where either is NaN, the first wins.
    Maximum=lambda a, b: np.where(a < b, b, a),
    Minimum=lambda a, b: np.where(b < a, b, a),
)
