"""Functions of float32 arrays, computed as Arm NN computes them.

NumPy has its own `exp`, `tanh` and so on, which differ from the C library's in the last bit.
"""

import ctypes
import math
import os
from collections.abc import Callable
from functools import cache

import numpy as np

from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.parallel import compiled, spread
from workloads.reference.coding import readonly
from workloads.tensor import Array


def libm(name: str, x: Array) -> Array:
    """The C library's float function `name`, such as "expf", of each element."""
    result = np.empty(np.shape(x), np.float32)
    spread(_apply, result.size, _c_function(name), readonly(x).ravel(), result.ravel(), cost=20)
    return result


def clamp(x: Array, low: float, high: float = np.inf) -> Array:
    """`min(high, max(low, x))` as in C++, where NaN gives `low`."""
    result = np.empty(np.shape(x), np.float32)
    bounds = np.float32(low), np.float32(high)
    spread(_clamp, result.size, readonly(x).ravel(), result.ravel(), *bounds)
    return result


def _gelu_tanh(x: Array) -> Array:
    return 0.5 * x * (1 + libm("tanhf", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_ACTIVATIONS: dict[ActivationFunction, Callable[[Array, float, float], Array]] = {
    ActivationFunction.SIGMOID: lambda x, a, b: 1 / (1 + libm("expf", -x)),
    ActivationFunction.TANH: lambda x, a, b: a * libm("tanhf", b * x),
    ActivationFunction.LINEAR: lambda x, a, b: a * x + b,
    ActivationFunction.RELU: lambda x, a, b: clamp(x, 0),
    ActivationFunction.BOUNDED_RELU: lambda x, a, b: clamp(x, b, a),
    ActivationFunction.SOFT_RELU: lambda x, a, b: libm("logf", 1 + libm("expf", x)),
    ActivationFunction.LEAKY_RELU: lambda x, a, b: np.where(x > 0, x, x * a),
    ActivationFunction.ABS: lambda x, a, b: np.abs(x),
    ActivationFunction.SQRT: lambda x, a, b: np.sqrt(x),
    ActivationFunction.SQUARE: lambda x, a, b: x * x,
    ActivationFunction.ELU: lambda x, a, b: np.where(x >= 0, x, a * (libm("expf", x) - 1)),
    ActivationFunction.HARD_SWISH: lambda x, a, b: x * clamp(x + 3, 0, 6) / 6,
    ActivationFunction.GELU: lambda x, a, b: x * (0.5 * (1 + libm("erff", x / 2**0.5))),
    ActivationFunction.GELU_TANH: lambda x, a, b: _gelu_tanh(x),
}


def activate(x: Array, descriptor: ActivationDescriptor) -> Array:
    return _ACTIVATIONS[descriptor.function](x, descriptor.a, descriptor.b)


@cache
def _c_function(name: str) -> Callable[[float], float]:
    library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
    return ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((name, library))


@compiled
def _apply(
    start: int, stop: int, function: Callable[[float], float], x: Array, result: Array
) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        target[i] = function(source[i])


@compiled
def _clamp(start: int, stop: int, x: Array, result: Array, low: float, high: float) -> None:
    source, target = x[start:stop], result[start:stop]
    for i in range(len(source)):
        value = source[i] if low < source[i] else low
        target[i] = value if value < high else high
