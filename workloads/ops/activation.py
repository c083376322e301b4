"""Activation functions, as a layer of their own or fused into the layer before."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from workloads.ops.operator import Descriptor, Kind, operator
from workloads.ops.traits import Trait
from workloads.tensor import TensorInfo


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
    HARD_SIGMOID = "HardSigmoid"  #: min(1, max(0, a * x + b))
    SELU = "Selu"  #: b * Elu(x)
    CELU = "Celu"  #: x if x >= 0, else a * (exp(x / a) - 1)
    SOFTSIGN = "Softsign"  #: x / (1 + |x|)
    SWISH = "Swish"  #: x * Sigmoid(a * x)
    MISH = "Mish"  #: x * tanh(SoftReLu(x))
    THRESHOLDED_RELU = "ThresholdedReLu"  #: x if x > a, else 0
    SHRINK = "Shrink"  #: x - b if x > a, x + b if x < -a, else 0
    CLIP = "Clip"  #: BoundedReLu, but NaN stays NaN


_PLAIN = (
    ActivationFunction.RELU,
    ActivationFunction.BOUNDED_RELU,
    ActivationFunction.CLIP,
    ActivationFunction.LEAKY_RELU,
    ActivationFunction.ABS,
)
_USUAL_PARAMETERS: dict[str, tuple[float, float]] = {
    ActivationFunction.TANH: (1, 1),
    ActivationFunction.LINEAR: (1, 0),
    ActivationFunction.BOUNDED_RELU: (6, 0),
    ActivationFunction.LEAKY_RELU: (0.01, 0),
    ActivationFunction.ELU: (1, 0),
    ActivationFunction.HARD_SIGMOID: (0.2, 0.5),
    ActivationFunction.SELU: (1.6732632, 1.050701),
    ActivationFunction.CELU: (1, 0),
    ActivationFunction.SWISH: (1, 0),
    ActivationFunction.THRESHOLDED_RELU: (1, 0),
    ActivationFunction.SHRINK: (0.5, 0),
    ActivationFunction.CLIP: (math.inf, 0),
}


@dataclass(frozen=True, init=False)
class ActivationDescriptor(Descriptor):
    """`a` and `b` default to the function's usual values: plain tanh, ReLU6 and so on."""

    function: ActivationFunction = ActivationFunction.RELU
    a: float = 0.0
    b: float = 0.0

    def __init__(self, function: str = "ReLu", a: float | None = None, b: float | None = None):
        usual_a, usual_b = _USUAL_PARAMETERS.get(function, (0, 0))
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "a", float(usual_a if a is None else a))
        object.__setattr__(self, "b", float(usual_b if b is None else b))
        self.__post_init__()

    @property
    def limits(self) -> tuple[float, float] | None:
        """The least and the most that it gives, if it only clamps."""
        if self.function is ActivationFunction.RELU:
            return 0.0, math.inf
        if self.function in (ActivationFunction.BOUNDED_RELU, ActivationFunction.CLIP):
            return self.b, self.a
        return None

    @property
    def traits(self) -> Trait:
        return Trait.PLAIN if self.function in _PLAIN else Trait.NONE


IDENTITY = ActivationDescriptor("Linear")
#: The activations that model files fuse into a layer.
USUALLY_FUSED = (
    ActivationDescriptor("ReLu"),
    ActivationDescriptor("BoundedReLu", 6, 0),
    ActivationDescriptor("BoundedReLu", 1, -1),
    ActivationDescriptor("TanH"),
)


@dataclass(frozen=True)
class Fusable(Descriptor):
    """For layers that can apply an activation before they store their result."""

    activation: ActivationDescriptor | None = field(default=None, kw_only=True)


@operator(
    "Activation", descriptor=ActivationDescriptor, kind=Kind.POINTWISE, traits=Trait.ACTIVATES
)
def activation(_: ActivationDescriptor, input: TensorInfo) -> TensorInfo:
    return input
