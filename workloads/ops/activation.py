"""Activation functions, as a layer of their own or fused into the layer before."""

from dataclasses import dataclass, field
from enum import StrEnum

from workloads.ops.operator import Descriptor, Kind, operator
from workloads.tensor import Domain, TensorInfo


class ActivationFunction(StrEnum):
    SIGMOID = "Sigmoid"
    TANH = "TanH"  #: a * tanh(b * x)
    LINEAR = "Linear"  #: a * x + b
    RELU = "ReLu"
    BOUNDED_RELU = "BoundedReLu"  #: min(a, max(b, x))
    SOFT_RELU = "SoftReLu"  #: log(1 + exp(x))
    LEAKY_RELU = "LeakyReLu"  #: x if x > 0, else a * x
    ABS = "Abs"
    SQRT = "Sqrt"
    SQUARE = "Square"
    ELU = "Elu"  #: x if x >= 0, else a * (exp(x) - 1)
    HARD_SWISH = "HardSwish"
    GELU = "Gelu"
    GELU_TANH = "GeluTanh"  #: the approximation of Gelu by tanh


@dataclass(frozen=True)
class ActivationDescriptor(Descriptor):
    function: ActivationFunction = ActivationFunction.RELU
    a: float = 0.0
    b: float = 0.0


@dataclass(frozen=True)
class Fusable(Descriptor):
    """For layers that can apply an activation before they store their result."""

    activation: ActivationDescriptor | None = field(default=None, kw_only=True)


@operator("Activation", descriptor=ActivationDescriptor, takes=Domain.REAL, kind=Kind.POINTWISE)
def activation(_: ActivationDescriptor, input: TensorInfo) -> TensorInfo:
    return input
