"""Operators that work element by element, and broadcast as NumPy does."""

from dataclasses import dataclass

import numpy as np

from workloads.errors import InvalidArgumentError, require
from workloads.ops.activation import Fusable
from workloads.ops.operator import Kind, operator, require_same_type
from workloads.tensor import Domain, Shape, TensorInfo


@dataclass(frozen=True)
class ElementwiseDescriptor(Fusable):
    pass


def broadcast(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise InvalidArgumentError(f"shapes {listed} do not broadcast") from None


@operator(
    "Addition",
    "Subtraction",
    "Multiplication",
    "Division",
    "Maximum",
    "Minimum",
    descriptor=ElementwiseDescriptor,
    takes=Domain.NUMBER,
    kind=Kind.POINTWISE,
)
def arithmetic(d: ElementwiseDescriptor, input1: TensorInfo, input2: TensorInfo) -> TensorInfo:
    """Quantized results saturate. Plain integers wrap, and their division truncates."""
    require_same_type(input1, input2)
    require(
        d.activation is None or input1.domain in Domain.REAL,
        "plain integers take no fused activation",
    )
    return input1.with_shape(broadcast(input1.shape, input2.shape))
